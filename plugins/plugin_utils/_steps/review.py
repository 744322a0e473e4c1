"""What stands between a plan and the first write: the refusal of twins, the summary, the approval and consent."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ...filter._inventory import left_out_twins, variable_text
from ...filter._results import file_texts
from ...module_utils._core import inputs
from ...module_utils._core.errors import GpuReadyError, InputError, combined
from ...module_utils._core.inputs import Json
from ...module_utils._core.run import Run
from ...module_utils._module import failure_result
from ...module_utils._plan.hosts import host_result
from ...module_utils._plan.model import Notice, Plan, Target
from ...module_utils._plan.records import assemble
from ...module_utils._plan.review import Review
from ...module_utils._plan.summary import diff
from .._in_process import through_json
from .host import Host, ModuleFailedError
from .planning import PLANNED, existing_target

HostVariables = Mapping[str, Mapping[str, Any]]

# Stands for the hosts that are in no cluster, as in the doctor's reports.
NO_CLUSTER = "gpu_hosts"
# A job's files are thrown away. With this word in gpu_approved_plan, the plans come from an earlier job's artifact.
_FROM_ARTIFACT = "artifact"
_ARTIFACT = "gpuready_plan"
_REPORT_DIR = "gpu-reports"


def refuse_twins(host: Host, clusters_under_limit: list[str], hostvars: HostVariables) -> None:
    """Refuse another inventory host that leads to the same cluster, in this play or left out by --limit."""
    in_play, own = host.get("ansible_play_hosts_all"), set(host.get("_gpuready_identities"))
    twins = [
        *(each for each in in_play if each != host.name and own & {*hostvars[each].get("_gpuready_identities", ())}),
        *left_out_twins(
            host.get("_gpuready_identity"), host.name, clusters_under_limit, in_play, hostvars, host.get("playbook_dir")
        ),
    ]
    if twins:
        raise InputError(
            f"'{host.name}' leads to the same cluster as {', '.join(twins)}.",
            "Keep one inventory host for each cluster, and give each its own gpu_kubeconfig or gpu_context, if any.",
        )


def review_cluster(host: Host) -> Json:
    """Review what the provider's role has planned, unless the playbook does that once it has the hosts' plans too."""
    planned = host.get(PLANNED)
    if planned["failure"]:
        raise ModuleFailedError(planned["failure"])
    if host.get("_gpuready_review"):
        return {}
    plan = assemble(Target(**planned["target"]), planned["results"])
    conclude(host, plan, approved_plan=host.get("gpu_approved_plan"))
    return {"changed": planned["changed"], "diff": planned["diff"]} if host.check_mode else {}


def review_with_hosts(host: Host, in_run: list[str], gpu_hosts: list[str], hostvars: HostVariables) -> Json:
    """Review each cluster together with its GPU hosts. Every summary is shown before any refusal."""
    mode = host.get("_gpuready_review")
    is_plan = mode == "plan"
    found = {each: hostvars[each].get(PLANNED) or {} for each in in_run}
    planned = {name: each for name, each in found.items() if each.get("review") == mode and not each["failure"]}
    members = _members(planned, gpu_hosts, hostvars)
    is_whole = is_plan and bool(host.get("_gpuready_plans_clusters"))
    plans = [_with_hosts(name, planned.get(name), hosts, hostvars, is_whole) for name, hosts in members.items()]
    errors: dict[str, list[GpuReadyError]] = {}
    published: Json = {}
    for plan in plans:
        name = plan.target.name
        setting = partial(_setting, host, hostvars, name, members[name])
        try:
            result = conclude(
                host,
                plan,
                approved_plan=setting("gpu_approved_plan"),
                report_dir=(setting("gpu_report_dir") or _REPORT_DIR) if is_plan else "",
                fail_on_change=is_plan and setting("gpu_plan_fail_on_change"),
            )
        except GpuReadyError as error:
            active = (each for each in (name, *members[name]) if each in host.get("ansible_play_hosts"))
            errors.setdefault(next(active, host.name), []).append(error)
            result = error.result
        if result:
            published[name] = _published(result)
    if not is_plan:
        if errors:
            raise combined([error for each in errors.values() for error in each])
        return {}
    changes = [change for plan in plans for change in plan.changes]
    # This step runs once, so its own failure would be put down to the first host of the play.
    refused = {name: refusal_result(combined(each)) for name, each in errors.items()}
    outcome = {"changed": bool(changes), "is_plan": True, "diff": diff(changes), "refused": refused}
    return outcome | artifact(_ARTIFACT, published)


def review_alone(host: Host, plan: Plan) -> Json:
    """Review a cluster's plan that is whole without those of its hosts."""
    is_plan = host.get("_gpuready_review") == "plan"
    result = conclude(
        host,
        plan,
        approved_plan=host.get("gpu_approved_plan"),
        report_dir=(host.get("gpu_report_dir") or _REPORT_DIR) if is_plan else "",
        fail_on_change=is_plan and host.get("gpu_plan_fail_on_change"),
    )
    outcome = {"changed": host.check_mode and bool(plan.changes)}
    return outcome | artifact(_ARTIFACT, {plan.target.name: _published(result)}) if is_plan else outcome


def _published(result: Json) -> Json:
    # As text, since Ansible reads a string such as "1.30" in AWX's variables as a number.
    files = file_texts(filter(None, [result["plan_file"]]))
    return {key: result[key] for key in ("has_changes", "summary", "consent_needed", "plan_file")} | {"files": files}


def report_folder(host: Host) -> str:
    return _path(host.get("gpu_report_dir") or _REPORT_DIR, "gpu_report_dir")


def forget_plans(host: Host, clusters: list[str], gpu_hosts: list[str], hostvars: HostVariables) -> None:
    for name, hosts in _members(clusters, gpu_hosts, hostvars).items():
        setting = partial(_setting, host, hostvars, name, hosts)
        _review(host, setting("gpu_approved_plan"), setting("gpu_report_dir") or _REPORT_DIR).forget(name)


def refusal_result(error: GpuReadyError) -> Json:
    # The summary has shown the plan that a refusal carries.
    error.result = {}
    return failure_result(error, Run())


def conclude(
    host: Host, plan: Plan, *, approved_plan: object, report_dir: object = "", fail_on_change: object = False
) -> Json:
    run = Run(check_mode=host.check_mode, plan_only=host.get("_gpuready_review") == "plan")
    return _review(host, approved_plan, report_dir, fail_on_change).conclude(plan, run, host.show)


def _review(host: Host, approved_plan: object, report_dir: object, fail_on_change: object = False) -> Review:
    review = Review(
        report_dir=_path(report_dir, "gpu_report_dir"),
        fail_on_change=inputs.boolean(fail_on_change or False, "gpu_plan_fail_on_change"),
    )
    if str(approved_plan).strip() != _FROM_ARTIFACT:
        return replace(review, approved_plan=_path(approved_plan, "gpu_approved_plan"))
    # A workflow gives its variables to all its jobs, and so also to the one that makes the artifact.
    if host.get("_gpuready_review") == "plan":
        return review
    try:
        files = {name: str(text) for each in host.get(_ARTIFACT, {}).values() for name, text in each["files"].items()}
    except (AttributeError, LookupError, TypeError):
        raise inputs.refuse(_ARTIFACT, "is no artifact of the playbook plan", "Pass it on unchanged.") from None
    return replace(review, approved_files=files)


def artifact(name: str, by_cluster: Json) -> Json:
    """What set_stats returns. Each cluster has a key of its own, so Ansible's merging adds up nothing."""
    return {"ansible_stats": {"data": {name: by_cluster}, "per_host": False, "aggregate": True}}


def _members(clusters: Iterable[str], gpu_hosts: list[str], hostvars: HostVariables) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {name: [] for name in clusters}
    for each in gpu_hosts:
        cluster = variable_text(hostvars[each], "gpu_member_of")
        members.setdefault(cluster if cluster in hostvars else NO_CLUSTER, []).append(each)
    return members


def _setting(host: Host, hostvars: HostVariables, cluster: str, hosts: list[str], variable: str) -> object:
    """A variable of the cluster or else of its first host, unless the play sets it, which hostvars does not show."""
    owners = [*([cluster] if cluster in hostvars else []), *hosts[:1]]
    in_play = host.get(variable)
    if not inputs.is_blank(in_play) and in_play != hostvars[host.name].get(variable):
        return in_play
    return next((value for each in owners if not inputs.is_blank(value := hostvars[each].get(variable))), "")


def _with_hosts(cluster: str, planned: Json | None, hosts: list[str], hostvars: HostVariables, is_whole: bool) -> Plan:
    """A cluster's plan after those of its hosts. It names the parts that it lacks, so as not to pass for whole."""
    checked = [each for each in hosts if "nvidia_gpu_stack_host_needs" in hostvars[each]]
    results = [_host_result(each, hostvars[each]) for each in checked]
    notices = [Notice(f"host {each}", "not planned; see its error above") for each in hosts if each not in checked]
    if planned:
        plan = assemble(Target(**planned["target"]), [*results, *planned["results"]])
    else:
        identities = (hostvars[each].get("_nvidia_gpu_stack_node_identity") for each in hosts)
        plan = assemble(existing_target(cluster, next(filter(None, identities), {}), place={}), results)
        if is_whole and cluster != NO_CLUSTER:
            notices.append(
                Notice("pools, stack", "not planned, as the cluster has failed above or --limit leaves it out")
            )
    return replace(plan, notices=(*plan.notices, *notices))


def _host_result(name: str, variables: Mapping[str, Any]) -> Json:
    found = {"plan": variables["_nvidia_gpu_stack_host"], "node": variables["_nvidia_gpu_stack_node_result"]}
    return host_result(name, **through_json(found))


def _path(stated: object, variable: str) -> str:
    """An absolute path. A relative one starts where the user ran the playbook."""
    return "" if inputs.is_blank(stated) else os.path.realpath(os.path.expanduser(inputs.text(stated, variable)))
