"""The Kubernetes version of pools beside that of their control plane."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from .._core.versions import is_within, major_minor
from .._model.pool import Fields, Pool
from .._model.spec import Parser, PoolSpec
from .._plan.model import Notice
from .provider import Wanted
from .rules import Rules

FOLLOWS = "cluster"
FOLLOWS_DOC = (
    f"V({FOLLOWS}) follows the control plane's minor version, also in the run that upgrades it. A patch of the control "
    "plane rolls no node."
)


@runtime_checkable
class HasControlPlane(Protocol):
    """A provider whose pools have the field `<provider>.version`."""

    @property
    def control_plane_version(self) -> str:
        """As it was when the pools were listed. Empty for a cluster that is yet to be made."""


def or_cluster(parse: Parser) -> Parser:
    """The parser of a version that may also follow the control plane."""
    return lambda raw, where: FOLLOWS if str(raw).strip().lower() == FOLLOWS else parse(raw, where)


@dataclass(frozen=True)
class Versions:
    rules: Rules
    live: str = ""  # the control plane's
    coming: str = ""  # the one that it gets before the pools are written

    @property
    def _field(self) -> str:
        return f"{self.rules.name}.version"

    @property
    def _is_upgrading(self) -> bool:
        return (
            bool(self.live) and len(major_minor(self.coming)) == 2 and major_minor(self.coming) > major_minor(self.live)
        )

    @property
    def _minor(self) -> str:
        return ".".join(map(str, major_minor(self.coming if self._is_upgrading else self.live)))

    def definite(self, spec: PoolSpec) -> PoolSpec:
        alternatives = tuple(map(self.definite, spec.alternatives))
        return replace(spec, fields=self.definite_fields(spec.fields), alternatives=alternatives)

    def definite_fields(self, fields: Fields) -> Fields:
        """With a version for `cluster`. A new cluster's pools need none, as they get its own."""
        if fields.get(self._field) != FOLLOWS:
            return fields
        return fields | {self._field: self._minor} if self._minor else fields.without(self._field)

    def predict(self, predict: Callable[[Wanted], Pool], wanted: Wanted) -> Pool:
        """An adapter would refuse a version that its control plane has yet to get, so it is asked without."""
        name, stated = self._field, wanted.spec.get(self._field)
        if not (self._is_upgrading and stated and any(is_within(each, stated) for each in (self._minor, self.coming))):
            return predict(wanted)
        fields = wanted.fields | {name: wanted.live.fields.get(name)} if wanted.live else wanted.fields.without(name)
        spec = replace(wanted.spec, fields=wanted.spec.fields.without(name))
        pool = predict(replace(wanted, spec=spec, fields=fields))
        return replace(pool, fields=pool.fields | {name: wanted.fields[name]})

    def skew_notices(self, pools: Iterable[Pool]) -> list[Notice]:
        """For each of these pools that is a minor version or more behind."""
        notices = []
        for pool in pools:
            has, plane = major_minor(pool.fields.get(self._field) or ""), major_minor(self._minor)
            if len(has) == len(plane) == 2 and (gap := plane[1] - has[1]) > 0:
                skew = f"stays at {has[0]}.{has[1]}, {gap} minor version{'s' * (gap > 1)} behind the control plane"
                notices.append(Notice(f"pool {pool.name}", f"{skew}; '{self._field}: {FOLLOWS}' makes it follow"))
        return notices
