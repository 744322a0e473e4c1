"""Takes the handler nvidia out of a container runtime's files."""

from __future__ import annotations

import json

from ..._core import runtimes
from ..._core.errors import GpuReadyError
from ..machine import Machine
from .config import DEFAULT_HANDLER, HANDLER, HANDLERS, ConfigFile, nvidia_program, read_config
from .discovery import Containerd
from .toml_text import TomlError, text_of
from .wiring import RUNTIME_PROGRAM

_OUR_DROP_IN = "99-gpuready."
_DROP_INS = (f"/etc/rancher/*/config.yaml.d/{_OUR_DROP_IN}yaml", f"/etc/crio/crio.conf.d/{_OUR_DROP_IN}conf")


def without_handler(machine: Machine, containerd: Containerd | None, *, edits_others: bool) -> dict[str, str | None]:
    """The files to change, each with its new text or None to remove it. Only `edits_others` touches shared ones."""
    files: dict[str, str | None] = dict.fromkeys(machine.find(*_DROP_INS))
    is_microk8s = containerd is not None and containerd.layout is runtimes.MICROK8S
    if containerd is None or (containerd.generates_config and not is_microk8s):
        return files
    path = containerd.layout.template_v2 if is_microk8s else containerd.config_path
    config = read_config(machine, path, containerd.release)
    # One that runs another program is the GPU Operator's, or the user's.
    edits_others = edits_others and nvidia_program(config.cri) == RUNTIME_PROGRAM
    for file in config.files:
        if _OUR_DROP_IN in file.path:
            files[file.path] = None
        elif edits_others and (text := _edited(file, is_microk8s=is_microk8s)) != file.toml.text:
            files[file.path] = text
    return files


def _edited(file: ConfigFile, *, is_microk8s: bool) -> str:
    default = file.cri_table + DEFAULT_HANDLER
    try:
        toml = file.toml.without((*file.cri_table, *HANDLERS, HANDLER))
        if text_of(toml.values.get(default)) == HANDLER:
            toml = toml.with_values({default: json.dumps("${RUNTIME}" if is_microk8s else "runc")})
    except TomlError as error:
        raise GpuReadyError(f"Cannot edit {file.path}: {error}.", f"Remove the handler {HANDLER} by hand.") from error
    return toml.text
