"""The module's options, validated."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .._core import inputs
from .._core.consent import CONSENT_OPTION, Consent
from .._core.inputs import Json
from .._core.taints import Taint, parse_taints
from .._model.view import PoolView, parse_pool_views
from .._plan.records import PLAN_OPTIONS

OPTIONS: Json = {
    "taints": {"type": "raw"},
    "pools": {"type": "raw"},
    "discover": {"type": "bool", "default": False},
    "daemonsets": {"type": "list", "elements": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "prune": {"type": "bool", "default": False},
    "fail_on_missing": {"type": "bool"},
    "allow_disruption": CONSENT_OPTION,
    **PLAN_OPTIONS,
}

_QUALIFIED_NAME = re.compile(r"[a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*")


@dataclass(frozen=True, kw_only=True)
class TolerationsRequest:
    taints: tuple[Taint, ...] = ()  # the stated ones, then those of the GPU pools
    gpu_pools: tuple[PoolView, ...] = ()
    discover: bool = False
    states_taints: bool = True  # False: no source of taints was given, which is not the same as an empty one
    daemonsets: tuple[str, ...] | None = None  # None: the recognised stack
    present: bool = True
    prune: bool = False
    fail_on_missing: bool | None = None  # None: only for our own release, and only without pools
    states_pools: bool = False
    consent: Consent = field(default_factory=Consent)


def parse_request(params: Json) -> TolerationsRequest:
    stated = {name: params[name] for name in OPTIONS if not inputs.is_blank(params.get(name))}
    taints = parse_taints(stated.get("taints"), "taints")
    pools = tuple(pool for pool in parse_pool_views(stated.get("pools")) if pool.has_gpus is not False)
    request = TolerationsRequest(
        taints=tuple(dict.fromkeys([*taints, *(taint for pool in pools for taint in pool.stack_taints)])),
        gpu_pools=pools,
        discover=bool(stated.get("discover")),
        states_taints=bool(stated.keys() & {"taints", "pools"} or stated.get("discover")),
        daemonsets=_parse_names(stated["daemonsets"]) if "daemonsets" in stated else None,
        present=stated.get("state") != "absent",
        prune=bool(stated.get("prune")),
        fail_on_missing=stated.get("fail_on_missing"),
        states_pools="pools" in stated,
        consent=Consent.parse(stated.get("allow_disruption")),
    )
    if request.present and request.prune and not request.states_taints:
        raise inputs.refuse(
            "prune",
            "is set, but none of taints, pools and discover says what to keep",
            "Give one of them, or use state: absent to remove every toleration that the collection added.",
        )
    return request


def _parse_names(raw: object) -> tuple[str, ...]:
    names = inputs.text_list(raw, "daemonsets")
    for name in names:
        if not _QUALIFIED_NAME.fullmatch(name):
            raise inputs.refuse("daemonsets", f"has the entry '{name}'", "Write each as namespace/name, in lower case.")
    return names
