"""The options of gpu_node_pool, as one checked request."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._core import inputs
from .._core.consent import CONSENT_OPTION, Consent
from .._core.inputs import Json, refuse
from .._doctor.allowance import Allowance
from .._model.pool import Fields
from .._model.prices import parse_price, parse_prices
from .._model.spec import POOL_FIELDS, PoolSpec, parse_pools
from .._plan.records import PLAN_OPTIONS
from .rollout import Rollout
from .rules import Rules, fit_to_provider, parse_defaults

# A pool's fields are `raw`, so that one parser reads them here and in `pools`, and can tell 1.10 from "1.10".
REQUEST_OPTIONS: Json = {
    **{name: {"type": "raw"} for name in POOL_FIELDS},
    "pools": {"type": "raw"},
    "pool_defaults": {"type": "dict"},
    "allow_disruption": CONSENT_OPTION,
    "allow_replace": {"type": "list", "elements": "str", "default": []},
    "complete": {"type": "bool", "default": False},
    "max_unready": {"type": "raw", "default": 0},
    "prices": {"type": "raw"},
    "max_hourly_cost": {"type": "raw"},
    "cluster_version": {"type": "raw"},
    "rollout": {"type": "raw"},
    "check_options": {"type": "dict"},
    "preflight": {"type": "bool", "default": False},
    **PLAN_OPTIONS,
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 3600},
}
_LIMIT = "max_hourly_cost (gpu_max_hourly_cost in an inventory)"


@dataclass(frozen=True, kw_only=True)
class PoolRequest:
    specs: list[PoolSpec]
    defaults: Fields = field(default_factory=Fields)
    consent: Consent = field(default_factory=Consent)
    allow_replace: tuple[str, ...] = ()
    complete: bool = False
    max_unready: Allowance = field(default_factory=Allowance)
    prices: Mapping[str, float] = field(default_factory=dict)
    max_hourly_cost: float | None = None
    cluster_version: str = ""
    rollout: Rollout | None = None
    preflight: bool = False
    wait: bool = True
    wait_timeout: int = 3600

    @property
    def wait_for_jobs(self) -> int:
        return self.rollout.wait_for_jobs if self.rollout else 0

    @classmethod
    def from_params(cls, params: Json, rules: Rules) -> PoolRequest:
        single = {name: params[name] for name in POOL_FIELDS if not inputs.is_blank(params.get(name))}
        many = params.get("pools")
        if single and many is not None:
            raise refuse("the task", f"has both pools and {', '.join(single)}", "Move those fields into a pool.")
        if not single and many is None:
            raise refuse("the task", "names no pool", "Give name, or a list in pools.")
        if (rollout := Rollout.parse(params.get("rollout"))) and not params["wait"]:
            raise refuse("the task", "has rollout, and wait is false", "Drop one: a rollout waits for each pool.")
        limit, version = params.get("max_hourly_cost"), params.get("cluster_version")
        return cls(
            specs=fit_to_provider(parse_pools(single or many), rules),
            defaults=parse_defaults(params.get("pool_defaults"), rules),
            consent=Consent.parse(params["allow_disruption"], params.get("cluster")),
            allow_replace=inputs.text_list(params["allow_replace"], "allow_replace"),
            complete=bool(params.get("complete")),
            max_unready=Allowance.parse(params.get("max_unready"), "max_unready (gpu_max_unready in an inventory)"),
            prices=parse_prices(params.get("prices")),
            max_hourly_cost=None if inputs.is_blank(limit) else parse_price(limit, _LIMIT),
            cluster_version="" if inputs.is_blank(version) else inputs.text(version, "cluster_version"),
            rollout=rollout,
            preflight=params["preflight"],
            wait=params["wait"],
            wait_timeout=inputs.whole_number(params["wait_timeout"], "wait_timeout", 1),
        )
