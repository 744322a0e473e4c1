"""The fields of a GKE node pool, and what changing each one costs."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping

from ..._core import inputs
from ..._core.inputs import refuse
from ..._core.labels import in_domain
from ..._model.pool import Fields
from ..._model.spec import Parser, PoolSpec, positive_number
from ..._pools.gate import GATE_RULE
from ..._pools.rules import ChangeClass, FieldRule, Rules
from ..._pools.versions import FOLLOWS_DOC, or_cluster
from . import labels
from .cards import describes, takes_attached_gpus
from .cluster import is_version
from .fabrics import MANAGED
from .flex_start import run_seconds

FIRST_POOL = "default-pool"
_DRIVERS = ("default", "latest", *labels.INSTALLERS, "none")
_COMPUTE_NAME = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
_RESERVATION = rf"(projects/[-a-z0-9.:]+/reservations/)?{_COMPUTE_NAME}(/reservation(Sub)?Blocks/[-a-z0-9]+)*"
_KUBELETS_OWN_DOMAINS = ("node.kubernetes.io", "kubelet.kubernetes.io", "node-restriction.kubernetes.io")


def constant(raw: object, where: str) -> str:
    """One of Google's enumerations, in any case."""
    return inputs.text(raw, where).upper().replace("-", "_")


def choice(*choices: str) -> Parser:
    return lambda raw, where: inputs.one_of(raw, where, choices).upper()


def compute_name(raw: object, where: str) -> str:
    name = inputs.text(raw, where)
    if not re.fullmatch(_COMPUTE_NAME, name):
        raise refuse(where, f"has '{name}', which is not a Compute Engine name", "Give the short, lower-case name.")
    return name


def cloud_labels(raw: object, where: str) -> dict[str, str]:
    stated = inputs.text_mapping(raw, where)
    for key, value in stated.items():
        # Letters without case count as lower case.
        if not re.fullmatch(r"[^\W\d_][-\w]{0,62}=[-\w]{0,63}", entry := f"{key}={value}") or entry != entry.lower():
            rule = "Use at most 63 lower-case letters, digits, '-' or '_', and start a key with a letter."
            raise refuse(where, f"has '{entry}', which Google does not accept as a label", rule)
        if key.startswith(labels.GKES_OWN_PREFIX):
            raise refuse(where, f"has the key '{key}', which GKE sets itself", "Remove it.")
    return stated


def _driver(raw: object, where: str) -> str:
    word = inputs.text(raw, where).lower()
    return word if re.fullmatch(r"[0-9]+(\.[0-9]+)*", word) else inputs.one_of(word, where, _DRIVERS)


def _version(raw: object, where: str) -> str:
    return inputs.text(raw, where).removeprefix("v")


def _networks(raw: object, where: str) -> tuple[str, ...] | str:
    if raw == MANAGED:
        return MANAGED
    pairs = []
    for item in inputs.as_list(raw):
        if isinstance(item, Mapping):
            fields = inputs.stated_fields(item, where, ("network", "subnetwork"))
            network, subnet = fields.get("network", ""), fields.get("subnetwork")
        else:
            network, _, subnet = inputs.text(item, where).partition("/")
        pairs.append(f"{compute_name(network, where)}/{compute_name(subnet or network, where)}")
    if len(set(pairs)) < len(pairs):
        raise refuse(where, "names a subnet twice", "Give each network interface a subnet of its own.")
    return tuple(pairs)


def _network_tags(raw: object, where: str) -> tuple[str, ...]:
    return tuple(sorted(compute_name(tag, where) for tag in inputs.text_list(raw, where)))


def _project(raw: object, where: str) -> str:
    if not re.fullmatch(r"[a-z][-a-z0-9.:]*", project := inputs.text(raw, where)):
        raise refuse(where, f"is '{project}', which Google does not accept", "Give its id, not its title.")
    return project


def _scopes(raw: object, where: str) -> tuple[str, ...]:
    names = inputs.text_list(raw, where)
    return tuple(sorted(name if "/" in name else f"https://www.googleapis.com/auth/{name}" for name in names))


def _metadata(raw: object, where: str) -> dict[str, str]:
    return labels.without_usual_metadata(inputs.text_mapping(raw, where))


def _reservation(name: str | None, where: str) -> str | None:
    if name and not re.fullmatch(_RESERVATION, name):
        raise refuse(where, f"is '{name}'", "Give its name, or projects/OWNER/reservations/NAME for a shared one.")
    return name


def _harm_of_upgrades(before: bool, after: bool) -> str:
    return "lets GKE replace the nodes under running jobs" if after else ""


def _roll_takes(fields: Fields, changed: frozenset[str]) -> int:
    if "tags" in changed:
        return sys.maxsize
    # Zones are rolled one after another.
    return 0 if fields.get("gke.max_surge") or len(fields.zones) > 1 else fields.get("gke.max_unavailable") or 0


def _check(spec: PoolSpec) -> None:
    if len(spec.fields.instance_types) > 1:
        raise refuse(spec.where("instance_type"), "has several types, but a GKE pool has one", "Keep one.")
    if spec.fields.disk_encrypted is False:
        raise refuse(spec.where("disk.encrypted"), "is false, but Google encrypts every disk", "Remove the field.")
    for key in spec.fields.labels:
        if option := labels.OPTIONS.get(key):
            raise refuse(spec.where("labels"), f"has the key '{key}', which is derived", f"Use {option} instead.")
        is_reserved = in_domain(key, "kubernetes.io") or in_domain(key, "k8s.io")
        if is_reserved and not any(in_domain(key, domain) for domain in _KUBELETS_OWN_DOMAINS):
            cause = f"has the key '{key}', whose prefix is reserved on GKE"
            raise refuse(spec.where("labels"), cause, "Use a key with no prefix, or with a domain of your own.")


RULES = Rules(
    name="gke",
    title="GKE",
    check=_check,
    roll_takes=_roll_takes,
    first_pool=FIRST_POOL,
    attaches_gpus=takes_attached_gpus,
    fields={
        # The API could roll a pool to another type, but not its GPUs, local SSDs and network interfaces.
        "instance_type": FieldRule(ChangeClass.REPLACE, doc="One type. TPU types are refused."),
        "gpu": FieldRule(
            ChangeClass.REPLACE,
            same=describes,
            doc="N1 types take one such as C({model: T4, count: 2}). With no C(instance_type) it chooses the type. "
            "Google's prices are not read, so that is the smallest unless C(gpu_prices) names one.",
            default="the machine type's own",
        ),
        "count": FieldRule(
            ChangeClass.IN_PLACE,
            doc="It must divide over the pool's zones. Growth that would shrink a fuller zone is refused.",
            default="one node in each zone",
        ),
        "autoscaling": FieldRule(ChangeClass.IN_PLACE, doc="Another tool's limits for each zone are read as totals."),
        "zones": FieldRule(ChangeClass.DISRUPTIVE, default="C(gke_zones), or the cluster's"),
        "spot": FieldRule(ChangeClass.REPLACE),
        "reservation": FieldRule(
            ChangeClass.REPLACE,
            _reservation,
            doc="A name, or C(projects/OWNER/reservations/NAME). Its room is checked, and its placement policy is "
            "used.",
        ),
        "compact_placement": FieldRule(
            ChangeClass.REPLACE,
            doc="It makes a placement policy, which goes with the pool.",
            default="V(false), unless C(placement_policy) or C(max_distance) is stated",
        ),
        "labels": FieldRule(
            ChangeClass.IN_PLACE,
            doc="Of the keys under C(kubernetes.io) and C(k8s.io), only those that a kubelet may set are taken.",
        ),
        "gate": GATE_RULE,
        "taints": FieldRule(
            ChangeClass.IN_PLACE,
            doc="A new GPU pool always gets C(nvidia.com/gpu=present:NoSchedule), which satisfies a stated one. An "
            "untainted GPU pool gives a warning.",
        ),
        # GKE makes every node anew for them, at once and whatever the maintenance policy says.
        "tags": FieldRule(
            ChangeClass.DISRUPTIVE,
            cloud_labels,
            doc="They are Google's cloud labels, in lower case and of at most 63 characters. GKE makes every node "
            "anew for a change.",
        ),
        "sharing": FieldRule(
            ChangeClass.DISRUPTIVE, doc="GKE's device plugin does it, or NVIDIA's where that serves the pool."
        ),
        # GKE's own sharing on a pool that has left GKE's plugin, as after an interrupted change.
        "leftover_sharing": FieldRule(ChangeClass.DISRUPTIVE, derived=True),
        "disk.size_gb": FieldRule(ChangeClass.DISRUPTIVE, default="200 with GPUs, and otherwise GKE's"),
        "disk.type": FieldRule(ChangeClass.DISRUPTIVE, doc="A type that the pool's zones offer.", default="GKE's"),
        "disk.encrypted": FieldRule(None, doc="Google encrypts every disk, so V(false) is refused."),
        "disk.key": FieldRule(ChangeClass.REPLACE, doc="A Cloud KMS key."),
        "gke.driver": FieldRule(
            ChangeClass.DISRUPTIVE,
            _driver,
            doc='Who installs the driver. GKE does for V(default), V(latest) or a version such as V("580.65.06"). For '
            "V(installer) or V(installer-latest) a DaemonSet of the collection runs Google's installer. V(none) "
            "leaves it to you or the GPU Operator. An image other than Container-Optimized OS takes only V(default) "
            "and V(none).",
            default="V(default); without GKE's device plugin, V(installer) on Container-Optimized OS and otherwise "
            "V(none). With GPUDirect, V(latest) or V(installer-latest)",
        ),
        "gke.device_plugin": FieldRule(
            ChangeClass.DISRUPTIVE,
            inputs.boolean,
            doc="Whether GKE runs its own device plugin. Otherwise the GPU Operator supplies one.",
            default="V(true)",
        ),
        "gke.image_type": FieldRule(
            ChangeClass.DISRUPTIVE,
            constant,
            doc="The node image, such as V(UBUNTU_CONTAINERD).",
            default="V(COS_CONTAINERD)",
        ),
        "gke.version": FieldRule(
            ChangeClass.DISRUPTIVE,
            or_cluster(_version),
            same=is_version,
            lasting=lambda live: None,  # GKE moves even the minor version, at the latest when its support ends
            doc=f"The nodes' Kubernetes version, in quotes, up to the cluster's. {FOLLOWS_DOC}",
            default="the cluster's",
        ),
        "gke.gvnic": FieldRule(
            ChangeClass.DISRUPTIVE,
            inputs.boolean,
            doc="Whether the nodes use Google's virtual NIC.",
            default="V(true) with further networks, and otherwise GKE's",
        ),
        "gke.workload_metadata": FieldRule(
            ChangeClass.DISRUPTIVE,
            choice("gke_metadata", "gce_metadata"),
            doc="The metadata server that pods see, V(gke_metadata) or V(gce_metadata).",
            default="V(gke_metadata) with Workload Identity",
        ),
        "gke.local_ssds": FieldRule(
            ChangeClass.REPLACE,
            inputs.whole_number,
            doc="The number of local SSDs on each node.",
            default="the machine type's own",
        ),
        "gke.networks": FieldRule(
            ChangeClass.REPLACE,
            _networks,
            doc="The nodes' further networks. A list of C(network/subnet), V(managed) for GKE's own RDMA networks, or "
            "an empty list for none. A3 High takes 4, and A3 Mega 8. A3 Ultra and A4 take V(managed), from GKE "
            "1.34.1-gke.1829001, or 9 with the gVNIC one first. Other A3 and A4X types take V(managed) too, but their "
            "pods must then claim the interfaces themselves. TCPX and TCPXO need whole GPUs on Container-Optimized OS.",
            default="those that the machine type needs for its fabric",
        ),
        "gke.network_prefix": FieldRule(
            None,
            compute_name,
            doc="What the names of the default networks begin with. It belongs in C(pool_defaults).",
            default="the cluster's name",
        ),
        "gke.network_project": FieldRule(
            None,
            _project,
            doc="The host project of a Shared VPC, which has the cluster's network and may have those of C(networks). "
            "It belongs in C(pool_defaults).",
            default="that of the cluster's network",
        ),
        "gke.subnetwork": FieldRule(
            ChangeClass.REPLACE,
            compute_name,
            doc="The nodes' first subnet, in a cluster that has several.",
            default="the one that all running pools share, or else GKE's choice",
        ),
        "gke.pod_range_name": FieldRule(
            ChangeClass.REPLACE,
            compute_name,
            doc="The subnet's secondary range from which the pods get their addresses.",
            default="the one of the cluster's that all running pools share, or else GKE's choice",
        ),
        "gke.private_nodes": FieldRule(
            ChangeClass.REPLACE,
            inputs.boolean,
            doc="Whether the nodes have no public address. Stating V(true) gives a network that the collection made a "
            "Cloud NAT. Another network without one gives a warning.",
            default="V(true) if all running pools are private, or else the cluster's",
        ),
        "gke.network_tags": FieldRule(
            ChangeClass.REPLACE,
            _network_tags,
            doc="The tags by which firewall rules and routes choose the nodes.",
            default="those that all running pools share",
        ),
        "gke.rdma_installer": FieldRule(
            ChangeClass.REPLACE,
            inputs.boolean,
            doc="Whether GKE installs the NCCL plugin of A3 Ultra or A4 itself, from 1.36.2-gke.1368000. The stack's "
            "installer then keeps off the pool.",
            default="V(false)",
        ),
        "gke.flex_start": FieldRule(
            ChangeClass.REPLACE,
            inputs.boolean,
            doc="Whether machines come when Google has capacity, for up to seven days. It takes C(autoscaling) with a "
            "C(min) of 0, and neither C(spot) nor a reservation. The pool starts empty, so its GPUs are not proven, "
            "and it is replaced only while it has no nodes.",
            default="V(false)",
        ),
        "gke.queued_provisioning": FieldRule(
            ChangeClass.REPLACE,
            inputs.boolean,
            doc="Whether a job's machines come all at once, for a ProvisioningRequest such as Kueue makes. The limits "
            "of C(flex_start) hold, and GKE adds the taint C(cloud.google.com/gke-queued).",
            default="V(false)",
        ),
        "gke.max_run_seconds": FieldRule(
            ChangeClass.REPLACE,
            run_seconds,
            doc="How long a machine lives before Google deletes it, with whatever runs there.",
            default="none, or GKE's seven days with C(flex_start)",
        ),
        "gke.placement_policy": FieldRule(
            ChangeClass.REPLACE, compute_name, doc="The name of a placement policy that exists.", default="none"
        ),
        "gke.max_distance": FieldRule(
            ChangeClass.REPLACE,
            positive_number,
            doc="The greatest distance between the machines, for a placement policy that the collection makes.",
            default="none",
        ),
        "gke.maintenance_interval": FieldRule(
            ChangeClass.REPLACE,
            choice("periodic", "as_needed"),
            doc="When Google maintains the hosts, V(periodic) or V(as_needed).",
            default="none",
        ),
        "gke.service_account": FieldRule(
            ChangeClass.REPLACE,
            inputs.text,
            doc="The address of the nodes' Google account.",
            default="C(gke_node_service_account), or Compute Engine's default account",
        ),
        "gke.scopes": FieldRule(
            ChangeClass.REPLACE,
            _scopes,
            doc="The nodes' OAuth scopes, as short names or URLs.",
            default="V(cloud-platform)",
        ),
        "gke.metadata": FieldRule(
            ChangeClass.REPLACE, _metadata, secret=True, doc="The machines' Compute Engine metadata.", default="none"
        ),
        "gke.secure_boot": FieldRule(
            ChangeClass.REPLACE,
            inputs.boolean,
            doc="Whether the nodes use Secure Boot.",
            default="V(true), except for GPUs on Ubuntu, whose drivers are not signed",
        ),
        "gke.integrity_monitoring": FieldRule(
            ChangeClass.REPLACE,
            inputs.boolean,
            doc="Whether Google monitors the nodes' boot integrity.",
            default="V(true)",
        ),
        "gke.max_surge": FieldRule(
            ChangeClass.IN_PLACE,
            inputs.whole_number,
            doc="The nodes that a roll may add.",
            default="0 with GPUs, which needs no spare machine, and otherwise 1",
        ),
        "gke.max_unavailable": FieldRule(
            ChangeClass.IN_PLACE,
            inputs.whole_number,
            doc="The nodes that a roll may take at once.",
            default="1 where C(max_surge) is 0, and otherwise 0. With C(flex_start) both are 0",
        ),
        "gke.auto_repair": FieldRule(
            ChangeClass.IN_PLACE,
            inputs.boolean,
            doc="Whether GKE repairs unhealthy nodes.",
            default="V(true), except with C(flex_start) or C(queued_provisioning)",
        ),
        "gke.auto_upgrade": FieldRule(
            ChangeClass.IN_PLACE,
            inputs.boolean,
            harm=_harm_of_upgrades,
            doc="Whether GKE upgrades the nodes. On a release channel, V(false) is an exclusion until the version's "
            "support ends. Turning it on is disruptive.",
            default="V(false) with GPUs, and otherwise V(true)",
        ),
        "gke.location_policy": FieldRule(
            ChangeClass.IN_PLACE,
            choice("any", "balanced"),
            doc="How the autoscaler spreads nodes over the zones, V(any) or V(balanced).",
            default="V(any)",
        ),
    },
)
