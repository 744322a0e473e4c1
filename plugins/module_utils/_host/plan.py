"""The logic of gpu_host_stack_info: from a host's state and the settings to what is left to do."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from .._core.consent import drain_refusal
from .._core.errors import ConflictError, InputError
from .._core.nccl import INTERFACES
from .._core.run import Run
from . import boot, hazards, nccl, stopped, units
from .choice import MARKER_FILE, OTHER, OURS, choose, owner_of, read_marker
from .driver_plan import DriverPlan, plan_foreign_driver, plan_operators_driver, plan_own_driver
from .hardware import read_hardware
from .host import Host
from .machine import Machine
from .outside_jobs import cordon_gap
from .packages.manager import MANAGED, Wanted
from .preflight import build_needs, check_gpudirect, check_signatures
from .rehearsal import rehearse
from .removal import plan_removal
from .repositories import cuda_repository, plan_repository, toolkit_repository
from .runtime.discovery import (
    Containerd,
    find_containerd,
    kubernetes_distribution,
    runs_control_plane,
    runs_kubelet,
    uses_crio,
)
from .runtime.restart import plan_wiring
from .runtime.wiring import CRIO, Wish
from .selection import lacks_toolkit, other_packages
from .settings import Settings, parse_settings
from .steps import Plan, command, stale_files
from .systems import NVIDIA, OPERATOR
from .versions import branch_of

# They choose the packages, and so stand for them in a plan that is made before the repositories are in place.
_PACKAGE_OPTIONS = (
    "driver_source",
    "driver_version",
    "driver_flavour",
    "driver_packages",
    "toolkit_version",
    "nccl",
    "nccl_version",
    "dcgm",
)
_MEMLOCK = "".join(f"{who} - memlock unlimited\n" for who in ("*", "root"))


def plan_host(machine: Machine, params: Mapping[str, Any], run: Run) -> dict[str, Any]:
    settings = parse_settings(params)
    hardware = read_hardware(machine)
    plan = Plan(machine.value("/etc/machine-id"), machine.value("/proc/sys/kernel/random/boot_id"))
    if settings.remove and (hardware.gpus or machine.exists(MARKER_FILE)):
        _plan_removal(Host(machine, hardware, run), settings, plan)
    elif hardware.own_gpus:
        _Planner(Host(machine, hardware, run), settings, plan).fill()
    else:
        plan.skipped_because = (
            "its GPUs are set aside for virtual machines" if hardware.gpus else "it has no NVIDIA GPU on its PCI bus"
        )
    consented = settings.consent.covers([settings.pool])
    derived = {
        "summary": plan.summary,
        "changes_repositories": plan.changes_repositories,
        "unconsented": [] if consented else plan.disruptions,
        # For a reboot, whose need shows only once the packages are in place.
        "consented": consented,
        "pool": settings.pool,
        "package_settings": {name: params[name] for name in _PACKAGE_OPTIONS if params[name]},
        "refusals": [{"problem": each.problem, "next_step": each.next_step} for each in run.refusals],
        "consent_step": settings.consent.next_step([settings.pool]),
    }
    return {"plan": {**asdict(plan), **derived}}


def _describe(host: Host, containerd: Containerd | None, plan: Plan) -> None:
    plan.is_node = kubernetes_distribution(host.machine, containerd) is not None or runs_kubelet(host.machine)
    plan.is_control_plane = runs_control_plane(host.machine, containerd)
    plan.cordon_gap = cordon_gap(host.machine, is_control_plane=plan.is_control_plane)
    plan.loaded_driver = host.driver.loaded.version if host.driver.loaded else None


def _plan_removal(host: Host, settings: Settings, plan: Plan) -> None:
    _describe(host, find_containerd(host.machine), plan)
    removal = plan_removal(host, has_nccl=settings.nccl, has_dcgm=settings.dcgm)
    plan.driver = {"owner": OURS if host.machine.exists(MARKER_FILE) else OTHER, "version": None, "previous": None}
    plan.may_reboot = removal.needs_reboot
    plan.removal = {
        "steps": removal.steps,
        "packages": removal.packages,
        "runtime_files": list(removal.runtime_files),
        "files": removal.files,
        "options": {"nccl": settings.nccl, "dcgm": settings.dcgm},
    }
    if removal.steps:
        plan.disruptions.append("its GPU stack is removed")
        plan.cordon_gap = plan.cordon_gap or "the node loses its GPUs for good"
    if settings.download and removal.packages and not host.run.check_mode:
        host.packages.await_turn()
    with host.run.asking_consent():
        _require_consent(plan, settings)


class _Planner:
    def __init__(self, host: Host, settings: Settings, plan: Plan) -> None:
        self._host = host
        self._settings = settings
        self._plan = plan
        self._marker = read_marker(host.machine)
        self._owner = owner_of(host, settings, self._marker)
        self._containerd = find_containerd(host.machine)
        stated = settings.unlimited_memlock
        self._memlock = bool(host.hardware.rdma_nics) if stated is None else stated
        self._reloads_systemd = False
        self._other_packages: dict[str, str | None] = {}

    def fill(self) -> None:
        host, plan = self._host, self._plan
        self._refuse_what_the_owner_rules_out()
        _describe(host, self._containerd, plan)
        if self._owner == OURS and host.driver.loaded and not host.has_driver_on_disk:
            host.run.warn(f"Driver {host.driver.loaded} is loaded, but its files are gone, so no new pod gets a GPU.")
        driver = self._plan_packages()
        plan.driver = {"owner": self._owner, "version": driver.version, "previous": driver.previous}
        modules = self._modules(driver)
        plan.files = stale_files(host.machine, {**self._files(modules), **driver.files})
        plan.activation = {
            "version": driver.version if self._owner == OURS else None,
            "modules": modules,
            "evict_nouveau": self._owner != OTHER,
            "device_links": self._owner != OPERATOR,
        }
        plan.services = [*driver.services, *([units.DCGM] if self._settings.dcgm else [])]
        states = (units.read_unit(host.machine, name) for name in plan.services)
        plan.idle_services = [unit.name for unit in states if not (unit.active and unit.enabled)]
        plan.restarted_services = stopped.to_start_again(host.machine, driver.stops) if self._owner == OURS else []
        self._plan_runtime()
        unloads = [*driver.disruptions, *(hazards.rivals_in_use(host) if self._owner != OTHER else [])]
        plan.disruptions += unloads
        plan.may_reboot = bool(unloads)
        if self._reloads_systemd or plan.changes_repositories or plan.idle_services:
            plan.disruptions += hazards.reload_hazards(host)
        whole = replace(driver.transaction, install={**driver.transaction.install, **self._other_packages})
        rehearse(host, whole, downloads=self._settings.download and bool(plan.disruptions))
        with host.run.asking_consent():
            _require_consent(plan, self._settings)

    def _refuse_what_the_owner_rules_out(self) -> None:
        settings = self._settings
        if settings.upgrade and self._owner != OURS:
            next_step = "Set driver_adopt to take over one that came from packages."
            if self._owner == OPERATOR:
                next_step = "Change the driver's version in the operator's values."
            raise ConflictError("The host's driver is not this role's to upgrade.", next_step)
        if settings.gpudirect_rdma and self._owner != OURS:
            raise InputError("gpudirect_rdma works only with a driver that this role installs.", "Turn it off.")
        if self._owner == OPERATOR and (settings.nccl or settings.dcgm):
            raise InputError("NCCL and DCGM on the host need a driver there, not the operator's.", "Turn them off.")
        if settings.gpudirect_rdma:
            check_gpudirect(self._host)

    def _plan_packages(self) -> DriverPlan:
        host, settings, plan = self._host, self._settings, self._plan
        if self._owner == OPERATOR:
            return plan_operators_driver(host, settings)
        choice = choose(host, settings, self._marker) if self._owner == OURS else None
        source = choice.source if choice else NVIDIA
        tools: dict[str, str | None] = {}
        if choice and not (host.driver.loaded and host.driver.loaded == (choice.version, choice.flavour)):
            check_signatures(host, choice)
        has_fabric_manager = units.read_unit(host.machine, units.FABRIC_MANAGER).exists
        lacks_fabric = not choice and host.hardware.needs_fabric_manager and not has_fabric_manager
        supplies_driver = choice is not None and source == NVIDIA
        needs_cuda = supplies_driver or lacks_fabric or settings.nccl or settings.dcgm or host.hardware.has_nvlink5
        cuda = cuda_repository(host, settings.cuda_mirror, last_resort=not supplies_driver)
        plan_repository(host, cuda, plan, is_needed=needs_cuda)
        toolkit = toolkit_repository(host, settings.toolkit_mirror)
        plan_repository(host, toolkit, plan, is_needed=lacks_toolkit(host, settings))
        can_resolve = not plan.changes_repositories
        plan.awaits_toolkit = not can_resolve and lacks_toolkit(host, settings)
        if choice:
            plan.branch = choice.branch
            tools.update(build_needs(host, choice))
            driver = plan_own_driver(host, choice, self._marker, can_resolve=can_resolve)
        else:
            driver = plan_foreign_driver(host, settings, lacks_fabric=lacks_fabric, can_resolve=can_resolve)
        if can_resolve:
            if driver.commands:
                tools.update({name: None for name in host.packages.lock_packages if name not in host.installed})
            branch = choice.branch if choice else branch_of(host.driver.version or "0")
            self._install(tools)
            plan.commands += driver.commands
            self._note_packages(driver.transaction.install, driver.transaction.remove)
            self._install(other_packages(host, settings, source, branch), recommended=True)
            self._reloads_systemd |= bool(driver.transaction.install)
            if self._reloads_systemd and (repair := host.packages.repair()):
                # It may fail on a module that does not build, or on a lock. The installation after it decides.
                plan.commands.insert(
                    0, {**command("finish an interrupted installation", repair), "good_statuses": [0, 1, 2]}
                )
        return driver

    def _install(self, wanted: Wanted, *, recommended: bool = False) -> None:
        if wanted:
            argv = self._host.packages.install(wanted, recommended=recommended)
            self._plan.commands.append(command(f"install {', '.join(wanted)}", argv))
            self._other_packages.update(wanted)
            self._note_packages(wanted)
            self._reloads_systemd = True

    def _note_packages(self, wanted: Wanted, removed: Sequence[str] = ()) -> None:
        afters = {**dict.fromkeys(removed), **{name: version or "newest" for name, version in wanted.items()}}
        for name, after in afters.items():
            self._plan.packages[name] = {"before": self._host.installed.get(name), "after": after}

    def _modules(self, driver: DriverPlan) -> list[str]:
        own = ["nvidia", "nvidia_uvm", *(["nvidia_peermem"] if self._settings.gpudirect_rdma else [])]
        switches = boot.switch_modules(self._host, starts_fabric_manager=units.FABRIC_MANAGER in driver.services)
        return [*(own if self._owner == OURS else []), *switches]

    def _files(self, modules: list[str]) -> dict[str, str]:
        host, conf = self._host, self._settings.nccl_conf
        files = boot.boot_files(host, self._owner, modules)
        if self._memlock:
            files["/etc/security/limits.d/99-gpuready-memlock.conf"] = _MEMLOCK
        files = {path: MANAGED + text for path, text in files.items()}
        if conf is not None:
            files[nccl.CONF_FILE] = nccl.conf_text(conf)
            interfaces = [posixpath.basename(name) for name in host.machine.find("/sys/class/net/*")]
            if INTERFACES in conf and (warning := nccl.review_interfaces(conf[INTERFACES], interfaces)):
                host.run.warn(warning)
        return files

    def _plan_runtime(self) -> None:
        host, plan, settings = self._host, self._plan, self._settings
        has_toolkit = self._owner != OPERATOR
        wish = Wish(
            has_toolkit, settings.default_runtime, self._memlock, settings.enable_cdi, settings.container_runtime
        )
        wiring = plan_wiring(host.machine, self._containerd, wish)
        if wiring is None:
            if has_toolkit:
                found = "no containerd"
                if uses_crio(host.machine):
                    found = f"CRI-O and container_runtime is not {CRIO}"
                host.run.warn(f"The host runs {found}, so the container toolkit is not wired into a runtime.")
            return
        for note in wiring.notes:
            host.run.warn(note)
        plan.runtime = {
            "handler": wish.handler,
            "default_runtime": wish.default,
            "unlimited_memlock": wish.unlimited_memlock,
            "enable_cdi": wish.cdi,
            "container_runtime": wish.runtime,
        }
        plan.runtime_changes = wiring.changes
        plan.disruptions += filter(None, [wiring.hazard])
        self._reloads_systemd |= wiring.reloads_systemd


def _require_consent(plan: Plan, settings: Settings) -> None:
    if not plan.disruptions or (settings.can_drain and settings.defer_consent):
        return
    problem = f"Jobs on the host would be harmed: {'; '.join(plan.disruptions)}."
    consent, pools = settings.consent, [settings.pool]
    if not consent.covers(pools):
        raise consent.refusal(problem, pools, "With consent, the node is drained first.")
    if plan.is_node and not settings.can_drain:
        raise drain_refusal(problem)
