"""Debian and Ubuntu."""

from __future__ import annotations

import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..._core.errors import ConflictError
from ..machine import Machine
from ..versions import upstream
from .manager import (
    DOWNLOAD_SECONDS,
    LOCKED,
    MANAGED,
    REFRESH_SECONDS,
    Candidate,
    Effects,
    PackageManager,
    Repository,
    Transaction,
    Wanted,
)

_OPTIONS = ("-o", "DPkg::Lock::Timeout=600", "-o", "Dpkg::Options::=--force-confold")
_FAMILY = "*nvidia* libcuda* libnv* libxnvctrl* cuda-drivers*"
_DESPITE_HOLDS = "--allow-change-held-packages"
_UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9}
_SIMULATE = ("--simulate", "-o", "Dir::Log::Planner=")
_SOURCES = ("/etc/apt/sources.list", "/etc/apt/sources.list.d/*.list", "/etc/apt/sources.list.d/*.sources")


class Apt(PackageManager):
    format = "deb"

    def installed(self) -> dict[str, str]:
        return self._with_status(r".i ")

    def broken(self) -> dict[str, str]:
        return self._with_status(r".[UFHWt].")

    def present(self) -> set[str]:
        return set(self._with_status(r".[^n]."))

    def held(self) -> set[str]:
        return set(self._with_status(r"h.."))

    def _with_status(self, status: str) -> dict[str, str]:
        listing = self._machine.must_run(
            "dpkg-query", "--show", "--showformat=${db:Status-Abbrev}${Package} ${Version}\n"
        )
        return dict(re.findall(rf"^{status}(\S+) (\S+)$", listing, re.MULTILINE))

    def _refresh(self) -> None:
        self.must_run(["apt-get", "--quiet", *_OPTIONS, "update"])

    def await_turn(self) -> None:
        outcome = self._machine.run("apt-get", "--quiet", *_OPTIONS, "check", seconds=2 * REFRESH_SECONDS)
        if not outcome.ok and LOCKED.search(outcome.errors):
            raise ConflictError(f"dpkg stays locked: {outcome.complaint}", "Run again when that program has ended.")

    def repair(self) -> list[str] | None:
        is_interrupted = self._machine.find("/var/lib/dpkg/updates/[0-9]*")
        return ["dpkg", "--force-confold", "--configure", "-a"] if is_interrupted else None

    def _search(self, names: Sequence[str]) -> Iterable[Candidate]:
        listing = self._machine.must_run("apt-cache", "madison", *names, seconds=REFRESH_SECONDS)
        return map(Candidate._make, re.findall(r"^ *(\S+) \| +(\S+) \| (\S+) .*Packages$", listing, re.MULTILINE))

    def module_builds(self, name: str) -> dict[str, str]:
        builds: dict[str, str] = {}
        # The newest comes first. The command fails on a name that it does not know.
        for record in self._machine.run("apt-cache", "show", name, seconds=REFRESH_SECONDS).output.split("\n\n"):
            version = re.search(r"^Version: (\S+)", record, re.MULTILINE)
            driver = re.search(r"^Depends:.*nvidia-kernel-common\S* \([<>]?= ([^)]+)\)", record, re.MULTILINE)
            if version and driver:
                builds.setdefault(upstream(driver[1]), version[1])
        return builds

    def install(self, wanted: Wanted, remove: Sequence[str] = (), *, recommended: bool = False) -> list[str]:
        return [
            *("apt-get", "--quiet", "--yes", *_OPTIONS, "install", "--allow-downgrades"),
            "--install-recommends" if recommended else "--no-install-recommends",
            *(f"{name}={version}" if version else name for name, version in wanted.items()),
            *(f"{name}-" for name in remove),
        ]

    @contextmanager
    def _ahead_of_time(self, transaction: Transaction) -> Iterator[list[str]]:
        """The transaction's command, for a run before its pins are written and its holds released."""
        pins = {name: self._machine.read(name) for name in self._machine.find("/etc/apt/preferences.d/*")}
        with tempfile.TemporaryDirectory() as folder:
            for name, text in {**pins, **transaction.pin_files}.items():
                Machine(Path(folder)).write(posixpath.basename(name), text)
            argv = self.install(transaction.install, transaction.remove)
            argv += ["--ignore-hold"] if transaction.released else []
            yield [*argv, _DESPITE_HOLDS, "-o", f"Dir::Etc::PreferencesParts={folder}"]

    def simulate(self, transaction: Transaction) -> Effects:
        with self._ahead_of_time(transaction) as argv:
            return self._effects(argv)

    def _effects(self, argv: list[str]) -> Effects:
        outcome = self._machine.run(*argv, *_SIMULATE, seconds=REFRESH_SECONDS)
        if not outcome.ok:
            unmet = outcome.output.partition("unmet dependencies:")[2]
            return Effects(" ".join(unmet.split()) or outcome.complaint)
        steps = re.findall(r"^(Inst|Remv|Purg) ([^\s:]+)", outcome.output, re.MULTILINE)
        removed = frozenset(name for step, name in steps if step != "Inst")
        return Effects("", frozenset(name for _, name in steps), removed)

    def download(self, transaction: Transaction) -> int:
        with self._ahead_of_time(transaction) as argv:
            output = self.must_run([*argv, "--download-only"], DOWNLOAD_SECONDS)
        growth = re.search(r"After this operation, ([0-9.]+) ([kMG]?)B of additional", output)
        return round(float(growth[1]) * _UNITS[growth[2]]) if growth else 0

    def remove(self, names: Sequence[str]) -> list[str]:
        return ["env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1", *self._purge(names)]

    def _purge(self, names: Sequence[str]) -> list[str]:
        return ["apt-get", "--quiet", "--yes", *_OPTIONS, "purge", *names]

    def simulate_removal(self, names: Sequence[str]) -> Effects:
        return self._effects([*self._purge(names), _DESPITE_HOLDS])

    def hold(self, names: Sequence[str]) -> list[str]:
        return ["apt-mark", "hold", *names]

    def release(self, names: Sequence[str]) -> list[str]:
        return ["apt-mark", "unhold", *names]

    def key_path(self, repository: Repository) -> str:
        """Where a repository's key is kept. apt tells a binary key from an armoured one by its name."""
        return f"/usr/share/keyrings/{repository.name}.{'gpg' if repository.key_url.endswith('.gpg') else 'asc'}"

    def definition_path(self, name: str) -> str:
        return f"/etc/apt/sources.list.d/{name}.sources"

    def repository_files(self, repository: Repository) -> dict[str, str | None]:
        path, pin = self.definition_path(repository.name), f"/etc/apt/preferences.d/{repository.name}"
        if self.is_listed_elsewhere(repository):
            # The notes stay for later runs. So does a pin, which holds for the other entry too.
            note = f"{MANAGED}{repository.mirror.note}# Another file lists this repository.\n"
            kept: dict[str, str | None] = {path: note} if repository.mirror.note or self._machine.exists(path) else {}
            return kept if repository.last_resort else {**kept, pin: None}
        source = f"Types: deb\nURIs: {repository.url}/\nSuites: /\nSigned-By: {self.key_path(repository)}\n"
        rule = "Package: *\nPin: release l=NVIDIA CUDA\nPin-Priority: 90\n"
        return {path: repository.heading + source, pin: MANAGED + rule if repository.last_resort else None}

    def is_listed_elsewhere(self, repository: Repository) -> bool:
        """Whether another source already lists the repository.

        A second entry with another key would stop apt altogether.
        """
        own_path = self.definition_path(repository.name)
        address = re.escape(repository.url.partition("://")[2])
        address = re.sub(r"/(amd64|arm64)$", lambda found: rf"/({found[1]}|\$\(ARCH\))", address)
        entry = re.compile(rf"^[^#\n]*://{address}/?(\s|$)", re.MULTILINE)
        others = (self._machine.value(name) for name in self._machine.find(*_SOURCES) if name != own_path)
        stanzas = (stanza for text in others for stanza in re.split(r"\n\s*\n", text))
        return any(entry.search(stanza) and not re.search(r"(?im)^Enabled: *no", stanza) for stanza in stanzas)

    def pin_files(self, version: str, build: str | None) -> dict[str, str]:
        rule = f"Package: {_FAMILY}\nPin: version {version}-*\nPin-Priority: 1001\n"
        if build:
            rule = f"Package: {_FAMILY}\nPin: version {build}\nPin-Priority: 1002\n\n{rule}"
        # Of two rules for one version the first counts, hence the name.
        return {"/etc/apt/preferences.d/00-gpuready-driver": MANAGED + rule}
