"""The steps that create, change and delete the cluster itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from ...._clusters.model import ClusterStatus
from ...._clusters.plan import EVERYONE, IRREVERSIBLE, ClusterStep, cluster_deletion, open_api, open_api_notice, setting
from ...._clusters.request import ClusterRequest
from ...._core.errors import InputError, NotFoundError
from ...._core.inputs import Json, refuse
from ...._core.markers import CREATED_FOR_TAG
from ...._core.operations import ALL_SENT, Operation, until
from ...._core.versions import version_numbers
from ...._model.pool import Fields, Pool
from ...._model.spec import ANY_ZONE, PoolSpec
from ...._plan.fields import arrow
from ...._plan.model import Field, Flag, Notice
from ...._plan.writes import created, updated
from ...._pools.plan import Planner
from ...._pools.preview import new_pool_change
from .. import bodies
from ..catalog import Catalog
from ..cluster import GkeCluster, is_version, raw_of
from ..connections import subnet_paths
from ..operations import await_gke, creation, deletion, send
from ..placement import Placement
from ..predict import Predictor
from ..reader import inventory_name
from ..rules import FIRST_POOL, RULES
from ..writer import Writer
from .layout import host_project_of
from .settings import ChangeRequest, Setting, settings_for

# GKE makes no cluster without a pool, and its own pods need one that has no GPU taint.
_FIRST_POOL = PoolSpec(name=FIRST_POOL, fields=Fields(instance_types=("e2-standard-4",)))
_API_RANGES = "gke_authorized_networks"
_NO_CHANNEL = "UNSPECIFIED"


class ControlPlane:
    def __init__(self, cluster: GkeCluster, request: ClusterRequest, options: Json) -> None:
        self._cluster = cluster
        self._google = cluster.google
        self._request = request
        self._options = options
        self._settings = settings_for(cluster.google.project)
        live = cluster.body
        base = {name: each.of(live) if live else each.default for name, each in self._settings.items()}
        # Each setting as it will be.
        self.values = base | {name: options[name] for name in options.keys() & base.keys()}
        for name, needed in (("multi_networking", "dataplane_v2"), ("hold_upgrades", "channel")):
            if self.values[name] and self.values[needed] in (False, _NO_CHANNEL):
                if name in options:
                    raise refuse(request.where(name), f"needs {needed}, which the cluster lacks", "Set it to false.")
                self.values[name] = False
        self._check_endpoints()
        self._settle_ranges()

    def _check_endpoints(self) -> None:
        if self.values["ip_endpoint"] is not False:
            return
        if not self.values["dns_endpoint"] and self._options.keys() & {"ip_endpoint", "dns_endpoint"}:
            raise refuse(self._request.where("ip_endpoint"), "is false, which needs dns_endpoint", "Set that to true.")
        if self._options.get("authorized_networks"):
            cause = "limits only the IP endpoint, which is off"
            raise refuse(self._request.where("authorized_networks"), cause, "Remove it.")

    def _settle_ranges(self) -> None:
        """Drops the default size of a range that exists. In a Shared VPC, GKE can make none."""
        for size, name in (("pod_range", "pod_range_name"), ("service_range", "service_range_name")):
            if {size, name} <= self._options.keys():
                raise refuse(self._request.where(size), f"is given beside {name}", "Keep one of them.")
            if size not in self._options and (name in self._options or host_project_of(self._request, self._google)):
                self.values[size] = None

    def future_version(self) -> str:
        """The version that a new cluster gets, or nothing if GKE does not say."""
        if self._request.version:
            return self._check_offer(self._request.version)
        config = self._cluster.server_config
        defaults = {each["channel"]: each.get("defaultVersion") for each in config.get("channels", ())}
        return str(defaults.get(self.values["channel"], config.get("defaultClusterVersion")) or "")

    def creation(self, network: str, subnet: str) -> ClusterStep:
        self._check_offer(self._request.version)
        placement = Placement(self._cluster)
        pool = self._first_pool(placement)
        host = host_project_of(self._request, self._google)
        on_channel = self.values["channel"] != _NO_CHANNEL
        first_body = bodies.node_pool(pool, self._cluster.name, on_channel=on_channel, policy=placement.name_for(pool))
        body: Json = {
            "name": self._cluster.name,
            "locations": list(self._request.pool_defaults.zones or self._cluster.default_zones()),
            **(
                subnet_paths(host, self._google.region, network, subnet)
                if host
                else {"network": network, "subnetwork": subnet}
            ),
            "ipAllocationPolicy": {"useIpAliases": True},
            "masterAuth": {"clientCertificateConfig": {"issueClientCertificate": False}},
            "resourceLabels": {CREATED_FOR_TAG: self._cluster.name},
            "nodePools": [bodies.for_creation(first_body, raw_of(pool))],
            **({"initialClusterVersion": self._request.version.removeprefix("v")} if self._request.version else {}),
        }
        stated = {name: value for name, value in self.values.items() if value is not None}
        for name, value in stated.items():
            each = self._settings[name]
            body[each.section] = each.write(body.get(each.section, {}), value)
        openness = (
            _openness(self.values["authorized_networks"] or ()) if self.values["ip_endpoint"] is not False else []
        )
        if openness and not self.values["authorized_networks"]:
            self._google.run.warn(
                f"The API of {self._cluster.title} will take requests with valid credentials from any address. "
                "To limit that, set gke.authorized_networks (gke_authorized_networks in an inventory)."
            )

        listed = next((spec for spec in self._request.pools if spec.name == pool.name), None)
        # It only holds the place of the listed one, which the pools' task then builds.
        is_stopgap = listed is not None and _has_choices(listed)

        def operation() -> Operation:
            yield from placement.ensure(pool)
            url = self._google.container("clusters", "v1beta1")
            creating = self._write("create", creation(self._google, url, self._cluster.title, {"cluster": body}))
            yield from (state for state in creating if not (is_stopgap and state == ALL_SENT))
            if is_stopgap:
                yield from Writer(self._cluster, placement).delete(pool)

        options = {"network": network, "network_project": host or None, **stated}
        shown = {"version": self._request.version, **{f"gke.{name}": value for name, value in options.items()}}
        says = f"Kubernetes {self._request.version or 'of the channel ' + self.values['channel'].lower()}"
        cluster = created("cluster", self._cluster.name, {"first_pool": pool.name}, says=says)
        # One that is listed is in the plan of the pools.
        first = [] if listed else [new_pool_change(pool, RULES), *placement.changes(pool)]
        return ClusterStep(
            writes=(cluster.flagged(*openness), *first),
            description=f"create the cluster, with the pool '{pool.name}' of {pool.fields.instance_type}"
            + (", which then makes way for the listed one" if is_stopgap else ""),
            operation=operation,
            changes=tuple(setting(name, None, value) for name, value in shown.items() if value is not None),
        )

    def changes(self) -> Iterator[ClusterStep]:
        live = self._cluster.body
        for name, each in self._settings.items():
            before, after = each.of(live), self._options.get(name)
            if after is None or each.same(after, before):
                continue
            if each.request is None:
                raise self.fixed(name, before)
            if name == "channel":
                self._check_offer(None)
            edit = updated("cluster", self._cluster.name, says=arrow(Field(name, before, after)))
            yield ClusterStep(
                writes=(edit.flagged(*_openness(after)) if name == "authorized_networks" else edit,),
                replaces_nodes=each.replaces_nodes,
                description=f"change {name}",
                operation=partial(
                    self._write, f"change {name} of", partial(self._send_change, name, each, each.request)
                ),
                changes=(setting(f"gke.{name}", before, after),),
                danger=each.danger or ("" if after else each.danger_when_off),
            )
        version = self._request.version
        if version and not is_version(version, live.get("currentMasterVersion", version)):
            yield self._upgrade(version.removeprefix("v"), live["currentMasterVersion"])

    def notices(self) -> list[Notice]:
        """That the live cluster's API is open for want of any word on it."""
        is_open = "authorized_networks" not in self._options and _openness(self.values["authorized_networks"])
        return [open_api_notice(self._cluster.name, _API_RANGES)] if is_open and self.values["ip_endpoint"] else []

    def deletion(self) -> ClusterStep:
        write = deletion(self._google, self._cluster.url(), self._cluster.title)
        return ClusterStep(
            description="delete the cluster",
            operation=partial(self._write, "delete", write),
            writes=(cluster_deletion(self._cluster.name),),
        )

    def fixed(self, name: str, live: object, stated: object = None) -> InputError:
        cause = f"is {stated or self._options[name]}, but the cluster has {live}, and GKE fixes that when it is created"
        return refuse(self._request.where(name), cause, "State what it has, or create another cluster.")

    def _upgrade(self, version: str, current: str) -> ClusterStep:
        wanted, has = version_numbers(self._check_offer(version)), version_numbers(current)
        if wanted < has or wanted[1] > has[1] + 1:
            cause = f"is {version}, but a cluster at {current} only moves up, by one minor version at a time"
            raise refuse(f"{self._request.title}: version", cause, "Give the live version or the next.")
        request = {"update": {"desiredMasterVersion": version}}
        write = partial(self._google.call, "PUT", self._cluster.url(), f"upgrade {self._cluster.title}", request)
        return ClusterStep(
            description=f"upgrade the control plane to {version}",
            operation=partial(self._write, "upgrade", write),
            changes=(setting("version", current, version),),
            writes=(
                updated("cluster", self._cluster.name, says=f"version {current} -> {version}").flagged(IRREVERSIBLE),
            ),
            danger="cannot be undone, and lets GKE upgrade the pools that are not held",
        )

    def _check_offer(self, version: str | None) -> str:
        """Checks that the channel offers the version, and gives the full one that GKE will choose."""
        config, channel = self._cluster.server_config, self.values["channel"]
        offers = {each["channel"]: each.get("validVersions", []) for each in config.get("channels", ())}
        offers[_NO_CHANNEL] = config["validMasterVersions"]
        if channel not in offers:
            raise refuse(self._request.where("channel"), f"is {channel}", f"Use one of: {', '.join(offers).lower()}.")
        if not (found := next((each for each in offers[channel] if is_version(version or "latest", each)), None)):
            cause = f"is {version}, which the channel {channel.lower()} does not offer"
            raise refuse(
                f"{self._request.title}: version", cause, f"Use one such as: {', '.join(offers[channel][:6])}."
            )
        return str(found)

    def check_system_pool(self) -> None:
        """Warns of the default pool's removal if no other could run GKE's own pods."""
        pools, gone = self._cluster.body.get("nodePools", ()), self._request.absent_pools
        if FIRST_POOL not in gone or (pools and all(pool["name"] != FIRST_POOL for pool in pools)):
            return
        staying = (pool["config"] for pool in pools if inventory_name(pool, self._cluster.name) not in gone)
        if all(config.get("taints") for config in staying) and not self._system_pool():
            self._google.run.warn(
                f"Without {FIRST_POOL}, no pool of {self._cluster.title} is sure to take GKE's own pods, such as the "
                "cluster DNS. List a pool without GPUs and taints that always has a node."
            )

    def _system_pool(self) -> PoolSpec | None:
        """The first listed pool on which GKE's own pods can run."""
        catalog = Catalog(self._google)
        for spec in self._request.pools:
            fields = self._request.pool_defaults | spec.fields
            least = fields.autoscaling.min if fields.autoscaling else fields.stated_count
            if fields.instance_types and least != 0 and not (fields.taints or fields.gpu):
                zones = () if fields.zones == (ANY_ZONE,) else fields.zones or self._cluster.default_zones()
                machine = catalog.machine_type(fields.instance_type, zones)
                if machine.offers and not (machine.gpu or machine.is_arm):
                    return spec
        return None

    def _first_pool(self, placement: Placement) -> Pool:
        listed = next((spec for spec in self._request.pools if spec.name == FIRST_POOL), None)
        wanted = listed or (self._system_pool() if FIRST_POOL in self._request.absent_pools else None)
        spec = wanted if wanted and not _has_choices(wanted) else _FIRST_POOL
        defaults = self._request.pool_defaults
        if not self.values["workload_identity"]:
            defaults |= {"gke.workload_metadata": "GCE_METADATA"}
        predictor = Predictor(self._cluster, Catalog(self._google), placement, preflight=True)
        planner = Planner(rules=RULES, predict=predictor.predict, defaults=defaults, allow_replace=())
        (pool,) = (step.target for step in planner.plan([spec], [], []).steps if step.target)
        return pool

    def _send_change(self, name: str, each: Setting, request: ChangeRequest) -> Json:
        """Changes one setting. A section is replaced whole, so it is read anew, and written with its guard."""
        live = self._cluster.refresh()
        method, verb, body = request(each.write(live.get(each.section, {}), self._options[name]), live)
        if "update" in body and "etag" in live:
            body["update"]["etag"] = live["etag"]
        return self._google.call(
            method, self._cluster.url(verb, "v1beta1"), f"change {name} of {self._cluster.title}", body
        )

    def _write(self, verb: str, write: Callable[[], Json | None]) -> Operation:
        action = f"{verb} {self._cluster.title}"
        operation = yield from send(self._google, f"started to {action}", write)
        yield ALL_SENT
        yield from await_gke(self._google, operation, f"Cannot {action}")
        # With no operation to follow, the next step must still find the cluster settled.
        yield from until(self._unsettled)

    def _unsettled(self) -> str | None:
        try:
            status = self._cluster.describe().status
        except NotFoundError:
            return None
        return f"it is {status}" if status in (ClusterStatus.CREATING, ClusterStatus.DELETING) else None


def _has_choices(spec: PoolSpec) -> bool:
    """Whether its machines are yet to be found. It cannot come with the cluster, which a stock-out leaves in error."""
    fields = spec.fields
    has_open_type = fields.gpu and not fields.instance_types
    return bool(spec.alternatives or spec.retry_for or fields.zones == (ANY_ZONE,) or has_open_type)


def _openness(ranges: tuple[str, ...] | None) -> list[Flag]:
    """The flag for authorized networks that keep nobody out. None shuts everyone out."""
    return [open_api(_API_RANGES)] if ranges is not None and (not ranges or EVERYONE in ranges) else []
