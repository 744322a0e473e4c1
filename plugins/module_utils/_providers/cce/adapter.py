"""CCE node pools behind the provider protocol."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ..._cloud_api.pools import CloudPools
from ..._core.operations import Operation
from ..._core.preflight import Preflight
from ..._core.run import Run
from ..._model.pool import Pool
from ..._plan.model import Change
from ..._pools.machines import NodeMachine
from ..._pools.provider import Leftover, Wanted, Write
from .addons import AUTOSCALER, DRIVER_URL, GPU_ADDON, Addons
from .catalog import UNKNOWN_GPU, Catalog
from .checks import check_update
from .cluster import POOL_ID, CceCluster
from .disk_keys import NEW_KEY, DiskKeys
from .grouping import PoolIdentity, group_members, to_pool, with_failed_successors
from .key_pair import KeyPairs
from .machines import Machines
from .market import CceMarket
from .member import Member, growing_members, members_of
from .network import check_route_out
from .new_members import NewMembers
from .predict import Predictor
from .rules import RULES
from .writer import Writer, read_members


class CcePools(CloudPools[CceCluster]):
    rules = RULES

    def __init__(
        self,
        cluster: CceCluster,
        run: Run,
        *,
        preflight: bool,
        wants_addon: bool | None = None,
        wants_autoscaler: bool | None = None,
    ) -> None:
        """The pools of one cluster.

        `wants_addon` and `wants_autoscaler` are what the role is about to do to those add-ons, which a preflight
        takes as done.
        """
        self.catalog = Catalog(cluster.session)
        self.addons = Addons(cluster)
        self._run = run
        self._preflight = preflight
        self._wants_addon = wants_addon if preflight else None
        self._gets_autoscaler = preflight and bool(wants_autoscaler)
        self._live: list[Pool] = []
        self._key_pairs, self._disk_keys = KeyPairs(cluster, run), DiskKeys(cluster, run)
        new_members = NewMembers(cluster, self.catalog, self._key_pairs, self._disk_keys, lambda: self._live)
        self._predictor = Predictor(new_members, self._as_pool)
        writer = Writer(cluster, self._key_pairs, self._disk_keys, run)
        self._machines = Machines(cluster, writer)
        super().__init__(cluster, writer)

    def list_pools(self) -> list[Pool]:
        if self._preflight and not self._cluster.exists:
            return []
        listed = read_members(self._cluster)
        self._key_pairs.note_keys_of(listed)
        groups = group_members(listed, self._cluster.marker)
        self._live = with_failed_successors([self._as_pool(identity, members) for identity, members in groups.items()])
        return list(self._live)

    def predict(self, wanted: Wanted) -> Pool:
        pool = self._predictor.predict(wanted)
        title, mode = self._cluster.title, self._cluster.network_mode
        if pool.gpu and mode != "vpc-router":
            self._run.warn(
                f"The container network of {title} is {mode}. GPU pools are known to work with vpc-router; "
                "on another, check that the GPUs become allocatable."
            )
        if pool.gpu == UNKNOWN_GPU:
            self._run.warn(f"The flavor of pool '{pool.name}' does not say which GPUs it has. State them in gpu.")
        if pool.fields.autoscaling and not self._gets_autoscaler and AUTOSCALER not in self.addons.installed:
            self._run.warn(
                f"{title} lacks the add-on {AUTOSCALER}, so its autoscaled pools keep their size. "
                "cce_autoscaler: true installs it."
            )
        for member in members_of(wanted.live) if wanted.live else ():
            if member.has_unknown_phase:
                self._run.warn(
                    f"CCE node pool '{member.name}' is {member.phase}. Look up in the console what that means."
                )
        return pool

    def check(self, writes: list[Write], pools: list[Pool], preflight: Preflight) -> None:
        if error := self._cluster.unfit_for_writes(self._cluster.description["status"]["phase"]):
            preflight.refuse(error)
        for write in writes:
            check_update(write, self._key_pairs, preflight)
        new = [write.target for write in writes if write.live is None and write.target.gpu]
        private = [f"pool '{pool.name}'" for pool in new if not pool.fields["cce.public_ip"]]
        addon = self.addons.installed.get(GPU_ADDON) if private and self._has_addon() else None
        # An add-on that is yet to be installed is checked with the cluster, whose options hold its driver's address.
        if private and (addon or not self._has_addon()):
            check_route_out(self._cluster, private, addon.custom.get(DRIVER_URL) if addon else None, preflight)

    def leftovers(self, pools: list[Pool]) -> list[Leftover]:
        keys, kept = self._disk_keys.leftovers(pools, self._others_than(pools))
        for line in kept:
            self._run.warn(f"Kept {line}.")
        return [*self._key_pairs.leftovers(pools), *keys]

    def companions(self, name: str, live: Pool | None, target: Pool | None, changed: frozenset[str]) -> list[Change]:
        if target is None:
            return []
        new = {member.key_pair or "" for member in growing_members(live, target)}
        key_pairs = [change for key_pair in new for change in self._key_pairs.changes(key_pair)]
        return [*key_pairs, *([] if live else self._disk_keys.changes(target))]

    def found_later(self, target: Pool) -> list[str]:
        return ["disk_key_id"] if target.fields["disk_key_id"] == NEW_KEY else []

    def kept_keys(self, staying: list[Pool]) -> list[str]:
        return self._disk_keys.leftovers(staying, self._others_than(staying))[1]

    @cached_property
    def market(self) -> CceMarket:
        return CceMarket(self._cluster.session, self.catalog)

    def why_not(self, action: str, pool: Pool) -> str:
        return self._machines.why_not_replace(pool) if action == "replace" else ""

    def reboot_machine(self, pool: Pool, machine: NodeMachine) -> Operation:
        return self._machines.reboot(pool, machine)

    def replace_machine(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        return self._machines.replace(pool, machine, size)

    def gpu_users(self, pools: list[Pool]) -> list[str]:
        """Those of the pools that have GPUs, and the GPU nodes that are in no pool."""
        pool_ids = {member.uid for pool in self._live for member in members_of(pool)}
        lone_nodes = [
            f"node '{node['metadata']['name']}'"
            for node in self._cluster.nodes()
            if (node["metadata"].get("annotations") or {}).get(POOL_ID) not in pool_ids
            and self.catalog.gpu_of(node["spec"]["flavor"])
        ]
        return [*(f"pool '{pool.name}'" for pool in pools if self._has_gpus(pool)), *lone_nodes]

    def _has_gpus(self, pool: Pool) -> bool:
        others = (flavor for member in members_of(pool) for flavor in member.other_flavors)
        return bool(pool.gpu) or any(map(self.catalog.gpu_of, filter(None, others)))

    def _others_than(self, pools: list[Pool]) -> list[Pool]:
        names = {pool.provider_names for pool in pools}
        return [pool for pool in self._live if pool.provider_names not in names]

    def _as_pool(self, identity: PoolIdentity, members: Sequence[Member]) -> Pool:
        gpu = self.catalog.gpu_of(members[0].template["flavor"])
        return to_pool(identity, members, gpu, has_addon=bool(gpu) and self._has_addon())

    def _has_addon(self) -> bool:
        addon = self.addons.installed.get(GPU_ADDON)
        if addon is None:
            return bool(self._wants_addon)
        return not (addon.ours and self._wants_addon is False)
