"""The options of gpu_host_stack_info, checked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._core import inputs
from .._core.consent import CONSENT_OPTION, Consent
from . import nccl
from .hardware import OPEN, PROPRIETARY
from .packages.manager import PackageMirror
from .runtime.wiring import CRIO, MICROK8S
from .systems import DISTRIBUTION, NVIDIA, OPERATOR
from .versions import DRIVER_VERSION, branch_of, is_driver_version

_PACKAGE_VERSION = r"[0-9][A-Za-z0-9.+~:_-]*"

OPTIONS: dict[str, Any] = {
    "driver_source": {"type": "str", "choices": [NVIDIA, DISTRIBUTION, OPERATOR]},
    "driver_version": {"type": "raw"},
    "driver_flavour": {"type": "str", "choices": [OPEN, PROPRIETARY]},
    "driver_packages": {"type": "list", "elements": "str"},
    "driver_adopt": {"type": "bool", "default": False},
    "upgrade": {"type": "bool", "default": False},
    "give_up": {"type": "bool", "default": False},
    "remove": {"type": "bool", "default": False},
    "download": {"type": "bool", "default": False},
    "cuda_repository": {"type": "str"},
    "cuda_repository_key": {"type": "str", "no_log": False},
    "toolkit_repository": {"type": "str"},
    "toolkit_repository_key": {"type": "str", "no_log": False},
    "toolkit_version": {"type": "raw"},
    "default_runtime": {"type": "bool"},
    "enable_cdi": {"type": "bool"},
    "container_runtime": {"type": "str", "choices": [CRIO, MICROK8S]},
    "nccl": {"type": "bool", "default": False},
    "nccl_version": {"type": "raw"},
    "nccl_conf": {"type": "dict"},
    "unlimited_memlock": {"type": "bool"},
    "gpudirect_rdma": {"type": "bool", "default": False},
    "dcgm": {"type": "bool", "default": False},
    "allow_disruption": CONSENT_OPTION,
    "pool": {"type": "str"},
    "can_drain": {"type": "bool", "default": False},
    "defer_consent": {"type": "bool", "default": False},
    "plan_only": {"type": "bool", "default": False},
}


@dataclass(frozen=True)
class Settings:
    source: str | None
    branch: int | None
    exact_version: str | None
    flavour: str | None
    driver_packages: tuple[str, ...]
    adopt: bool
    upgrade: bool
    give_up: bool
    remove: bool
    download: bool
    cuda_mirror: PackageMirror
    toolkit_mirror: PackageMirror
    toolkit_version: str | None
    default_runtime: bool | None
    enable_cdi: bool | None
    container_runtime: str | None
    nccl: bool
    nccl_version: str | None
    nccl_conf: dict[str, str] | None
    unlimited_memlock: bool | None
    gpudirect_rdma: bool
    dcgm: bool
    consent: Consent
    pool: str | None
    can_drain: bool
    defer_consent: bool


def parse_settings(params: Mapping[str, Any]) -> Settings:
    example = "Give a branch such as 580, or a version such as 580.178.04."
    version = _matching(params, "driver_version", rf"[0-9]{{3}}|{DRIVER_VERSION}", example)
    if params["give_up"]:
        version = None
    elif params["upgrade"] and not version:
        raise inputs.refuse("driver_version", "is not set, and an upgrade needs it", example)
    packages = inputs.text_list(params["driver_packages"], "driver_packages")
    for name in packages:
        if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9.+_-]|\{(branch|kernel|kernel_flavour)})*(?<!-)", name):
            raise inputs.refuse("driver_packages", f"holds {name!r}", "Give package names, without versions.")
    nccl_version = _matching(params, "nccl_version", _PACKAGE_VERSION, "Give one such as 2.27.7-1+cuda13.0.")
    return Settings(
        source=params["driver_source"],
        branch=branch_of(version) if version else None,
        exact_version=version if version and is_driver_version(version) else None,
        flavour=params["driver_flavour"],
        driver_packages=packages,
        adopt=params["driver_adopt"],
        upgrade=params["upgrade"] and not params["give_up"],
        give_up=params["give_up"],
        remove=params["remove"],
        download=params["download"],
        cuda_mirror=_mirror(params, "cuda_repository"),
        toolkit_mirror=_mirror(params, "toolkit_repository"),
        toolkit_version=_matching(params, "toolkit_version", _PACKAGE_VERSION, "Give one such as 1.20.0."),
        default_runtime=params["default_runtime"],
        enable_cdi=params["enable_cdi"],
        container_runtime=params["container_runtime"],
        nccl=params["nccl"] or nccl_version is not None,
        nccl_version=nccl_version,
        nccl_conf=None if params["nccl_conf"] is None else nccl.parse_settings(params["nccl_conf"]),
        unlimited_memlock=params["unlimited_memlock"],
        gpudirect_rdma=params["gpudirect_rdma"],
        dcgm=params["dcgm"],
        consent=Consent.parse(params["allow_disruption"]),
        pool=(params["pool"] or "").strip() or None,
        can_drain=params["can_drain"],
        defer_consent=params["defer_consent"],
    )


def _matching(params: Mapping[str, Any], name: str, pattern: str, next_step: str) -> str | None:
    if inputs.is_blank(params[name]):
        return None
    # From a survey of AWX, Ansible reads 550.120 as a number unless the answer itself has quotes.
    value = inputs.text(params[name], name).strip("\"'")
    if not re.fullmatch(pattern, value):
        raise inputs.refuse(name, f"is {value!r}", next_step)
    return value


def _mirror(params: Mapping[str, Any], name: str) -> PackageMirror:
    url = _url(params, name)
    return PackageMirror(url and url.rstrip("/"), _url(params, f"{name}_key"))


def _url(params: Mapping[str, Any], name: str) -> str | None:
    if inputs.is_blank(params[name]):
        return None
    url: str = params[name].strip()
    if re.match(r"\w+://[^/]*@", url):
        raise inputs.refuse(
            name, "holds a login, which every user of the host could read", "Give it to the package manager instead."
        )
    if not re.fullmatch(r"(https?|file)://([^\s{}]|\{(distro|arch|format)})+", url):
        raise inputs.refuse(
            name, f"is {url!r}", "Give an https, http or file URL. It may hold {distro}, {arch} and {format}."
        )
    return url
