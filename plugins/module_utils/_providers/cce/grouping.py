"""From CCE's node pools to ours. One of ours has a member in each of its zones; an adopted one is a single member."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._core.inputs import Json
from ..._core.labels import in_domain
from ..._core.markers import CCE_GENERATION_LABEL, CCE_ZONES_LABEL, CREATED_FOR_TAG, POOL_LABEL
from ..._model.node_labels import sharing_labels, successor_name
from ..._model.platforms import CCE
from ..._model.pool import Bounds, Gpu, Pool, Preinstalled, StackHints, Status, Unsized, plain
from .member import Member, members_of

_LONGEST_NAME = 50
SEVERAL_FLAVORS = Unsized(
    "has several flavors, and CCE tells only the total of their nodes",
    "Change it in the console, or list a pool for each flavor and then set this one's state to absent.",
)


@dataclass(frozen=True)
class PoolIdentity:
    name: str
    zones: tuple[str, ...]
    generation: int = 0
    ours: bool = True

    @property
    def selector(self) -> dict[str, str]:
        if not self.ours:
            return {CCE.pool_label: self.name}
        return {POOL_LABEL: self.name, CCE_GENERATION_LABEL: str(self.generation)}

    @property
    def marker_labels(self) -> dict[str, str]:
        return {**self.selector, CCE_ZONES_LABEL: "_".join(self.zones)}

    def member_name(self, zone: str) -> str:
        """CCE's name for the member in a zone.

        A name that CCE would refuse is made to fit, and a digest keeps it distinct.
        """
        wanted = successor_name(self.name, self.generation)
        room = _LONGEST_NAME - len(zone) - 1
        if len(wanted) <= room and re.fullmatch(r"[a-z][a-z0-9-]*", wanted):
            return f"{wanted}-{zone}"
        fitted = re.sub(r"[^a-z0-9]+", "-", wanted.lower())
        fitted = fitted if fitted[0].isalpha() else f"p{fitted}"
        return f"{fitted[: room - 7]}-{hashlib.sha256(wanted.encode()).hexdigest()[:6]}-{zone}"


def group_members(members: Iterable[Member], marker: str) -> dict[PoolIdentity, list[Member]]:
    groups: dict[PoolIdentity, list[Member]] = {}
    for member in sorted(members, key=lambda member: member.zone):
        groups.setdefault(_identity_of(member, marker), []).append(member)
    return groups


def identity_of(pool: Pool) -> PoolIdentity:
    return PoolIdentity(pool.name, pool.fields.zones, pool.generation, pool.ours)


def _identity_of(member: Member, marker: str) -> PoolIdentity:
    labels = member.labels
    generation, zones = labels.get(CCE_GENERATION_LABEL, ""), tuple(labels.get(CCE_ZONES_LABEL, "").split("_"))
    if member.tags.get(CREATED_FOR_TAG) == marker and labels.get(POOL_LABEL) and generation.isdecimal():
        identity = PoolIdentity(labels[POOL_LABEL], zones, int(generation))
        # A copy that someone made in the console has the markers too, but another name.
        if member.zone in zones and member.name == identity.member_name(member.zone):
            return identity
    return PoolIdentity(member.name, (member.zone,), ours=False)


def to_pool(identity: PoolIdentity, members: Sequence[Member], gpu: Gpu | None, has_addon: bool) -> Pool:
    served = bool(gpu) and has_addon
    fields = members[0].fixed_fields() | _shared_settings(members)
    finished = {member.zone for member in members if not (identity.ours and member.has_stalled)}
    fields = fields.replace(zones=identity.zones, count=sum(member.size for member in members))
    fields |= {"unfinished_zones": tuple(zone for zone in identity.zones if zone not in finished)}
    hidden = _common([member.hidden_labels for member in members])
    # CCE adds its own labels only once a pool exists, and they differ from zone to zone.
    labels = {key: value for key, value in hidden.items() if not in_domain(key, CCE.join_domain)}
    return Pool(
        name=identity.name,
        provider="cce",
        provider_names=tuple(member.name for member in members),
        status=_status(members),
        fields=fields,
        provider_selector=identity.selector,
        ours=identity.ours,
        generation=identity.generation,
        health_issue=next((member.health_issue for member in members if member.health_issue), None),
        unsized=SEVERAL_FLAVORS if any(member.other_flavors for member in members) else None,
        gpu=gpu,
        provider_labels={**labels, **sharing_labels(fields.sharing), **identity.selector},
        preinstalled=Preinstalled(driver=served, toolkit=served, device_plugin=served),
        nvidia_default_runtime=served,
        stack_hints=StackHints(exclusive=served),
        details={"count_by_zone": {member.zone: member.size for member in members}},
        raw=tuple(members),
    )


def _shared_settings(members: Sequence[Member]) -> Json:
    """The changeable fields that every zone has.

    A taint that has reached one zone so still counts as new for the others.
    """
    by_zone = {member.zone: member.changeable_fields() for member in members}
    values = {name: [fields[name] for fields in by_zone.values()] for name in by_zone[members[0].zone]}
    differences = {
        name: dict(zip(by_zone, map(plain, each), strict=True))
        for name, each in values.items()
        if any(value != each[0] for value in each)
    }
    ranges = [member.bounds or Bounds(member.size, member.size) for member in members]
    total = Bounds(sum(each.min for each in ranges), sum(each.max for each in ranges))
    return {
        **{name: _common(each) for name, each in values.items()},
        "autoscaling": total if any(member.bounds for member in members) else None,
        "differences_between_zones": differences,
    }


def _common(values: Sequence[Any]) -> Any:
    first = values[0]
    if isinstance(first, dict):
        return {key: value for key, value in first.items() if all(each.get(key) == value for each in values)}
    if isinstance(first, tuple):
        return tuple(item for item in first if all(item in each for each in values))
    return first if all(each == first for each in values) else None


def _status(members: Sequence[Member]) -> Status:
    if all(member.uid is None for member in members):
        return Status.PLANNED
    if any(member.phase == "Deleting" for member in members):
        return Status.DELETING
    has_nodes = any(member.nodes for member in members)
    if any((member.is_scaling or member.is_short) and not member.health_issue for member in members):
        return Status.UPDATING if has_nodes else Status.CREATING
    if any(member.has_unknown_phase for member in members):
        return Status.DEGRADED
    if any(member.has_stalled for member in members):
        return Status.DEGRADED if has_nodes else Status.FAILED
    return Status.ACTIVE


def with_failed_successors(pools: Sequence[Pool]) -> list[Pool]:
    """The pools, with each successor that got too few nodes marked as failed.

    An autoscaled pool may be empty and sold out and yet be sound, but not one that is to take over from another.
    """

    def has_failed(pool: Pool) -> bool:
        is_successor = any(other.name == pool.name and other.generation < pool.generation for other in pools)
        lacks_nodes = any(
            each.health_issue and each.nodes < each.spec.get("initialNodeCount", 0) for each in members_of(pool)
        )
        return is_successor and lacks_nodes and pool.status is Status.ACTIVE

    return [replace(pool, status=Status.FAILED) if has_failed(pool) else pool for pool in pools]
