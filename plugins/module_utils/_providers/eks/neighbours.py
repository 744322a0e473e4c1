"""What the node groups that already work in a cluster tell about a new one."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..._model.pool import Pool, Status
from .node_group import group_of


class Neighbours:
    def __init__(self, pools: Sequence[Pool] = ()) -> None:
        self.pools = pools
        self.working = [pool for pool in pools if pool.status in (Status.ACTIVE, Status.UPDATING)]
        self.with_nodes = [pool for pool in self.working if pool.fields.count]

    @property
    def roles(self) -> set[str]:
        return {pool.fields["eks.node_role"] for pool in self.pools}

    def sole_user(self, role: str) -> Pool | None:
        """The one group of another tool that has this role, which that tool is then likely to delete with it."""
        users = [pool for pool in self.pools if not pool.ours and pool.fields["eks.node_role"] == role]
        return users[0] if len(users) == 1 else None

    def subnets(self, of_cluster: Collection[str]) -> list[str]:
        """Those of the working groups. Ours that chose among the cluster's add nothing, and would narrow the choice."""
        telling = [
            pool for pool in self.working if not (pool.ours and set(pool.fields["eks.subnets"]) <= set(of_cluster))
        ]
        return sorted({subnet for pool in telling for subnet in pool.fields["eks.subnets"]})

    @property
    def proven_subnets(self) -> set[str]:
        return {subnet for pool in self.with_nodes for subnet in pool.fields["eks.subnets"]}

    @property
    def apart(self) -> list[Pool]:
        """The groups that lack the cluster's security group, and so may admit only their own.

        One that is degraded, or still being made, may run CoreDNS too.
        """
        staying = (pool for pool in self.pools if pool.status not in (Status.FAILED, Status.DELETING))
        return [pool for pool in staying if group_of(pool).template.get("lacks_cluster_group")]

    @property
    def shared_security_groups(self) -> tuple[str, ...]:
        groups = [set(pool.fields["eks.security_groups"]) for pool in self.apart]
        return tuple(sorted(set.intersection(*groups))) if groups else ()
