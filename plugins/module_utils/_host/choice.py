"""Who owns a host's driver, and which driver it is to have."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from .._core.errors import ConflictError, GpuReadyError, InputError
from .hardware import OPEN, PROPRIETARY, Device
from .host import Host
from .kernel import CONTAINER_DRIVER
from .machine import Machine
from .origins import ANYWHERE, Origin
from .repositories import cuda_repository
from .settings import Settings
from .systems import DISTRIBUTION, NVIDIA, OPERATOR, Recipe, for_branch
from .versions import DEFAULT_BRANCH, branch_of, upstream

OURS = "gpuready"
OTHER = "other"
# A stored format. It is written before the first package, so that an interrupted installation is still ours.
MARKER_FILE = "/etc/gpuready/driver.json"

_OPEN_SINCE = 515
_OPEN_ONLY_SINCE = 620


@dataclass(frozen=True)
class Marker:
    source: str
    flavour: str
    version: str
    previous: str | None = None

    @property
    def text(self) -> str:
        return json.dumps({"format": 1, **asdict(self)}, indent=2) + "\n"


def read_marker(machine: Machine) -> Marker | None:
    if not machine.exists(MARKER_FILE):
        return None
    try:
        fields = json.loads(machine.value(MARKER_FILE))
        branch_of(fields["version"])
        return Marker(fields["source"], fields["flavour"], fields["version"], fields.get("previous"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise GpuReadyError(
            f"{MARKER_FILE} is damaged, so it is unclear whose the driver is.", "Remove it, and set driver_adopt."
        ) from error


@dataclass(frozen=True)
class Choice:
    source: str
    flavour: str
    branch: int
    version: str | None  # None: the newest of the branch, once the repository can be asked
    recipe: Recipe
    origin: Origin
    is_exact: bool  # the version was stated in full


def owner_of(host: Host, settings: Settings, marker: Marker | None) -> str:
    if marker:
        if settings.source not in (None, marker.source):
            raise ConflictError(
                f"The driver was installed from the source {marker.source}, and driver_source is {settings.source}.",
                f"The two do not mix. Drain the node, remove the driver's packages and {MARKER_FILE}, and run again.",
            )
        return OURS
    in_container = host.machine.exists(CONTAINER_DRIVER) and not host.driver.installed
    if settings.source == OPERATOR or in_container:
        return OPERATOR
    if not host.has_driver_on_disk:
        return OURS
    if settings.adopt and (not host.family or host.machine.exists("/usr/bin/nvidia-uninstall")):
        raise ConflictError(
            f"Driver {host.driver.version} cannot be adopted, as it did not come from packages.",
            "Drain the node, remove it (with nvidia-uninstall, if it came from a .run file), and run again.",
        )
    return OURS if settings.adopt else OTHER


def choose(host: Host, settings: Settings, marker: Marker | None) -> Choice:
    """Choose the driver to have. What is not stated stays as it is."""
    source = marker.source if marker else settings.source or NVIDIA
    if source not in host.system.sources:
        raise InputError(f"{host.release.id} has no driver packages of its own.", f"Set driver_source to {NVIDIA}.")
    current = _current(host, settings, marker)
    keeps = current and (settings.branch is None or (settings.branch == branch_of(current) and not settings.upgrade))
    version = settings.exact_version or (current if keeps else None)
    module = host.driver.installed or host.driver.loaded
    kept_flavour = marker.flavour if marker else module and module.flavour
    if settings.give_up and host.driver.loaded:
        kept_flavour = host.driver.loaded.flavour
    flavour = settings.flavour or _flavour(host.hardware.own_gpus, kept_flavour)
    recipes = host.system.sources[source].recipes[flavour]
    origin = _origin(host, settings, source)
    branch = branch_of(version) if version else settings.branch or _default_branch(host, source, origin, recipes[0])
    if source == NVIDIA:
        _check_system(host, branch)
    _check_fit(host.hardware.own_gpus, flavour, branch)
    recipe = for_branch(recipes, branch) or recipes[-1]
    if settings.driver_packages:
        recipe = replace(recipe, matched=settings.driver_packages, companions=(), signed_module=None)
    return Choice(source, flavour, branch, version, recipe, origin, settings.exact_version is not None)


def _current(host: Host, settings: Settings, marker: Marker | None) -> str | None:
    """The version that the host keeps unless another is asked for. The marker names a new one ahead of its packages."""
    driver = host.driver
    if marker is None:
        return driver.version if host.has_driver_on_disk else None
    if settings.give_up:
        module = driver.loaded or driver.installed
        return module.version if module else marker.previous or marker.version
    has_not_begun = marker.version not in host.family.values() and driver.installed
    return driver.version if has_not_begun and driver.version == marker.previous else marker.version


def _origin(host: Host, settings: Settings, source: str) -> Origin:
    # A system with one source has no rival builds, and names of the user's own may be any repository's.
    if DISTRIBUTION not in host.system.sources or settings.driver_packages:
        return ANYWHERE
    return Origin(cuda_repository(host, settings.cuda_mirror, last_resort=False).url, source == NVIDIA)


def _flavour(gpus: Sequence[Device], kept: str | None) -> str:
    fitting = [each for each in (OPEN, PROPRIETARY) if all(each in gpu.generation.flavours for gpu in gpus)]
    if not fitting:
        old, new = (next(gpu for gpu in gpus if gpu.generation.flavours == (each,)) for each in (PROPRIETARY, OPEN))
        raise GpuReadyError(
            f"The {old} needs the proprietary module and the {new} the open one, and a host loads only one.",
            "Move one of them to another host.",
        )
    return kept if kept and kept in fitting else fitting[0]


def _default_branch(host: Host, source: str, origin: Origin, recipe: Recipe) -> int:
    """The branch to install when none is stated. An archive whose names have no branch has just one."""
    if source == NVIDIA:
        return host.system.default_branch
    name = recipe.matched[0]
    versions = [] if "{" in name else origin.offered(host, [name])[name]
    return branch_of(upstream(versions[0])) if versions else DEFAULT_BRANCH


def _check_system(host: Host, branch: int) -> None:
    """Refuse a GPU whose last branch is older than NVIDIA's repository for the system."""
    for gpu in host.hardware.own_gpus if host.system.default_branch > DEFAULT_BRANCH else ():
        if (last := gpu.generation.newest_branch) and branch > last:
            way_out = f"Set driver_source to {DISTRIBUTION}, or use" if DISTRIBUTION in host.system.sources else "Use"
            raise InputError(
                f"The {gpu} needs driver branch {last} or older, and NVIDIA's repository for {host.release.id} "
                f"{host.release.version} starts after that.",
                f"{way_out} an older system. If your mirror has that branch, set driver_version to {last}.",
            )


def _check_fit(gpus: Sequence[Device], flavour: str, branch: int) -> None:
    for gpu in gpus:
        generation = gpu.generation
        if flavour not in generation.flavours:
            raise InputError(
                f"The {gpu} does not run with the {flavour} kernel module.", "Leave driver_flavour unstated."
            )
        if generation.newest_branch and branch > generation.newest_branch:
            raise InputError(
                f"Driver branch {branch} no longer supports the {gpu}.",
                f"Set driver_version to {generation.newest_branch}, the last that does.",
            )
        if branch < generation.oldest_branch:
            raise InputError(
                f"Driver branch {branch} does not know the {gpu}.",
                f"Set driver_version to {generation.oldest_branch} or later.",
            )
    if branch < _OPEN_SINCE if flavour == OPEN else branch >= _OPEN_ONLY_SINCE:
        other = PROPRIETARY if flavour == OPEN else OPEN
        raise InputError(f"Driver branch {branch} has no {flavour} kernel module.", f"Set driver_flavour to {other}.")
