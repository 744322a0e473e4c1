"""Reboots or replaces one machine of a pool."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from ..._core.errors import InputError, NotFoundError
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until
from ..._model.platforms import CCE
from ..._model.pool import Pool
from ..._pools.machines import NodeMachine
from .cluster import POOL_ID, CceCluster
from .member import members_of
from .writer import Writer, read_members


@dataclass(frozen=True)
class Machines:
    cluster: CceCluster
    writer: Writer

    def why_not_replace(self, pool: Pool) -> str:
        """A deleted node lowers its pool's size, so the pool must be able to grow again."""
        if pool.unsized:
            return f"Pool '{pool.name}' {pool.unsized.cause}, so its size could not be restored."
        key_pairs = self.writer.key_pairs
        for name in {member.key_pair for member in members_of(pool)}:
            if name and not key_pairs.can_import(name) and not key_pairs.exists(name):
                return f"A new machine needs the key pair '{name}', which is another user's or was deleted."
        return ""

    def reboot(self, pool: Pool, machine: NodeMachine) -> Operation:
        node, session = self._node(pool, machine), self.cluster.session
        if node is None:
            raise NotFoundError(f"{self.cluster.title} has no node {machine.name}.", "Check that it still exists.")
        body = {"reboot": {"type": "SOFT", "servers": [{"id": node["status"]["serverId"]}]}}
        with self.writer.run.writing(f"started rebooting node {machine.name}"):
            session.call("POST", f"{session.url_of('ecs')}/cloudservers/action", f"reboot node {machine.name}", body)
        yield ALL_SENT

    def replace(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        def delete() -> None:
            node = self._node(pool, machine)
            if node and (node.get("status") or {}).get("phase") != "Deleting":
                url = f"{self.cluster.url}/nodes/{node['metadata']['uid']}"
                with self.writer.run.writing(f"started deleting node {machine.name}"), suppress(NotFoundError):
                    self.cluster.session.call("DELETE", url, f"delete node {machine.name}")

        yield from self.cluster.when_free(delete)
        yield from until(lambda: f"deleting node {machine.name}" if self._node(pool, machine) else None)
        members = [member for member in read_members(self.cluster) if member.name in pool.provider_names]
        if members and (gap := size - sum(member.size for member in members)) > 0:
            # The zone that lost it, so that the zones stay as they were.
            member = min(members, key=lambda each: (each.name != machine.labels.get(CCE.pool_label), each.size))
            wanted = member.size + gap
            yield from self.writer.send(
                member, replace(member, size=member.bounds.clamp(wanted) if member.bounds else wanted)
            )
        yield ALL_SENT

    def _node(self, pool: Pool, machine: NodeMachine) -> Json | None:
        """A Node's providerID is CCE's id of it. Its name is an address, which a new machine may get again."""
        if not machine.provider_id:
            raise InputError(f"Node {machine.name} has no providerID.", "Find its machine in CCE's console.")
        node = next(
            (each for each in self.cluster.nodes() if machine.provider_id.endswith(each["metadata"]["uid"])), None
        )
        pool_ids = {member.uid for member in members_of(pool)}
        if node and (node["metadata"].get("annotations") or {}).get(POOL_ID) not in pool_ids:
            raise InputError(f"CCE has node {machine.name} in another pool than '{pool.name}'.", "Check its labels.")
        return node
