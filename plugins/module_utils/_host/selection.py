"""Which packages to install and to remove, at which versions. The repositories are asked only when one is lacking."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._core.errors import some
from . import signed_modules
from .choice import Choice
from .hardware import OPEN
from .host import Host
from .origins import Origin
from .packages.manager import Transaction
from .preflight import refuse_missing
from .settings import Settings
from .systems import for_branch
from .versions import branch_of, upstream

TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
NVLINK5_PACKAGES = ("nvlsm", "infiniband-diags")
_CUDA_13_SINCE = 580
_IMEX = "nvidia-imex"
_IMEX_SINCE = 550


def newest_version(host: Host, choice: Choice) -> str | None:
    """The newest of the branch for which every matched package is there."""
    names = _matched(host, choice)
    names += [name for name in _extras(host, choice.source, choice.branch) if _is_relied_on(host, name)]
    offered = _origin(host, choice).offered(host, names)
    drivers = {name: [upstream(each) for each in versions] for name, versions in offered.items()}
    of_branch = [version for version in drivers[names[0]] if version.startswith(f"{choice.branch}.")]
    if not of_branch:
        _refuse(host, choice.source, names[0], f"of branch {choice.branch}", drivers[names[0]])
        return None
    if module := signed_modules.module_name(host, choice):
        builds = signed_modules.builds(host, module)
        if not any(version in builds for version in of_branch):
            signed_modules.refuse_unmatched(host, module, f"driver {some(list(dict.fromkeys(of_branch)))}")
            return None
        of_branch = [version for version in of_branch if version in builds]
    return next((each for each in of_branch if all(each in versions for versions in drivers.values())), of_branch[0])


def _matched(host: Host, choice: Choice) -> list[str]:
    return [*host.expand(choice.recipe.matched, choice.branch), *fabric_packages(host, choice.source, choice.branch)]


def _origin(host: Host, choice: Choice) -> Origin:
    return choice.origin.as_installed(host, host.expand(choice.recipe.matched, choice.branch)[0])


def fabric_packages(host: Host, source: str, branch: int) -> list[str]:
    if not host.hardware.needs_fabric_manager:
        return []
    recipe = for_branch(host.system.sources[source].fabric, branch)
    if recipe is None:
        problem = f"The host has NVSwitches, and the source {source} has no fabric manager."
        refuse_missing(host, problem, "Set driver_source to nvidia.")
        return []
    has_nvsdm = host.hardware.has_nvlink5 and host.release.architecture == "x86_64"
    return host.expand([*recipe.matched, *([recipe.nvsdm] if has_nvsdm else [])], branch)


def _extras(host: Host, source: str, branch: int, *, imex: bool = True) -> list[str]:
    recipe = for_branch(host.system.sources[source].fabric, branch)
    if recipe is None:
        return []
    wants_imex = imex and branch >= _IMEX_SINCE and (host.hardware.has_superchips or has_imex(host))
    names = [*(recipe.extras if host.hardware.needs_fabric_manager else ()), *([recipe.imex] if wants_imex else [])]
    return host.expand(names, branch)


def has_imex(host: Host) -> bool:
    return any(name.startswith(_IMEX) for name in host.family)


def _is_relied_on(host: Host, name: str) -> bool:
    return name.startswith(_IMEX) and has_imex(host)


def extras_at_version(
    host: Host, source: str, origin: Origin, version: str, *, imex: bool = True
) -> dict[str, str | None]:
    """The packages that a host can work without. They come along with others, and are no reason to touch it."""
    wanted: dict[str, str | None] = {}
    for name in _extras(host, source, branch_of(version), imex=imex):
        if _is_relied_on(host, name) or _full_version(origin.offered(host, [name])[name], version):
            wanted.update(at_version(host, source, origin, [name], version))
        else:
            host.run.warn(f"No repository offers {name} at version {version}, so it is left out.")
    return wanted


def at_version(host: Host, source: str, origin: Origin, names: Sequence[str], version: str) -> dict[str, str | None]:
    """Those of the packages that are not installed at this version, each with its full version."""
    lacking = _lacking(host, names, version)
    wanted: dict[str, str | None] = {}
    for name, versions in origin.offered(host, lacking).items() if lacking else ():
        wanted[name] = _full_version(versions, version)
        if wanted[name] is None:
            _refuse(host, source, name, f"at version {version}", [upstream(each) for each in versions])
    return wanted


def _lacking(host: Host, names: Sequence[str], version: str) -> list[str]:
    return [name for name in names if upstream(host.installed.get(name, "")) != version]


def driver_transaction(host: Host, choice: Choice, version: str) -> Transaction:
    """The packages to install for one driver version.

    Every package of the family is named, since a dependency that says ">=" would let one drift.
    """
    matched = _matched(host, choice)
    companions = host.expand(choice.recipe.companions, choice.branch)
    transaction = Transaction()
    if _lacking(host, matched, version):
        origin = _origin(host, choice)
        transaction.install.update(at_version(host, choice.source, origin, matched, version))
        transaction.install.update(extras_at_version(host, choice.source, origin, version))
    module = signed_modules.module_name(host, choice)
    if module and (matched[0] in transaction.install or module not in host.installed):
        transaction.install[module] = signed_modules.builds(host, module).get(version)
        if transaction.install[module] is None:
            signed_modules.refuse_unmatched(host, module, f"driver {version}")
    transaction.install.update(_any_version(host, choice.source, companions))
    recipes = [recipe for each in host.system.sources[choice.source].recipes.values() for recipe in each]
    modules = {host.expand(recipe.matched, choice.branch)[0] for recipe in recipes}
    if transaction.install:
        signed = host.expand([each.signed_module for each in recipes if module and each.signed_module], choice.branch)
        rivals = (modules & set(host.family)) | (set(signed) & set(host.installed))
        transaction.remove = sorted(rivals - {*matched, module})
    settled = {*matched, *companions, *transaction.install, *transaction.remove}
    strays = [name for name, each in host.family.items() if each != version and name not in settled]
    driver_versions = {host.driver.version, *(each for name, each in host.family.items() if name in modules)}
    for name, versions in _origin(host, choice).offered(host, strays).items() if strays else ():
        if full := _full_version(versions, version):
            transaction.install[name] = full
        elif host.family[name] in driver_versions and transaction.install:
            # Part of the old driver that the new one lacks. A tool with a numbering of its own stays.
            transaction.remove.append(name)
    return transaction


def other_packages(host: Host, settings: Settings, source: str, branch: int) -> dict[str, str | None]:
    wanted = _toolkit(host, settings)
    names = [*(NVLINK5_PACKAGES if host.hardware.has_nvlink5 else ())]
    # CUDA 13 cannot target the GPUs that need the proprietary module.
    is_recent = all(OPEN in gpu.generation.flavours for gpu in host.hardware.own_gpus)
    cuda = 13 if branch >= _CUDA_13_SINCE and is_recent else 12
    if settings.dcgm:
        names.append(f"datacenter-gpu-manager-4-cuda{cuda}")
    wanted.update(_any_version(host, source, names))
    if settings.nccl:
        wanted.update(_nccl(host, settings, source, cuda))
    return wanted


def _toolkit(host: Host, settings: Settings) -> dict[str, str | None]:
    if not lacks_toolkit(host, settings):
        return {}
    offered = host.offered(TOOLKIT)
    stated = settings.toolkit_version
    candidates = [each for each in offered[TOOLKIT[0]] if stated in (None, each, upstream(each))]
    version = next((each for each in candidates if all(each in versions for versions in offered.values())), None)
    if version is None:
        problem = f"No repository offers the four packages of the container toolkit at {stated or 'one version'}."
        refuse_missing(host, problem, "Check toolkit_repository and toolkit_version.")
    return dict.fromkeys(TOOLKIT, version)


def lacks_toolkit(host: Host, settings: Settings) -> bool:
    installed = host.installed.get(TOOLKIT[0])
    return installed is None or settings.toolkit_version not in (None, installed, upstream(installed))


def _nccl(host: Host, settings: Settings, source: str, cuda: int) -> dict[str, str | None]:
    def suits(version: str) -> bool:
        built_for = re.search(r"cuda([0-9]+)", version)
        is_stated = settings.nccl_version in (None, version, upstream(version))
        return is_stated and (built_for is None or int(built_for[1]) <= cuda)

    name = host.system.nccl
    if name in host.installed and suits(host.installed[name]):
        return {}
    versions = host.offered([name])[name]
    version = next(filter(suits, versions), None)
    if version is None:
        _refuse(host, source, name, f"{settings.nccl_version or 'in a build'} for CUDA {cuda} or older", versions)
    return {name: version}


def _any_version(host: Host, source: str, names: Sequence[str]) -> dict[str, str | None]:
    lacking = [name for name in names if name not in host.installed]
    for name, versions in host.offered(lacking).items() if lacking else ():
        if not versions:
            _refuse(host, source, name, "at all", [])
    return dict.fromkeys(lacking)


def _full_version(versions: Sequence[str], version: str) -> str | None:
    return next((each for each in versions if upstream(each) == version), None)


def _refuse(host: Host, source: str, name: str, which: str, versions: Sequence[str]) -> None:
    there = f" Offered: {some(list(dict.fromkeys(versions)))}." if versions else ""
    problem = f"No repository of the source {source} offers {name} {which}.{there}"
    refuse_missing(host, problem, host.system.sources[source].hint)
