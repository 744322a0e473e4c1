"""The record on a node that is out of service: who holds it, what for, and whether that holder lives."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from .._core.inputs import Json
from .._core.markers import MAINTENANCE_KEY
from .._core.nested import dig
from .redact import quotable

MANUAL = "manual"
UPGRADE, SET_UP, REMOVAL = "upgrade_driver", "bare_metal", "remove_host_stack"
REPAIR = "repair"
# The purposes that are playbooks of ours, each with its kind of work. A run finishes only work of its own kind.
WORK_OF_PLAYBOOK = dict.fromkeys((UPGRADE, SET_UP, REMOVAL), "host stack") | {REPAIR: REPAIR}


@dataclass(frozen=True, kw_only=True)
class MaintenanceRecord:
    """The annotation. The first release wrote only `gpus`, so every other field may be empty."""

    gpus: int | None = None  # those that must come back
    purpose: str = ""
    holder: str = ""  # empty for a task that named none, and once a run has ended
    since: str = ""
    heartbeat: str = ""  # only a run of a playbook has one
    # A person's drain under which a run does its work. The node goes back to that person, and not into service.
    kept_for: str = ""
    kept_by: str = ""
    # Only a repair has these.
    reason: str = ""
    step: str = ""  # the action that is under way, which a later run resumes
    boot_id: str = ""  # once a reboot is asked for, the one that it must change
    awaits: str = ""  # the action that is left to a person, after a run that has ended in order

    @classmethod
    def of(cls, node: Json) -> MaintenanceRecord | None:
        """None where the node has no annotation. A damaged one gives an empty record."""
        text = dig(node, "metadata", "annotations", MAINTENANCE_KEY)
        if text is None:
            return None
        try:
            stored = json.loads(text)
            words = {name: quotable(str(stored.get(name) or "")) for name in asdict(cls()) if name != "gpus"}
            return cls(gpus=None if stored.get("gpus") is None else int(stored["gpus"]), **words)
        except (AttributeError, TypeError, ValueError, OverflowError):
            return cls()

    @property
    def text(self) -> str:
        return json.dumps({"version": 1, **{name: value for name, value in asdict(self).items() if value != ""}})

    @property
    def is_a_runs(self) -> bool:
        return bool(self.heartbeat)

    def silent_seconds(self, now: float) -> float:
        """How long ago its holder showed life, as far as two machines' clocks agree."""
        return now - _seconds(self.heartbeat)

    def seconds_out(self, now: float) -> int | None:
        return max(0, round(now - since)) if (since := _seconds(self.since)) else None

    def __str__(self) -> str:
        by = self.holder or ("a run that has ended" if self.is_a_runs else "a task of gpu_node_maintenance")
        what = "" if self.purpose == MANUAL else f" for {self.purpose}" + (f" ({self.reason})" if self.reason else "")
        return f"held{what} by {by}" + (f", since {self.since}" if self.since else "")


def timestamp(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _seconds(time: str) -> float:
    try:
        return datetime.fromisoformat(time).timestamp()
    except ValueError:
        return 0.0
