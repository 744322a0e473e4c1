"""Tries a plan's packages without installing them, so that no node is drained for a change that cannot be made."""

from __future__ import annotations

import shutil

from .._core.errors import GpuReadyError, sentence, some
from .host import Host
from .packages.manager import Transaction
from .preflight import refuse_missing

_MEGABYTE = 10**6
# New files are unpacked beside the old ones, and the kernel module is built under /var.
_WORKING_ROOM = 500 * _MEGABYTE


def rehearse(host: Host, transaction: Transaction, *, downloads: bool) -> None:
    # What a half-done installation blocks shows only once it is finished, and finishing it is a write.
    if transaction.install and not host.packages.repair():
        _simulate(host, transaction)
        if downloads and not host.run.check_mode:
            _require_room(host, host.patiently(lambda: host.packages.download(transaction)))


def _require_room(host: Host, growth: int) -> None:
    for folder, needed in (("/usr", growth + _WORKING_ROOM), ("/var/lib", _WORKING_ROOM)):
        if (free := _free_bytes(host, folder)) is not None and free < needed:
            raise GpuReadyError(
                f"{folder} has {free // _MEGABYTE} MB free, and the installation needs {needed // _MEGABYTE}.",
                "Make room, then run again.",
            )
    # Not every set of packages rebuilds it.
    for image in host.machine.find(f"/boot/init*{host.kernel}*"):
        if (_free_bytes(host, "/boot") or 0) < host.machine.path(image).stat().st_size:
            host.run.warn(f"/boot has no room to rebuild {image}, on which the installation may fail.")


def _free_bytes(host: Host, folder: str) -> int | None:
    return shutil.disk_usage(host.machine.path(folder)).free if host.machine.exists(folder) else None


def _simulate(host: Host, transaction: Transaction) -> None:
    effects = host.packages.simulate(transaction)
    if effects.obstacle:
        refuse_missing(
            host,
            f"The package manager cannot install {some(list(transaction.install))}: {sentence(effects.obstacle)}",
            "Add the repository that has what is missing, or remove the package in the way.",
        )
    elif locked := sorted((effects.touched & host.packages.held() & set(host.installed)) - set(transaction.released)):
        refuse_missing(
            host,
            f"The installation has to change {some(locked)}, which someone has put on hold.",
            f"If that is safe, run {' '.join(host.packages.release(locked))}.",
        )
    elif others := sorted(effects.removed - set(transaction.remove) - set(host.family)):
        host.run.warn(f"The installation also removes {some(others)}.")
