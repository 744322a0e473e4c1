"""The driver's part of a plan: its packages as one matched set, held against automatic upgrades."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core.inputs import Json
from . import signed_modules, stopped, units
from .choice import MARKER_FILE, Choice, Marker
from .host import Host
from .origins import ANYWHERE
from .packages.manager import Transaction
from .selection import at_version, driver_transaction, extras_at_version, fabric_packages, has_imex, newest_version
from .settings import Settings
from .steps import command
from .systems import NVIDIA, OPERATOR
from .versions import branch_of, upstream


@dataclass
class DriverPlan:
    version: str | None = None
    previous: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    commands: list[Json] = field(default_factory=list)
    transaction: Transaction = field(default_factory=Transaction)
    stops: list[str] = field(default_factory=list)
    services: list[str] = field(default_factory=list)
    disruptions: list[str] = field(default_factory=list)


def plan_own_driver(host: Host, choice: Choice, marker: Marker | None, *, can_resolve: bool) -> DriverPlan:
    version = _version(host, choice) if can_resolve else choice.version
    plan = DriverPlan(version, services=[units.PERSISTENCE])
    if host.hardware.needs_fabric_manager:
        plan.services.append(units.FABRIC_MANAGER)
    loaded = host.driver.loaded
    if loaded and loaded != (version, choice.flavour):
        target = version or f"the newest of branch {choice.branch}"
        plan.disruptions.append(f"the loaded driver {loaded} has to make way for {target} ({choice.flavour})")
    if version is None:
        return plan
    # They push out the packages of another name that hold the loaded driver, which shows before any repository does.
    matched = host.expand(choice.recipe.matched, choice.branch)
    lacking = [name for name in matched if upstream(host.installed.get(name, "")) != version]
    if loaded and lacking and not plan.disruptions:
        plan.disruptions.append(f"{', '.join(lacking)} would be installed under the loaded driver")
    before = marker.version if marker else host.driver.version
    if loaded and loaded.version != version:
        before = loaded.version  # the marker may name one that never ran
    elif marker and version == marker.previous and marker.version not in host.family.values():
        before, marker = None, None  # an upgrade that never began leaves nothing to go back to
    plan.previous = before if before != version else marker.previous if marker else None
    if can_resolve:
        plan.transaction = transaction = driver_transaction(host, choice, version)
        build = transaction.install.get(matched[0], host.installed.get(matched[0]))
        transaction.pin_files = host.packages.pin_files(version, build)
        plan.files = {MARKER_FILE: Marker(choice.source, choice.flavour, version, plan.previous).text}
        plan.files.update(transaction.pin_files)
        _plan_commands(host, choice, version, plan)
        if host.hardware.has_superchips and not transaction.install and not has_imex(host):
            host.run.warn("NVLink between hosts needs IMEX, which comes with the next change of driver.")
    return plan


def _version(host: Host, choice: Choice) -> str | None:
    """The version to have. One that the running kernel has no signed module for is of no use, and is not kept."""
    if choice.version is None:
        return newest_version(host, choice)
    module = signed_modules.module_name(host, choice)
    if not module or module in host.installed or choice.is_exact or host.driver.loaded:
        return choice.version
    if choice.version in signed_modules.builds(host, module):
        return choice.version
    version = newest_version(host, choice)
    if version:
        host.run.warn(f"Kernel {host.kernel} has no signed module for driver {choice.version}, so it gets {version}.")
    return version


def _plan_commands(host: Host, choice: Choice, version: str, plan: DriverPlan) -> None:
    packages, held = host.packages, host.packages.held()
    transaction = plan.transaction
    if not transaction.install:
        # After the installation, as only then is it known what the dependencies brought.
        if loose := sorted(name for name, each in host.family.items() if each == version and name not in held):
            plan.commands.append(command(f"hold {len(loose)} packages at {version}", packages.hold(loose)))
        return
    replaced = [name for name in (*transaction.install, *transaction.remove) if name in host.family]
    if replaced and host.driver.loaded and not plan.disruptions:
        plan.disruptions.append(f"{', '.join(replaced)} would be replaced under the loaded driver")
    if plan.disruptions and (running := units.active_driver_users(host.machine)):
        plan.stops = running
        plan.files[stopped.RECORD_FILE] = stopped.record_text(host.machine, running)
        plan.commands.append(command(f"stop {', '.join(running)}", ["systemctl", "stop", *running]))
    if locked := sorted(held & set(host.family)):
        transaction.released = locked
        plan.commands.append(command(f"release {len(locked)} held packages", packages.release(locked)))
    if removal := packages.removal_first(transaction):
        plan.commands.append(command(f"remove {', '.join(transaction.remove)}", removal))
    name = f"install driver {version} ({choice.flavour}): {', '.join(transaction.install)}"
    plan.commands.append(command(name, packages.install(transaction.install, () if removal else transaction.remove)))


def plan_operators_driver(host: Host, settings: Settings) -> DriverPlan:
    if unheeded := _those_set(
        driver_version=settings.branch,
        driver_flavour=settings.flavour,
        driver_source=settings.source not in (None, OPERATOR),
        driver_packages=settings.driver_packages,
        toolkit_version=settings.toolkit_version,
        default_runtime=settings.default_runtime is not None,
        enable_cdi=settings.enable_cdi is not None,
    ):
        host.run.warn(f"The GPU Operator brings driver and toolkit, so {unheeded} has no effect. Use its values.")
    return DriverPlan()


def _those_set(**options: object) -> str:
    return " or ".join(name for name, value in options.items() if value)


def plan_foreign_driver(host: Host, settings: Settings, *, lacks_fabric: bool, can_resolve: bool) -> DriverPlan:
    """Plan for a driver that someone else installed.

    It is left alone. Only a fabric manager that is missing is added.
    """
    driver, version = host.driver, host.driver.version or ""
    plan = DriverPlan(version)
    module = driver.installed or driver.loaded
    is_as_stated = settings.exact_version in (None, version) and settings.branch in (None, branch_of(version))
    unheeded = _those_set(
        driver_version=not is_as_stated,
        driver_flavour=settings.flavour not in (None, module and module.flavour),
        driver_source=settings.source,
        driver_packages=settings.driver_packages,
    )
    host.run.warn(
        f"Driver {version} was installed by other means and is left alone"
        + (f", so {unheeded} has no effect. Set driver_adopt to take it over." if unheeded else ".")
    )
    if driver.mismatch:
        host.run.warn(f"A reboot is needed: {driver.mismatch}.")
    elif not driver.loaded:
        host.run.warn(f"Driver {version} is not loaded, so the GPUs cannot be used.")
    for name, each in host.family.items():
        if "fabric" in name and each != version:
            host.run.warn(f"{name} is at {each}, and will not start with driver {version}.")
    if not lacks_fabric:
        return plan
    plan.services.append(units.FABRIC_MANAGER)
    names = fabric_packages(host, NVIDIA, branch_of(version))
    if can_resolve and (wanted := at_version(host, NVIDIA, ANYWHERE, names, version)):
        extras = extras_at_version(host, NVIDIA, ANYWHERE, version, imex=False)
        wanted.update(extras)
        names += extras
        plan.transaction = Transaction(wanted)
        plan.commands = [
            command(f"install {', '.join(wanted)} at {version}", host.packages.install(wanted)),
            command(f"hold {', '.join(names)}", host.packages.hold(names)),
        ]
    return plan
