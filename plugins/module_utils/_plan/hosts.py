"""A GPU host's plan as changes. It runs on the controller, from what gpu_host_stack_info returned."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._core.errors import some
from .._core.inputs import Json
from .._core.run import Run
from .fields import changed_fields, later_field, shown
from .model import ANY, Action, Change, ChangeClass, Field, Permit, Plan, Refusal
from .records import RESULT_KEY, handed_over, read_plan

_OURS = "gpuready"  # as the owner of a driver. Importing it would pack all of _host with the modules of clusters
_RUN_RECORDS = "/var/lib/gpuready/"  # a run's notes to the next one, such as the services that it stopped
MAINTENANCE = "in_maintenance"  # the field of a node's change


def host_result(host: str, plan: Mapping[str, Any], node: Mapping[str, Any] | None = None) -> Json:
    """A result for `records.assemble`.

    `node` is that of gpu_node_maintenance with plan_only: for the state drained if the host's plan has disruptions,
    and else for in_service.
    """
    if plan["skipped_because"]:
        return {}
    of_node = read_plan(node[RESULT_KEY]) if node and node.get(RESULT_KEY) else Plan()
    if plan["removal"]:
        parts = [*_removal(host, plan["removal"])]
    else:
        parts = [*_software(host, plan), *_files(host, plan), *_services(host, plan)]
    if plan["disruptions"]:
        parts += _interruption(host, plan, of_node, (node or {}).get("pool") or plan["pool"])
    else:
        parts += of_node.changes
    if not parts:
        return {}
    line = f"host {host}"
    refusals = (*(Refusal(**each) for each in plan["refusals"]), *of_node.refusals)
    # The host is there, whatever is added to it.
    lead = Change(action=Action.UPDATE, kind="host", name=host)
    return handed_over(Plan(changes=(lead, *(replace(each, part_of=line) for each in parts)), refusals=refusals), Run())


def _removal(host: str, removal: Mapping[str, Any]) -> Iterator[Change]:
    packages, files = removal["packages"], [path for path in removal["files"] if not path.startswith(_RUN_RECORDS)]
    for path in removal["runtime_files"]:
        says = "takes the handler nvidia out of the container runtime"
        yield Change(action=Action.DELETE, kind="runtime handler", name=f"{host}:{path}", says=says)
    for name in packages:
        says = f"removes {len(packages)} package{'s' * (len(packages) > 1)} ({some(packages, 2)})"
        yield Change(action=Action.DELETE, kind="package", name=f"{host}:{name}", says=says)
    for path in files:
        says = f"removes {len(files)} file{'s' * (len(files) > 1)}"
        yield Change(action=Action.DELETE, kind="file", name=f"{host}:{path}", says=says)


def _software(host: str, plan: Mapping[str, Any]) -> Iterator[Change]:
    loaded, version = plan["loaded_driver"], plan["driver"]["version"]
    if plan["driver"]["owner"] == _OURS and (version is None or loaded != version):
        wanted = version or f"of branch {plan['branch']}"
        yield Change(
            action=Action.UPDATE if loaded else Action.CREATE,
            kind="driver",
            name=host,
            says=f"driver {loaded} -> {wanted}" if loaded else f"driver {wanted}",
            fields=(Field("version", loaded, version, known=version is not None),),
        )
    if not (plan["commands"] or plan["changes_repositories"]):
        return
    fields = [Field(name, each["before"], each["after"]) for name, each in plan["packages"].items()]
    says = f"{len(fields)} package{'s' * (len(fields) > 1)} ({some([each.name for each in fields], 2)})"
    if plan["changes_repositories"]:
        toolkit = "the container toolkit and other " if plan["awaits_toolkit"] else ""
        fields, says = [later_field(ANY)], f"{toolkit}packages from NVIDIA's repositories"
    commands = [command["name"] for command in (*plan["key_commands"], *plan["commands"])]
    yield Change(
        action=Action.UPDATE,
        kind="packages",
        name=host,
        says=says if fields else some(commands, 2),
        fields=(Field("settings", None, shown(plan["package_settings"])), *fields),
        details={"commands": commands},
    )


def _files(host: str, plan: Mapping[str, Any]) -> list[Change]:
    def file(action: Action, path: str, fields: tuple[Field, ...] = ()) -> Change:
        return Change(action=action, kind="file", name=f"{host}:{path}", fields=fields)

    changes = [
        *(file(Action.CREATE, key["path"], changed_fields(None, {"url": key["url"]})) for key in plan["signing_keys"]),
        *(file(Action.DELETE, path) for path in plan["obsolete_files"]),
        # What a file holds now may be someone else's, and stays on the host.
        *(
            file(Action.UPDATE if each["exists"] else Action.CREATE, each["path"], _content(each["content"]))
            for each in (*plan["repository_files"], *plan["files"])
            if not each["path"].startswith(_RUN_RECORDS)
        ),
    ]
    says = (
        f"{len(changes)} files" if len(changes) > 1 else "".join(each.name.removeprefix(f"{host}:") for each in changes)
    )
    if plan["changes_repositories"] and plan["driver"]["owner"] == _OURS:
        # The driver's record and its pin follow from the version that the repository offers.
        changes += (
            file(Action.CREATE, f"/etc/{ANY}{end}", (later_field("content"),)) for end in ("driver", "driver.json")
        )
    return [replace(change, says=says) for change in changes]


def _content(text: str) -> tuple[Field, ...]:
    return changed_fields(None, {"content": text})


def _services(host: str, plan: Mapping[str, Any]) -> Iterator[Change]:
    # Those that a change of driver stops are in the list too, so that an approval covers a run that resumes.
    names = list(dict.fromkeys((*plan["idle_services"], *plan["restarted_services"])))
    for name in names:
        yield Change(
            action=Action.UPDATE,
            kind="service",
            name=f"{host}:{name}",
            says=f"starts {shown(names)}",
            fields=(Field("state", "stopped", "started"),),
        )
    if plan["runtime_changes"]:
        yield Change(
            action=Action.UPDATE,
            kind="container runtime",
            name=host,
            says="the container runtime's settings",
            fields=changed_fields(None, plan["runtime"]),
            details={"steps": list(plan["runtime_changes"])},
        )


def _interruption(host: str, plan: Mapping[str, Any], of_node: Plan, pool: str | None) -> Iterator[Change]:
    # The node ends in service again, so an approval covers both ways.
    drains = [replace(change, fields=(later_field(MAINTENANCE),)) for change in of_node.changes]
    is_idle = bool(drains) and not (plan["cordon_gap"] or any(change.consent or change.jobs for change in drains))
    reasons = "; ".join(plan["disruptions"])
    yield Change(
        action=Action.UPDATE,
        kind="interruption",
        name=host,
        says=f"{'drains the node' if plan['is_node'] else 'stops its GPU jobs'}, as {reasons}",
        change_class=ChangeClass.DISRUPTIVE,
        jobs_unknown="" if drains else "the host is in no cluster of the inventory",
        consent=() if is_idle else (Permit.to_disrupt(pool),),
    )
    yield from (replace(change, says="") for change in drains)
    if plan["may_reboot"]:
        says = "reboots" if plan["removal"] else "reboots if the old kernel module will not unload"
        yield Change(action=Action.UPDATE, kind="reboot", name=host, says=says, change_class=ChangeClass.DISRUPTIVE)
