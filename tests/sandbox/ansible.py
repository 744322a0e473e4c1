"""Runs the real ansible-playbook as a user would, in the isolated environment."""

from __future__ import annotations

import base64
import itertools
import json
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.sandbox.environment import isolated_environment
from tests.sandbox.paths import ROOT
from tests.sandbox.upstream import local_chart_env

_ON_THE_CONTROLLER = {"ansible_connection": "local", "ansible_python_interpreter": "{{ ansible_playbook_python }}"}
_LOCALHOST = {"all": {"hosts": {"localhost": _ON_THE_CONTROLLER}}}
_RECAP_LINE = re.compile(r"^\S.* : (ok=\d+ +changed=.*)$", re.MULTILINE)
_RESULT = re.compile(r"TASK_RESULT:([A-Za-z0-9+/=]+)")


@dataclass(frozen=True)
class Run:
    rc: int
    output: str  # stdout and stderr, interleaved

    @property
    def changed(self) -> int:
        return self._recap_total("changed")

    @property
    def failed(self) -> int:
        return self._recap_total("failed")

    def _recap_total(self, column: str) -> int:
        lines = _RECAP_LINE.findall(self.output)
        # Zero would let "nothing changed" pass for a run that never started.
        assert lines, f"The run has no recap:\n{self.output}"
        return sum(int(dict(cell.split("=") for cell in line.split())[column]) for line in lines)


class Ansible:
    def __init__(self, folder: Path) -> None:
        self.env: dict[str, str] = {}  # added to every run
        self.python = Path(sys.executable)  # the one that has Ansible
        self.cwd = ROOT
        self.runs: list[Run] = []
        self._folder = folder
        self._file_numbers = itertools.count()

    def playbook(
        self,
        path: str | Path,
        *args: str,
        inventory: str | Path | Mapping[str, Any] = _LOCALHOST,
        extra_vars: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float = 600,
    ) -> Run:
        """Run a playbook. Paths are relative to the repository; an inventory as a mapping has the YAML layout."""
        if isinstance(inventory, Mapping):
            inventory = self._write("inventory", inventory)
        command = [str(self.python), "-m", "ansible", "playbook", str(path), "--inventory", str(inventory), *args]
        if extra_vars:
            command += ["--extra-vars", f"@{self._write('vars', extra_vars)}"]
        done = subprocess.run(
            command,
            cwd=self.cwd,
            env={**self.base_environment(), **self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
            check=False,
        )
        print(done.stdout)  # pytest shows it when the test fails
        self.runs.append(Run(done.returncode, done.stdout))
        return self.runs[-1]

    def module(
        self,
        name: str,
        args: Mapping[str, Any],
        check: bool = False,
        diff: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """Run one task on localhost and give its result, also when it failed."""
        tasks = [
            {name: args, "register": "result", "ignore_errors": True},
            # Encoded, so that the callback's formatting cannot alter it.
            {"ansible.builtin.debug": {"msg": "TASK_RESULT:{{ result | to_json | b64encode }}"}},
        ]
        playbook = self._write("playbook", [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
        flags = [flag for flag, wanted in (("--check", check), ("--diff", diff)) if wanted]
        run = self.playbook(playbook, *flags, env=env)
        found = _RESULT.search(run.output)
        assert found, f"The task gave no result:\n{run.output}"
        result: dict[str, Any] = json.loads(base64.b64decode(found[1]))
        return result

    def base_environment(self) -> dict[str, str]:
        isolated = isolated_environment(self._folder / "config")
        # The user's own settings could load another copy of the collection, or change the output.
        kept = {name: value for name, value in isolated.items() if not name.startswith("ANSIBLE_")}
        # Ansible takes the second from the account's home, whatever HOME says, and that may be read-only.
        folders = dict.fromkeys(("ANSIBLE_HOME", "ANSIBLE_REMOTE_TMP"), str(self._folder / "home"))
        return {**kept, **folders, **local_chart_env(), "ANSIBLE_CONFIG": str(self.cwd / "ansible.cfg")}

    def _write(self, kind: str, content: object) -> Path:
        path = self._folder / f"{kind}-{next(self._file_numbers)}.json"
        path.write_text(json.dumps(content, default=_as_json))
        return path


def _as_json(value: object) -> str:
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"Cannot pass {value!r} to Ansible")
