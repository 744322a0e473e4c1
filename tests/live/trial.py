"""The steps of a live trial: plan, apply, verify, a run with no change, teardown, and a look for what is left."""

from __future__ import annotations

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tests.live.recorder.redaction import REPLIES_VARIABLE, redacted_text
from tests.sandbox.paths import ROOT

PROVIDERS = ("eks", "gke", "aks", "cce", "civo")
# Not the example's own name, which a user's real cluster may have.
HOST = "gpuready-live"
_NOTHING_OF_OURS = "Nothing to remove."
# A cluster that stays always has this line. Only the recap tells whether there is such a stack.
_ANY_STACK = "remove the GPU stack, as far as the collection installed it"


class Outcome(NamedTuple):
    succeeded: bool
    output: str

    @property
    def is_unchanged(self) -> bool:
        return re.findall(r" changed=(\d+)", self.output)[-1:] == ["0"]


class Trial:
    def __init__(self, provider: str, folder: Path, variables: list[str]) -> None:
        self._folder = folder
        self._inventory = folder / "hosts.yml"
        self._plan_file = folder / f"{HOST}-plan.json"
        self._arguments = ["-i", str(self._inventory), *(word for each in variables for word in ("-e", each))]
        example = yaml.safe_load((ROOT / "inventories" / provider / "hosts.yml").read_text())
        (self._host,) = example["gpu_clusters"]["hosts"].values()
        self._name = HOST  # the cluster's, once the plan has told it
        self._results: dict[str, bool] = {}
        self._kept: dict[str, set[str]] = {}  # what a teardown would leave, before the trial and after it

    def run(self, confirmation: str) -> int:
        self._folder.mkdir(parents=True, mode=0o700)
        self._inventory.write_text(yaml.safe_dump({"gpu_clusters": {"hosts": {HOST: self._host}}}, sort_keys=False))
        try:
            return self._run(confirmation)
        finally:
            # Not before, as the apply is held to the plan.
            for saved in self._folder.glob(f"{HOST}-plan.*"):
                saved.write_text(redacted_text(saved.read_text()))

    def _run(self, confirmation: str) -> int:
        if not self._playbook("plan", "plan").succeeded:
            return self._refuse("The plan failed, for the reason above.")
        plan = json.loads(self._plan_file.read_text())
        self._name = plan["identity"]["cluster"]
        # A teardown removes all that is marked as the collection's, so there must be nothing from before.
        if not self._is_clean("before"):
            return self._refuse(f"'{self._name}' holds what the collection made earlier, or could not be read.")
        if touched := [_title(each) for each in plan["changes"] if _touches_what_exists(each)]:
            return self._refuse(f"The example would change what is there already: {', '.join(touched)}.")
        print(f"\nThis creates the following, which is billed until the teardown ends:\n\n{_text(plan['summary'])}\n")
        if (confirmation or _ask(f"To go on, type {self._name}: ")) != self._name:
            return self._refuse(f"That was not confirmed. Without a terminal, add CONFIRM={self._name}.")
        try:
            with suppress(KeyboardInterrupt):
                self._try_it()
        finally:
            self._take_down()
        return self._conclude()

    def _try_it(self) -> None:
        self._results = dict.fromkeys(("apply", "verify", "no change"), False)
        self._results["apply"] = self._playbook("apply", "cloud", gpu_approved_plan=str(self._plan_file)).succeeded
        if self._results["apply"]:
            self._results["verify"] = self._playbook("verify", "verify").succeeded
            again = self._playbook("no-change", "cloud")
            self._results["no change"] = again.succeeded and again.is_unchanged
        if not all(self._results.values()):
            self._playbook("doctor", "doctor", gpu_save_snapshot=True)

    def _take_down(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        self._results["teardown"] = self._playbook("teardown", "teardown", **self._teardown_variables()).succeeded
        self._results["nothing left"] = self._is_clean("after") and self._kept["after"] <= self._kept["before"]

    def _teardown_variables(self) -> dict[str, Any]:
        """Consent covers a cluster only if the trial made it, and otherwise the trial's pools."""
        pools = ",".join(pool["name"] for pool in self._host["gpu_pools"])
        plan = json.loads(self._plan_file.read_text())
        is_new = any((each["action"], each["kind"]) == ("create", "cluster") for each in plan["changes"])
        return {"gpu_teardown_confirm": self._name, "gpu_allow_disruption": is_new or pools}

    def _is_clean(self, when: str) -> bool:
        listing = self._playbook(f"list-{when}", "teardown", "--check")
        self._kept[when] = {line.rstrip('",') for line in re.findall(r"= keep .*", listing.output)}
        has_no_stack = re.findall(r"(?m)^  - (.*)", listing.output) == [_ANY_STACK] and listing.is_unchanged
        return listing.succeeded and (_NOTHING_OF_OURS in listing.output or has_no_stack)

    def _conclude(self) -> int:
        _say("", *(f"{'passed' if passed else 'FAILED'}  {step}" for step, passed in self._results.items()))
        _say(f"Redacted replies and logs are in {self._folder}. They keep names, so read them before you share them.")
        if not self._results["nothing left"]:
            command = shlex.join(self._command("teardown", **self._teardown_variables()))
            _say(f"Something may still be billed. See the list above, then run:\n{command}")
        return int(not all(self._results.values()))

    def _refuse(self, reason: str) -> int:
        _say(f"\n{reason} Nothing was created. Logs are in {self._folder}.")
        return 2

    def _command(self, playbook: str, *flags: str, **variables: Any) -> list[str]:
        stated = json.dumps({"gpu_report_dir": str(self._folder), **variables})
        program = str(Path(sys.executable).with_name("ansible-playbook"))
        return [program, f"playbooks/{playbook}.yml", *self._arguments, "-e", stated, *flags]

    def _playbook(self, step: str, playbook: str, *flags: str, **variables: Any) -> Outcome:
        """Run one, show its output as it comes, and keep that redacted."""
        _say(f"\n=== {step} ===")
        paths = [str(Path(__file__).with_name("recorder")), *filter(None, [os.environ.get("PYTHONPATH")])]
        env = {"PYTHONPATH": os.pathsep.join(paths), REPLIES_VARIABLE: str(self._folder / f"{step}-replies.jsonl")}
        lines = []
        # In a session of its own, so that Ctrl-C reaches only us and cannot end a teardown.
        with subprocess.Popen(
            self._command(playbook, *flags, **variables),
            cwd=ROOT,
            env={**os.environ, **env, "ANSIBLE_STDOUT_CALLBACK": "default", "ANSIBLE_NOCOLOR": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                for line in process.stdout or ():
                    lines.append(line)
                    _say(line.rstrip("\n"))
            except KeyboardInterrupt:
                process.terminate()  # Ansible passes that on to its workers
                process.communicate()
                raise
            finally:
                (self._folder / f"{step}.log").write_text(redacted_text("".join(lines)))
        return Outcome(process.returncode == 0, "".join(lines))


def _touches_what_exists(change: dict[str, Any]) -> bool:
    return bool(change["jobs"] or (change["action"] != "create" and change["kind"] in ("pool", "add-on", "cluster")))


def _title(change: dict[str, Any]) -> str:
    return f"{change['kind']} {change['name']}"


def _text(summary: list[str]) -> str:
    return "\n".join(summary)


def _ask(question: str) -> str:
    with suppress(EOFError, KeyboardInterrupt):
        return input(question).strip() if sys.stdin.isatty() else ""
    return ""


def _say(*lines: str) -> None:
    # A terminal that has gone must not stop the teardown.
    with suppress(OSError):
        print(*lines, sep="\n", flush=True)
