"""The plan for one host, in the terms of the tasks that apply it."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._core.inputs import Json
from .machine import Machine
from .packages.rpm import ZYPPER_SUCCEEDED


@dataclass
class Plan:
    machine_id: str
    boot_id: str
    skipped_because: str | None = None
    driver: Json = field(default_factory=dict)
    # These can stop no job. The packages are planned once they are in place.
    signing_keys: list[Json] = field(default_factory=list)
    repository_files: list[Json] = field(default_factory=list)
    obsolete_files: list[str] = field(default_factory=list)
    key_commands: list[Json] = field(default_factory=list)
    # With any of these, the node is drained before the rest.
    disruptions: list[str] = field(default_factory=list)
    files: list[Json] = field(default_factory=list)
    commands: list[Json] = field(default_factory=list)
    activation: Json = field(default_factory=dict)  # the options of gpu_host_driver
    services: list[str] = field(default_factory=list)
    idle_services: list[str] = field(default_factory=list)
    restarted_services: list[str] = field(default_factory=list)  # gpu_host_driver starts them again
    runtime: Json | None = None  # the options of gpu_host_runtime
    runtime_changes: list[str] = field(default_factory=list)
    removal: Json | None = None  # what gpu_host_removal would do, in place of all the above
    # For the reviewer of a plan.
    branch: int | None = None  # of the driver that it is to have
    awaits_toolkit: bool = False  # it is to be installed, from a repository that is not in place yet
    packages: dict[str, Json] = field(default_factory=dict)  # each one's version `before` and `after`
    loaded_driver: str | None = None
    may_reboot: bool = False
    is_node: bool = False
    is_control_plane: bool = False
    cordon_gap: str = ""  # the option of gpu_node_maintenance

    @property
    def changes_repositories(self) -> bool:
        return bool(self.signing_keys or self.repository_files or self.obsolete_files)

    @property
    def summary(self) -> list[str]:
        return [
            *(f"fetch the key {key['url']}" for key in self.signing_keys),
            *(f"remove {path}" for path in self.obsolete_files),
            *(f"write {file['path']}" for file in (*self.repository_files, *self.files)),
            *(f"drain the node, as {reason}" for reason in self.disruptions),
            *(command["name"] for command in self.commands),
            *(f"start {name}" for name in self.idle_services),
            *(f"start {name} again" for name in self.restarted_services if name not in self.idle_services),
            *self.runtime_changes,
            *(self.removal["steps"] if self.removal else ()),
        ]


def stale_files(machine: Machine, files: Mapping[str, str]) -> list[Json]:
    """The wanted files that differ from the host's. Only a file that someone else wrote is worth a backup."""
    return [
        {
            "path": path,
            "missing_folder": None if machine.exists(posixpath.dirname(path)) else posixpath.dirname(path),
            "content": text,
            "exists": machine.exists(path),
            "backup": machine.exists(path) and "gpuready" not in path + machine.value(path),
        }
        for path, text in files.items()
        if machine.read(path) != text
    ]


def command(name: str, argv: list[str]) -> Json:
    """A command as a step of the plan."""
    return {"name": name, "argv": argv, "good_statuses": list(ZYPPER_SUCCEEDED) if argv[0] == "zypper" else [0]}
