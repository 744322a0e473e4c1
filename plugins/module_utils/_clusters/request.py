"""The options of gpu_cluster, as one checked request."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._core import inputs
from .._core.consent import CONSENT_OPTION, Consent
from .._core.inputs import Json, refuse
from .._kube.access import other_route
from .._model.platforms import CLOUDS
from .._model.pool import Fields
from .._model.prices import parse_prices
from .._model.spec import PoolSpec, parse_pools
from .._plan.records import PLAN_OPTIONS
from .._pools.rules import Rules, fit_to_provider, parse_defaults
from .._pools.versions import Versions

CLUSTER_OPTIONS: Json = {
    "name": {"type": "str", "required": True, "aliases": ["cluster"]},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    # Raw, so that the parser can tell 1.30 from "1.30".
    "version": {"type": "raw"},
    "create": {"type": "bool", "default": True},
    "keep_foreign": {"type": "bool", "default": False},
    "pools": {"type": "raw"},
    "pool_defaults": {"type": "dict"},
    "prices": {"type": "raw"},
    "allow_disruption": CONSENT_OPTION,
    "preflight": {"type": "bool", "default": False},
    **PLAN_OPTIONS,
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 3600},
    "credentials": {"type": "bool", "default": False},
    **{block: {"type": "raw"} for block in CLOUDS},
}


@dataclass(frozen=True, kw_only=True)
class ClusterRequest:
    name: str
    provider: str
    title: str  # for messages: "EKS cluster 'prod'"
    present: bool = True
    create: bool = True
    keep_foreign: bool = False
    version: str | None = None
    pools: tuple[PoolSpec, ...] = ()  # those that are to be present, with the provider's options parsed
    absent_pools: tuple[str, ...] = ()
    pool_defaults: Fields = field(default_factory=Fields)
    prices: Mapping[str, float] = field(default_factory=dict)
    options: Json = field(default_factory=dict)  # the provider's block, for the provider to parse
    consent: Consent = field(default_factory=Consent)
    route: Json | None = field(default=None, repr=False)  # the user's own access to the cluster's API
    preflight: bool = False
    wait: bool = True
    wait_timeout: int = 3600

    def where(self, option: str) -> str:
        """Names one of the provider's options in a message."""
        return f"{self.title}: {self.provider}.{option}"

    @classmethod
    def from_params(cls, params: Json, rules: Rules) -> ClusterRequest:
        name = params["name"].strip()
        title = f"{rules.title} cluster '{name}'"
        for block in CLOUDS:
            if block != rules.name and params.get(block):
                raise refuse(f"{title}: {block}", f"is for the provider {block}, not {rules.name}", "Remove it.")
        specs = fit_to_provider(parse_pools(params.get("pools")), rules)
        versions = Versions(rules)
        version = params.get("version")
        return cls(
            name=name,
            provider=rules.name,
            title=title,
            present=params["state"] == "present",
            create=rules.creates_cluster_by_default if params["create"] is None else params["create"],
            keep_foreign=params["keep_foreign"],
            version=None if inputs.is_blank(version) else inputs.text(version, f"{title}: version"),
            pools=tuple(versions.definite(spec) for spec in specs if spec.present),
            absent_pools=tuple(spec.name for spec in specs if not spec.present),
            pool_defaults=versions.definite_fields(parse_defaults(params.get("pool_defaults"), rules)),
            prices=parse_prices(params.get("prices")),
            options=dict(inputs.mapping(params.get(rules.name) or {}, f"{title}: {rules.name}")),
            consent=Consent.parse(params["allow_disruption"], name),
            route=other_route(params),
            preflight=params["preflight"],
            wait=params["wait"],
            wait_timeout=inputs.whole_number(params["wait_timeout"], "wait_timeout", 1),
        )
