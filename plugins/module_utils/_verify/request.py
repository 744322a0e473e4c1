"""The options of gpu_workload_check, checked before anything is created."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._core import inputs, pins
from .._core.inputs import Json
from .._doctor.allowance import Allowance
from .._kube.images import RegistryMirror
from .._model.view import PoolView, parse_pool_views

CHECKS = ("health", "cuda", "dcgm", "burn", "nccl", "vllm")
OPTIONS: Json = {
    "checks": {"type": "list", "elements": "str", "default": ["cuda"]},
    "pools": {"type": "raw"},
    "nodes": {"type": "list", "elements": "str"},
    "node_selector": {"type": "dict"},
    "include_cordoned": {"type": "bool", "default": False},
    "cordon_failed": {"type": "bool", "default": False},
    "cordon_max": {"type": "raw"},
    "strict": {"type": "bool", "default": False},
    "require_all": {"type": "bool", "default": False},
    "concurrency": {"type": "int", "default": 10},
    "start_timeout": {"type": "int", "default": 1200},
    "run_timeout": {"type": "int"},
    "namespace": {"type": "str"},
    "priority_class": {"type": "str"},
    "images": {"type": "dict"},
    "mirror": {"type": "str"},
    "pull_secrets": {"type": "list", "elements": "str", "no_log": False},
    "dcgm_level": {"type": "int", "default": 1},
    "burn_seconds": {"type": "int", "default": 60},
    "burn_median_share": {"type": "float", "default": 0.8},
    "nccl_floor": {"type": "raw"},
    "nccl_pair_floor": {"type": "raw"},
    "nccl_median_share": {"type": "float", "default": 0.8},
    "nccl_size": {"type": "str", "default": "4G"},
    "vllm_model": {"type": "str"},
    "vllm_gpus": {"type": "int", "default": 1},
    "vllm_args": {"type": "list", "elements": "str"},
    "vllm_privileged": {"type": "bool", "default": False},
    "vllm_token_secret": {"type": "str", "no_log": False},
}

_IMAGES = {
    "health": pins.CUDA_SAMPLE_IMAGE,
    "burn": pins.NCCL_TESTS_IMAGE,
    "cuda": pins.CUDA_SAMPLE_IMAGE,
    "dcgm": pins.DCGM_IMAGE,
    "nccl": pins.NCCL_TESTS_IMAGE,
    "vllm": pins.VLLM_IMAGE,
}
_RUN_SECONDS = {"health": 120, "cuda": 300, "burn": 300, "nccl": 1200, "vllm": 1800}
_DCGM_SECONDS = {1: 600, 2: 1200, 3: 3600, 4: 14400}
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


@dataclass(frozen=True)
class Floor:
    """The least bus bandwidth in GB/s, for all pools or by pool."""

    option: str
    for_all: float | None
    by_pool: Mapping[str, float]

    def of(self, pool: str) -> float | None:
        return self.by_pool.get(pool, self.for_all)


@dataclass(frozen=True, kw_only=True)
class Vllm:
    model: str
    gpus: int
    args: Sequence[str]
    privileged: bool
    token_secret: str


@dataclass(frozen=True, kw_only=True)
class VerifyRequest:
    checks: tuple[str, ...]
    pools: Sequence[PoolView]
    nodes: tuple[str, ...] | None
    node_selector: Mapping[str, str]
    include_cordoned: bool
    cordon_failed: bool
    cordon_max: Allowance | None
    strict: bool
    require_all: bool
    concurrency: int
    start_timeout: int
    run_timeout: int | None
    namespace: str
    priority_class: str
    images: Mapping[str, str]
    mirror: RegistryMirror
    dcgm_level: int
    burn_seconds: int
    burn_median_share: float
    nccl_floor: Floor
    nccl_pair_floor: Floor
    nccl_median_share: float
    nccl_size: str
    vllm: Vllm
    on_held_nodes: bool = False  # past every cordon and taint, for a caller that holds the nodes itself

    @property
    def nccl_mebibytes(self) -> int:
        return int(self.nccl_size[:-1]) * (1024 if self.nccl_size.endswith("G") else 1)

    def image(self, check: str, fabric: str | None = None) -> str:
        of_fabric = pins.NCCL_TESTS_FABRIC_IMAGES.get(fabric or "") if check == "nccl" else None
        stated = self.images.get(check) or (self.images.get("cuda") if check == "health" else None)
        return stated or of_fabric or _IMAGES[check]

    def run_seconds(self, check: str) -> int:
        seconds = self.run_timeout or _RUN_SECONDS.get(check) or _DCGM_SECONDS[self.dcgm_level]
        return seconds + (self.burn_seconds if check == "burn" else 0)


def parse_request(params: Json) -> VerifyRequest:
    values = {name: option.get("default") for name, option in OPTIONS.items()}
    values |= {name: params[name] for name in OPTIONS if not inputs.is_blank(params.get(name))}
    checks = {inputs.one_of(each, "a check", CHECKS) for each in inputs.text_list(values["checks"], "checks")}
    run_timeout = values["run_timeout"]
    images = inputs.stated_fields(values["images"] or {}, "images", CHECKS)
    pull_secrets = tuple(
        _name(each, "pull_secrets") for each in inputs.text_list(values["pull_secrets"], "pull_secrets")
    )
    request = VerifyRequest(
        checks=tuple(check for check in CHECKS if check in checks),
        pools=parse_pool_views(values["pools"]),
        nodes=None if values["nodes"] is None else inputs.text_list(values["nodes"], "nodes"),
        node_selector=inputs.text_mapping(values["node_selector"] or {}, "node_selector"),
        include_cordoned=values["include_cordoned"],
        cordon_failed=values["cordon_failed"],
        cordon_max=None if values["cordon_max"] is None else Allowance.parse(values["cordon_max"], "cordon_max"),
        strict=values["strict"],
        require_all=values["require_all"],
        concurrency=inputs.whole_number(values["concurrency"], "concurrency", 1),
        start_timeout=inputs.whole_number(values["start_timeout"], "start_timeout", 1),
        run_timeout=None if run_timeout is None else inputs.whole_number(run_timeout, "run_timeout", 1),
        namespace=_name(values["namespace"], "namespace"),
        priority_class=_name(values["priority_class"], "priority_class"),
        images=inputs.text_mapping(images, "images"),
        mirror=RegistryMirror((values["mirror"] or "").strip().rstrip("/"), pull_secrets),
        dcgm_level=int(inputs.one_of(values["dcgm_level"], "dcgm_level", list(map(str, _DCGM_SECONDS)))),
        burn_seconds=inputs.whole_number(values["burn_seconds"], "burn_seconds", 1),
        burn_median_share=values["burn_median_share"],
        nccl_floor=_floor(values["nccl_floor"], "nccl_floor"),
        nccl_pair_floor=_floor(values["nccl_pair_floor"], "nccl_pair_floor"),
        nccl_median_share=values["nccl_median_share"],
        nccl_size=values["nccl_size"].strip().upper(),
        vllm=Vllm(
            model=(values["vllm_model"] or "").strip(),
            gpus=inputs.whole_number(values["vllm_gpus"], "vllm_gpus", 1),
            args=values["vllm_args"] or (),
            privileged=values["vllm_privileged"],
            token_secret=_name(values["vllm_token_secret"], "vllm_token_secret"),
        ),
    )
    _check(request)
    return request


def _check(request: VerifyRequest) -> None:
    if not request.checks:
        raise inputs.refuse("checks", "is empty", f"Name some of: {', '.join(CHECKS)}.")
    for check, share in (("burn", request.burn_median_share), ("nccl", request.nccl_median_share)):
        if not 0 <= share <= 1:
            raise inputs.refuse(f"{check}_median_share", f"is {share:g}", "Give a share from 0 to 1.")
    if not re.fullmatch(r"[1-9][0-9]{0,4}[MG]", request.nccl_size):
        raise inputs.refuse("nccl_size", f"is {request.nccl_size!r}", "Write it as 512M or 8G.")
    if "vllm" in request.checks and request.vllm.model[:1] in ("", "-"):
        raise inputs.refuse("the check vllm", "has no model", "Name one in vllm_model.")
    if (request.mirror.pull_secrets or request.vllm.token_secret) and not request.namespace:
        cause = "is not set, and a temporary one would lack the Secrets in pull_secrets or vllm_token_secret"
        raise inputs.refuse("namespace", cause, "Name the namespace that holds them.")
    if "://" in request.mirror.prefix:
        raise inputs.refuse("mirror", "is a URL", "Give a registry and a path, as in an image's name.")


def _name(value: str | None, where: str) -> str:
    name = (value or "").strip()
    if name and not _NAME.fullmatch(name):
        raise inputs.refuse(where, f"is {name!r}, which is no Kubernetes name", "Correct it.")
    return name


def _floor(raw: object, option: str) -> Floor:
    if isinstance(raw, Mapping):
        return Floor(option, None, {str(pool): _bandwidth(value, option) for pool, value in raw.items()})
    return Floor(option, None if raw is None else _bandwidth(raw, option), {})


def _bandwidth(value: object, where: str) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise inputs.refuse(where, f"is {value!r}", "Give a number of GB/s, or such numbers by pool name.")
    return number
