"""What a CCE node pool can be told, and what each change costs."""

from __future__ import annotations

import re

from ..._core import inputs
from ..._core.inputs import refuse
from ..._model.spec import PoolSpec, positive_number, sorted_texts
from ..._pools.rules import ChangeClass, FieldRule, Rules, same_but_for_case

RESERVED_TAG_PREFIXES = ("CCE-", "sys", "__type_baremetal")
MOST_LABELS = 20

_MOST_TAINTS = 20
_DISK_SIZES = {"disk.size_gb": (100, 32768), "cce.root_disk_size_gb": (40, 1024)}


def _script(raw: object, where: str) -> str:
    if raw in ([], {}):
        return ""
    if not isinstance(raw, str):
        raise refuse(where, "must be the text of a script", "Use lookup('ansible.builtin.file', PATH) for a file.")
    return raw.replace("\r\n", "\n")


def _runtime(raw: object, where: str) -> str:
    return inputs.one_of(raw, where, ("containerd", "docker"))


def _public_key(raw: object, where: str) -> str:
    """A key without its comment. The value is never quoted, as it may be the private half by mistake."""
    found = re.fullmatch(r"\ufeff?\s*((?:ssh|ecdsa)-\S+)\s+(AAAA[A-Za-z0-9+/]{60,}=*)(?:[ \t].*)?\s*", str(raw))
    if not found:
        next_step = "Give the one line of a .pub file, as with lookup('ansible.builtin.file', '~/.ssh/id_rsa.pub')."
        raise refuse(where, "is not an OpenSSH public key", next_step)
    return f"{found[1]} {found[2]}"


def _check(spec: PoolSpec) -> None:
    for name in ("gpu_addon", "autoscaler"):
        if f"cce.{name}" in spec.fields and spec.name != "pool_defaults":
            raise refuse(spec.where(f"cce.{name}"), "belongs to the cluster", f"Set cce_{name} in the inventory.")
    if spec.get("cce.key_pair") and spec.get("cce.public_key"):
        raise refuse(spec.where("cce.public_key"), "is stated beside cce.key_pair", "Remove one of the two.")
    if len(spec.fields.instance_types) > 1:
        raise refuse(spec.where("instance_type"), "names several flavors", "A CCE pool has one.")
    if len(spec.fields.taints) > _MOST_TAINTS:
        raise refuse(spec.where("taints"), f"has {len(spec.fields.taints)} entries", f"CCE takes {_MOST_TAINTS}.")
    for name, (least, most) in _DISK_SIZES.items():
        if not least <= (spec.get(name) or least) <= most:
            raise refuse(spec.where(name), f"is {spec.get(name)}", f"CCE takes {least} to {most}.")
    for key, value in spec.fields.tags.items():
        is_well_formed = re.fullmatch(r"[^=*<>,|/\0-\x1f]{1,128}", key) and re.fullmatch(
            r"[^=*<>,|\0-\x1f]{0,255}", value
        )
        if not is_well_formed or key.startswith(RESERVED_TAG_PREFIXES):
            raise refuse(
                spec.where("tags"),
                f"has the tag '{key}', which CCE refuses",
                "A key has 1 to 128 characters and a value at most 255, none of =*<>,| and in a key no /. "
                f"A key does not start with {', '.join(RESERVED_TAG_PREFIXES)}.",
            )


RULES = Rules(
    name="cce",
    title="CCE",
    reserved_label_domains=("kubernetes.io", "k8s.io", "cce.cloud.com", "gpuready"),
    check=_check,
    fields={
        "instance_type": FieldRule(ChangeClass.REPLACE, doc="One flavor, whose specs tell its GPUs."),
        "gpu": FieldRule(None),
        "count": FieldRule(
            ChangeClass.IN_PLACE, doc="It must divide evenly over the zones.", default="one node in each zone"
        ),
        "autoscaling": FieldRule(
            ChangeClass.IN_PLACE,
            doc="The bounds must divide evenly over the zones. It needs CCE's add-on C(autoscaler), which "
            "C(cce_autoscaler) installs, and a run warns without that.",
        ),
        "zones": FieldRule(
            ChangeClass.REPLACE,
            doc="They are checked against the region's zones and the flavor's stock. V(random) lets CCE choose.",
            default="C(cce_zones), or the first in which the flavor is on sale",
        ),
        "labels": FieldRule(
            ChangeClass.IN_PLACE, doc="Up to 15, as CCE's limit of 20 includes its own and the collection's."
        ),
        "taints": FieldRule(
            ChangeClass.IN_PLACE,
            doc="Up to 20. An empty list gives none.",
            default="C(gpu-node=true:PreferNoSchedule) with GPUs",
        ),
        "tags": FieldRule(
            ChangeClass.IN_PLACE,
            doc="Up to 7, as an update takes 8 and one is the collection's. In a new pool a key has up to 36 letters, "
            "digits or C(-_@), and a value 43.",
        ),
        "sharing": FieldRule(ChangeClass.IN_PLACE, doc="Only without CCE's GPU add-on."),
        "disk.size_gb": FieldRule(ChangeClass.REPLACE, doc="The data disk's size, from 100 to 32768.", default="100"),
        "disk.type": FieldRule(
            ChangeClass.REPLACE, same=same_but_for_case, doc="New V(SATA) disks cannot be made.", default="V(SSD)"
        ),
        "disk.encrypted": FieldRule(ChangeClass.REPLACE, doc="It covers the root disk too.", default="V(false)"),
        # An alias or an id, which only the adapter can compare.
        "disk.key": FieldRule(
            None,
            compared_as="disk_key_id",
            doc="A KMS key's alias or id, for both disks.",
            default="a new key for an encrypted pool",
        ),
        "disk_key_id": FieldRule(ChangeClass.REPLACE, derived=True),
        "cce.os": FieldRule(
            ChangeClass.REPLACE,
            inputs.text,
            doc="The nodes' system, such as V(Ubuntu 22.04). For V(EulerOS 2.9), CCE verifies no driver after "
            "535.54.03.",
            default="V(HCE OS 2.0)",
        ),
        "cce.runtime": FieldRule(
            ChangeClass.REPLACE,
            _runtime,
            doc="The container runtime, V(containerd) or V(docker).",
            default="V(containerd)",
        ),
        "cce.root_disk_size_gb": FieldRule(
            ChangeClass.REPLACE, positive_number, doc="The root disk's size, from 40 to 1024.", default="50"
        ),
        "cce.root_disk_type": FieldRule(
            ChangeClass.REPLACE, inputs.text, same=same_but_for_case, doc="The root disk's type.", default="V(SSD)"
        ),
        "cce.key_pair": FieldRule(
            ChangeClass.REPLACE,
            inputs.text,
            doc="The name of a key pair that exists. It is private to its user, so nobody else can grow the pool.",
            default="C(cce_key_pair), or else a new one, with which nobody can log in unless C(public_key) is set",
        ),
        "cce.public_key": FieldRule(
            None,
            _public_key,
            compared_as="cce.key_pair",
            doc="An OpenSSH public key, from which the collection makes the nodes' key pair. OTC documents only RSA.",
            default="C(cce_public_key)",
        ),
        "cce.public_ip": FieldRule(
            ChangeClass.REPLACE,
            inputs.boolean,
            doc="Whether each node gets an EIP, which is billed by traffic. It is a route out for a VPC with no NAT "
            "gateway, and it exposes what the nodes' security groups let in.",
            default="V(false)",
        ),
        "cce.public_ip_mbps": FieldRule(
            ChangeClass.REPLACE, positive_number, doc="The bandwidth of each EIP, in Mbit/s.", default="100"
        ),
        "cce.subnet_id": FieldRule(
            ChangeClass.REPLACE,
            inputs.text,
            doc="The id of the nodes' subnet.",
            default="that of most working nodes, or the cluster's if any use that",
        ),
        "cce.security_groups": FieldRule(
            ChangeClass.REPLACE,
            sorted_texts,
            doc="The nodes' security groups. An empty list gives CCE's.",
            default="those of most working nodes, or CCE's if any use that",
        ),
        "cce.max_pods": FieldRule(
            ChangeClass.REPLACE, positive_number, doc="The most pods on a node.", default="CCE's"
        ),
        "cce.container_size_gb": FieldRule(
            ChangeClass.REPLACE, inputs.whole_number, doc="The disk space that one container may use.", default="CCE's"
        ),
        "cce.agency": FieldRule(
            ChangeClass.REPLACE, inputs.text, doc="The name of the nodes' IAM agency.", default="CCE's"
        ),
        # Scripts often hold secrets, so only their digests are compared and shown.
        "cce.pre_install": FieldRule(
            None,
            _script,
            compared_as="pre_install_digest",
            doc="A script, as plain text, that runs before Kubernetes is installed on a node. The two scripts have at "
            "most 10,240 characters together in Base64, and an empty list clears one. No result shows it, but CCE "
            "gives it to anyone who may read the pool.",
            default="none",
        ),
        "cce.post_install": FieldRule(
            None,
            _script,
            compared_as="post_install_digest",
            doc="A script that runs afterwards, with the same limits as C(pre_install).",
            default="none",
        ),
        "pre_install_digest": FieldRule(ChangeClass.REPLACE, derived=True),
        "post_install_digest": FieldRule(ChangeClass.REPLACE, derived=True),
        "cce.scale_down_cooldown_minutes": FieldRule(
            ChangeClass.IN_PLACE,
            inputs.whole_number,
            doc="How long the autoscaler keeps a node that it added.",
            default="15",
        ),
        "cce.priority": FieldRule(
            ChangeClass.IN_PLACE,
            inputs.whole_number,
            doc="The pool's weight when the autoscaler chooses one to grow.",
            default="1",
        ),
        "cce.gpu_addon": FieldRule(
            None,
            inputs.boolean,
            doc="Only in C(pool_defaults), where the role tells a preflight whether the cluster will have the GPU "
            "add-on.",
            default="as the cluster is",
        ),
        "cce.autoscaler": FieldRule(
            None, inputs.boolean, doc="The same for the add-on C(autoscaler).", default="as the cluster is"
        ),
        # What an interrupted or failed run leaves: zones that differ, and zones with no pool or too few nodes.
        "differences_between_zones": FieldRule(ChangeClass.IN_PLACE, derived=True),
        "unfinished_zones": FieldRule(ChangeClass.IN_PLACE, derived=True),
    },
)
