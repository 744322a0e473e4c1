"""Xid and SXid errors in the kernel log. An Xid's action is that of NVIDIA's catalogue of October 2025."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from .._core import xids
from .codes import Code


class Action(Enum):
    """What an Xid calls for, the gravest first, with the code of its finding."""

    REBOOT = Code.XID_NEEDS_REBOOT
    RESET = Code.XID_NEEDS_RESET
    INSPECT = Code.XID_NEEDS_INSPECTION
    RESTART_APPLICATION = Code.XID_APPLICATION_FAULT
    UNKNOWN = Code.XID_UNKNOWN


@dataclass(frozen=True)
class Xid:
    code: int
    address: str
    action: Action
    line: str

    def __str__(self) -> str:
        return f"{self.code} ({_NAMES[self.code]})" if self.code in _NAMES else str(self.code)


# 45 says that work was cleaned up. If something went wrong, another Xid says what.
_HARMLESS = {37, 38, 43, 44, 45, 63, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161}
_NVLINK_5 = range(144, 151)
_CODES = {
    Action.REBOOT: xids.REBOOT,
    Action.RESET: xids.RESET,
    Action.INSPECT: xids.INSPECT,
    Action.RESTART_APPLICATION: xids.APPLICATION,
}
_NAMES = {
    48: "double-bit ECC error",
    54: "power cable",
    64: "row remapping failed",
    74: "NVLink",
    79: "fell off the bus",
    94: "contained ECC error",
    95: "uncontained ECC error",
    119: "GSP",
    120: "GSP",
    **dict.fromkeys(_NVLINK_5, "NVLink"),
}
# One Xid names the action itself: "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)".
_RECOVERY_ACTIONS = {"0": None, "1": Action.RESET, "2": Action.REBOOT, "4": Action.RESET}
_LINE = re.compile(r"NVRM: Xid \((?:PCI:)?([0-9a-fA-F:.]+)[^)]*\): (\d{1,4}),(.*)")
_NAMED = re.compile(
    r"(?i)(?<!s)xids?(?: \([^)]*\))?[ :=#_-]{0,3}"
    r"(\d{1,3}(?!\d)(?:(?:, ?|/| and )\d{1,3}(?=$|[,/.;)]| and ))*)"  # in "79, 3 times" the second is none
)
# An NVSwitch grades its own errors. The lines that follow, "Severity" and "Data", repeat the code.
_FATAL_SWITCH_LINE = re.compile(r"SXid \((?:PCI:)?([0-9a-fA-F:.]+)\): (\d{1,6}), Fatal.*")


def fatal_switch_errors(lines: Iterable[str]) -> list[Xid]:
    """The latest of each fatal SXid on each NVSwitch."""
    latest = {(found[1], int(found[2])): found[0] for line in lines if (found := _FATAL_SWITCH_LINE.search(line))}
    return [Xid(code, address, Action.REBOOT, line) for (address, code), line in latest.items()]


def xids_in(lines: Iterable[str]) -> list[Xid]:
    """The latest of each code on each GPU, without the harmless ones."""
    latest = {(found[1], int(found[2])): found for line in lines if (found := _LINE.search(line))}
    actions = {key: _action(key[1], found[3]) for key, found in latest.items()}
    return [
        Xid(code, address, action, latest[address, code][0]) for (address, code), action in actions.items() if action
    ]


def xids_named(text: str) -> dict[int, Action | None]:
    """The Xids in a person's words or a health agent's, such as "Xid 48, 79" or NvidiaXID79Error. None: harmless."""
    codes = (int(code) for listed in _NAMED.findall(text) for code in re.findall(r"\d+", listed))
    return {code: _action(code, text) for code in codes}


def _action(code: int, message: str) -> Action | None:
    if code in _HARMLESS or (code in _NVLINK_5 and "nonfatal" in message.lower()):
        return None
    if code == xids.RECOVERY_ACTION and (found := re.search(r"to 0x(\w+)", message)):
        return _RECOVERY_ACTIONS.get(found[1], Action.UNKNOWN)
    return next((action for action, codes in _CODES.items() if code in codes), Action.UNKNOWN)
