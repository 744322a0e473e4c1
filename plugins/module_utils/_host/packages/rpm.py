"""The RHEL family and SUSE. Their own programs are used, as Ansible's dnf module cannot run on RHEL 8."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from ..._core.errors import GpuReadyError
from ..._core.versions import version_numbers
from .manager import (
    DOWNLOAD_SECONDS,
    REFRESH_SECONDS,
    Candidate,
    Effects,
    PackageManager,
    Repository,
    Transaction,
    Wanted,
)

_DNF = ("dnf", "--assumeyes", "--disableplugin=versionlock")
_ZYPPER = ("zypper", "--non-interactive")
_ZYPPER_FOUND_NOTHING = 104
# The last two advise a reboot, and a restart of zypper itself.
ZYPPER_SUCCEEDED = (0, 102, 103)


class _Rpm(PackageManager):
    format = "rpm"

    def installed(self) -> dict[str, str]:
        listing = self._machine.must_run("rpm", "--query", "--all", "--queryformat", "%{NAME} %{VERSION}-%{RELEASE}\n")
        return dict(sorted(_pairs(listing), key=lambda pair: version_numbers(pair[1])))

    def key_path(self, repository: Repository) -> str:
        return f"/etc/pki/{repository.name}.asc"

    def trust(self, repository: Repository) -> list[str]:
        return ["rpm", "--import", self.key_path(repository)]

    def _definition(self, repository: Repository, *more: str) -> dict[str, str]:
        lines = [
            f"[{repository.name}]",
            f"name={repository.name}",
            f"baseurl={repository.url}",
            "enabled=1",
            f"gpgkey=file://{self.key_path(repository)}",
            *more,
            *(["priority=200"] if repository.last_resort else []),
        ]
        return {self.definition_path(repository.name): repository.heading + "".join(f"{line}\n" for line in lines)}


class Dnf(_Rpm):
    lock_packages = ("python3-dnf-plugin-versionlock",)

    def held(self) -> set[str]:
        locks = self._machine.value("/etc/dnf/plugins/versionlock.list")
        return set(re.findall(r"^([^#!\s]\S*)-[0-9]+:", locks, re.MULTILINE))

    def _refresh(self) -> None:
        self._machine.must_run(*_DNF, "--quiet", "makecache", "--refresh", seconds=REFRESH_SECONDS)

    def _search(self, names: Sequence[str]) -> Iterable[Candidate]:
        query = ("--quiet", "repoquery", "--queryformat", "%{name} %{version}-%{release}\n")
        listing = self._machine.must_run(*_DNF, *query, *names, seconds=REFRESH_SECONDS)
        return (Candidate(*pair) for pair in _pairs(listing))

    def install(self, wanted: Wanted, remove: Sequence[str] = (), *, recommended: bool = False) -> list[str]:
        return [
            # With the lock plugin on, so that the user's own locks hold. Ours have been released by now.
            *("dnf", "--assumeyes", "install", f"--setopt=install_weak_deps={recommended}"),
            # dnf cannot name a removal in an installation, but can drop what stands in its way.
            *(["--allowerasing"] if remove else []),
            *(f"{name}-{version}" if version else name for name, version in wanted.items()),
        ]

    def _ahead_of_time(self, transaction: Transaction) -> list[str]:
        unlocked = ["--disableplugin=versionlock"] if transaction.released else []
        return [*self.install(transaction.install, transaction.remove), *unlocked]

    def download(self, transaction: Transaction) -> int:
        self.must_run([*self._ahead_of_time(transaction), "--downloadonly"], DOWNLOAD_SECONDS)
        return 0

    def remove(self, names: Sequence[str]) -> list[str]:
        return [*_DNF, "remove", "--setopt=clean_requirements_on_remove=False", *names]

    def simulate_removal(self, names: Sequence[str]) -> Effects:
        return self._effects(self.remove(names))

    def simulate(self, transaction: Transaction) -> Effects:
        return self._effects(self._ahead_of_time(transaction))

    def _effects(self, argv: list[str]) -> Effects:
        words = [word for word in argv if word != "--assumeyes"]
        outcome = self._machine.run(*words, "--assumeno", seconds=REFRESH_SECONDS)
        # dnf fails when it is told no, which it asks only about a transaction that it has resolved.
        if not outcome.ok and "Operation aborted" not in outcome.errors + outcome.output:
            return Effects(outcome.complaint)
        row = re.compile(r"^ (\S+)\s+(?:noarch|x86_64|aarch64|i686)\s", re.MULTILINE)
        removals = "".join(re.findall(r"^Removing.*:\n((?: .*\n)+)", outcome.output, re.MULTILINE))
        return Effects("", frozenset(row.findall(outcome.output)), frozenset(row.findall(removals)))

    def hold(self, names: Sequence[str]) -> list[str]:
        return ["dnf", "--assumeyes", "versionlock", "add", *names]

    def release(self, names: Sequence[str]) -> list[str]:
        return ["dnf", "--assumeyes", "versionlock", "delete", *(f"{name}-[0-9]*:*" for name in names)]

    def definition_path(self, name: str) -> str:
        return f"/etc/yum.repos.d/{name}.repo"

    def repository_files(self, repository: Repository) -> dict[str, str]:
        checks = ("gpgcheck=1",) if repository.signs_packages else ("gpgcheck=0", "repo_gpgcheck=1")
        # With module_hotfixes every branch is in sight, so exact versions do on 8 and 9 what they do on 10.
        return self._definition(repository, *checks, "module_hotfixes=1")


class Zypper(_Rpm):
    good_statuses = ZYPPER_SUCCEEDED

    def held(self) -> set[str]:
        return set(re.findall(r"^solvable_name: *(\S+)", self._machine.value("/etc/zypp/locks"), re.MULTILINE))

    def _refresh(self) -> None:
        self.must_run([*_ZYPPER, "--quiet", "refresh"])

    def _search(self, names: Sequence[str]) -> Iterable[Candidate]:
        query = ("--xmlout", "--no-refresh", "search", "--details", "--match-exact", "--type", "package")
        outcome = self._machine.run(*_ZYPPER, *query, *names, seconds=REFRESH_SECONDS)
        if outcome.status not in (0, _ZYPPER_FOUND_NOTHING):
            raise GpuReadyError(f"zypper cannot search its repositories: {outcome.complaint}", "Run zypper refresh.")
        for attributes in re.findall(r"<solvable ([^>]*)>", outcome.output):
            fields = dict(re.findall(r'(\w+)="([^"]*)"', attributes))
            yield Candidate(fields["name"], fields["edition"])

    def install(self, wanted: Wanted, remove: Sequence[str] = (), *, recommended: bool = False) -> list[str]:
        return [
            *(*_ZYPPER, "install", "--auto-agree-with-licenses", "--oldpackage", "--allow-downgrade"),
            "--recommends" if recommended else "--no-recommends",
            "--",
            *(f"{name}={version}" if version else name for name, version in wanted.items()),
            *(f"-{name}" for name in remove),
        ]

    def removal_first(self, transaction: Transaction) -> list[str] | None:
        """SUSE's series of drivers, such as G06 and G07, cannot replace each other in one transaction.

        Within a series they must: a module that is removed by itself takes the libraries along.
        """
        old, new = (set(re.findall(r"-G0[0-9]", " ".join(each))) for each in (transaction.remove, transaction.install))
        return self.remove(transaction.remove) if new and old - new else None

    @contextmanager
    def _ahead_of_time(self, argv: list[str], option: str, *, unlocked: bool) -> Iterator[list[str]]:
        """A command with one more option, for a run before its locks are released."""
        argv.insert(argv.index("--"), option)
        own = re.sub(r"(?m)^\s*locksfile\.apply.*$", "", self._machine.value("/etc/zypp/zypp.conf"))
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as config:
            config.write(f"{own}\n[main]\nlocksfile.apply = {str(not unlocked).lower()}\n")
            config.flush()
            yield ["env", f"ZYPP_CONF={config.name}", *argv]

    def download(self, transaction: Transaction) -> int:
        install = self.install(transaction.install, transaction.remove)
        with self._ahead_of_time(install, "--download-only", unlocked=bool(transaction.released)) as argv:
            self.must_run(argv, DOWNLOAD_SECONDS)
        return 0

    def remove(self, names: Sequence[str]) -> list[str]:
        return [*_ZYPPER, "remove", "--", *names]

    def simulate_removal(self, names: Sequence[str]) -> Effects:
        return self._effects(self.remove(names), unlocked=True)

    def simulate(self, transaction: Transaction) -> Effects:
        return self._effects(self.install(transaction.install, transaction.remove), unlocked=bool(transaction.released))

    def _effects(self, command: list[str], *, unlocked: bool) -> Effects:
        with self._ahead_of_time(command, "--dry-run", unlocked=unlocked) as argv:
            outcome = self._machine.run(*argv, seconds=REFRESH_SECONDS)
        if outcome.status not in ZYPPER_SUCCEEDED:
            problems = re.findall(r"^Problem: (.*)", outcome.output, re.MULTILINE)
            return Effects("; ".join(problems) or outcome.complaint)
        lists = re.findall(r"^The following .*going to be (\w+):\n((?: .*\n)+)", outcome.output, re.MULTILINE)
        steps = [(step, name) for step, names in lists for name in names.split()]
        removed = frozenset(name for step, name in steps if step == "REMOVED")
        return Effects("", frozenset(name for _, name in steps), removed)

    def hold(self, names: Sequence[str]) -> list[str]:
        return [*_ZYPPER, "addlock", *names]

    def release(self, names: Sequence[str]) -> list[str]:
        return [*_ZYPPER, "removelock", *names]

    def definition_path(self, name: str) -> str:
        return f"/etc/zypp/repos.d/{name}.repo"

    def repository_files(self, repository: Repository) -> dict[str, str]:
        """The files that define a repository for zypper.

        With gpgcheck, zypper wants a signed index or else signed packages.
        """
        return self._definition(repository, "type=rpm-md", "autorefresh=1", "gpgcheck=1")


def _pairs(listing: str) -> list[tuple[str, str]]:
    return re.findall(r"^(\S+) (\S+)$", listing, re.MULTILINE)
