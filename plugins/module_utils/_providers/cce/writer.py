"""Creates, updates and deletes a pool's members, and follows each change to its end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ..._cloud_api.pools import deleted_meanwhile, require_no_growth
from ..._cloud_api.rebase import rebased
from ..._core.errors import ConflictError, NotFoundError, OvertakenError
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until
from ..._core.run import Run
from ..._model.pool import Pool
from ..._pools.provider import health_error
from .cluster import CceCluster
from .disk_keys import NEW_KEY, DiskKeys
from .key_pair import KeyPairs
from .member import POLICIES, Member, members_of, volume, wire_tags

_EXISTS_CODE = "CCE.01409001"


@dataclass(frozen=True)
class Goal:
    """The numbers of nodes at which a member's change has ended. None: any number."""

    name: str
    least: int
    most: int | None = None


def read_members(cluster: CceCluster) -> list[Member]:
    listed = cluster.session.call("GET", f"{cluster.url}/nodepools", f"list the node pools of {cluster.title}")
    return [Member.from_api(item) for item in listed.get("items") or ()]


@dataclass(frozen=True)
class Writer:
    cluster: CceCluster
    key_pairs: KeyPairs
    disk_keys: DiskKeys
    run: Run

    def create(self, target: Pool) -> Operation:
        members = list(members_of(target))
        key_id = target.fields["disk_key_id"]
        if key_id and key_id in (NEW_KEY, self.disk_keys.ours_for(target.name)):
            key_id = self.disk_keys.ensure(target.name, target.fields.tags)
            members = [_with_key(member, key_id) for member in members]
        yield from self._write(target, [partial(self._create, member) for member in members])

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation:
        before = {member.name: member for member in members_of(live)}
        writes: list[Callable[[], Goal]] = []
        for member in members_of(target):
            old = before.get(member.name)
            if old is None:
                writes.append(partial(self._create, member))
            elif (old.size, old.phase, old.changeable_fields()) != (
                member.size,
                member.phase,
                member.changeable_fields(),
            ):
                writes.append(partial(self._update, old, member))
        return self._write(target, writes)

    def send(self, live: Member, target: Member) -> Operation:
        """Updates one member, and does not wait for its nodes."""
        yield from self.cluster.when_free(partial(self._update, live, target))

    def delete(self, live: Pool) -> Operation:
        def pending() -> str | None:
            left = [member for member in read_members(self.cluster) if member.name in live.provider_names]
            return f"deleting in {', '.join(member.zone for member in left)}" if left else None

        for member in members_of(live):
            yield from self.cluster.when_free(partial(self._delete, member))
        yield ALL_SENT
        yield from until(pending)

    def _write(self, target: Pool, writes: list[Callable[[], Goal]]) -> Operation:
        goals = []
        for write in writes:
            goals.append((yield from self.cluster.when_free(write)))
        yield ALL_SENT
        yield from until(partial(self._pending, target, goals))

    def _create(self, member: Member) -> Goal:
        self.key_pairs.ensure(member.key_pair or "")
        spec = {**member.spec, "initialNodeCount": member.size}
        body = {"kind": "NodePool", "apiVersion": "v3", "metadata": {"name": member.name}, "spec": spec}
        with self.run.writing(f"started creating node pool '{member.name}'"):
            try:
                self._call("POST", "create", member, body)
            except ConflictError as error:
                # After a lost reply, the second try meets the first.
                if error.details.get("code") != _EXISTS_CODE:
                    raise
        return Goal(member.name, member.size)

    def _update(self, planned: Member, target: Member) -> Goal:
        """Writes one member.

        CCE takes a missing count as zero and missing labels or taints as none, so all are always sent.
        """
        now = next((member for member in read_members(self.cluster) if member.uid == planned.uid), None)
        if now is None:
            raise deleted_meanwhile(self._title(planned.name))
        if now.bounds not in (planned.bounds, target.bounds):
            raise OvertakenError(f"Someone changed the autoscaling of {self._title(now.name)} meanwhile.", "Run again.")
        size = _size_to_send(planned, target, now)
        require_no_growth(self._title(now.name), planned=planned.size, now=now.size, wanted=size)
        sent = now.with_settings(rebased(*(each.changeable_fields() for each in (now, planned, target))))
        template = {name: sent.template[name] for name in ("k8sTags", "taints")}
        if target.tags != planned.tags:
            template["userTags"] = wire_tags(sent.tags)
        spec = {"initialNodeCount": size, "autoscaling": sent.spec["autoscaling"], "nodeTemplate": template}
        spec |= {name: now.spec[name] for name in POLICIES.values() if now.spec.get(name)}
        if size > now.size or target.phase != planned.phase:
            self.key_pairs.ensure(now.key_pair or "")
        with self.run.writing(f"started updating node pool '{now.name}'"):
            self._call("PUT", "update", now, {"metadata": {"name": now.name}, "spec": spec})
        if target.bounds is None:
            return Goal(now.name, size, size)
        # What the autoscaler does in between is not waited for.
        least = size if size > now.size else min(size, target.bounds.min)
        return Goal(now.name, least, max(size, target.bounds.max))

    def _delete(self, member: Member) -> None:
        if member.phase != "Deleting":
            with self.run.writing(f"started deleting node pool '{member.name}'"), suppress(NotFoundError):
                self._call("DELETE", "delete", member)

    def _pending(self, target: Pool, goals: list[Goal]) -> str | None:
        """Which members have not reached their goal.

        The phase alone will not do: right after a write it still says healthy.
        """
        live = {member.name: member for member in read_members(self.cluster)}
        states = []
        for goal in goals:
            member = live.get(goal.name)
            if member is None or member.phase == "Deleting":
                raise deleted_meanwhile(self._title(goal.name))
            if member.health_issue and (member.phase == "Error" or member.nodes < goal.least):
                raise health_error(f"Pool '{target.name}' in {self.cluster.title} lacks nodes", member.health_issue)
            if member.is_scaling or member.nodes < goal.least or (goal.most is not None and member.nodes > goal.most):
                states.append(f"{member.nodes} of {goal.least} nodes in {member.zone}")
        return ", ".join(states) or None

    def _call(self, method: str, verb: str, member: Member, body: Json | None = None) -> None:
        url = f"{self.cluster.url}/nodepools" + (f"/{member.uid}" if member.uid else "")
        self.cluster.session.call(method, url, f"{verb} {self._title(member.name)}", body)

    def _title(self, name: str) -> str:
        return f"node pool '{name}' of {self.cluster.title}"


def _size_to_send(planned: Member, target: Member, now: Member) -> int:
    """The size that an update writes, given that the autoscaler may have acted since the plan was made."""
    if target.bounds is None:
        return now.size if (planned.bounds, planned.size) == (None, target.size) else target.size
    size = max(now.size, target.size) if target.size > planned.size else now.size
    return target.bounds.clamp(size) if target.bounds != planned.bounds else max(size, target.bounds.min)


def _with_key(member: Member, key_id: str) -> Member:
    root, *data = (
        each | volume(each["size"], each["volumetype"], key_id)
        for each in (member.template["rootVolume"], *member.data_volumes)
    )
    return member.with_template(rootVolume=root, dataVolumes=data)
