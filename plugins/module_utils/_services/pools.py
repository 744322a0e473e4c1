"""The logic of gpu_node_pool and gpu_node_pool_info."""

from __future__ import annotations

from collections.abc import Sequence

from .._cloud_api.pools import CloudPools
from .._clusters.reconcile import ObservedCluster
from .._core.errors import some
from .._core.inputs import Json, refuse
from .._core.run import Run
from .._kube.access import other_route
from .._model.pool import Pool
from .._model.spec import parse_pools
from .._pools.export import export_pools
from .._pools.inventory_file import inventory_text, save_new
from .._pools.nodes import PoolNodes
from .._pools.provider import Provider
from .._pools.reconcile import Reconciler
from .._pools.report import as_listed, newest_of_each_name, pool_result, pool_spec
from .._pools.request import PoolRequest
from .._pools.rules import fit_to_provider
from .identity import Binding
from .providers import PROVIDERS


def ensure_pools(params: Json, run: Run) -> Json:
    entry = PROVIDERS[params["provider"]]
    request = PoolRequest.from_params(params, entry.rules)
    checks = _check_options(params, request)
    provider = bound_provider(params, run)

    def access() -> Json:
        return other_route(params) or provider.cluster_access()

    def prove(pools: Sequence[Pool]) -> None:
        from .verify import check_workloads  # with all of the stack, which most runs on pools do not need

        check_workloads(checks | access() | {"pools": list(map(pool_result, pools))}, run)

    nodes = PoolNodes(access, run, other_route=bool(params.get("kubeconfig")))
    return Reconciler(request, provider, nodes, run, prove).reconcile()


def _check_options(params: Json, request: PoolRequest) -> Json:
    """The options of the rollout's checks. A wrong one must not show only after the first pool has rolled."""
    if not (request.rollout and request.rollout.checks):
        return {}
    from .verify import checked_options

    return checked_options(params.get("check_options"), request.rollout.checks) | {"checks": [*request.rollout.checks]}


def describe_pools(params: Json, run: Run) -> Json:
    entry = PROVIDERS[params["provider"]]
    specs = fit_to_provider(parse_pools(params.get("pools")), entry.rules)
    provider = bound_provider(params, run)
    generations = provider.list_pools()
    pools = newest_of_each_name(generations)
    result = {
        "pools": as_listed(specs, generations, provider.rules) if specs else [pool_result(pool) for pool in pools],
        "specs": [pool_spec(pool, provider.rules) for pool in pools],
    }
    if params.get("inventory_host") or params.get("save_as"):
        return result | _imported(params, provider, generations, run)
    return result


def _imported(params: Json, provider: Provider, pools: list[Pool], run: Run) -> Json:
    host, path = params.get("inventory_host") or params.get("cluster"), params.get("save_as")
    if not host:
        raise refuse("the task", "has save_as, and names no host for the inventory", "Give inventory_host.")
    entries = export_pools(provider, pools)
    text = run.masked(inventory_text(host, entries))
    for entry in entries:
        for note in entry.notes:
            run.warn(f"In pool '{entry.spec['name']}' of {host}: {note}" if entry.is_usable else f"In {host}: {note}")
    if not path:
        return {"inventory": text}
    changed = save_new(path, text, check_mode=run.check_mode)
    names = some([entry.spec["name"] for entry in entries if entry.is_usable]) or "none"
    run.progress(
        f"{'would write' if run.check_mode else 'wrote'} {path}" if changed else f"{path} is up to date",
        f"pools {names}",
    )
    return {"inventory": text, "changed": changed}


def bound_provider(params: Json, run: Run) -> Provider:
    """The provider's adapter, once its cluster is known to be the one that the options mean."""
    provider = PROVIDERS[params["provider"]].pools(params, run)
    binding = Binding(params, run)
    if isinstance(provider, CloudPools) and binding.has_claims:
        observed = ObservedCluster.read(provider.cluster)
        if observed.live:
            binding.require(observed.reader, observed.live)
        else:
            binding.require_absence(creating=False)
    return provider
