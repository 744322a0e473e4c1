"""Container images made of busybox, as one archive for `ctr images import`."""

from __future__ import annotations

import hashlib
import json
import tarfile
from pathlib import Path

from tests.sandbox.hosts.files import write_tree

PAUSE = "sandbox.test/pause:1"
DEVICE_PLUGIN = "sandbox.test/nvidia/k8s-device-plugin:v1"
DCGM_EXPORTER = "sandbox.test/nvidia/dcgm-exporter:1"
WORKLOAD = "sandbox.test/workload:1"

_UNTIL_STOPPED = "trap exit TERM; /bin/busybox sleep inf & wait"
# Only the NVIDIA runtime brings the host's /usr into a container.
_NEEDS_NVML = "[ -e /usr/bin/nvidia-smi ] || { echo could not load NVML library; exit 1; }"
_SCRIPTS = {
    PAUSE: _UNTIL_STOPPED,
    DEVICE_PLUGIN: f"{_NEEDS_NVML}; exec /usr/bin/python3 /usr/lib/sandbox/device_plugin.py",
    DCGM_EXPORTER: f"{_NEEDS_NVML}; /bin/busybox httpd -p 9400 -h /www; {_UNTIL_STOPPED}",
    WORKLOAD: f"/usr/bin/nvidia-smi -L || exit 1; {_UNTIL_STOPPED}",
}
_PYTHON_FILES = (
    "usr/bin/python3*",
    "usr/lib/python3.*",
    "usr/lib64/ld-*",
    *(f"usr/lib/*-linux-gnu/{name}[.-]*" for name in ("ld", "libc", "libm", "libz", "libzstd", "libexpat")),
    *(f"usr/lib/*-linux-gnu/{name}.so*" for name in ("libssl", "libcrypto")),
)
_VECTOR_ADD = '#!/bin/sh\nnvidia-smi -L | grep -q "$CUDA_VISIBLE_DEVICES" && echo Test PASSED\n'
_LINKS = {"bin/sh": Path("busybox"), "lib": Path("usr/lib"), "lib64": Path("usr/lib64")}


def build_images(archive: Path, system: Path, scratch: Path) -> None:
    write_tree(scratch / "layer", {**_LINKS, "www/health": "OK\n", "www/metrics": "\n"})
    _build(archive, system, scratch, _SCRIPTS)


def build_gate_images(archive: Path, system: Path, scratch: Path) -> None:
    """Stand-ins under the names that the gate pulls: the hosts' own Python, and a shell with a made-up CUDA sample."""
    tools = {f"bin/{name}": Path("busybox") for name in ("awk", "expr", "grep", "seq", "sleep", "timeout", "tr")}
    write_tree(scratch / "layer", {**_LINKS, **tools, "cuda-samples/vectorAdd": _VECTOR_ADD})
    (scratch / "layer/cuda-samples/vectorAdd").chmod(0o755)
    (scratch / "layer").chmod(0o755)
    names = ("docker.io/library/python:3.13.7-slim", "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04")
    _build(archive, system, scratch, dict.fromkeys(names, "false"), _PYTHON_FILES)


def _build(archive: Path, system: Path, scratch: Path, scripts: dict[str, str], copied: tuple[str, ...] = ()) -> None:
    contents = scratch / "images"
    contents.mkdir()
    with tarfile.open(contents / "layer.tar", "w") as layer:
        layer.add(scratch / "layer", ".")
        layer.add(system / "usr/bin/busybox", "./bin/busybox")
        for path in (path for pattern in copied for path in system.glob(pattern)):
            layer.add(path, f"./{path.relative_to(system)}")
    digest = hashlib.sha256((contents / "layer.tar").read_bytes()).hexdigest()
    manifest = []
    for number, (name, script) in enumerate(scripts.items()):
        visible = ["NVIDIA_VISIBLE_DEVICES=all"] if name in (DEVICE_PLUGIN, DCGM_EXPORTER) else []
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Entrypoint": ["/bin/sh", "-c", script], "Env": ["PATH=/bin:/usr/bin", *visible]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        write_tree(contents, {f"{number}.json": json.dumps(config)})
        manifest.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": ["layer.tar"]})
    write_tree(contents, {"manifest.json": json.dumps(manifest)})
    with tarfile.open(archive, "w") as images:
        for path in contents.iterdir():
            images.add(path, path.name)
