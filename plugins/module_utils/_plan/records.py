"""A plan as JSON: in a module's result under `planned`, and in the plan file. Unknown keys are ignored."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from .._core.inputs import Json
from .._core.run import Run
from .._harm.model import Budget, StoppedPod
from .model import Action, Change, ChangeClass, Field, Flag, Notice, Permit, Plan, Refusal, Target, UnlistedPool

PLAN_OPTIONS: Json = {"plan_only": {"type": "bool", "default": False}}
RESULT_KEY = "planned"


def handed_over(plan: Plan, run: Run) -> Json:
    """What a module adds to its result, with the refusals that the run has kept."""
    refusals = (Refusal(error.problem, error.next_step, error.kind) for error in run.refusals)
    return {RESULT_KEY: {**plan_json(plan), "refusals": list(map(asdict, (*plan.refusals, *refusals)))}}


def assemble(target: Target, results: Iterable[Mapping[str, Any] | None]) -> Plan:
    """One cluster's plan from its modules' results, in their order. One without `planned` adds nothing."""
    parts = [read_plan(result[RESULT_KEY]) for result in results if result and result.get(RESULT_KEY)]
    return Plan(
        target=target,
        changes=tuple(change for part in parts for change in part.changes),
        notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
        unlisted_pools=tuple(dict.fromkeys(pool for part in parts for pool in part.unlisted_pools)),
        refusals=tuple(dict.fromkeys(refusal for part in parts for refusal in part.refusals)),
        cost=next((part.cost for part in parts if part.cost), None),
    )


def plan_json(plan: Plan) -> Json:
    return {
        "changes": list(map(_change_json, plan.changes)),
        "consent_needed": [{"variable": name, "value": value} for name, value in plan.consent_needed.items()],
        "unlisted_pools": list(map(asdict, plan.unlisted_pools)),
        "notices": list(map(asdict, plan.notices)),
        **({"cost": dict(plan.cost)} if plan.cost else {}),
    }


def _change_json(change: Change) -> Json:
    return {
        "action": str(change.action),
        "kind": change.kind,
        "name": change.name,
        "class": str(change.change_class),
        "says": change.says,
        "part_of": change.part_of,
        "fields": [
            {"name": field.name, "before": field.before, "after": field.after}
            | ({} if field.known else {"known": False})
            for field in change.fields
        ],
        "jobs": [pod.result() for pod in change.jobs],
        "jobs_unknown": change.jobs_unknown or None,
        "other_pods": list(change.other_pods),
        "consent": list(map(asdict, change.consent)),
        "flags": [
            {"kind": str(flag.kind), "text": flag.text, "subjects": list(flag.subjects)} for flag in change.flags
        ],
        "details": dict(change.details),
    }


def read_plan(record: Mapping[str, Any]) -> Plan:
    """The reverse of `plan_json`. A record of another shape raises a LookupError, TypeError or ValueError."""
    plan = Plan(
        changes=tuple(map(_change, _records(record["changes"]))),
        notices=tuple(
            Notice(each["subject"], each["text"], each.get("kind", "")) for each in _records(record.get("notices"))
        ),
        unlisted_pools=tuple(
            UnlistedPool(each["name"], each.get("billed", "")) for each in _records(record.get("unlisted_pools"))
        ),
    )
    refusals = (Refusal(each["problem"], each["next_step"], each["kind"]) for each in _records(record.get("refusals")))
    return replace(plan, refusals=tuple(refusals), cost=dict(record.get("cost") or {}) or None)


def _change(record: Json) -> Change:
    return Change(
        action=Action(record["action"]),
        kind=_text(record["kind"]),
        name=_text(record["name"]),
        says=_text(record.get("says") or ""),
        part_of=_text(record.get("part_of") or ""),
        change_class=ChangeClass(record["class"]),
        fields=tuple(
            Field(_text(each["name"]), each["before"], each["after"], each.get("known") is not False)
            for each in _records(record["fields"])
        ),
        jobs=tuple(map(_pod, _records(record["jobs"]))),
        jobs_unknown=record.get("jobs_unknown") or "",
        other_pods=tuple(record.get("other_pods") or ()),
        consent=tuple(map(_permit, _records(record.get("consent")))),
        flags=tuple(
            Flag(_text(each["kind"]), each["text"], tuple(map(_text, each.get("subjects") or ())))
            for each in _records(record.get("flags"))
        ),
        details=record.get("details") or {},
    )


def _permit(record: Json) -> Permit:
    return Permit(_text(record["variable"]), None if record["pool"] is None else _text(record["pool"]))


def _pod(record: Json) -> StoppedPod:
    budgets = record.get("budgets")
    return StoppedPod(
        name=_text(record["name"]),
        node=record.get("node") or "",
        gpus=int(record["gpus"]),
        owner=_text(record["owner"]),
        budgets=None if budgets is None else tuple(Budget(each["name"], each["allows"]) for each in _records(budgets)),
    )


def _records(value: Any) -> list[Json]:
    if value is not None and not (isinstance(value, list) and all(isinstance(item, Mapping) for item in value)):
        raise TypeError("a list of objects is expected")
    return value or []


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("a text is expected")
    return value
