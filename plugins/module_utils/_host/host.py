"""One host as the planner sees it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from .._core.errors import ConflictError
from .._core.run import Run
from .._core.waiting import Deadline
from . import kernel
from .hardware import Hardware
from .machine import Machine
from .packages.registry import package_manager
from .systems import read_release, system_of
from .versions import is_driver_version, upstream

T = TypeVar("T")

_LOCK_SECONDS = 600
_LOCK_PAUSE_SECONDS = 3
_FAMILY_NAME = re.compile(r"nvidia|^libcuda|^libnv|^libxnvctrl|^cuda-drivers")


class Host:
    def __init__(self, machine: Machine, hardware: Hardware, run: Run) -> None:
        self.machine = machine
        self.hardware = hardware
        self.run = run
        self.release = read_release(machine)
        self.system = system_of(self.release)
        self.packages = package_manager(self.system, machine)
        if not run.check_mode and self.packages.repair():
            self.packages.await_turn()
        self.installed = self.packages.installed()
        self.driver = kernel.read_driver(machine)
        self.kernel = kernel.release(machine)

    @cached_property
    def family(self) -> dict[str, str]:
        """The packages on the host that carry a driver's version, with that version."""
        versions = {name: upstream(full) for name, full in {**self.packages.broken(), **self.installed}.items()}
        return {name: each for name, each in versions.items() if _FAMILY_NAME.search(name) and is_driver_version(each)}

    @cached_property
    def has_driver_on_disk(self) -> bool:
        return self.driver.version is not None and not kernel.is_loaded_without_files(self.machine, self.driver)

    def refresh(self) -> None:
        """Get a fresh package index, except in check mode, which leaves even that alone."""
        if not self.run.check_mode:
            self.patiently(self.packages.refresh)

    def patiently(self, call: Callable[[], T]) -> T:
        """Repeat a call of the package manager while another program has its lock, as automatic upgrades do."""
        deadline = Deadline(self.run.clock, _LOCK_SECONDS)
        while True:
            try:
                return call()
            except ConflictError:
                if not deadline.remaining:
                    raise
                self.run.clock.sleep(_LOCK_PAUSE_SECONDS)

    def offered(self, names: Sequence[str], accepts: Callable[[str], bool] | None = None) -> dict[str, list[str]]:
        self.refresh()
        return self.packages.offered(names, accepts)

    def expand(self, names: Sequence[str], branch: int = 0) -> list[str]:
        flavour = self.kernel.rpartition("-")[2]
        return [name.format(branch=branch, kernel=self.kernel, kernel_flavour=flavour) for name in names]
