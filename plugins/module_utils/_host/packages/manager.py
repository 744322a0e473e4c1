"""What a package manager has to tell and to word. It installs nothing: the role runs the commands."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from ..._core.errors import ConflictError, GpuReadyError
from ..._core.versions import version_numbers
from ..machine import Machine

MANAGED = "# Managed by the Ansible collection gpuready.k8s.\n"
REFRESH_SECONDS = 600
DOWNLOAD_SECONDS = 5400
# What apt, dpkg and zypper say when another program has their lock. dnf waits for its own.
LOCKED = re.compile(
    r"Could not get lock|Unable to acquire the dpkg|lock (was|is) locked by|System management is locked"
)

# Each package with its full version, or None for the package manager's choice.
Wanted = Mapping[str, Optional[str]]


class Candidate(NamedTuple):
    name: str
    version: str
    url: str = ""  # of the repository. Only apt tells it.


@dataclass
class Transaction:
    install: dict[str, str | None] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)
    # What is in place by the time that it runs.
    released: list[str] = field(default_factory=list)
    pin_files: dict[str, str] = field(default_factory=dict)


class Effects(NamedTuple):
    """What a transaction would do.

    No package manager can lift just some holds for a simulation, so one that releases any is tried without all.
    """

    obstacle: str = ""
    touched: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class PackageMirror:
    """A repository's URL and its key's as the user wrote them, before they are filled in. None: unstated."""

    url: str | None = None
    key: str | None = None

    @property
    def note(self) -> str:
        """The comments that record the mirror in a repository's definition, for a later run. A stored format."""
        return "".join(f"# Stated {name}: {value}\n" for name, value in (("url", self.url), ("key", self.key)) if value)

    @classmethod
    def noted_in(cls, definition: str) -> PackageMirror:
        return cls(**dict(re.findall(r"^# Stated (url|key): (\S+)", definition, re.MULTILINE)))


@dataclass(frozen=True)
class Repository:
    name: str
    url: str
    key_url: str
    mirror: PackageMirror
    signs_packages: bool  # as opposed to only its index
    last_resort: bool = False  # must not replace a driver that came from elsewhere

    @property
    def heading(self) -> str:
        return f"{MANAGED}{self.mirror.note}# Key: {self.key_url}\n"


class PackageManager(ABC):
    format: str
    lock_packages: tuple[str, ...] = ()
    good_statuses: tuple[int, ...] = (0,)

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._is_fresh = False

    @abstractmethod
    def installed(self) -> dict[str, str]:
        """Versions by name. A package that failed to configure does not count."""

    def broken(self) -> dict[str, str]:
        """The packages that an installation left half done."""
        return {}

    def present(self) -> set[str]:
        """The packages of which anything is left to remove."""
        return set(self.installed())

    def must_run(self, argv: Sequence[str], seconds: float = REFRESH_SECONDS) -> str:
        """Run one of its commands. A ConflictError says that another program has the lock."""
        outcome = self._machine.run(*argv, seconds=seconds)
        if outcome.status in self.good_statuses:
            return outcome.output
        words = (word for word in argv if word not in ("env", "-o") and "=" not in word)
        problem = f"'{' '.join(words)}' failed: {outcome.complaint}"
        if LOCKED.search(outcome.errors + outcome.output):
            raise ConflictError(problem, "Run again when that program has ended.")
        raise GpuReadyError(problem, "Mend that, then run again.")

    def await_turn(self) -> None:
        """Wait for another program's installation, which until its end looks like one that was cut off."""
        return

    @abstractmethod
    def held(self) -> set[str]: ...

    def offered(self, names: Sequence[str], accepts: Callable[[str], bool] | None = None) -> dict[str, list[str]]:
        """The versions in the repositories, the newest first. `accepts` picks repositories by their URL."""
        found: dict[str, set[str]] = {name: set() for name in names}
        for offer in self._search(names) if names else ():
            if accepts is None or accepts(offer.url):
                found.get(offer.name, set()).add(offer.version)
        return {name: sorted(versions, key=version_numbers, reverse=True) for name, versions in found.items()}

    def module_builds(self, name: str) -> dict[str, str]:
        """The versions of a package of built kernel modules, by the driver version that each depends on."""
        return {}

    def refresh(self) -> None:
        if not self._is_fresh:
            self._refresh()
            self._is_fresh = True

    def keep_index(self) -> None:
        """Use the package index as it is. A refresh could fail on the very definition or key that the plan replaces."""
        self._is_fresh = True

    def repair(self) -> list[str] | None:
        """The command without which nothing can be installed, after an installation was cut off."""
        return None

    @abstractmethod
    def _refresh(self) -> None: ...

    @abstractmethod
    def _search(self, names: Sequence[str]) -> Iterable[Candidate]: ...

    @abstractmethod
    def install(self, wanted: Wanted, remove: Sequence[str] = (), *, recommended: bool = False) -> list[str]:
        """The command that installs these packages in one transaction, which may also go back to older versions."""

    def removal_first(self, transaction: Transaction) -> list[str] | None:
        """The command that makes the transaction's removals, where that cannot be part of the installation."""
        return None

    @abstractmethod
    def simulate(self, transaction: Transaction) -> Effects: ...

    @abstractmethod
    def download(self, transaction: Transaction) -> int:
        """Fetch the packages into the cache. Gives the bytes by which they will grow the system, where it tells."""

    @abstractmethod
    def remove(self, names: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def simulate_removal(self, names: Sequence[str]) -> Effects: ...

    @abstractmethod
    def hold(self, names: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def release(self, names: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def key_path(self, repository: Repository) -> str: ...

    def trust(self, repository: Repository) -> list[str] | None:
        """The command that makes a downloaded key count, where naming its file is not enough."""
        return None

    @abstractmethod
    def definition_path(self, name: str) -> str: ...

    def is_listed_elsewhere(self, repository: Repository) -> bool:
        return False

    @abstractmethod
    def repository_files(self, repository: Repository) -> Mapping[str, str | None]:
        """The files that define a repository, by path. None is for a file that must not be there."""

    def pin_files(self, version: str, build: str | None) -> dict[str, str]:
        """Files that steer the driver's dependencies to its version, and to one full version of that where they can."""
        return {}
