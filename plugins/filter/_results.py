"""Private filters that turn the results of modules into the next step, or into lines for a person."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

Result = Mapping[str, Any]

_REMOVE_STACK = "remove the GPU stack, as far as the collection installed it"
_MOST_NODES_NAMED = 5
_MOST_FINDINGS = 20
_LAST_LINES = 8


def cloud_teardown(found: Result) -> dict[str, Any]:
    """What a teardown removes and keeps, from gpu_cluster's preflight.

    The stack is removed only from a cluster that stays, and only if no one else's GPU nodes need it.
    """
    stack_users = [*found["foreign_gpu_pools"], *found["other_gpu_nodes"][:_MOST_NODES_NAMED]]
    removes_stack = bool(found["stays"] and found["reachable"] and not stack_users)
    return {
        "removes_stack": removes_stack,
        "removed": [*found["summary"], *([_REMOVE_STACK] if removes_stack else [])],
        "kept": [*found["kept"], *([f"the GPU stack: it serves {', '.join(stack_users)}"] if stack_users else [])],
    }


def existing_teardown(live: Result) -> dict[str, Any]:
    """What a teardown removes from a cluster of the provider existing, from gpu_node_pool_info. Adopted pools stay."""
    ours = [pool["name"] for pool in live["pools"] if not pool["adopted"]]
    return {
        "pools": [{**spec, "state": "absent"} for spec in live["specs"] if spec["name"] in ours],
        "removed": [_REMOVE_STACK, *(f"take back the labels and taints of pool {name}" for name in ours)],
    }


def host_needs(plan: Result, node: Result) -> str:
    """What a host needs, from its plan and from gpu_node_maintenance's look at its node."""
    if plan["skipped_because"]:
        return "no_gpu"
    is_unfinished = plan["disruptions"] or plan["commands"] or plan["restarted_services"]
    if node.get("standing") in ("own", "left") or (node.get("standing") == "unclaimed" and is_unfinished):
        return "resume"
    if plan["disruptions"]:
        return "drain"
    return "changes" if plan["summary"] else "nothing"


def command_failure(results: Sequence[Result]) -> str:
    """The end of what a failed command of the host's plan printed, or nothing. The loop stops at such a command."""
    if not results or results[-1].get("rc", 1) in results[-1]["item"]["good_statuses"]:
        return ""
    last = results[-1]
    stdout, stderr = (" ".join(last.get(lines, [])[-_LAST_LINES:]) for lines in ("stdout_lines", "stderr_lines"))
    return f"{last['item']['name']}: {stdout} {stderr or last.get('msg', '')}"


def is_locked_out(result: Result) -> bool:
    """apt-get has waited for the lock by itself."""
    from ..module_utils._host.packages.manager import LOCKED

    said = f"{result.get('stdout')} {result.get('stderr')}"
    return bool(result.get("rc") and result["cmd"][0] != "apt-get" and LOCKED.search(said))


def result_lines(result: Result, subject: str) -> list[str]:
    """The result of the doctor or of a workload check. A fix has its line to itself, so that it can be pasted."""
    lines = [f"{subject}: {result['msg']}", *(result["table"] if len(result["table"]) > 1 else ())]
    findings = result["findings"]
    for finding in findings[:_MOST_FINDINGS]:
        lines += ["", f"{finding['severity']}: {finding['code']}", f"  cause: {finding['message']}"]
        lines += [f"  as a result: {each}" for each in finding.get("consequences", ())]
        lines += ["  fix:", f"    {finding['fix']}"] if finding["fix"] else []
    if len(findings) > _MOST_FINDINGS:
        lines += ["", f"The reports hold {len(findings) - _MOST_FINDINGS} more."]
    if result["reports"]:
        lines += ["", f"Reports: {' '.join(result['reports'])}"]
    return lines


def file_texts(paths: Iterable[str]) -> dict[str, str]:
    """Reports by their names, for an artifact: AWX throws a job's files away."""
    return {path.name: path.read_text(encoding="utf-8") for path in map(Path, paths)}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        every = (
            cloud_teardown,
            existing_teardown,
            host_needs,
            command_failure,
            is_locked_out,
            result_lines,
            file_texts,
        )
        return {f"_{function.__name__}": function for function in every}
