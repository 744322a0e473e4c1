"""The release's values, as one pure function of the cluster's facts and the pools."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

from ..._core import pins
from ..._core.inputs import Json
from ..._core.markers import OWNER_LABEL
from ..._core.runtimes import KUBEADM, RUNTIMES, TALOS
from ..._core.taints import Taint, missing_tolerations, parse_taints
from ..._kube.components import Component
from ..._model.node_labels import PLUGIN_CONFIG_LABEL, sharing_labels
from .. import manifests
from ..facts import DEPLOY_PREFIX, Facts
from ..owners import Decision, OwnerResolver, Party
from ..pools import PoolWithNodes
from ..request import StackRequest
from . import chart, drivers, images
from .choice import kept_pools, layers_of, operator_layers
from .merge import at, lookup, merged, variables
from .release import NOTES_KEY, OLD_LAYOUT, ONE_OWNER, PoolRecord, Record

_DEFAULT_CONFIG = "gpuready-whole-gpus"
_WHOLE_GPUS = '{"version": "v1"}'


class Need(StrEnum):
    """Something that a pool asks of the values. It stays in the record, as undoing it would restart drivers."""

    LEGACY_DRIVER = "legacy_driver"
    SUSE_DRIVER = "suse_driver"
    DRIVER_PER_SYSTEM = "driver_per_system"  # only in the old layout
    NO_CDI = "no_cdi"
    MIG = "mig"
    MIG_REBOOT = "mig_reboot"
    CONTROLLERS_ON_GPU_NODES = "controllers_on_gpu_nodes"


def make_record(
    decisions: Sequence[Decision], undecided: Sequence[PoolWithNodes], resolver: OwnerResolver, runtime_class: Json
) -> Record:
    """The record of all that the values depend on, from this run and from earlier ones."""
    earlier = resolver.facts.record
    operated = [each for each in decisions if each.operated]
    pools = kept_pools(decisions, resolver) | {
        each.pool.name: _pool_record(each.pool, layers_of(each), _in_image(each), earlier) for each in decisions
    }
    # The operator finds GPUs by itself. If it does on one of these pools, the next run has nothing to add.
    layers = sorted(operator_layers(decisions, resolver))
    pools = {pool.name: _pool_record(pool, layers, [], earlier) for pool in undecided} | pools
    shared = (each.pool.view.sharing for each in decisions if each.operated or _has_joined_nodes(each, resolver))
    configs = {
        sharing_labels(s)[PLUGIN_CONFIG_LABEL]: manifests.plugin_config(s) for s in shared if s and s.method != "mig"
    }
    needs = {*earlier.needs, *map(str, _needs(decisions, resolver))}
    if not resolver.keeps_old_layout:
        needs -= {Need.DRIVER_PER_SYSTEM, Need.NO_CDI}
        if _does_without_cdi(operated, layers, earlier):
            needs.add(str(Need.NO_CDI))
    return Record(
        version=OLD_LAYOUT if resolver.keeps_old_layout else ONE_OWNER,
        chart=resolver.request.chart.identity(),
        pools=pools,
        # Nodes keep a taint or a config's label for a while after their pool has dropped it, so these only grow.
        taints=list(dict.fromkeys([*earlier.taints, *map(str, resolver.request.taints)])),
        plugin_configs={**earlier.plugin_configs, **configs},
        runtime=next(iter(distributions(operated)), earlier.runtime or _usual_distribution(resolver)),
        needs=sorted(needs),
        runtime_class=runtime_class,
    )


def _has_joined_nodes(decision: Decision, resolver: OwnerResolver) -> bool:
    """Whether a pool of the plain plugin has nodes that the operator took as they joined, and may keep."""
    plugin = Component.DEVICE_PLUGIN
    is_plain = decision.party(plugin) is Party.COLLECTION
    return is_plain and any(resolver.facts.operator_runs(plugin, node) for node in decision.pool.nodes)


def _does_without_cdi(operated: Sequence[Decision], layers: Sequence[str], earlier: Record) -> bool:
    """Whether CDI is off, for hosts whose own toolkit is the default runtime of a containerd that may ignore it."""
    pools = [each.pool for each in operated]
    if Component.TOOLKIT in layers or any(pool.described and not pool.view.nvidia_default_runtime for pool in pools):
        return False
    is_known = all(pool.view.nvidia_default_runtime for pool in pools)
    return Need.NO_CDI in earlier.needs or (is_known and any(pool.may_ignore_cdi for pool in pools))


def _pool_record(pool: PoolWithNodes, layers: list[str], in_image: list[str], earlier: Record) -> PoolRecord:
    closed = (key for key, value in pool.view.labels.items() if value == "false")
    fences = sorted(key for key in closed if key.startswith(DEPLOY_PREFIX))
    before = earlier.pools.get(pool.name)
    if before and before.in_cloud and not pool.described:
        return replace(before, layers=layers, terms=pool.terms, fences=sorted({*before.fences, *fences}))
    return PoolRecord(layers, pool.terms, fences, pool.described, pool.mig_by_provider, in_image)


def _in_image(decision: Decision) -> list[str]:
    return [
        str(layer) for layer in chart.SECTIONS if decision.pool.described and decision.own_party(layer) is Party.IMAGE
    ]


def chart_values(
    record: Record, request: StackRequest, facts: Facts, extension_values: Sequence[Json], counters: str
) -> Json:
    """The collection's values, with the extensions', the mirror's and the user's merged over them in that order."""
    layers = {layer for pool in record.pools.values() for layer in pool.layers}
    if not request.dcgm_exporter:
        layers.discard(Component.DCGM_EXPORTER)
    ours = merged(
        *(at(f"{section}.enabled", layer in layers) for layer, section in chart.SECTIONS.items()),
        # We apply the CRDs. The chart's hook for that hangs when its pod cannot run.
        {"operator": {"upgradeCRD": False, "labels": {OWNER_LABEL: "nvidia_gpu_operator"}}},
        at("nfd.enabled", not facts.other_nfd),
        *_tolerations(record),
        _driver(record),
        variables("driver", request.proxy),
        _runtime(record),
        at("cdi.enabled", False)
        if Need.NO_CDI in record.needs and not lookup(request.operator_values, "toolkit.enabled")
        else {},
        *_sharing(record),
        *_exporter(counters),
        *images.replacements(request),
        *extension_values,
    )
    return merged(ours, *images.mirrored(ours, request.mirror), request.operator_values)


def sealed_values(values: Json, record: Record) -> Json:
    """The values as they go to Helm: with the record, and with the digests that make a change take effect."""
    values = merged(values, _restart_for_users_configs(values, record))
    # Helm does not always store a null, so only the digest shows that one came or went.
    digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
    return {**values, NOTES_KEY: {"record": record.text(), "digest": f"sha256-{digest}"}}


def distributions(operated: Sequence[Decision]) -> list[str]:
    """The distributions on which the operator sets up the runtime, or failing that all that it runs on."""
    with_toolkit = [each for each in operated if each.party(Component.TOOLKIT) is Party.OPERATOR]
    return sorted({name for each in with_toolkit or operated for name in each.pool.distributions})


def _usual_distribution(resolver: OwnerResolver) -> str:
    return next((node.distribution for node in resolver.facts.nodes), KUBEADM.distribution)


def _needs(decisions: Sequence[Decision], resolver: OwnerResolver) -> Iterator[Need]:
    operated = [each for each in decisions if each.operated]
    driven = [each.pool for each in operated if each.party(Component.DRIVER) is Party.OPERATOR]
    if any(map(drivers.needs_legacy_branch, driven)):
        yield Need.LEGACY_DRIVER
    if any(drivers.is_suse(system) for pool in driven for system in drivers.systems_of(pool)):
        yield Need.SUSE_DRIVER
    for pool in (each.pool for each in operated):
        if pool.sharing_needs_operator and pool.view.sharing and pool.view.sharing.method == "mig":
            # A virtual machine cannot reset its GPUs to turn MIG on.
            yield from (Need.MIG, Need.MIG_REBOOT) if pool.described else (Need.MIG,)
    if not _has_untainted_node(resolver):
        yield Need.CONTROLLERS_ON_GPU_NODES


def _has_untainted_node(resolver: OwnerResolver) -> bool:
    """Whether a node admits any pod, once the nodes have their pools' taints."""
    pools = resolver.request.pools
    taint_sets: list[Sequence[Taint]] = [
        [
            *node.lasting_taints,
            *(taint for pool in pools if pool.holds(node.name, node.labels) for taint in pool.stack_taints),
        ]
        for node in resolver.facts.nodes
    ]
    taint_sets += [pool.taints for pool in pools if pool.count and pool.has_gpus is False]
    return any(not any(taint.blocks_scheduling for taint in taints) for taints in taint_sets)


def _tolerations(record: Record) -> Iterator[Json]:
    taints = parse_taints(list(record.taints), "the release's taints")
    for section, defaults in chart.DAEMON_TOLERATIONS.items():
        yield at(f"{section}.tolerations", [*defaults, *missing_tolerations(taints, defaults)])
    for section, defaults in chart.CONTROLLER_TOLERATIONS.items():
        wanted = [manifests.USUAL_TAINT, *taints] if Need.CONTROLLERS_ON_GPU_NODES in record.needs else []
        yield at(f"{section}.tolerations", [*defaults, *missing_tolerations(wanted, defaults)])


def _driver(record: Record) -> Json:
    driver: Json = {}
    if Need.LEGACY_DRIVER in record.needs:
        driver["version"] = pins.LEGACY_DRIVER_VERSION
    if Need.SUSE_DRIVER in record.needs:
        branch = driver.get("version", drivers.DEFAULT_VERSION).partition(".")[0]
        driver |= {"repository": pins.SUSE_DRIVER_REPOSITORY, "usePrecompiled": True, "version": branch}
    if Need.DRIVER_PER_SYSTEM in record.needs:
        driver["nvidiaDriverCRD"] = {"enabled": True}
    return {"driver": driver}


def _runtime(record: Record) -> Json:
    if record.runtime == TALOS.distribution:
        return at("hostPaths.driverInstallDir", "/usr/local")
    return variables("toolkit", dict(RUNTIMES.get(record.runtime, KUBEADM).toolkit_env))


def _sharing(record: Record) -> Iterator[Json]:
    # Unasked, the MIG manager would turn MIG off where someone else has set it up.
    yield at("migManager.enabled", Need.MIG in record.needs)
    if Need.MIG_REBOOT in record.needs:
        yield variables("migManager", {"WITH_REBOOT": "true"})
    if record.plugin_configs:
        # An entry is named after its content. A change is then a new label, which restarts that node's plugin only.
        data = {_DEFAULT_CONFIG: _WHOLE_GPUS, **record.plugin_configs}
        config = {"create": True, "name": "gpuready-device-plugin", "default": _DEFAULT_CONFIG, "data": data}
        yield at("devicePlugin.config", config)


def _restart_for_users_configs(values: Json, record: Record) -> Json:
    """Values that restart the plugin when a user's config changes, which it does not notice."""
    data = lookup(values, "devicePlugin.config.data")
    ours = {_DEFAULT_CONFIG: _WHOLE_GPUS, **record.plugin_configs}
    theirs = {name: text for name, text in data.items() if ours.get(name) != text} if isinstance(data, dict) else {}
    return variables("devicePlugin", manifests.restart_on_change(json.dumps(theirs, sort_keys=True)) if theirs else {})


def _exporter(counters: str) -> Iterator[Json]:
    # The chart's ServiceMonitor lacks the labels by which a Prometheus selects, and would double ours.
    yield at("dcgmExporter.serviceMonitor.enabled", False)
    if counters:
        yield at("dcgmExporter.config.name", manifests.COUNTERS_NAME)
        yield variables("dcgmExporter", manifests.restart_on_change(counters))
