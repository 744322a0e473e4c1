"""containerd's effective config, by the rules of the version that reads it."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass

from ..._core.errors import GpuReadyError
from ..machine import Machine
from .toml_text import Key, TomlError, TomlText, dotted, strings_in, text_of

Values = dict[Key, str]

HANDLER = "nvidia"
HANDLERS = ("containerd", "runtimes")
DEFAULT_HANDLER = ("containerd", "default_runtime_name")
CDI = ("enable_cdi",)

# The plugin that holds the runtimes, by the config's version.
CRI_PLUGINS = {1: "cri", 2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}
# Before this release, an import that names a plugin replaces all of that plugin's settings.
_MERGES_SINCE = (2, 1)
_AS_IF_UNSTATED = ("", "false", "0", "[]", "{}", "podsandbox")


@dataclass(frozen=True)
class ConfigFile:
    path: str
    toml: TomlText
    version: int

    @property
    def cri_table(self) -> Key:
        return ("plugins", CRI_PLUGINS[min(self.version, 3)])

    @property
    def has_cri(self) -> bool:
        return self.toml.has_table(self.cri_table)

    @property
    def cri(self) -> Values:
        return below(self.toml.values, self.cri_table)


@dataclass(frozen=True)
class Config:
    files: list[ConfigFile]  # in the order in which they are read
    merges: bool

    @property
    def cri(self) -> Values:
        settings: Values = {}
        for file in self.files:
            if file.has_cri:
                settings = {**settings, **file.cri} if self.merges else file.cri
        return settings

    @property
    def cri_is_disabled(self) -> bool:
        disabled = (name for file in self.files for name in strings_in(file.toml.values.get(("disabled_plugins",))))
        return any(name in CRI_PLUGINS.values() for name in disabled)

    @property
    def problem(self) -> str | None:
        root = self.files[0]
        return next(
            (
                f"{file.path} has version {file.version}, which is above the {root.version} of {root.path}"
                for file in self.files
                if file.version > root.version > 1
            ),
            None,
        )

    def last_word_on(self, keys: list[Key]) -> ConfigFile:
        """The file in which these CRI settings take effect and cost no others."""
        for file in reversed(self.files):
            if any(key in file.cri for key in keys) if self.merges else file.has_cri:
                return file
        return self.files[0]


def read_config(machine: Machine, path: str, release: tuple[int, ...]) -> Config:
    files: list[ConfigFile] = []
    pending = [path]
    while pending:
        name = pending.pop(0)
        if any(file.path == name for file in files):
            continue
        toml = parse_file(machine, name)
        unstated = files[0].version if files else 1 if toml.values else 3 if release >= (2,) else 2
        stated = toml.values.get(("version",), "")
        files.append(ConfigFile(name, toml, max(int(stated), 1) if stated.isdecimal() else unstated))
        for pattern in strings_in(toml.values.get(("imports",))):
            pending += machine.find(posixpath.normpath(posixpath.join(posixpath.dirname(name), pattern)))
    return Config(files, release >= _MERGES_SINCE)


def parse_file(machine: Machine, name: str) -> TomlText:
    text = machine.read(name)
    if text is None and machine.exists(name):
        raise GpuReadyError(f"Cannot read {name}.", "Run with become.")
    try:
        return TomlText(text or "")
    except TomlError as error:
        raise GpuReadyError(
            f"In {name}, {error}.", "Mend the file: the container runtime would not start with it."
        ) from error


def below(values: Values, table: Key) -> Values:
    return {key[len(table) :]: value for key, value in values.items() if key[: len(table)] == table and key != table}


def default_handler(cri: Values) -> str:
    return text_of(cri.get(DEFAULT_HANDLER)) or "runc"


def has_cdi(cri: Values, release: tuple[int, ...]) -> bool:
    return cri[CDI] == "true" if CDI in cri else release >= (2,)


def nvidia_program(cri: Values) -> str | None:
    """What the handler runs, if it is complete."""
    handler = below(cri, (*HANDLERS, HANDLER))
    program = text_of(handler.get(("options", "BinaryName")))
    return program if text_of(handler.get(("runtime_type",))) and "nvidia" in program else None


def drift_from_runc(cri: Values) -> list[str]:
    """The settings in which the handler is no longer the copy of runc that it began as."""
    runc, own = (below(cri, (*HANDLERS, name)) for name in ("runc", HANDLER))
    if not runc or nvidia_program(cri) is None:
        return []
    # What only the handler has may be meant for it, but both must have the kubelet's cgroup driver.
    keys = {*runc, ("options", "SystemdCgroup")} - {("options", "BinaryName")}
    return sorted(dotted(key) for key in keys if _meaning(runc.get(key)) != _meaning(own.get(key)))


def _meaning(written: str | None) -> list[str]:
    """A value whatever its quotes and layout. containerd's own dump spells out what others leave unstated."""
    words = strings_in(written) or ["".join((written or "").split())]
    return [word for word in words if word not in _AS_IF_UNSTATED]
