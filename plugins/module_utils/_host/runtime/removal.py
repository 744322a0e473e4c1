"""Takes the handler nvidia out of a container runtime's files."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace

from ..._core import runtimes
from ..._core.errors import GpuReadyError
from ..machine import Machine
from . import crio
from .config import (
    DEFAULT_HANDLER,
    HANDLER,
    HANDLERS,
    Config,
    ConfigFile,
    Values,
    below,
    default_handler,
    nvidia_program,
    read_config,
)
from .discovery import Containerd, uses_crio
from .toml_text import TomlError, TomlText, text_of
from .wiring import RUNTIME_PROGRAM

_OUR_DROP_IN = "99-gpuready."
_DROP_INS = (f"/etc/rancher/*/config.yaml.d/{_OUR_DROP_IN}yaml", f"/etc/crio/crio.conf.d/{_OUR_DROP_IN}conf")
_DOCKER = "/etc/docker/daemon.json"
_PROGRAM = ("options", "BinaryName")


def without_handler(machine: Machine, containerd: Containerd | None, *, edits_others: bool) -> dict[str, str | None]:
    """The files to change, each with its new text or None to remove it. Only `edits_others` touches shared ones."""
    files: dict[str, str | None] = dict.fromkeys(machine.find(*_DROP_INS))
    if containerd is None or _is_ranchers(containerd):
        return files
    config = _config(machine, containerd)
    # One that runs another program is the GPU Operator's, or the user's.
    edits_others = edits_others and _is_the_toolkits(nvidia_program(config.cri) or "")
    inherited = _for_runc(config.cri)
    for file in config.files:
        if _OUR_DROP_IN in file.path:
            files[file.path] = None
        elif edits_others and (text := _edited(file, containerd, inherited)) != file.toml.text:
            files[file.path] = text
    return files


def toolkit_as_default(
    machine: Machine, containerd: Containerd | None, files: Mapping[str, str | None], *, has_begun: bool
) -> str | None:
    """The file by which every container would still start through the toolkit, once `files` are changed."""
    if re.search(r'"default-runtime"\s*:\s*"nvidia', machine.read(_DOCKER) or ""):
        return _DOCKER
    if uses_crio(machine):
        path, program = crio.default_without_ours(machine)
        if _is_the_toolkits(program):
            return path
    if containerd is None:
        return None
    # That config shows the option of our drop-in until the next start.
    if _is_ranchers(containerd) and (has_begun or any(HANDLER in machine.value(path) for path in files)):
        return None
    config = _config(machine, containerd)
    left = [replace(file, toml=TomlText(files.get(file.path, file.toml.text) or "")) for file in config.files]
    config = replace(config, files=left)
    key = (*HANDLERS, default_handler(config.cri), *_PROGRAM)
    return config.last_word_on([key]).path if _is_the_toolkits(text_of(config.cri.get(key))) else None


def _is_ranchers(containerd: Containerd) -> bool:
    return containerd.generates_config and containerd.layout is not runtimes.MICROK8S


def _config(machine: Machine, containerd: Containerd) -> Config:
    path = containerd.layout.template_v2 if containerd.layout is runtimes.MICROK8S else containerd.config_path
    return read_config(machine, path, containerd.release)


def _is_the_toolkits(program: str) -> bool:
    return posixpath.join(posixpath.dirname(RUNTIME_PROGRAM), program).startswith(RUNTIME_PROGRAM)


def _for_runc(cri: Values) -> Values:
    """What runc lacks to take over as the default: a type, once any handler is named, and the cgroup driver."""
    own, runc = (below(cri, (*HANDLERS, name)) for name in (HANDLER, "runc"))
    keys = (("runtime_type",), ("options", "SystemdCgroup"))
    return {(*HANDLERS, "runc", *key): own[key] for key in keys if key in own and key not in runc}


def _edited(file: ConfigFile, containerd: Containerd, inherited: Values) -> str:
    plain = json.dumps("${RUNTIME}" if containerd.layout is runtimes.MICROK8S else "runc")
    try:
        toml = file.toml.without((*file.cri_table, *HANDLERS, HANDLER))
        if text_of(file.cri.get(DEFAULT_HANDLER)) == HANDLER:
            edits = {DEFAULT_HANDLER: plain, **inherited}
            toml = toml.with_values({file.cri_table + key: value for key, value in edits.items()})
    except TomlError as error:
        raise GpuReadyError(f"Cannot edit {file.path}: {error}.", f"Remove the handler {HANDLER} by hand.") from error
    return toml.text
