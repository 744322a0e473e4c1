"""The machines that are being replaced. A Node goes with its machine, so their record is a ConfigMap."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields

from .._core.errors import ConflictError, MarkerError
from .._core.inputs import Json
from .._core.markers import FIELD_MANAGER, REPLACEMENTS_CONFIG_MAP
from .._core.nested import dig
from .._core.run import Run
from .._kube.client import KubeClient
from .._nodes.custody import MaintainedNode
from .._pools.machines import NodeMachine

_CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
_PATH = f"{_CONFIG_MAPS}/{REPLACEMENTS_CONFIG_MAP}"
_EMPTY = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": REPLACEMENTS_CONFIG_MAP}}


@dataclass(frozen=True, kw_only=True)
class Replacement:
    node: str
    provider_id: str
    labels: Mapping[str, str]
    machine_ids: str
    boot_id: str
    gpus: int
    reason: str
    pool: str
    size: int  # of its pool, before
    peers: Sequence[str]  # its pool's nodes then. One that is not among them is new
    is_sent: bool = False  # the cloud has taken every request
    successor: str = ""

    @property
    def machine(self) -> NodeMachine:
        return NodeMachine(name=self.node, provider_id=self.provider_id, labels=self.labels)

    def is_still(self, node: MaintainedNode | None) -> bool:
        """Whether this is the old machine. A cloud may build the new one under the same name and id."""
        if node is None or machine_ids_of(node) != self.machine_ids:
            return False
        return not self.is_sent or node.boot_id == self.boot_id


def machine_of(node: MaintainedNode) -> NodeMachine:
    return NodeMachine(name=node.name, provider_id=dig(node.api_object, "spec", "providerID") or "", labels=node.labels)


def machine_ids_of(node: MaintainedNode) -> str:
    """What a reboot keeps, and a new machine does not."""
    places = (("metadata", "uid"), ("spec", "providerID"), ("status", "nodeInfo", "systemUUID"))
    return " ".join([*(dig(node.api_object, *place) or "" for place in places), node.machine_id])


class Replacements:
    def __init__(self, kube: KubeClient, run: Run, *, is_replacing: bool = False) -> None:
        """For a run that `is_replacing`, a read that is refused is an error, as it may hide one that was begun."""
        self._get = kube.get if is_replacing and not run.check_mode else kube.get_if_allowed
        self._kube = kube
        self._run = run

    def read(self) -> dict[str, Replacement]:
        """By the old node's name. Whoever may not read them could not have written one."""
        data = (self._get(_PATH) or {}).get("data") or {}
        known = {field.name for field in fields(Replacement)}
        try:
            stored = map(json.loads, data.values())
            return {each["node"]: Replacement(**{key: each[key] for key in known & each.keys()}) for each in stored}
        except (AttributeError, LookupError, TypeError, ValueError):
            problem = f"The ConfigMap kube-system/{REPLACEMENTS_CONFIG_MAP} is damaged."
            raise MarkerError(problem, "Delete it, and run the playbook cloud to restore the pools' sizes.") from None

    def require_rights(self) -> None:
        self._kube.get(_PATH)
        self._create(dryRun="All")

    def keep(self, replacement: Replacement) -> None:
        data = {replacement.node: json.dumps(asdict(replacement))}
        with self._run.writing(f"noted the replacement of node {replacement.node}"):
            if not self._create({"data": data}):
                self._kube.patch(_PATH, {"data": data})

    def drop(self, name: str) -> None:
        """Forget the replacement of this node, or the one that brought it."""
        for ended in (each.node for each in self.read().values() if name in (each.node, each.successor)):
            with self._run.writing(f"closed the replacement of node {ended}"):
                live = self._kube.get(_PATH) or _EMPTY
                if not (set(live.get("data") or ()) == {ended} and self._delete(live)):
                    self._kube.patch(_PATH, {"data": {ended: None}})

    def _create(self, content: Json | None = None, **query: str) -> bool:
        with suppress(ConflictError):
            self._kube.request("POST", _CONFIG_MAPS, _EMPTY | (content or {}), {"fieldManager": FIELD_MANAGER, **query})
            return True
        return False

    def _delete(self, live: Json) -> bool:
        with suppress(ConflictError):
            self._kube.delete(_PATH, preconditions={"resourceVersion": live["metadata"]["resourceVersion"]})
            return True
        return False
