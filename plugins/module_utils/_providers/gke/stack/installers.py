"""Decides which DaemonSets GKE's pools get. One that someone else installed is used, not doubled."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...._core.inputs import Json
from ...._harm.model import Disruption, Restart, pools_of
from ...._harm.restarts import names_of
from ...._kube.components import qualified_name
from ...._kube.placement import pod_spec_of
from ...._model.view import PoolView
from ...._stack.extension import StackContext
from ...._stack.facts import StackNode
from ...._stack.installed import STACK
from ...._stack.pools import selects_node
from ..fabrics import RDMA, TCPX, TCPXO
from ..labels import GPUDIRECT, INSTALLERS
from . import daemonsets
from .releases import OPTION, NcclRelease, release_of, version_option
from .users import for_users, gke_pools, unlisted_users


@dataclass(frozen=True)
class _Installer:
    """A DaemonSet that some pools may need, and how to know one that is there."""

    title: str
    manifest: Json
    pools: list[PoolView]
    name_prefix: str  # of ours, in any release
    signs: str  # of anyone's, in its images
    release: NcclRelease | None = None


@dataclass
class Installers:
    objects: list[Json] = field(default_factory=list)
    disruptions: list[Disruption] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)


def plan_installers(context: StackContext, with_nccl: bool) -> Installers:
    plan = Installers()
    for installer in _candidates(context, with_nccl):
        alike = [each for each in context.facts.daemonsets if re.search(installer.signs, _images(each))]
        ours = [
            each for each in alike if STACK.owns(each) and each["metadata"]["name"].startswith(installer.name_prefix)
        ]
        # GKE's own have the same images, but serve only the pools that leave their driver or NCCL plugin to GKE.
        others = [each for each in alike if not STACK.owns(each) and not daemonsets.is_gkes_own(each)]
        users = {pool.name for pool in installer.pools} | unlisted_users(ours, context.request)
        nodes = [node for node in context.facts.nodes if any(selects_node(each, node) for each in ours)]
        if others and not ours:
            plan.summary += [f"{installer.title} - {qualified_name(others[0])} supplies it"] * bool(users)
        elif users or nodes:
            plan.objects.append(for_users(installer.manifest, users))
            plan.summary.append(f"{installer.title} - gpuready ({', '.join(sorted(users)) or 'for nodes that remain'})")
            if installer.release and nodes:
                plan.disruptions += _release_swap(installer, installer.release, ours, nodes, context.request.pools)
    return plan


def _candidates(context: StackContext, with_nccl: bool) -> Iterator[_Installer]:
    pools = gke_pools(context.request)
    for driver, version in INSTALLERS.items():
        manifest = daemonsets.driver_installer(version)
        users = [pool for pool in pools if pool.details.get("driver") == driver]
        yield _Installer(f"driver installer ({version})", manifest, users, _name(manifest), "cos-nvidia-installer")
    if not with_nccl:
        return
    for fabric in (TCPX, TCPXO, RDMA):
        release = release_of(fabric, context.request.settings[OPTION])
        users = [pool for pool in pools if pool.fabric == fabric and not pool.details.get("rdma_installer")]
        manifest = daemonsets.nccl_installer(release, _has_gkes_rdma_installer(context))
        prefix = daemonsets.installer_prefix(fabric)
        yield _Installer(f"NCCL plugin {fabric}", manifest, users, prefix, f"gpudirect-{fabric}/nccl-plugin", release)
    manifest = daemonsets.device_injector()
    users = [pool for pool in pools if pool.fabric in (TCPX, TCPXO)]
    yield _Installer("device injector", manifest, users, _name(manifest), "nri-device-injector")


def _has_gkes_rdma_installer(context: StackContext) -> bool:
    """Whether any pool has it, or had: one that is not listed may just have no node."""
    ours = (each for each in context.facts.daemonsets if STACK.owns(each))
    return (
        any(pool.details.get("rdma_installer") for pool in gke_pools(context.request))
        or any(GPUDIRECT in node.labels for node in context.facts.nodes)
        or any(GPUDIRECT in str(pod_spec_of(each).get("affinity")) for each in ours)
    )


def _release_swap(
    installer: _Installer, release: NcclRelease, ours: list[Json], nodes: list[StackNode], pools: Sequence[PoolView]
) -> Iterator[Disruption]:
    """The change to another release of an NCCL plugin, if the installer is one."""
    if _name(installer.manifest) in map(_name, ours):
        return
    live = pod_spec_of(ours[0])["initContainers"][-1]["image"].rpartition(":")[2]
    what = (
        f"Unless you set {version_option(release.fabric)} to {live} in the stack's option gke, the {installer.title} "
        f"goes to {release.plugin}. That swaps the libraries under running jobs, whose sidecars no longer match"
    )
    restart = Restart(names_of(ours), names_of([installer.manifest]))
    names = [node.name for node in nodes]
    yield Disruption(what=what, pools=pools_of(nodes, pools), nodes=names, strict=True, restart=restart)


def _name(daemonset: Json) -> str:
    return str(daemonset["metadata"]["name"])


def _images(daemonset: Json) -> str:
    spec = pod_spec_of(daemonset)
    return " ".join(each["image"] for each in (*spec.get("initContainers", ()), *spec["containers"]))
