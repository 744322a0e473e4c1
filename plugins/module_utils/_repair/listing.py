"""With no node named: what would be repaired, and what is out for repair already."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.errors import some
from .._core.inputs import Json
from .._core.markers import REPAIRS_ANNOTATION
from .._core.nested import dig
from .._core.run import Run
from .._kube.client import KubeClient
from .._kube.drain import NODES
from .._kube.maintenance import REPAIR
from .._nodes.custody import MaintainedNode
from .._verify.programs.health import REPLACE
from .history import repeat_offence
from .mending import OUT_OF_SERVICE, UNCHANGED
from .replacements import Replacements
from .signs import Examination, in_words, least_step


def node_result(name: str, pool: str | None, action: str, state: str, reason: str, offence: str = "") -> Json:
    return {
        "name": name,
        "pool": pool,
        "action": action or None,
        "state": state,
        "reason": reason,
        "repeat_offender": offence or None,
    }


def candidates(kube: KubeClient, examination: Examination, run: Run, now: float) -> Iterator[Json]:
    pending = Replacements(kube, run).read()
    for name, each in pending.items():
        yield node_result(name, each.pool, REPLACE, OUT_OF_SERVICE, f"Its replacement is unfinished. {each.reason}")
    repaired = {node.name: node for node in kube.collect(NODES, _if_ever_repaired)[0]}
    shared: dict[tuple[str, ...], str] = {}  # so that a large pool is not gone through for each of its nodes
    for name in (name for name in examination.verdicts if name not in pending):
        signs, pool = examination.signs(name), examination.pool_of(name)
        record = examination.verdicts[name].context.node.maintenance
        offence = repeat_offence(repaired[name], now) if name in repaired else ""
        step = least_step(signs)
        if record and record.purpose == REPAIR:
            yield node_result(name, pool, record.awaits or record.step, OUT_OF_SERVICE, record.reason, offence)
        elif step or offence:
            key = (pool, *(sign.code for sign in signs))
            shared[key] = shared[key] if key in shared else examination.shared_fault(name)
            yield node_result(name, pool, "" if shared[key] else step, UNCHANGED, in_words(signs), offence)
    for fault in filter(None, shared.values()):
        run.warn(f"{fault}. The cause is then hardly in each machine, so none of them would be repaired.")
    if untested := [name for name in examination.health if not examination.is_tested(name)]:
        run.warn(f"The check health did not run on {some(untested)}. {examination.health[untested[0]].detail}")


def _if_ever_repaired(node: Json) -> MaintainedNode | None:
    return MaintainedNode.from_api(node) if dig(node, "metadata", "annotations", REPAIRS_ANNOTATION) else None
