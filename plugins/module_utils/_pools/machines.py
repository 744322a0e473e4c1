"""What a cloud can do to one machine of a pool. The caller has drained its node, and proves the result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from .._core.operations import Operation
from .._model.pool import Pool


@dataclass(frozen=True, kw_only=True)
class NodeMachine:
    """What a Node tells of its machine."""

    name: str
    provider_id: str
    labels: Mapping[str, str]


@runtime_checkable
class TendsMachines(Protocol):
    """A pool adapter that can reboot or replace one machine. It refuses a machine that is not the pool's."""

    def why_not(self, action: str, pool: Pool) -> str:
        """Why this cloud cannot "reboot" or "replace" a machine of this pool, as a sentence. Empty if it can."""

    def reboot_machine(self, pool: Pool, machine: NodeMachine) -> Operation:
        """It ends once the cloud has taken the request."""

    def replace_machine(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        """Give the machine up, and leave the pool on its way to `size` machines, which it had before.

        After an interruption it is called again, and then takes no second machine. Where the machine is gone
        already, it only restores the size.
        """
