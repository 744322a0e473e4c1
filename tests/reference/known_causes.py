"""The page of known causes, from the doctor's table."""

import re
from collections.abc import Iterator

from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.findings import Fix
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.known.model import (
    Fault,
    KnownCause,
    Platform,
    Rank,
    Where,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.known.table import SECTIONS, TABLE

from tests.reference.markdown import code

_PLACES = {
    Where.ANYWHERE: "anywhere",
    Where.STACK: "any pod of the stack",
    Where.DRIVER: "the driver's pod",
    Where.TOOLKIT: "the toolkit's pod",
    Where.VALIDATOR: "the validator",
    Where.PLUGIN: "the device plugin",
    Where.MIG: "the MIG manager",
    Where.DRA: "the DRA driver",
    Where.EXPORTER: "DCGM or its exporter",
    Where.DISCOVERY: "Node Feature Discovery",
    Where.OPERATOR: "the GPU Operator",
    Where.WORKLOAD: "a workload",
    Where.OUT_OF_MEMORY: "a workload that was killed for memory",
    Where.START: "a pod's events or status",
    Where.CLUSTER: "a node's conditions or an autoscaler's events",
    Where.HOST: "the host's kernel log",
}
_PLATFORMS = ("Bottlerocket", "Talos", "OpenShift", "k3s", "RKE2", "k0s", "MicroK8s", "kind", "WSL", "Jetson")


def page() -> Iterator[str]:
    yield "# Known causes"
    yield (
        f"The doctor and `verify` look for these {len(TABLE)} causes in logs, events and statuses. Search this page "
        "for the words that you see. They match within a line and in any case, and `...` stands for any text. Where a "
        "log has several, a root cause wins over its consequences. With none, the doctor quotes the first line of the "
        "gravest kind: NCCL's warning, a panic, an exception, an error."
    )
    yield (
        "A cause without a code keeps the [finding](findings.md) of what fails, such as `toolkit_crashing`. A fix's "
        "command stops no job; a step that would is left to its comment. A source is the program, guide or report "
        "behind the row. The rows are model-written and tested against sample lines; the fixes were not run on GPUs."
    )
    for heading, rows in SECTIONS.items():
        yield f"## {heading}"
        for row in rows:
            yield f"### {code(row.name)}"
            yield _plain(row.cause)
            yield "\n".join(f"- {fact}" for fact in _facts(row))


def _facts(row: KnownCause) -> Iterator[str]:
    yield f"Seen ({', '.join(_places(row.where))}): {', '.join(map(_literal, row.signs))}"
    if row.versions:
        yield f"Versions: {row.versions}"
    if row.rank is Rank.WAITING:
        yield "A healthy start prints it too, so it counts only when it lasts."
    if row.rank is Rank.KIND:
        yield "It counts only in the line that ended a program, and only if no other cause is found."
    if row.over_by:
        yield f"Not before a line with: {', '.join(map(_literal, row.over_by))}"
    yield f"Fix{' (the pod is at fault, not the node)' if row.fault is Fault.POD else ''}: {_fix(row.fix)}"
    for platforms, advice in row.on.items():
        yield f"On {', '.join(map(_platform, platforms))}: {_plain(advice.cause)} {_fix(advice.fix)}".replace("  ", " ")
    finding = f"Code: [{code(row.code)}](findings.md#{row.code}). " if row.code else ""
    yield f"{finding}[Source]({row.source})"


def _places(where: Where) -> Iterator[str]:
    for place, words in _PLACES.items():
        if place in where:
            where &= ~place
            yield words


def _platform(platform: Platform) -> str:
    return next((name for name in _PLATFORMS if name.upper() == platform.name), str(platform.name))


def _fix(fix: Fix) -> str:
    command, _, note = fix.line(["NODE"]).partition("  # ")
    return f"{code(command)}: {_plain(note)}."


def _literal(text: str) -> str:
    return f"`` {text} ``" if "`" in text else code(text)


def _plain(text: str) -> str:
    return re.sub(r"[*<]", r"\\\g<0>", text)
