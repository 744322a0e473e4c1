"""The plan for a cluster that does not exist yet: its roles, its network and the call that creates it."""

from __future__ import annotations

import re
from functools import partial

from ..._clusters.plan import (
    ClusterPlan,
    ClusterStep,
    open_api,
    setting,
)
from ..._clusters.request import ClusterRequest
from ..._core.inputs import Json, refuse
from ..._core.markers import CREATED_FOR_TAG
from ..._plan.model import Change
from ..._plan.writes import LATER, created
from ..._pools.fallback import entries
from . import addons, subnets
from .catalog import Catalog
from .cluster import EksCluster
from .cluster_changes import API_RANGES, endpoint_access, is_open
from .cluster_options import ClusterOptions
from .control_plane import ControlPlane
from .iam import Roles
from .network import DEFAULT_RANGE, MOST_ZONES, Network, lay_out
from .rules import check_label_domains
from .support import Support

# By id, which unlike a zone's name is the same in every account.
_ZONES_WITHOUT_EKS = ("use1-az3", "usw1-az2", "cac1-az3")


class NewCluster:
    def __init__(
        self, cluster: EksCluster, request: ClusterRequest, options: ClusterOptions, roles: Roles, support: Support
    ) -> None:
        self._cluster = cluster
        self._request = request
        self._options = options
        self._roles = roles
        self._catalog = Catalog(cluster.aws)
        self._network = Network(cluster)
        self._prerequisites: dict[str, str] = {}
        self._details: Json = {}
        self._before_steps: list[Change] = []
        if not re.fullmatch(r"[0-9A-Za-z][-\w]{0,99}", cluster.name, re.ASCII):
            raise refuse(
                f"the name '{cluster.name}'", "does not suit EKS", "Use at most 100 letters, digits, '-' or '_'."
            )
        for spec in request.pools:
            check_label_domains(spec, live={})
        self.version = self._version(support)

    def plan(self, plane: ControlPlane) -> ClusterPlan:
        options = self._options
        subnet_ids = self._subnets()
        role = self._roles.stated_arn(options.role, self._request.where("role")) if options.role else self._own_role()
        self._check_node_role()
        request = {
            **({"version": self.version} if self.version else {}),
            "roleArn": role,
            "resourcesVpcConfig": {"subnetIds": subnet_ids, "endpointPublicAccess": True, **endpoint_access(options)},
            "accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"},
            "tags": {**(options.tags or {}), **addons.creation_tags(options), CREATED_FOR_TAG: self._cluster.name},
        }
        settings = {
            "version": self.version,
            "role": role,
            "subnets": subnet_ids,
            "public_access": options.public_access is not False,
            "public_access_cidrs": options.public_access_cidrs,
            "tags": options.tags,
        }
        later = {
            name: LATER
            for name, need in (("role", "cluster_role"), ("subnets", "network"))
            if need in self._prerequisites
        }
        cluster = created(
            "cluster", self._cluster.name, later, says=f"Kubernetes {self.version}" if self.version else ""
        )
        is_public = is_open({"endpointPublicAccess": True, **endpoint_access(options)})
        step = ClusterStep(
            writes=(cluster.flagged(*[open_api(API_RANGES)] * is_public),),
            description="create the cluster",
            operation=partial(plane.create, request),
            changes=tuple(
                setting(name, None, value) for name, value in settings.items() if value not in (None, [], {})
            ),
        )
        return ClusterPlan(
            steps=[step],
            before_steps=self._before_steps,
            prerequisites=self._prerequisites,
            details=self._details,
            future_id=self._cluster.arn,
            future_account=self._cluster.account,
            future_region=self._cluster.aws.region,
        )

    def _version(self, support: Support) -> str | None:
        version = self._options.version or support.default
        if version:
            support.require_offered(version, self._request)
            for spec in self._request.pools:
                if spec.get("eks.version") not in (None, version):
                    cause = f"is {spec.get('eks.version')}, but the new cluster gets {version}"
                    raise refuse(spec.where("eks.version"), cause, "Leave it out, or give the cluster that version.")
        return version

    def _own_role(self) -> str:
        name = self._cluster.role_name("cluster")
        role = self._roles.find(name)
        if role is None or self._roles.is_unfinished(role, "cluster"):
            self._prerequisites["cluster_role"] = f"create the IAM role {name}"
            self._before_steps.append(self._roles.change("cluster"))
        return str(role["Arn"]) if role else name

    def _check_node_role(self) -> None:
        """Asks for the node role if an interrupted run left it unfinished.

        The pools ask only for one that is missing.
        """
        role = self._roles.find(self._cluster.node_role_name)
        if role and self._roles.is_unfinished(role, "node"):
            self._prerequisites["node_role"] = f"finish the IAM role {role['RoleName']}"
            self._before_steps.append(self._roles.change("node"))

    def _subnets(self) -> list[str]:
        given = self._options.subnets or self._request.pool_defaults.get("eks.subnets")
        if not given:
            return self._own_subnets()
        where = self._request.where("subnets")
        if self._options.vpc_cidr:
            raise refuse(self._request.where("vpc_cidr"), "is for a new VPC, but subnets are given", "Remove one.")
        found = subnets.existing_subnets(given, None, where, self._catalog)
        if len({subnet.vpc for subnet in found}) > 1 or len({subnet.zone for subnet in found}) < 2:
            raise refuse(where, "must lie in one VPC and in at least two zones", "Give other subnets.")
        for spec in self._request.pools:
            subnets.existing_subnets(
                spec.get("eks.subnets") or (), found[0].vpc, spec.where("eks.subnets"), self._catalog
            )
        return list(given)

    def _own_subnets(self) -> list[str]:
        vpc = self._network.vpc()
        cidr = vpc["CidrBlock"] if vpc else self._options.vpc_cidr or DEFAULT_RANGE
        if self._options.vpc_cidr not in (None, cidr):
            cause = f"differs from {cidr}, which an earlier run gave the VPC {self._network.name}"
            next_step = "Leave it out, or first remove that VPC with the playbook gpuready.k8s.teardown."
            raise refuse(self._request.where("vpc_cidr"), cause, next_step)
        existing = self._network.inside(vpc["VpcId"], "subnets", "Subnets") if vpc else []
        layout = lay_out(cidr, self._zones(), existing)
        ready = self._network.finished_subnets(vpc["VpcId"], layout, existing) if vpc else []
        if not ready:
            self._before_steps += self._network.changes(layout, vpc, existing)
            self._details["network"] = self._network.recipe(layout)
            self._prerequisites["network"] = (
                f"{'finish' if vpc else 'create'} the VPC {self._network.name} ({cidr}), with a NAT gateway "
                f"and private subnets in {', '.join(sorted(layout.private))}"
            )
        return ready

    def _zones(self) -> list[str]:
        """The zones of a new VPC: all that offer some pool's machines.

        A subnet costs nothing, and the cluster cannot easily get more.
        """
        usable = sorted(
            zone["ZoneName"]
            for zone in self._network.find(
                "availability_zones", "AvailabilityZones", **{"zone-type": "availability-zone"}
            )
            if zone["ZoneId"] not in _ZONES_WITHOUT_EKS and zone["State"] == "available"
        )
        wanted: set[str] = set()
        for spec in self._request.pools:
            if spec.get("eks.subnets"):
                cause = "cannot lie in the VPC that is about to be created"
                raise refuse(spec.where("eks.subnets"), cause, "Give the cluster's subnets too, or use zones.")
            offering = set().union(*map(self._catalog.zones_offering, spec.fields.instance_types))
            needed = offering & set(spec.fields.zones)
            if needed - set(usable) or (offering and not offering & set(usable)):
                cause = (
                    f"needs {', '.join(sorted((needed or offering) - set(usable)))}, where EKS takes no cluster subnet"
                )
                raise refuse(spec.where("zones"), cause, "Choose another zone, or bring subnets of your own.")
            for entry in entries(spec):
                types = entry.fields.instance_types
                # The type for a pool that states only its GPUs is chosen later.
                wanted.update(
                    *map(self._catalog.zones_offering, types), usable if entry.fields.gpu and not types else ()
                )
        zones = [zone for zone in usable if zone in wanted] or usable
        # EKS wants two.
        return [*zones, *(zone for zone in usable if zone not in zones)][: min(max(len(zones), 2), MOST_ZONES)]
