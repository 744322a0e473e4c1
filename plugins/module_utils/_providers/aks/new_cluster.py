"""A cluster that is yet to be made: its first pool, its request, and whether the subscription can have it."""

from __future__ import annotations

import re
from functools import cached_property
from ipaddress import IPv4Network

from ..._clusters.request import ClusterRequest
from ..._core.errors import InputError
from ..._core.inputs import Json, refuse
from ..._core.markers import CREATED_FOR_TAG
from ..._core.preflight import Preflight
from ..._model.pool import Pool
from ..._model.prices import PriceList
from ..._model.spec import parse_pools
from ..._pools.fallback import Shopper
from ..._pools.plan import Planner
from ..._pools.rules import fit_to_provider
from ..._pools.versions import Versions
from . import rules
from .agent_pool import creation
from .catalog import Catalog
from .cluster import AksCluster
from .cluster_options import ClusterOptions
from .market import AksMarket
from .pool_checks import check_fit
from .predict import Predictor
from .rules import FIRST_POOL, RULES
from .subscription import CLUSTERS, check_rights, is_registered, supported_versions

# The least that AKS's documents ask of a system pool.
_DEFAULT_POOL = {"name": FIRST_POOL, "instance_type": "Standard_D4s_v5", "count": 2}
_LONGEST_NODE_GROUP = 80


class NewCluster:
    def __init__(self, cluster: AksCluster, request: ClusterRequest) -> None:
        self._cluster = cluster
        self._request = request
        self.options = ClusterOptions.parse(request)
        self.version = rules.version(request.version, f"{request.title}: version") if request.version else None
        self._check_place()
        self._catalog = Catalog(cluster)
        self._pools = self._planned_pools()

    @property
    def first_pool(self) -> Pool:
        return next(pool for pool in self._pools if RULES.is_vital(pool))

    @cached_property
    def body(self) -> Json:
        cluster, options, first = self._cluster, self.options, self.first_pool
        network = {"networkPlugin": "azure"}
        if not first.fields.get("aks.pod_subnet"):
            network["networkPluginMode"] = "overlay"
        if options.service_cidr:
            network |= {"serviceCidr": options.service_cidr, "dnsServiceIP": str(IPv4Network(options.service_cidr)[10])}
        properties = {
            "dnsPrefix": cluster.name.replace("_", "-")[:54].rstrip("-"),
            "kubernetesVersion": self.version,
            "enableRBAC": True,
            "networkProfile": network,
            # Left to AKS, every node would be drained for a new image each week.
            "autoUpgradeProfile": {
                "upgradeChannel": "none",
                "nodeOSUpgradeChannel": options.node_os_upgrades or "None",
            },
            "apiServerAccessProfile": options.authorized_ip_ranges
            and {"authorizedIPRanges": options.authorized_ip_ranges},
            "agentPoolProfiles": [{"name": first.provider_names[0], **creation(first, cluster.api_version)}],
        }
        own_identity = {"type": "UserAssigned", "userAssignedIdentities": {options.identity: Json()}}
        return {
            "location": cluster.location,
            "sku": {"name": "Base", "tier": options.tier or "Free"},
            "identity": own_identity if options.identity else {"type": "SystemAssigned"},
            "tags": {**options.tags, CREATED_FOR_TAG: cluster.name},
            "properties": {name: value for name, value in properties.items() if value},
        }

    def check(self, group_id: str, preflight: Preflight) -> None:
        cluster = self._cluster
        self._check_providers(preflight)
        actions = [f"{CLUSTERS}/write", f"{CLUSTERS}/agentPools/write", f"{CLUSTERS}/listClusterUserCredential/action"]
        if cluster.has_group:
            check_rights(cluster, group_id, actions, preflight)
        else:
            actions.append("Microsoft.Resources/subscriptions/resourceGroups/write")
            check_rights(cluster, f"/subscriptions/{cluster.subscription}", actions, preflight)
        with preflight.checking("the Kubernetes version"):
            self._check_version(preflight)
        for pool in self._pools:
            check_fit(pool, self.body, preflight)
        if any(spec.name == self.first_pool.name and (spec.fallback or spec.retry_for) for spec in self._request.pools):
            preflight.doubt(
                f"Pool '{self.first_pool.name}' is created with {cluster.title}, and so gets only its first attempt.",
                "If that is scarce, list a System pool of a common size before it.",
            )
        if self.first_pool.fields.get("aks.subnet") and not self.options.identity:
            preflight.doubt(
                f"The identity that AKS makes for {cluster.title} will have no rights on your subnet.",
                "Name one in aks_identity that is Network Contributor there, or grant that role afterwards.",
            )

    def _check_place(self) -> None:
        cluster, title = self._cluster, self._request.title
        if not cluster.has_place:
            raise InputError(
                f"{title} does not exist in the resource group '{cluster.group}', and a new one needs a region.",
                "Check its name, or set region (gpu_region in an inventory).",
            )
        if not re.fullmatch(r"[A-Za-z0-9]([-\w]{0,61}[A-Za-z0-9])?", cluster.name, re.ASCII):
            raise refuse(title, "has a name that AKS refuses", "Use at most 63 letters, digits and inner '-' or '_'.")
        if len(node_group := f"MC_{cluster.group}_{cluster.name}_{cluster.location}") > _LONGEST_NODE_GROUP:
            cause = (
                f"would keep its machines in the group {node_group}, and that may have {_LONGEST_NODE_GROUP} characters"
            )
            raise refuse(title, cause, "Shorten the name of the cluster or of its resource group.")

    def _planned_pools(self) -> list[Pool]:
        """The listed pools, and ours if none of them is a system pool."""
        request, versions = self._request, Versions(RULES)
        specs, defaults = list(map(versions.definite, request.pools)), versions.definite_fields(request.pool_defaults)
        names = {*request.absent_pools, *(spec.name for spec in specs)}
        if FIRST_POOL not in names and all(spec.fields.get("aks.mode") != "System" for spec in specs):
            specs += fit_to_provider(parse_pools(_DEFAULT_POOL), RULES)
            self._check_default_size()
        predict = Predictor(self._cluster, self._catalog, self.version).predict
        market = AksMarket(self._cluster, self._catalog)
        shopper = Shopper(market, PriceList(request.prices, market))
        planner = Planner(rules=RULES, predict=predict, defaults=defaults, allow_replace=(), shopper=shopper)
        pools = [step.target for step in planner.plan(specs, [], []).steps if step.target]
        if not any(map(RULES.is_vital, pools)):
            raise refuse(request.title, "would have no System pool", "List a pool with aks: {mode: System}.")
        return pools

    def _check_default_size(self) -> None:
        size = str(_DEFAULT_POOL["instance_type"])
        if not self._catalog.machine_type(size).offers:
            raise InputError(
                f"The region {self._cluster.location} does not offer {size}, the size of the default system pool.",
                f"Check the region, or list a pool named {FIRST_POOL} with another size.",
            )

    def _check_providers(self, preflight: Preflight) -> None:
        with preflight.checking("the subscription's resource providers"):
            for namespace in ("Microsoft.ContainerService", "Microsoft.Compute", "Microsoft.Network"):
                if is_registered(self._cluster, namespace):
                    continue
                problem = f"The subscription is not registered for {namespace}."
                remedy = f"Run 'az provider register --namespace {namespace} --wait'."
                # Our own request needs only the first. AKS may register those that it calls.
                if CLUSTERS.startswith(namespace):
                    preflight.refuse(InputError(problem, remedy))
                else:
                    preflight.doubt(problem, remedy)

    def _check_version(self, preflight: Preflight) -> None:
        if not self.version:
            return
        supported, where = supported_versions(self._cluster), f"{self._request.title}: version"
        minor = rules.minor_of(self.version)
        if minor not in supported:
            cause = f"is {self.version}, which is not in AKS's standard support in {self._cluster.location}"
            raise refuse(where, cause, f"Use one of: {', '.join(supported)}.")
        if self.version not in (minor, *(patches := supported[minor].get("patchVersions") or ())):
            raise refuse(
                where, f"is {self.version}, which AKS does not offer", f"Use one of: {', '.join([minor, *patches])}."
            )
        if supported[minor].get("isPreview"):
            preflight.doubt(f"Kubernetes {minor} is a preview on AKS.", "Choose an older version for production.")
