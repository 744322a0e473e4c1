"""From a wanted pool to the members that CCE will describe once they are written."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..._core.inputs import Json, refuse
from ..._core.labels import in_domain
from ..._model.platforms import CCE
from ..._model.pool import Pool
from ..._model.sharing import check_sharing
from ..._model.spec import PoolSpec
from ..._pools.changes import merge_fields
from ..._pools.provider import Wanted
from . import counts
from .grouping import PoolIdentity, identity_of
from .member import SCRIPTS, Member, members_of, script_digest
from .new_members import Draft, NewMembers
from .rules import MOST_LABELS, RULES

_LABELS_OF_CCE = 2  # the pool's name and id
_MOST_TAGS = 8  # an update takes no more, though a creation would


@dataclass(frozen=True)
class Predictor:
    new_members: NewMembers
    as_pool: Callable[[PoolIdentity, Sequence[Member]], Pool]

    def predict(self, wanted: Wanted) -> Pool:
        spec, live = wanted.spec, wanted.live
        draft = Draft(identity_of(live), self._changed(wanted, live)) if live else self.new_members.draft(wanted)
        _check_room(spec, draft.members, live)
        pool = replace(self.as_pool(draft.identity, draft.members), left_behind=draft.left_behind)
        if live:
            pool = replace(pool, status=live.status, fields=pool.fields | self._fixed_as_stated(spec, live))
        pool = replace(pool, gpu=spec.fields.gpu or pool.gpu)
        if spec.fields.sharing or not live:
            _check_sharing(spec, pool, live)
        return pool

    def _changed(self, wanted: Wanted, live: Pool) -> list[Member]:
        spec, identity = wanted.spec, identity_of(live)
        by_zone = {member.zone: member for member in members_of(live)}
        before = [
            by_zone.get(zone) or self.new_members.sibling(members_of(live)[0], identity, zone, spec)
            for zone in identity.zones
        ]
        share = _share_of_a_zone(spec, live)
        members = [member.with_settings(merge_fields(share, member.changeable_fields(), RULES)) for member in before]
        resized = _sizes(wanted, live, before, members)
        # A member of ours that has stalled is written again, which makes CCE try once more.
        return [
            replace(member, size=size, phase="" if live.ours and member.has_stalled else member.phase)
            for member, size in zip(members, resized, strict=True)
        ]

    def _fixed_as_stated(self, spec: PoolSpec, live: Pool) -> Json:
        """The derived fields through which a stated key or script is compared with the live one."""
        stated = (name for name in SCRIPTS if f"cce.{name}" in spec.fields)
        fields: Json = {f"{name}_digest": script_digest(spec.get(f"cce.{name}").encode()) for name in stated}
        if public_key := spec.get("cce.public_key"):
            fields["cce.key_pair"] = self.new_members.key_pairs.name_for(public_key)
        if (key := spec.fields.disk_key) and key != live.fields["disk_key_id"]:
            fields["disk_key_id"] = self.new_members.disk_keys.id_of(key, spec.where("disk.key"))
        return fields


def _share_of_a_zone(spec: PoolSpec, live: Pool) -> PoolSpec:
    """The spec with one zone's share of its autoscaling bounds.

    Totals that are uneven but already hold, as gpu_node_pool_info may give them, are left alone.
    """
    fields, zones = spec.fields.without("autoscaling"), live.fields.zones
    if fields.stated_count not in (None, live.fields.count):
        counts.check_count(fields.count, zones, spec.where("count"))
    total = spec.fields.autoscaling
    if total and (total != live.fields.autoscaling or counts.divides(total, zones)):
        fields = fields.replace(autoscaling=counts.bounds_of_a_zone(total, zones, spec.where("autoscaling")))
    return replace(spec, fields=fields)


def _sizes(wanted: Wanted, live: Pool, before: list[Member], after: list[Member]) -> list[int]:
    running = [member.size if member.uid else 0 for member in before]
    if wanted.spec.fields.has("count"):
        return counts.spread(running, wanted.fields.count)
    result = [
        new.bounds.clamp(old.size) if new.bounds and new.bounds != old.bounds else old.size
        for old, new in zip(before, after, strict=True)
    ]
    # Consent is asked when the total falls, so no zone may lose a node otherwise.
    losing = [member.zone for member, old, new in zip(before, running, result, strict=True) if new < old]
    if losing and sum(result) >= live.fields.count:
        raise refuse(
            wanted.spec.where("autoscaling"),
            f"would take nodes from {', '.join(losing)} while it adds some in another zone",
            "Lower max in one run, and raise min in the next.",
        )
    # A successor needs a node to prove its GPUs on.
    return result if any(result) else counts.spread(result, wanted.fields.count)


def _check_room(spec: PoolSpec, members: list[Member], live: Pool | None) -> None:
    before = {member.name: member for member in members_of(live)} if live else {}
    for member in members:
        old = before.get(member.name)
        of_cce = sum(in_domain(key, CCE.join_domain) for key in member.labels)
        over_by = {
            "labels": len(member.labels) + (0 if of_cce else _LABELS_OF_CCE) - MOST_LABELS,
            "tags": len(member.tags) - _MOST_TAGS,
        }
        for name, excess in over_by.items():
            if excess > 0 and not (old and getattr(old, name) == getattr(member, name)):
                most = len(member.changeable_fields()[name]) - excess
                next_step = f"Beside its own and the collection's, CCE has room for {most}."
                raise refuse(spec.where(name), f"has {most + excess} entries", next_step)


def _check_sharing(spec: PoolSpec, pool: Pool, live: Pool | None) -> None:
    sharing = pool.fields.sharing
    check_sharing(pool.gpu, sharing, spec.where("sharing"))
    if sharing and pool.preinstalled.device_plugin and not (live and live.fields.sharing == sharing):
        raise refuse(
            spec.where("sharing"),
            "is set, but the device plugin of the add-on gpu-beta does not read NVIDIA's settings for it",
            "Remove it. The GPU Operator can share GPUs (cce_gpu_addon: false), but the move to it takes the GPUs "
            "from every pool for a while.",
        )
