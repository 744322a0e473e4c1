"""Whether new nodes can join and work in their cluster, found out before any machine is billed."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from ..._core.errors import ForbiddenError, InputError, NotFoundError, some
from ..._core.inputs import Json
from ..._core.preflight import Preflight
from ..._kube.client import KubeClient
from ..._kube.placement import pod_spec_of
from ..._model.pool import Pool
from ..._pools.provider import Write
from .catalog import Catalog
from .cluster import EksCluster
from .neighbours import Neighbours
from .node_group import group_of
from .rights import check_rights
from .routes import WayOut
from .session import tag_mapping

_CNI_PATH = re.compile(r"/cni(/|$)")


class PoolChecks:
    def __init__(self, cluster: EksCluster, catalog: Catalog, neighbours: Neighbours, preflight: Preflight) -> None:
        self._cluster = cluster
        self._catalog = catalog
        self._neighbours = neighbours
        self._preflight = preflight

    def run(self, writes: list[Write], connect: Callable[[], KubeClient], makes_role: bool) -> None:
        for write in writes:
            if write.live is None or "eks.efa" in write.changed:
                self._subnets(write.target)
            if write.live is None or "reservation" in write.changed:
                self._reservation(write.target)
            if write.live and "tags" in write.changed:
                self._machine_tags(write.live, write.target)
        new = [write.target for write in writes if write.live is None]
        for pool in new:
            self._security_groups(pool)
            self._role(pool)
            self._gpu_models(pool)
        if not new:
            return
        if not self._cluster.assumed:
            with self._preflight.checking("the security groups of self-managed and Karpenter nodes"):
                self._other_nodes(new)
        # Nodes that work prove a CNI, and a cluster of ours is made with one.
        if not (self._cluster.assumed or self._neighbours.with_nodes or self._cluster.describe().ours):
            with self._preflight.checking(f"that {self._cluster.title} has a CNI"):
                self._cni(connect)
        made = {
            "pool": True,
            "role": makes_role,
            "template": any(group_of(pool).has_our_template for pool in new),
            "autoscaler tags": any(pool.fields["autoscaler_tags"] for pool in new),
        }
        role = self._cluster.node_role_name if makes_role else new[0].fields["eks.node_role"]
        check_rights(self._cluster, [what for what, is_made in made.items() if is_made], role, self._preflight)

    def _subnets(self, pool: Pool) -> None:
        subnets, title = self._catalog.subnets(pool.fields["eks.subnets"]), f"Pool '{pool.name}'"
        if subnets and (free := sum(subnet.free_addresses for subnet in subnets)) < pool.fields.count:
            problem = f"{title} needs {pool.fields.count} nodes, and its subnets have {free} free addresses."
            self._preflight.doubt(problem, "Give other subnets in eks.subnets.")
        remedy = "Give private subnets with a NAT gateway in eks.subnets."
        with self._preflight.checking("the routes of the subnets"):
            ways = {subnet.id: self._catalog.way_out(subnet) for subnet in subnets}
            proven = self._neighbours.proven_subnets

            def having(way: WayOut, but: Collection[str] = ()) -> str:
                return some([name for name in ways if ways[name] is way and name not in but])

            if names := having(WayOut.NO_ROUTE, but=proven):
                self._preflight.doubt(
                    f"{title} goes into {names}, with no default route. Unless VPC endpoints or a proxy lead to EC2 "
                    "and ECR, its machines are billed and never join.",
                    remedy,
                )
            if names := having(WayOut.NO_ADDRESS, but=proven):
                problem = f"{title} goes into {names}, behind an internet gateway and with no public addresses."
                remedy_here = f"{remedy} Or turn on MapPublicIpOnLaunch there."
                if group_of(pool).has_our_template:
                    self._preflight.refuse(InputError(problem, remedy_here))
                else:
                    self._preflight.doubt(f"{problem} Its launch template must ask for one.", remedy_here)
            if _has_several_cards(pool) and (names := having(WayOut.PUBLIC)):
                problem = (
                    f"{title} has EFA on several cards and lies in the public {names}. EC2 gives such machines no "
                    "public address, so they"
                )
                alike = Neighbours([*filter(_has_several_cards, self._neighbours.pools)])
                if having(WayOut.PUBLIC, but=alike.proven_subnets):
                    self._preflight.refuse(InputError(f"{problem} cannot join.", remedy))
                else:
                    self._preflight.doubt(f"{problem} need the way out that such nodes have there now.", remedy)

    def _reservation(self, pool: Pool) -> None:
        name = pool.fields.reservation or ""
        reservation = self._catalog.reservation(name) if name.startswith("cr-") else None
        if reservation and reservation.state != "active":
            begins = f" It begins on {reservation.start:%Y-%m-%d at %H:%M} UTC." if reservation.start else ""
            self._preflight.doubt(
                f"The reservation {name} of pool '{pool.name}' is {reservation.state}, so nothing starts yet.{begins}",
                "Keep the pool at 0 until then, or the wait for its GPUs runs out.",
            )
        if reservation and reservation.capacity_block and reservation.end:
            self._preflight.doubt(
                f"The capacity block {name} ends on {reservation.end:%Y-%m-%d at %H:%M} UTC, and EKS empties pool "
                f"'{pool.name}' 40 minutes before.",
                "Have its jobs end by then.",
            )

    def _machine_tags(self, live: Pool, target: Pool) -> None:
        on_machines = target.fields.get("eks.machine_tags") or {}
        before, after = live.fields.tags, target.fields.tags
        stale = [key for key in sorted({*before, *after}) if before.get(key) != after.get(key) != on_machines.get(key)]
        if stale and on_machines:
            self._preflight.doubt(
                f"The change of {some(stale)} reaches the node group of pool '{target.name}', and not its machines.",
                "To tag those too, state eks.machine_tags, which rolls the nodes.",
            )

    def _security_groups(self, pool: Pool) -> None:
        self._doubt_reach(pool, {each.name: set(each.fields["eks.security_groups"]) for each in self._neighbours.apart})

    def _other_nodes(self, new: list[Pool]) -> None:
        """Their groups are not followed: nothing tells which of them is for the traffic between nodes."""
        cluster = self._cluster
        filters = [
            {"Name": "tag-key", "Values": [f"kubernetes.io/cluster/{cluster.name}"]},
            {"Name": "instance-state-name", "Values": ["running"]},
        ]
        action = f"list the machines of {cluster.title}"
        groups = {
            machine["InstanceId"]: {each["GroupId"] for each in machine.get("SecurityGroups", ())}
            for launch in cluster.aws.pages("ec2", "describe_instances", action, "Reservations", Filters=filters)
            for machine in launch["Instances"]
            if "eks:nodegroup-name" not in tag_mapping(machine.get("Tags"))
        }
        for pool in new:
            self._doubt_reach(pool, groups, "the self-managed or Karpenter nodes ")

    def _doubt_reach(self, pool: Pool, others: Mapping[str, set[str]], called: str = "") -> None:
        """`others` holds the security groups of node groups or machines, by their names."""
        own = set(pool.fields["eks.security_groups"])
        if not group_of(pool).template.get("lacks_cluster_group"):
            own.add(self._cluster.network.get("clusterSecurityGroupId"))
        if apart := [name for name, groups in others.items() if not own & groups]:
            theirs = sorted({group for name in apart for group in others[name]})
            self._preflight.doubt(
                f"Pool '{pool.name}' shares no security group with {called}{some(apart)}, so its pods "
                "may not reach CoreDNS or other pods there.",
                f"Unless their rules admit it, add the right ones of {some(theirs)} to eks.security_groups.",
            )

    def _role(self, pool: Pool) -> None:
        role = pool.fields["eks.node_role"]
        name = role.rpartition("/")[2]
        if name == self._cluster.node_role_name:
            description = {} if self._cluster.assumed else self._cluster.description
            if description.get("kubernetesNetworkConfig", {}).get("ipFamily") == "ipv6":
                self._preflight.doubt(
                    f"{self._cluster.title} uses IPv6, and the role {name} lets the CNI assign only IPv4 addresses.",
                    "Unless the CNI has a role of its own, give one with AWS's IPv6 policy in eks.node_role.",
                )
        elif group_of(pool).borrows_role and (owner := self._neighbours.sole_user(role)):
            self._preflight.doubt(
                f"Pool '{pool.name}' borrows the role {name} from '{owner.name}'. eksctl and Terraform delete such a "
                "role with its group, and these nodes would then stop working.",
                "Give one that stays in eks.node_role (eks_node_role in an inventory), or name this one to accept it.",
            )

    def _gpu_models(self, pool: Pool) -> None:
        types = filter(None, map(self._catalog.machine_type, pool.fields.instance_types))
        gpus = {f"{each.gpu.model} with {each.gpu_memory_gb} GB": each.name for each in types if each.gpu}
        if len(gpus) > 1:
            self._preflight.doubt(
                f"Pool '{pool.name}' mixes GPUs: {some([f'{gpu} on {name}' for gpu, name in gpus.items()])}. A job may "
                f"get any, while the nodes' label and the autoscaler go by {pool.fields.instance_type}.",
                "Make a pool for each GPU, unless every job suits all.",
            )

    def _cni(self, connect: Callable[[], KubeClient]) -> None:
        cluster = self._cluster
        with suppress(NotFoundError, ForbiddenError):
            cluster.aws.call("eks", "describe_addon", "read the CNI", clusterName=cluster.name, addonName="vpc-cni")
            return
        if any(map(_is_cni, connect().items("/apis/apps/v1/daemonsets"))):
            return
        remedy = "First install the add-ons vpc-cni, kube-proxy and coredns, or another CNI."
        if cluster.description.get("computeConfig", {}).get("enabled"):
            problem = (
                f"{cluster.title} is in Auto Mode and has no CNI for node groups, whose nodes would stay NotReady."
            )
            raise InputError(problem, remedy)
        self._preflight.doubt(f"{cluster.title} shows no CNI, without which new nodes stay NotReady.", remedy)


def _has_several_cards(pool: Pool) -> bool:
    return bool(pool.details.get("efa_interfaces", 0) > 1)


def _is_cni(daemonset: Json) -> bool:
    """Whether it writes to a node's folders for CNI plugins, as each does."""
    volumes = pod_spec_of(daemonset).get("volumes") or ()
    return any(_CNI_PATH.search(volume.get("hostPath", {}).get("path", "")) for volume in volumes)
