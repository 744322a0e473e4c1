"""Turns a live pool's gate on or off, so that its nodes stay in service. A cloud taints them along with new ones."""

from __future__ import annotations

from collections.abc import Collection

from .._core.errors import some
from .._core.inputs import Json, refuse
from .._core.operations import Operation
from .._core.run import Run
from .._harm.jobs import is_job
from .._kube import gate
from .._kube.client import KubeClient
from .._kube.components import qualified_name
from .._kube.drain import pods_on
from .._model.pool import Pool
from .nodes import PoolNodes
from .rules import ChangeClass, FieldRule, Rules

GATE_RULE = FieldRule(ChangeClass.IN_PLACE, doc="It is stored as a taint of the pool.", default="V(false)")
IN_SERVICE = "It was in service before the gate was turned on."


def check_gate(pool: Pool, rules: Rules) -> None:
    if pool.fields.gate and not pool.gpu and rules.removes_machines:
        raise refuse(f"pool '{pool.name}': gate", "is set, and its machines have no GPU to test", "Remove the field.")


def turning_gate(update: Operation, live: Pool, is_on: bool, nodes: PoolNodes, run: Run) -> Operation:
    """The cloud's update, with the nodes marked before it. If the run is killed, the gate's pods go by those marks."""
    kube, before = nodes.connect(), nodes.nodes_of(live)
    if not is_on:
        warn_of_failed(before, run)
    for node in before:
        if is_on or gate.gate_of(node):
            gate.lift(kube, node, run, IN_SERVICE if is_on else "The gate was turned off.")
    yield from update
    after = nodes.listed(live)
    if is_on:
        closed = [node for node in after if gate.gate_of(node)]
        # By uid, as the machine that a roll brings can have the name of the one that it replaces.
        known = {node["metadata"].get("uid") for node in before}
        busy = nodes_with_jobs(kube, [qualified_name(node) for node in closed])
        for node in closed:
            if node["metadata"].get("uid") in known or qualified_name(node) in busy:
                gate.lift(kube, node, run, IN_SERVICE)
    else:
        for node in after:
            gate.erase(kube, node, run)


def nodes_with_jobs(kube: KubeClient, names: Collection[str]) -> set[str]:
    return {pod["spec"]["nodeName"] for pod in pods_on(kube, names, is_job)}


def warn_of_failed(nodes: Collection[Json], run: Run) -> None:
    if failed := [qualified_name(node) for node in nodes if (gate.gate_of(node) or gate.Gate()).state == gate.FAILED]:
        run.warn(opened_though_failed(failed))


def opened_though_failed(names: list[str]) -> str:
    return f"Without the gate, jobs can land on {some(names)}, which failed it. Cordon or repair such nodes."
