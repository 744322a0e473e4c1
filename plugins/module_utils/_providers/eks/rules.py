"""What an EKS managed node group can be told, and what each change costs."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ..._core import inputs
from ..._core.errors import InputError
from ..._core.inputs import refuse
from ..._core.labels import in_domain
from ..._model.pool import Fields
from ..._model.spec import Parser, PoolSpec, positive_number, sorted_texts
from ..._pools.gate import GATE_RULE
from ..._pools.rules import ChangeClass, FieldRule, Rules
from ..._pools.versions import FOLLOWS_DOC, or_cluster
from . import user_data

# What lives in the collection's own launch template.
TEMPLATE_FIELDS = (
    "disk.size_gb",
    "disk.type",
    "disk.encrypted",
    "disk.key",
    "reservation",
    "compact_placement",
    "eks.efa",
    "eks.security_groups",
    "eks.disk_iops",
    "eks.disk_throughput",
    "eks.metadata_hop_limit",
    "eks.machine_tags",
    *user_data.FIELDS,
)
ROLLING_FIELDS = (*TEMPLATE_FIELDS, "eks.version", "eks.release_version", "eks.launch_template_version")
# EKS adds six of its own to an instance, which takes 50.
MOST_MACHINE_TAGS = 44
_MOST = {"instance_type": 20, "taints": 50}
# The fiftieth is the marker.
MOST_TAGS = 49
_RESERVED_DOMAINS = ("kubernetes.io", "k8s.io", "eks.amazonaws.com")
_PARTS = ("driver", "toolkit", "device_plugin")


def _in_template(parse: Parser | None = None, *, doc: str = "", default: str = "") -> FieldRule:
    """The rule of a field in our launch template.

    A new version rolls the nodes, and a group with no template of ours cannot be given one.
    """
    return FieldRule(ChangeClass.DISRUPTIVE, parse, when_adopted=ChangeClass.REPLACE, doc=doc, default=default)


def _lower(raw: object, where: str) -> str:
    return inputs.text(raw, where).lower()


def _upper(raw: object, where: str) -> str:
    return inputs.text(raw, where).upper()


def minor_version(raw: object, where: str) -> str:
    version = inputs.text(raw, where).removeprefix("v")
    if not re.fullmatch(r"[0-9]+\.[0-9]+", version):
        raise refuse(where, f"is '{version}'", 'Give a minor version such as "1.36".')
    return version


def check_tags(tags: Mapping[str, str], where: str) -> None:
    if len(tags) > MOST_TAGS:
        raise refuse(where, f"has {len(tags)} entries", f"EKS takes at most {MOST_TAGS}.")
    for key, value in tags.items():
        if not 0 < len(key) <= 128 or len(value) > 256 or key.lower().startswith("aws:"):
            rule = "A key has 1 to 128 characters and does not start with 'aws:'; a value has at most 256."
            raise refuse(where, f"has the tag '{key}', which AWS refuses", rule)


def _machine_tags(raw: object, where: str) -> dict[str, str] | None:
    tags = inputs.text_mapping(raw, where)
    check_tags(tags, where)
    return tags or None


def _number(low: int, high: int) -> Parser:
    def parse(raw: object, where: str) -> int:
        if (number := inputs.whole_number(raw, where, low)) > high:
            raise refuse(where, f"is {number}, but must be at most {high}", "Correct the value.")
        return number

    return parse


def check_label_domains(spec: PoolSpec, live: Mapping[str, str]) -> None:
    """Refuses a label that EKS takes and the kubelet may not set, unless the group already has it."""
    for key in spec.fields.labels.keys() - live.keys():
        is_reserved = any(in_domain(key, domain) for domain in _RESERVED_DOMAINS)
        if is_reserved and not any(in_domain(key, f"{name}.kubernetes.io") for name in ("node", "kubelet")):
            raise _reserved(spec, key)


def _reserved(spec: PoolSpec, key: str) -> InputError:
    cause = f"has the key '{key}', whose prefix is reserved on EKS"
    return refuse(spec.where("labels"), cause, "Use a key with no prefix, or with a domain of your own.")


def _parts(raw: object, where: str) -> tuple[str, ...]:
    return tuple(inputs.one_of(part, where, _PARTS) for part in sorted_texts(raw, where))


def _names_the_role(stated: str, live_arn: str) -> bool:
    return stated in (live_arn, live_arn.rpartition("/")[2])


def _moves(live: object) -> None:
    """Whoever updates the group moves this value, so a spec that pinned it would soon ask for a way back."""


def _roll_takes(fields: Fields, changed: frozenset[str]) -> int:
    return (fields.get("eks.max_unavailable") or 1) if fields.get("eks.update_strategy") == "MINIMAL" else 0


def _check(spec: PoolSpec) -> None:
    """Refuses names, labels, taints and tags beyond what EKS takes.

    botocore checks neither lengths nor patterns, so EKS would refuse these only after other pools were written.
    """
    if "." in spec.name or len(spec.name) > 59:
        raise refuse(spec.where("name"), "does not suit EKS", "Use at most 59 letters, digits, '-' or '_'.")
    for name, most in _MOST.items():
        if len(spec.get(name) or ()) > most:
            raise refuse(spec.where(name), f"has {len(spec.get(name))} entries", f"EKS takes at most {most}.")
    for key, value in spec.fields.labels.items():
        if key.rpartition("/")[0] in _RESERVED_DOMAINS:
            raise _reserved(spec, key)
        if not value:
            raise refuse(spec.where("labels"), f"gives '{key}' no value, which EKS refuses", 'Use one such as "true".')
        if len(key) > 63:
            raise refuse(spec.where("labels"), f"has the key '{key}'", "EKS takes at most 63 characters.")
    for taint in spec.fields.taints:
        if len(taint.key) > 63:
            raise refuse(spec.where("taints"), f"has the key '{taint.key}'", "EKS takes at most 63 characters.")
    check_tags(spec.fields.tags, spec.where("tags"))
    if (spec.get("eks.max_unavailable") or 0) > 100:
        raise refuse(spec.where("eks.max_unavailable"), "is above 100", "Lower it.")


RULES = Rules(
    name="eks",
    title="EKS",
    check=_check,
    roll_takes=_roll_takes,
    fields={
        "instance_type": FieldRule(ChangeClass.REPLACE, doc="Up to 20 types, of one architecture and number of GPUs."),
        "gpu": FieldRule(None),
        "count": FieldRule(ChangeClass.IN_PLACE),
        "autoscaling": FieldRule(
            ChangeClass.IN_PLACE, doc="It brings the Cluster Autoscaler, and the tags with which that scales from zero."
        ),
        "zones": FieldRule(ChangeClass.REPLACE, default="those of the pool's subnets"),
        "spot": FieldRule(ChangeClass.REPLACE),
        "labels": FieldRule(
            ChangeClass.IN_PLACE,
            doc="A key has at most 63 characters, and no value is empty. Under C(kubernetes.io), "
            "C(k8s.io) and "
            "C(eks.amazonaws.com), only C(node.kubernetes.io), C(kubelet.kubernetes.io) "
            "and keys that the group has are taken.",
        ),
        "gate": GATE_RULE,
        "taints": FieldRule(ChangeClass.IN_PLACE, doc="Up to 50, with keys of at most 63 characters."),
        "tags": FieldRule(
            ChangeClass.IN_PLACE,
            doc="Up to 49. A key has at most 128 characters and does not start with C(aws:), and a value has at most "
            "256. A new pool's machines get them too, through C(eks.machine_tags).",
        ),
        "sharing": FieldRule(ChangeClass.IN_PLACE),
        "reservation": _in_template(
            doc="The id of a capacity reservation or a capacity block, or the ARN of a reservation group. Moving to "
            "or from a capacity block makes a new pool. A replacement needs room in it for both pools. A capacity "
            "block's pool rolls only at size 0."
        ),
        "compact_placement": _in_template(
            doc="It makes a placement group, and turning it off deletes that. With a reservation it means that "
            "reservation's placement group, which is then the default."
        ),
        "disk.size_gb": _in_template(default="100"),
        "disk.type": _in_template(
            _lower,
            doc="A type that the installed botocore knows. V(io1) and V(io2) need C(eks.disk_iops). "
            "V(st1) and V(sc1) cannot boot, so only Bottlerocket's data disk takes them.",
            default="V(gp3)",
        ),
        "disk.encrypted": _in_template(default="V(true)"),
        "disk.key": _in_template(doc="A KMS key."),
        "eks.efa": _in_template(
            inputs.boolean,
            doc="Whether every network card that supports it gets EFA. The pool then lies in one zone. EFA's security "
            "group goes with its last pool.",
            default="V(false)",
        ),
        "eks.security_groups": _in_template(
            sorted_texts,
            doc="The ids of security groups, beside the cluster's own. Where two of a node's groups have the tag "
            "C(kubernetes.io/cluster/NAME), as with Terraform's, the AWS Load Balancer Controller "
            "must be told which is meant.",
            default="those that all groups without the cluster's own share, so that pods reach theirs",
        ),
        "eks.disk_iops": _in_template(
            _number(100, 256_000),
            doc="The disk's IOPS, for V(gp3), V(io1) and V(io2).",
            default="EC2's, which is 3000 on V(gp3)",
        ),
        "eks.disk_throughput": _in_template(
            _number(125, 2000),
            doc="A V(gp3) disk's MiB/s, from 125 to 2000 and at most a quarter of its IOPS.",
            default="EC2's 125",
        ),
        "eks.metadata_hop_limit": _in_template(
            _number(1, 64),
            doc="How far the instance metadata reaches. At V(2) every pod can use the nodes' IAM role, as some CSI "
            "drivers and controllers expect. At V(1) only pods on the host's network can.",
            default="V(2)",
        ),
        "eks.machine_tags": _in_template(
            _machine_tags,
            doc="Up to 44 tags for the instances, their disks and their interfaces, as cost reports need.",
            default="C(eks_tags) and C(tags), as they are when the pool is created",
        ),
        "eks.kubelet": _in_template(
            user_data.parse_kubelet,
            doc="Fields of a KubeletConfiguration, such as C(cpuManagerPolicy) or C(maxPods), on Amazon Linux 2023. "
            "An empty mapping clears them.",
            default="none",
        ),
        "eks.local_storage": _in_template(
            user_data.parse_local_storage,
            doc="What becomes of the local NVMe disks on Amazon Linux 2023. V(raid0) joins them, and keeps images and "
            "pods' storage there. V(mount) mounts each by itself.",
            default="V(none)",
        ),
        "eks.user_data": replace(
            _in_template(
                user_data.parse_script,
                doc="A script, a cloud-config or a NodeConfig for each machine's first boot, or TOML on Bottlerocket. "
                "EC2 takes 16 KB, of which EKS needs a part. An empty list clears it.",
                default="none",
            ),
            secret=True,
            lasting=lambda script: None,  # so that no printed spec holds it
        ),
        "eks.ami_type": FieldRule(
            ChangeClass.REPLACE,
            inputs.text,
            doc="EKS's image type.",
            default="AL2023 for the architecture, and NVIDIA's variant for GPUs",
        ),
        "eks.subnets": FieldRule(
            ChangeClass.REPLACE,
            sorted_texts,
            doc="The ids of the pool's subnets.",
            default="those of C(eks_subnets), or of the working groups, or of the cluster, that offer the type; "
            "first those with a route out, and private before public",
        ),
        "eks.node_role": FieldRule(
            ChangeClass.REPLACE,
            inputs.text,
            same=_names_the_role,
            doc="The name or ARN of the nodes' IAM role.",
            default="C(eks_node_role), or the role that all node groups share, or a new one",
        ),
        "eks.version": FieldRule(
            ChangeClass.DISRUPTIVE,
            or_cluster(minor_version),
            doc=f"The nodes' Kubernetes minor version, in quotes. It can only move to the cluster's. {FOLLOWS_DOC}",
            default="the cluster's",
            lasting=_moves,
        ),
        "eks.release_version": FieldRule(
            ChangeClass.DISRUPTIVE,
            inputs.text,
            doc="The image's release, or V(latest) for AL2023. An older one than the pool's is refused.",
            lasting=_moves,
            default="the newest",
        ),
        # A name or an id, which only the adapter can compare.
        "eks.launch_template": FieldRule(
            None,
            inputs.text,
            compared_as="launch_template_id",
            doc="The name or id of a launch template of your own, which then decides disk, EFA, placement and "
            "reservation.",
            default="one that the collection makes",
        ),
        "launch_template_id": FieldRule(ChangeClass.REPLACE, derived=True),
        "eks.launch_template_version": FieldRule(
            ChangeClass.DISRUPTIVE,
            inputs.text,
            doc="The version of your launch template.",
            default="its default version",
            lasting=_moves,
        ),
        "eks.max_unavailable": FieldRule(
            ChangeClass.IN_PLACE,
            positive_number,
            doc="The nodes that a roll takes at once, from 1 to 100.",
            default="EKS's",
        ),
        "eks.update_strategy": FieldRule(
            ChangeClass.IN_PLACE,
            _upper,
            doc="V(DEFAULT), or V(MINIMAL) for a roll that removes a node before it adds one.",
            default="V(MINIMAL) with a reservation, and otherwise EKS's",
        ),
        "eks.autoscaler_tags": FieldRule(
            None,
            inputs.boolean,
            compared_as="autoscaler_tags",
            doc="Whether to write the Cluster Autoscaler's tags. Without them the pool brings no autoscaler.",
            default="V(true)",
        ),
        "eks.preinstalled": FieldRule(
            None,
            _parts,
            doc="Which of V(driver), V(toolkit) and V(device_plugin) the image has. A GPU image of your own needs it.",
            default="what C(ami_type) has",
        ),
        "capacity_block": FieldRule(ChangeClass.REPLACE, derived=True),
        # Read from the launch template. They change only with a stated field, which the plan shows.
        "reserved_placement": FieldRule(None, derived=True),
        "lacks_cluster_group": FieldRule(None, derived=True),
        "derived_labels": FieldRule(ChangeClass.IN_PLACE, derived=True),
        "autoscaler_tags": FieldRule(ChangeClass.IN_PLACE, derived=True, in_companion=True),
    },
)
