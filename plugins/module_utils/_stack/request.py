"""The options of gpu_stack_info, validated."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from .._core import inputs, pins
from .._core.consent import CONSENT_OPTION, Consent
from .._core.inputs import Json
from .._core.taints import Taint
from .._kube.images import RegistryMirror
from .._model.view import PoolView, parse_pool_views
from .gpu_operator.chart import Chart, parse_chart
from .gpu_operator.merge import lookup, parse_values

HOST_POOLS = "host_pools (nvidia_gpu_stack_host_pools in an inventory)"


class Mode(StrEnum):
    AUTO = "auto"
    DEVICE_PLUGIN = "device_plugin"
    OPERATOR = "operator"
    PROVIDER = "provider"


OPTIONS: Json = {
    "pools": {"type": "raw"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "offline": {"type": "bool", "default": False},
    "host_pools": {"type": "raw"},
    "mode": {"type": "str", "choices": [mode.value for mode in Mode], "default": "auto"},
    "namespace": {"type": "str", "default": "gpu-stack"},
    "label_namespace": {"type": "bool", "default": True},
    "selinux_type": {"type": "str"},
    "dcgm_exporter": {"type": "bool", "default": True},
    "device_plugin_image": {"type": "str"},
    "dcgm_exporter_image": {"type": "str"},
    "operator_chart": {"type": "str"},
    "operator_version": {"type": "str"},
    "operator_values": {"type": "dict"},
    "driver_proxy": {"type": "dict"},
    "mirror": {"type": "str"},
    "pull_secrets": {"type": "list", "elements": "str"},
    "migrate": {"type": "bool", "default": False},
    "switch_timeout": {"type": "int", "default": 1800},
    "expect_tolerations": {"type": "bool", "default": False},
    "allow_disruption": CONSENT_OPTION,
}

# Not operator_chart: like the mirror, it says where things are kept, and is set for a whole site.
_OPERATOR_OPTIONS = ("operator_version", "operator_values", "driver_proxy")
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_MIRROR = re.compile(r"[a-z0-9][-a-z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*")
_IMAGE = re.compile(r"[A-Za-z0-9]([-\w.:@]|/(?!/))*", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class StackRequest:
    """What the user asks of the stack."""

    pools: tuple[PoolView, ...]
    # Pools that a cloud has described. For any other, "not preinstalled" only means "not known".
    cloud_pools: frozenset[str]
    absent_pools: frozenset[str]
    host_pools: frozenset[str]  # their hosts bring driver and toolkit
    present: bool
    offline: bool
    mode: Mode
    namespace: str
    label_namespace: bool
    selinux_type: str
    dcgm_exporter: bool
    device_plugin_image: str
    dcgm_exporter_image: str
    chart: Chart
    operator_values: Json
    operator_options: tuple[str, ...]  # the stated options that only the GPU Operator uses
    proxy: Mapping[str, str]  # variables for the driver's container
    mirror: RegistryMirror
    settings: Mapping[str, Json]  # each extension's option by name, as the user wrote it
    migrate: bool
    switch_timeout: int  # the seconds for a pool's GPUs to come back under another plugin; 0: no wait
    expect_tolerations: bool
    consent: Consent

    @property
    def possible_gpu_pools(self) -> tuple[PoolView, ...]:
        return tuple(pool for pool in self.pools if pool.has_gpus is not False)

    @property
    def taints(self) -> tuple[Taint, ...]:
        """The GPU pools' taints. gpu_daemonset_tolerations takes the same, so it finds nothing to add later."""
        return tuple(dict.fromkeys(taint for pool in self.possible_gpu_pools for taint in pool.stack_taints))


def parse_request(params: Json, extension_options: Iterable[str]) -> StackRequest:
    stated = {
        name: option.get("default") if inputs.is_blank(params.get(name)) else params[name]
        for name, option in OPTIONS.items()
    }
    pools = tuple(parse_pool_views(stated["pools"]))
    items = [inputs.mapping(item, "a pool") for item in inputs.as_list(stated["pools"])]
    absent = frozenset(inputs.text(item["name"], "name") for item in items) - {pool.name for pool in pools}
    mirror = RegistryMirror(_mirror(stated["mirror"] or ""), _secret_names(stated["pull_secrets"]))
    operator_values = parse_values(stated["operator_values"] or {})
    return StackRequest(
        pools=pools,
        cloud_pools=frozenset(item["name"] for item in items if "provider_names" in item and item.get("instance_type")),
        absent_pools=absent,
        host_pools=_host_pools(stated["host_pools"], [*(pool.name for pool in pools), *absent]),
        present=stated["state"] == "present",
        offline=stated["offline"],
        mode=Mode(stated["mode"]),
        namespace=_namespace(stated["namespace"]),
        label_namespace=stated["label_namespace"],
        selinux_type=_selinux_type(stated["selinux_type"] or ""),
        dcgm_exporter=stated["dcgm_exporter"] and lookup(operator_values, "dcgmExporter.enabled") is not False,
        device_plugin_image=_image(stated["device_plugin_image"] or pins.DEVICE_PLUGIN_IMAGE, "device plugin"),
        dcgm_exporter_image=_image(stated["dcgm_exporter_image"] or pins.DCGM_EXPORTER_IMAGE, "DCGM exporter"),
        chart=parse_chart(stated["operator_chart"] or "", stated["operator_version"] or "", mirror),
        operator_values=operator_values,
        operator_options=tuple(name for name in _OPERATOR_OPTIONS if stated[name]),
        proxy=_proxy(stated["driver_proxy"] or {}),
        mirror=mirror,
        settings={name: params.get(name) or {} for name in extension_options},
        migrate=stated["migrate"],
        switch_timeout=max(0, stated["switch_timeout"]),
        expect_tolerations=stated["expect_tolerations"],
        consent=Consent.parse(stated["allow_disruption"]),
    )


def _host_pools(raw: object, listed: list[str]) -> frozenset[str]:
    names = inputs.text_list(raw, "host_pools")
    if len(names) == 1 and names[0] not in listed and names[0].lower() in ("true", "yes", "false", "no"):
        return frozenset(listed if inputs.boolean(names[0], "host_pools") else ())
    for name in names:
        if name not in listed:
            next_step = f"{inputs.near_miss(name, listed)}Name listed pools, or give true for all of them."
            raise inputs.refuse("the option host_pools", f"names '{name}', which is not a listed pool", next_step)
    return frozenset(names)


def _mirror(text: str) -> str:
    prefix = text.strip().removeprefix("oci://").removeprefix("https://").rstrip("/")
    if prefix and not _MIRROR.fullmatch(prefix):
        # Not echoed, as it may hold a password.
        raise inputs.refuse(
            "the mirror", "is not a registry's address", "Write it as host[:port][/path], in lower case."
        )
    return prefix


def _proxy(raw: object) -> dict[str, str]:
    fields = inputs.stated_fields(raw, "the option driver_proxy", ("http_proxy", "https_proxy", "no_proxy"))
    settings = {name: ",".join(inputs.text_list(value, f"driver_proxy: {name}")) for name, value in fields.items()}
    if any("@" in value for value in settings.values()):
        raise inputs.refuse(
            "the option driver_proxy",
            "holds credentials, which everyone who can read the ClusterPolicy would see",
            "Put the proxy's variables in a Secret, and name that in driver.secretEnv of operator_values.",
        )
    # Some package managers read one spelling only.
    return {spelling: value for name, value in settings.items() for spelling in (name.upper(), name)}


def _secret_names(raw: object) -> tuple[str, ...]:
    names = inputs.text_list(raw, "pull_secrets")
    if not all(map(_OBJECT_NAME.fullmatch, names)):
        raise inputs.refuse("the option pull_secrets", "has an entry that is not a name", "List names of Secrets.")
    return names


def _namespace(name: str) -> str:
    if not _NAMESPACE.fullmatch(name.strip()):
        raise inputs.refuse(
            "the GPU stack's namespace",
            f"is '{name}', which Kubernetes does not accept",
            "Use at most 63 lower-case letters, digits or '-', with a letter or digit at each end.",
        )
    return name.strip()


def _selinux_type(text: str) -> str:
    if not re.fullmatch(r"[\w.]*", text.strip(), re.ASCII):
        raise inputs.refuse("the option selinux_type", f"is '{text}'", "Give only a type, such as spc_t.")
    return text.strip()


def _image(image: str, component: str) -> str:
    if not _IMAGE.fullmatch(image.strip()):
        raise inputs.refuse(f"the {component}'s image", f"is '{image}'", "Write it as registry/name:tag.")
    return image.strip()
