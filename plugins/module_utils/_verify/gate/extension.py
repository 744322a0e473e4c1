"""The gate's part of the stack: for each pool with `gate`, the pods that test its new nodes and open them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core import pins
from ..._core.errors import GpuReadyError
from ..._core.inputs import refuse
from ..._core.markers import POOL_LABEL
from ..._core.nested import dig
from ..._kube.components import Component, component_of
from ..._kube.daemonsets import live_tolerations, widened_tolerations
from ..._kube.placement import pod_spec_of
from ..._model.platforms import driver_folder
from ..._stack.affinity import label_term
from ..._stack.extension import Contribution, Extension, StackContext
from ..._stack.facts import Facts
from ..._stack.gpu_operator.merge import lookup
from ..._stack.installed import is_gate
from ..._stack.manifests import USUAL_TAINT
from ..._stack.owners import Decision, Party
from ..._stack.pools import selects_node
from ..._stack.request import StackRequest
from . import rights
from .pod import Post, gate_daemonset, program

_NRI = "cdi.nriPluginEnabled"


def contribute(context: StackContext) -> Contribution:
    request = context.request
    live = {post.pool: (post, each) for each in filter(is_gate, context.facts.daemonsets) for post in [Post.read(each)]}
    gated = [each for each in context.decisions if each.pool.view.gate]
    # Only its provider can tell that a pool's new nodes come without the taint. Until then they need the gate's pod.
    ended = request.absent_pools | {pool.name for pool in request.pools if pool.provider and not pool.gate}
    posts = {name: post for name, (post, _) in live.items() if name not in ended}
    posts |= {each.pool.name: _post(each, context, posts.get(each.pool.name)) for each in gated}
    unseen = [pool.name for pool in context.undecided if pool.view.gate and pool.name not in posts]
    checked = Contribution(
        refusals=list(_refusals(gated, context)),
        images=[pins.CUDA_SAMPLE_IMAGE, pins.PYTHON_IMAGE] if unseen else [],
        warnings=[f"Pool '{name}' shows no GPUs, so its gate is not installed. State its gpu." for name in unseen],
    )
    if not posts:
        return checked
    sources, daemonsets = program(request.namespace), []
    for name, post in sorted(posts.items()):
        kept = live_tolerations(live[name][1] if name in live else None)
        daemonsets.append(gate_daemonset(post, sources, widened_tolerations(kept, [USUAL_TAINT, *request.taints])))
    return checked + Contribution(
        objects=[*rights.manifests(request.namespace), sources, *daemonsets],
        summary=[f"{each.pool.name} - gate - gpuready (new nodes must pass health and CUDA)" for each in gated],
    )


def _post(decision: Decision, context: StackContext, live: Post | None) -> Post:
    pool, view = decision.pool, decision.pool.view
    runtime_class = _runtime_class(decision, context.facts)
    if live and view.provider is None:  # a spec tells less than the provider did
        return replace(live, runtime_class=runtime_class)
    # A pod that came before the run that closes its node would take the node for one in service.
    is_yet_to_mark = view.provider is None and (view.nodes is not None or view.node_selector is not None)
    return Post(
        pool=pool.name,
        terms=[label_term({POOL_LABEL: pool.name})] if is_yet_to_mark else pool.terms,
        gpus=view.gpu.count if view.gpu and not view.has_mixed_types else 0,
        machine_type=view.instance_type or "",
        runtime_class=runtime_class,
        driver_folder=driver_folder(pool.samples[0].labels, view.provider),
    )


def _runtime_class(decision: Decision, facts: Facts) -> str:
    """Where the device plugin needs a RuntimeClass to see the GPUs, so does the probe."""
    party = decision.party(Component.DEVICE_PLUGIN)
    if party is Party.OTHER:
        plugins = (each for each in facts.daemonsets if component_of(each) is Component.DEVICE_PLUGIN)
        serving = [each for each in plugins if selects_node(each, decision.pool.samples[0])]
        return str(pod_spec_of(serving[0]).get("runtimeClassName", "")) if serving else ""
    return "nvidia" if party is Party.OPERATOR or decision.needs_runtime_class else ""


def _refusals(gated: list[Decision], context: StackContext) -> Iterator[GpuReadyError]:
    def refusal(pool: str, cause: str, way_out: str) -> GpuReadyError:
        return refuse(f"pool '{pool}': gate", f"would keep its nodes closed, as {cause}", f"{way_out}, or remove gate.")

    decided = {each.pool.name for each in gated}
    for pool in context.request.pools:
        if pool.gate and pool.provider and pool.name not in decided:
            yield refusal(pool.name, "nothing shows that they have GPUs", "State gpu: {model, count}")
    policies = [context.request.operator_values, dig(context.facts.policy, "spec")]
    for each in gated:
        if each.party(Component.DEVICE_PLUGIN) is Party.NOBODY:
            yield refusal(each.pool.name, "it waits for a device plugin, and they get none", "Give them one")
        elif each.party(Component.TOOLKIT) is Party.OPERATOR and any(lookup(spec or {}, _NRI) for spec in policies):
            yield refusal(each.pool.name, f"with {_NRI} its pod would see no GPU", "Turn that off")
    if gated and not context.request.offline and not _has_policies(context):
        cause = "needs admission policies, to hold its pods to their own nodes, and the cluster has none"
        yield refuse(f"pool '{min(decided)}': gate", cause, "Upgrade to Kubernetes 1.30 or later, or remove gate.")


def _has_policies(context: StackContext) -> bool:
    served = (context.cluster.get(rights.POLICY.root) or {}).get("resources", ())
    return any(each["name"] == rights.POLICY.plural for each in served)


def _has_kinds(request: StackRequest, facts: Facts) -> bool:
    return not request.present or any(pool.gate for pool in request.pools) or any(map(is_gate, facts.daemonsets))


EXTENSION = Extension(contribute=contribute, kinds=rights.KINDS, has_kinds=_has_kinds)
