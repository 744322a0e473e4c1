"""What CCE accepts in a node pool."""

from __future__ import annotations

import base64
import binascii
import re

from tests.sandbox.otc.compute import on_sale
from tests.sandbox.otc.kms import ENABLED
from tests.sandbox.otc.state import ZONES
from tests.sandbox.otc.wire import Call, Json, OtcError, check_shape, invalid

_SCRIPTS = ("alpha.cce/preInstall", "alpha.cce/postInstall")
POLICIES = [f"{each}PolicyOnExistingNodes" for each in ("label", "taint", "userTags")]
_VOLUME = {
    "size!": int,
    "volumetype!": str,
    "metadata": {"__system__encrypted": str, "__system__cmkid": str},
    "extendParam": dict,
}
_NIC = {"subnetId": str, "fixedIps": [str], "ipBlock": str}
_STORAGE = {
    "storageSelectors!": [{"name!": str, "storageType!": str, "matchLabels": {"*": str}}],
    "storageGroups!": [{"name!": str, "cceManaged": bool, "selectorNames!": [str], "virtualSpaces!": [dict]}],
}
_EIP = {"iptype!": str, "bandwidth!": {"chargemode": str, "size!": int, "sharetype!": str}}
_EXTENDED = ("agency_name", "alpha.cce/NodeImageID", "DockerLVMConfigOverride", "nicMultiqueue", "nicThreshold")
_AUTOSCALING = {
    "enable": bool,
    **dict.fromkeys(("minNodeCount", "maxNodeCount", "scaleDownCooldownTime", "priority"), int),
}
_CHANGEABLE = {
    "k8sTags": {"*": str},
    "taints": [{"key!": str, "value": str, "effect!": str}],
    "userTags": [{"key!": str, "value": str}],
}
_TEMPLATE = {
    **_CHANGEABLE,
    "flavor!": str,
    "az!": str,
    "count!": int,
    "os": str,
    "runtime": {"name": str},
    "login!": {"sshKey!": str},
    "rootVolume!": _VOLUME,
    "dataVolumes!": [_VOLUME],
    "storage": _STORAGE,
    "publicIP": {"ids": [str], "count": int, "eip": _EIP},
    "nodeNicSpec": {"primaryNic": _NIC, "extNics": [_NIC]},
    "extendParam": {"maxPods": int, "dockerBaseSize": int, **dict.fromkeys((*_EXTENDED, *_SCRIPTS), str)},
}
_CREATION = {
    "kind!": str,
    "apiVersion!": str,
    "metadata!": {"name!": str},
    "spec!": {
        "type": str,
        "initialNodeCount": int,
        "autoscaling": _AUTOSCALING,
        "customSecurityGroups": [str],
        "podSecurityGroups": [{"id": str}],
        "nodeManagement": {"serverGroupReference": str},
        **dict.fromkeys(POLICIES, str),
        "nodeTemplate!": _TEMPLATE,
    },
}
# The count is documented as required, but a request without it is known to be taken as a request for none.
_UPDATE = {
    "metadata!": {"name!": str},
    "spec!": {
        "initialNodeCount": int,
        "autoscaling": _AUTOSCALING,
        "nodeTemplate!": _CHANGEABLE,
        **dict.fromkeys(POLICIES, str),
    },
}


def check_creation(call: Call) -> None:
    check_shape(call.body, _CREATION)
    _check_changeable(call.body, most_tags=20)
    template = call.body["spec"]["nodeTemplate"]
    zone, flavor = template["az"], call.otc.flavors.get(template["flavor"])
    if zone not in (*ZONES, "random"):
        raise invalid(f"az {zone} does not exist")
    if flavor is None or not any(on_sale(flavor, each) for each in ZONES if zone in (each, "random")):
        raise OtcError(400, "CCE.01400021", f"The flavor {template['flavor']} is not available in {zone}.")
    if template.get("os") not in (None, "EulerOS 2.9", "Ubuntu 22.04", "HCE OS 2.0"):
        raise OtcError(400, "CCE.01400018", "The OS is not supported by this cluster.")
    if template.get("runtime", {}).get("name") not in (None, "containerd", "docker"):
        raise invalid("runtime must be containerd or docker")
    if template["login"]["sshKey"] not in call.otc.key_pairs:
        raise invalid(f"key pair {template['login']['sshKey']} does not exist")
    if not template["dataVolumes"]:
        raise invalid("a data volume is required")
    _check_volume(call, template["rootVolume"], 40, 1024)
    for volume in template["dataVolumes"]:
        _check_volume(call, volume, 100, 32768)
    for selector in template.get("storage", {}).get("storageSelectors", ()):
        wanted = selector.get("matchLabels", {})
        if not any(_matches(wanted, volume) for volume in template["dataVolumes"]):
            raise invalid(f"the storage selector {selector['name']} matches no data volume")
    for tag in template.get("userTags", ()):
        signs = r"[A-Za-z0-9_@\u4e00-\u9fa5-]"
        if not (re.fullmatch(signs + "{1,36}", tag["key"]) and re.fullmatch(signs + "{0,43}", tag.get("value", ""))):
            raise invalid(f"the tag {tag['key']} is not allowed")
    scripts = [template.get("extendParam", {}).get(name, "") for name in _SCRIPTS]
    if sum(map(len, scripts)) > 10240:
        raise invalid("the installation scripts are too long")
    try:
        for script in scripts:
            base64.b64decode(script, validate=True)
    except binascii.Error as error:
        raise invalid("a script is not Base64") from error


def _matches(labels: Json, volume: Json) -> bool:
    key = volume.get("metadata", {}).get("__system__cmkid", "")
    has = {"size": str(volume["size"]), "volumeType": volume["volumetype"], "metadataCmkid": key}
    return all(labels.get(name, value) == value for name, value in has.items())


def check_update(call: Call) -> None:
    check_shape(call.body, _UPDATE)
    _check_changeable(call.body, most_tags=8)


def _check_volume(call: Call, volume: Json, least: int, most: int) -> None:
    if not least <= volume["size"] <= most:
        raise invalid(f"a volume's size must be between {least} and {most}")
    if volume["volumetype"] not in ("SAS", "SSD", "GPSSD", "ESSD"):
        raise OtcError(400, "CCE.01400022", f"The disk type {volume['volumetype']} is not available.")
    metadata = volume.get("metadata", {})
    key = call.otc.keys.get(metadata.get("__system__cmkid"), {})
    if metadata.get("__system__encrypted") == "1" and key.get("key_state") != ENABLED:
        raise invalid("an encrypted volume needs the id of an enabled key")


def _check_changeable(body: Json, most_tags: int) -> None:
    spec, template = body["spec"], body["spec"]["nodeTemplate"]
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,48}[a-z0-9])?", body["metadata"]["name"]):
        raise invalid("the node pool's name is malformed")
    size, bounds = spec.get("initialNodeCount", 0), spec.get("autoscaling", {})
    if size < 0 or (bounds.get("enable") and bounds.get("minNodeCount", 0) > bounds.get("maxNodeCount", 0)):
        raise invalid("the node counts are out of range")
    for name, most in (("k8sTags", 20), ("taints", 20), ("userTags", most_tags)):
        if len(template.get(name, ())) > most:
            raise invalid(f"{name} has more than {most} entries")
    for taint in template.get("taints", ()):
        if taint["effect"] not in ("NoSchedule", "PreferNoSchedule", "NoExecute"):
            raise invalid(f"the taint effect {taint['effect']} is unknown")
    for tag in template.get("userTags", ()):
        if tag["key"].startswith(("CCE-", "sys", "__type_baremetal")) or re.search(r"[=*<>,|/]", tag["key"]):
            raise invalid(f"the tag key {tag['key']} is not allowed")
