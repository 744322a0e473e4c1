"""What can be done to a node's machine: through its cloud, or for an inventory's host over SSH."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import cast

from .._core.errors import NotFoundError, sentence
from .._core.labels import has_labels
from .._doctor.hosts import Host
from .._model.pool import Pool
from .._nodes.custody import MaintainedNode
from .._pools.machines import TendsMachines
from .._pools.provider import Provider
from .._verify.programs.health import REBOOT, REPLACE


class Means:
    def __init__(self, cloud: Provider | None) -> None:
        self._cloud = cloud

    @property
    def has_cloud(self) -> bool:
        return self._cloud is not None

    @property
    def machines(self) -> TendsMachines:
        return cast(TendsMachines, self._cloud)

    @cached_property
    def _first_pools(self) -> list[Pool]:
        return self._cloud.list_pools() if self._cloud else []

    def pool_of(self, name: str, labels: Mapping[str, str]) -> Pool:
        """A node's pool, as its cloud has it now."""
        if pool := _holding(self._cloud.list_pools() if self._cloud else [], labels):
            return pool
        raise NotFoundError(f"The pool of node {name} is gone.", "Close its repair with gpu_repair_action=return.")

    def why_not(self, action: str, node: MaintainedNode, host: Host | None) -> str:
        """Why this node's machine cannot be rebooted or replaced, as a sentence. Empty if it can."""
        if action == REBOOT and not node.boot_id:
            return "Its Node shows no boot id, so a reboot could not be proven."
        if self._cloud is None:
            return "It is no machine of a cloud's pool." if action == REPLACE else _why_no_ssh(node, host)
        if (pool := _holding(self._first_pools, node.labels)) is None:
            return f"It is in no node pool of {self._cloud.cluster_title}."
        if not isinstance(self._cloud, TendsMachines):
            return f"The collection cannot {action} a machine of {self._cloud.cluster_title}."
        if action == REPLACE and pool.status.is_busy:
            return f"Pool '{pool.name}' is {pool.status}, so the size that it must keep is not known yet."
        return self._cloud.why_not(action, pool)


def _holding(pools: list[Pool], labels: Mapping[str, str]) -> Pool | None:
    return next((pool for pool in pools if pool.provider_selector and has_labels(labels, pool.provider_selector)), None)


def _why_no_ssh(node: MaintainedNode, host: Host | None) -> str:
    if host is None:
        return "No GPU host of the inventory, with this cluster in its gpu_member_of, is that node."
    if not host.facts:
        return f"Its host {host.name} could not be read: {sentence(host.error or 'no answer')}"
    if node.machine_id not in ("", host.facts.get("machine_id")):
        return f"The host {host.name} has another machine id than its Node."
    return ""
