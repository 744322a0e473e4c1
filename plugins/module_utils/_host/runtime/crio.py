"""Gives CRI-O the handler nvidia, through a drop-in."""

from __future__ import annotations

import json
import posixpath
import re

from ..._core.errors import GpuReadyError
from ..._core.versions import major_minor
from ..._core.waiting import Deadline
from ..machine import NOT_FOUND, Machine
from ..packages.manager import MANAGED
from ..units import Unit, read_unit
from .change import Change
from .config import HANDLER, Values, below, parse_file
from .discovery import find_containerd
from .toml_text import TomlText, strings_in, text_of
from .wiring import RUNTIME_PROGRAM, Wiring, Wish, plan_unit

_MAIN, _FOLDER = "/etc/crio/crio.conf", "/etc/crio/crio.conf.d"
_DROP_IN = f"{_FOLDER}/99-gpuready.conf"
_HANDLERS = ("crio", "runtime", "runtimes")
_DEFAULT = ("crio", "runtime", "default_runtime")
_CGROUPS = ("crio", "runtime", "cgroup_manager")
_TOOLKIT_CONFIG = "/etc/nvidia-container-runtime/config.toml"
_TOOLKIT_RUNTIMES = ("nvidia-container-runtime", "runtimes")
_PLAIN = ("runc", "crun")
_CRUN_SINCE = (1, 31)


def plan_crio(machine: Machine, unit: Unit, wish: Wish) -> Wiring:
    wiring, files = Wiring(unit), _read_files(machine)
    if wish.handler:
        _plan_handler(machine, files, wish, wiring)
    plan_unit(machine, wish, wiring)
    # Under systemd's cgroup manager, each container's monitor has a scope of its own and outlives the unit.
    if wiring.changes and unit.active and unit.stops_children and _last(files, _CGROUPS)[1] == "cgroupfs":
        wiring.hazard = f"a restart of {unit.name} can stop its containers, as its cgroup manager is cgroupfs"
    return wiring


def default_without_ours(machine: Machine) -> tuple[str, str]:
    """The file that chooses the default handler once our drop-in is gone, and that handler's program."""
    files = {name: values for name, values in _read_files(machine).items() if name != _DROP_IN}
    chosen_in, default = _last(files, _DEFAULT)
    return chosen_in, text_of(_handler(files, default).get(("runtime_path",)))


def _read_files(machine: Machine) -> dict[str, Values]:
    """In the order in which CRI-O reads them. It takes every file of the folder, whatever its name."""
    names = sorted({_DROP_IN, *machine.find(f"{_FOLDER}/*", f"{_FOLDER}/*/*")})
    return {name: parse_file(machine, name).values for name in (_MAIN, *names) if not machine.path(name).is_dir()}


def _last(files: dict[str, Values], key: tuple[str, ...]) -> tuple[str, str]:
    """The file that has the last word on a setting, and that word."""
    return next(((name, text_of(values[key])) for name, values in reversed(files.items()) if key in values), ("", ""))


def _handler(files: dict[str, Values], name: str) -> Values:
    """A later file's handler replaces an earlier one's whole."""
    return next(filter(None, (below(values, (*_HANDLERS, name)) for values in reversed(files.values()))), {})


def _plain_handler(machine: Machine, files: dict[str, Values]) -> str:
    defaults = (text_of(values.get(_DEFAULT)) for values in reversed(files.values()))
    if stated := next((name for name in defaults if name in _PLAIN), None):
        return stated
    version = re.search(r"[0-9]+\.[0-9]+", machine.must_run("crio", "--version"))
    return "runc" if version and major_minor(version[0]) < _CRUN_SINCE else "crun"


def _plan_handler(machine: Machine, files: dict[str, Values], wish: Wish, wiring: Wiring) -> None:
    plain = _plain_handler(machine, {name: values for name, values in files.items() if name != _DROP_IN})
    chosen_in, current = _last(files, _DEFAULT)
    current = current or plain
    program = text_of(_handler(files, HANDLER).get(("runtime_path",)))
    lacks_handler = "nvidia" not in program or not machine.exists(program)
    wiring.default = wish.default_handler(current, plain, lacks_handler=lacks_handler)
    edits: Values = {}
    if lacks_handler:
        # A copy, as CRI-O's packages keep conmon outside the PATH.
        settings = {**_handler(files, plain), ("runtime_path",): json.dumps(RUNTIME_PROGRAM)}
        edits = {(*_HANDLERS, HANDLER, *key): value for key, value in settings.items()}
        wiring.changes.append(f"add the handler {HANDLER} to {_DROP_IN}")
    if wiring.default != current:
        if chosen_in > _DROP_IN:
            raise GpuReadyError(
                f"{chosen_in} makes {current} the default handler of CRI-O, and is read after {_DROP_IN}.",
                f"Remove default_runtime from that file, or set default_runtime to {json.dumps(current == HANDLER)}.",
            )
        edits[_DEFAULT] = json.dumps(wiring.default)
        wiring.changes.append(f"make {wiring.default} the default handler in {_DROP_IN}")
    if edits:
        wiring.files[_DROP_IN] = TomlText(machine.read(_DROP_IN) or MANAGED).with_values(edits).text
    if lacks_handler or wiring.default != current:
        _plan_toolkit(machine, text_of(_handler(files, plain).get(("runtime_path",))) or plain, wiring)


def _plan_toolkit(machine: Machine, program: str, wiring: Wiring) -> None:
    """Have NVIDIA's runtime hand over to the program that started CRI-O's containers, which no other can manage."""
    config = parse_file(machine, _TOOLKIT_CONFIG)
    listed = strings_in(config.values.get(_TOOLKIT_RUNTIMES)) or list(_PLAIN)
    if listed[0] == program:
        return
    runtimes = json.dumps(list(dict.fromkeys([program, *listed])))
    wiring.files[_TOOLKIT_CONFIG] = config.with_values({_TOOLKIT_RUNTIMES: runtimes}).text
    wiring.changes.append(f"put {program} first among the runtimes in {_TOOLKIT_CONFIG}")
    if posixpath.basename(program) != posixpath.basename(listed[0]) and find_containerd(machine):
        wiring.hazard = f"GPU containers that containerd started with {listed[0]} would be handed to {program}"


class CrioChange(Change):
    def _check_files(self) -> None:
        outcome = self._machine.run("crio", "config")
        if not outcome.ok:
            raise GpuReadyError(
                f"CRI-O refuses its config, so the edit was taken back before any restart: {outcome.complaint}",
                f"Check the files in {_FOLDER} with crio config.",
            )

    def _await_health(self, deadline: Deadline) -> str | None:
        # The unit is of the type notify, so systemctl has waited already.
        return None if read_unit(self._machine, self._name).active else "it stopped again"

    def _unmet_wish(self) -> str | None:
        """CRI-O starts without a handler that it finds fault with, so it is asked which it has."""
        if self._wiring.default is None:
            return None
        outcome = self._machine.run("crio", "status", "config")
        if not outcome.ok and (older := self._machine.run("crio-status", "config")).status != NOT_FOUND:
            outcome = older
        if not outcome.ok:
            return f"it does not tell its config: {outcome.complaint}"
        running = TomlText(outcome.output).values
        if not below(running, (*_HANDLERS, HANDLER)):
            return f"it runs without the handler {HANDLER}"
        default = text_of(running.get(_DEFAULT))
        return None if default == self._wiring.default else f"its default handler is {default}"
