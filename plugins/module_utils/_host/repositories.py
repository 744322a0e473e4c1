"""NVIDIA's two repositories, or mirrors of them."""

from __future__ import annotations

from .host import Host
from .packages.manager import PackageMirror, Repository
from .steps import Plan, command, stale_files

CUDA_REPOSITORY = "gpuready-cuda"
_CUDA_URL = "https://developer.download.nvidia.com/compute/cuda/repos/{distro}/{arch}"
TOOLKIT_REPOSITORY = "gpuready-container-toolkit"
_TOOLKIT_URL = "https://nvidia.github.io/libnvidia-container/stable/{format}/{arch}"
_TOOLKIT_KEY = "https://nvidia.github.io/libnvidia-container/gpgkey"
_DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def cuda_repository(host: Host, stated: PackageMirror, *, last_resort: bool) -> Repository:
    architecture = "sbsa" if host.release.architecture == "aarch64" else host.release.architecture
    mirror = _or_as_it_is(host, CUDA_REPOSITORY, stated)
    base = mirror.url or _CUDA_URL
    url, key = (_filled(host, each, architecture) for each in (base, mirror.key or f"{base}/{host.system.cuda_key}"))
    return Repository(CUDA_REPOSITORY, url, key, mirror, signs_packages=True, last_resort=last_resort)


def toolkit_repository(host: Host, stated: PackageMirror) -> Repository:
    architecture = host.release.architecture
    if host.packages.format == "deb":
        architecture = _DEBIAN_ARCHITECTURES[architecture]
    mirror = _or_as_it_is(host, TOOLKIT_REPOSITORY, stated)
    url, key = (_filled(host, each, architecture) for each in (mirror.url or _TOOLKIT_URL, mirror.key or _TOOLKIT_KEY))
    return Repository(TOOLKIT_REPOSITORY, url, key, mirror, signs_packages=False)


def _or_as_it_is(host: Host, name: str, stated: PackageMirror) -> PackageMirror:
    kept = PackageMirror.noted_in(host.machine.value(host.packages.definition_path(name)))
    return PackageMirror(stated.url or kept.url, stated.key or kept.key)


def _filled(host: Host, url: str, architecture: str) -> str:
    values = {"{distro}": host.system.repository_name, "{arch}": architecture, "{format}": host.packages.format}
    for name, value in values.items():
        url = url.replace(name, value)
    return url


def plan_repository(host: Host, repository: Repository, plan: Plan, *, is_needed: bool) -> None:
    """Plan the writes that one repository needs.

    It is added when a package must come from it, and from then on kept as the settings say.
    """
    machine, packages = host.machine, host.packages
    is_defined = machine.exists(packages.definition_path(repository.name))
    if not (is_needed or is_defined):
        return
    every_file = packages.repository_files(repository)
    files = {path: text for path, text in every_file.items() if text is not None}
    obsolete = [path for path in every_file if path not in files and machine.exists(path)]
    is_anothers = packages.is_listed_elsewhere(repository)
    if is_anothers and repository.mirror.key:
        host.run.warn(f"Another file lists {repository.url} with a key of its own, so {repository.key_url} is unused.")
    stale, key_path = stale_files(machine, files), packages.key_path(repository)
    # The definition names the key's URL, so a new key makes it stale too.
    needs_key = not is_anothers and bool(stale or not machine.exists(key_path))
    if is_defined and (needs_key or stale or obsolete):
        packages.keep_index()
    plan.repository_files += stale
    plan.obsolete_files += obsolete
    if needs_key:
        plan.signing_keys.append({"url": repository.key_url, "path": key_path})
        if trust := packages.trust(repository):
            plan.key_commands.append(command(f"trust the key of {repository.name}", trust))
