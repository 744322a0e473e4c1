"""Plans the edits that give containerd the handler nvidia, and its containers all the locked memory they ask for."""

from __future__ import annotations

import json
import posixpath
from dataclasses import dataclass, field

from ..._core import runtimes
from ..._core.errors import GpuReadyError, InputError
from ..machine import Machine
from ..packages.manager import MANAGED
from ..units import Unit, locked_memory_limit
from .config import (
    CDI,
    DEFAULT_HANDLER,
    HANDLER,
    HANDLERS,
    Config,
    ConfigFile,
    Values,
    below,
    default_handler,
    drift_from_runc,
    has_cdi,
    nvidia_program,
    read_config,
)
from .discovery import Containerd
from .toml_text import TomlError, TomlText, text_of

RUNTIME_PROGRAM = "/usr/bin/nvidia-container-runtime"
# Holds the files as they were, from the first edit until containerd is known to be well. A reboot clears it.
UNDO_FILE = "/run/gpuready/runtime-undo.json"

CRIO, MICROK8S = "cri-o", "microk8s"

_CDI_SINCE = (1, 7)
_RUNC_TYPE = json.dumps("io.containerd.runc.v2")


@dataclass(frozen=True)
class Wish:
    handler: bool
    default: bool | None  # None: when the handler is added, unless the host has chosen a default of its own
    unlimited_memlock: bool
    cdi: bool | None = None  # None: when the handler is added
    runtime: str | None = None  # one of those that are wired only on request

    def default_handler(self, current: str, plain: str, *, lacks_handler: bool) -> str:
        if self.default is False:
            return plain if current == HANDLER else current
        return HANDLER if self.default or (lacks_handler and current == plain) else current


@dataclass
class Wiring:
    unit: Unit
    files: dict[str, str] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)
    default: str | None = None  # the default handler to expect, where the handler is wanted
    enables_cdi: bool = False
    reloads_systemd: bool = False
    hazard: str | None = None  # how the changes would harm jobs
    notes: list[str] = field(default_factory=list)


def plan_containerd(machine: Machine, containerd: Containerd, wish: Wish) -> Wiring:
    unit = containerd.unit
    wiring = Wiring(unit)
    if wish.handler:
        _plan_handler(machine, containerd, wish, wiring)
    plan_unit(machine, wish, wiring)
    # The usual units leave containers running.
    if wiring.changes and unit.active and unit.stops_children:
        wiring.hazard = f"a restart of {unit.name} stops its containers, as its KillMode is not process"
    return wiring


def plan_unit(machine: Machine, wish: Wish, wiring: Wiring) -> None:
    unit = wiring.unit
    if wish.unlimited_memlock and locked_memory_limit(machine, unit) != "unlimited":
        path = f"/etc/systemd/system/{unit.name}.service.d/99-gpuready-memlock.conf"
        text = f"{MANAGED}[Service]\nLimitMEMLOCK=infinity\n"
        if unit.active or machine.read(path) != text:
            wiring.files[path] = text
            wiring.changes.append(f"lift the locked-memory limit of {unit.name}")
            wiring.reloads_systemd = True
    if not wiring.changes and machine.exists(UNDO_FILE):
        wiring.changes.append(f"finish an interrupted restart of {unit.name}")


def _plan_handler(machine: Machine, containerd: Containerd, wish: Wish, wiring: Wiring) -> None:
    config = containerd.read_config(machine)
    is_microk8s = containerd.layout is runtimes.MICROK8S
    if config.cri_is_disabled or (is_microk8s and wish.runtime != MICROK8S):
        unasked = f"MicroK8s has an add-on for that. To do without it, set container_runtime to {MICROK8S}"
        reason = "its CRI plugin is turned off" if config.cri_is_disabled else unasked
        wiring.notes.append(f"containerd is not given the handler {HANDLER}: {reason}.")
        return
    if is_microk8s:
        config = _microk8s_template(machine, containerd)
    if config.problem:
        raise GpuReadyError(
            f"containerd would not survive a restart: {config.problem}.",
            "Remove that file, or write it for the version of the main one.",
        )
    current = default_handler(config.cri).replace("${RUNTIME}", "runc")  # as MicroK8s fills in its template
    program = nvidia_program(config.cri)
    lacks_handler = program is None or (program.startswith("/") and not machine.exists(program))
    wiring.default = wish.default_handler(current, "runc", lacks_handler=lacks_handler)
    if drift := drift_from_runc(config.cri):
        wiring.notes.append(
            f"containerd's handler {HANDLER} differs from runc in {', '.join(drift)}, so its pods run with other "
            f"settings. Copy them to it in {config.last_word_on([(*HANDLERS, HANDLER, 'runtime_type')]).path}, and "
            "restart containerd. Drain the node first if the cgroup driver changes."
        )
    is_editable = is_microk8s or not containerd.generates_config
    if wish.cdi is not False and not has_cdi(config.cri, containerd.release):
        _plan_cdi(containerd, wish, wiring, is_editable=is_editable, lacks_handler=lacks_handler)
    if not is_editable:
        _plan_for_rancher(machine, containerd, wiring, lacks_handler=lacks_handler, current=current)
        return
    edits = _handler_settings(config.cri) if lacks_handler else {}
    if wiring.default != current:
        edits[DEFAULT_HANDLER] = json.dumps(wiring.default)
    if wiring.enables_cdi:
        edits[CDI] = "true"
    if not edits:
        return
    file = _file_to_edit(containerd, config, edits)
    wiring.files[file.path] = _edited(file, edits)
    if lacks_handler:
        wiring.changes.append(f"add the handler {HANDLER} to {file.path}")
    if wiring.default != current:
        wiring.changes.append(f"make {wiring.default} the default handler in {file.path}")
    if wiring.enables_cdi:
        wiring.changes.append(f"turn CDI on in {file.path}")


def _microk8s_template(machine: Machine, containerd: Containerd) -> Config:
    """MicroK8s makes containerd's config from this at each start."""
    path = containerd.layout.template_v2
    if not machine.exists(path):
        raise GpuReadyError(f"MicroK8s has no {path}.", "Wire it with its add-on nvidia instead.")
    return read_config(machine, path, containerd.release)


def _plan_cdi(containerd: Containerd, wish: Wish, wiring: Wiring, *, is_editable: bool, lacks_handler: bool) -> None:
    """Turn CDI on. Without it, containerd ignores the GPUs that the GPU Operator's plugin gives a pod."""
    if containerd.release < _CDI_SINCE or not is_editable:
        if wish.cdi:
            raise InputError(
                f"CDI cannot be turned on in containerd {containerd.version} of {containerd.layout.distribution}.",
                "Move to containerd 2, which has it on, or leave enable_cdi unstated.",
            )
    elif wish.cdi or lacks_handler:
        wiring.enables_cdi = True
    else:
        wiring.notes.append(
            "containerd has CDI turned off, so pods get no GPU from a plugin that uses it, as the GPU Operator's does. "
            "Set enable_cdi to true, which restarts containerd, or to false to end this warning."
        )


def _plan_for_rancher(
    machine: Machine, containerd: Containerd, wiring: Wiring, *, lacks_handler: bool, current: str
) -> None:
    """Plan the NVIDIA handler on RKE2 or k3s.

    RKE2 and k3s write their config at each start, with the handler if they find its program.
    """
    name = containerd.unit.name
    path = f"/etc/rancher/{containerd.layout.distribution}/config.yaml.d/99-gpuready.yaml"
    # The default runc is their own, and is not a name that the option takes.
    text = MANAGED + (f"default-runtime: {HANDLER}\n" if wiring.default == HANDLER else "{}\n")
    if wiring.default != current and (containerd.unit.active or machine.read(path) != text):
        wiring.files[path] = text
        wiring.changes.append(f"make {wiring.default} the default handler of {name}")
    if lacks_handler and containerd.unit.active:
        wiring.changes.append(f"let {name} find the handler {HANDLER}")


def _handler_settings(cri: Values) -> Values:
    """A copy of runc's settings, above all of its cgroup driver, under whatever the handler already has."""
    runc = below(cri, (*HANDLERS, "runc"))
    own = below(cri, (*HANDLERS, HANDLER))
    settings = {("runtime_type",): _RUNC_TYPE, **runc, **{key: value for key, value in own.items() if text_of(value)}}
    settings["options", "BinaryName"] = json.dumps(RUNTIME_PROGRAM)
    edits = {(*HANDLERS, HANDLER, *key): value for key, value in settings.items() if own.get(key) != value}
    if not below(cri, HANDLERS):
        # containerd 1.x drops its built-in runc once a file names any handler.
        return {(*HANDLERS, "runc", "runtime_type"): _RUNC_TYPE, **edits}
    return edits


def _file_to_edit(containerd: Containerd, config: Config, edits: Values) -> ConfigFile:
    file = config.last_word_on(list(edits))
    imports_folder = "conf.d/*.toml" in file.toml.values.get(("imports",), "")
    if containerd.layout is runtimes.CANONICAL and file is config.files[0] and imports_folder:
        # The snap writes the main file. A drop-in of ours has to repeat what it would replace.
        kept = {} if config.merges else {file.cri_table + key: value for key, value in file.cri.items()}
        path = posixpath.join(posixpath.dirname(file.path), "conf.d/99-gpuready.toml")
        return ConfigFile(path, TomlText(f"{MANAGED}version = {file.version}\n").with_values(kept), file.version)
    return file


def _edited(file: ConfigFile, edits: Values) -> str:
    version: Values = {} if file.toml.values else {("version",): str(file.version)}
    try:
        return file.toml.with_values({**version, **{file.cri_table + key: edits[key] for key in edits}}).text
    except TomlError as error:
        raise GpuReadyError(f"Cannot edit {file.path}: {error}.", "Give that table a header of its own.") from error
