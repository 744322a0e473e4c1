"""The steps that bring a live cluster to its stated settings."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ..._clusters.plan import EVERYONE, IRREVERSIBLE, ClusterStep, open_api, setting
from ..._clusters.request import ClusterRequest
from ..._core.errors import some
from ..._core.inputs import Json, refuse
from ..._core.versions import major_minor
from ..._plan.fields import arrow
from ..._plan.model import Field
from ..._plan.writes import updated
from .cluster import EksCluster
from .cluster_options import ClusterOptions
from .control_plane import ControlPlane
from .network import Network
from .support import Support

API_RANGES = "eks_public_access_cidrs"


def plan_changes(
    cluster: EksCluster, request: ClusterRequest, options: ClusterOptions, plane: ControlPlane, support: Support
) -> list[ClusterStep]:
    _check_fixed(cluster, request, options)
    return [
        *_tagging(cluster, options, plane),
        *_upgrade(cluster, request, options, plane, support),
        *_access(cluster, options, plane),
    ]


def _check_fixed(cluster: EksCluster, request: ClusterRequest, options: ClusterOptions) -> None:
    def differs(option: str, live: str) -> Exception:
        cause = f"differs from the cluster's ({live}), and is set only at creation"
        return refuse(request.where(option), cause, "Leave it out, or create another cluster.")

    role = cluster.description["roleArn"]
    if options.role not in (None, role, role.rpartition("/")[2]):
        raise differs("role", role)
    if options.subnets and set(options.subnets) != set(cluster.network["subnetIds"]):
        raise differs("subnets", ", ".join(cluster.network["subnetIds"]))
    if options.vpc_cidr:
        for vpc in Network(cluster).inside(cluster.network["vpcId"], "vpcs", "Vpcs"):
            if vpc["CidrBlock"] != options.vpc_cidr:
                raise differs("vpc_cidr", vpc["CidrBlock"])


def _tagging(cluster: EksCluster, options: ClusterOptions, plane: ControlPlane) -> Iterator[ClusterStep]:
    live = cluster.description.get("tags") or {}
    if tags := {key: value for key, value in (options.tags or {}).items() if live.get(key) != value}:
        changes = tuple(setting(f"tags.{key}", live.get(key), value) for key, value in tags.items())
        edit = updated("cluster", cluster.name, says=f"tags {some(list(tags))}")
        yield ClusterStep(
            writes=(edit,), description="tag the cluster", operation=partial(plane.tag, tags), changes=changes
        )


def _upgrade(
    cluster: EksCluster, request: ClusterRequest, options: ClusterOptions, plane: ControlPlane, support: Support
) -> Iterator[ClusterStep]:
    running, wanted = cluster.description["version"], options.version
    if wanted is None or wanted == running:
        return
    major, minor = major_minor(running)
    following = f"{major}.{minor + 1}"
    if wanted != following:
        raise refuse(
            f"{request.title}: version",
            f"is {wanted}, but the cluster runs {running}, and EKS only moves up, one minor version at a time",
            f'Give "{running}", or "{following}" and then bring the pools along.',
        )
    support.require_offered(wanted, request)
    yield ClusterStep(
        description=f"upgrade the control plane from {running} to {wanted}",
        operation=partial(
            plane.update, "update_cluster_version", f"started the upgrade to {wanted}", lambda: {"version": wanted}
        ),
        changes=(setting("version", running, wanted),),
        writes=(updated("cluster", cluster.name, says=f"version {running} -> {wanted}").flagged(IRREVERSIBLE),),
    )


def _access(cluster: EksCluster, options: ClusterOptions, plane: ControlPlane) -> Iterator[ClusterStep]:
    live = cluster.network
    settings = (
        ("public_access", live["endpointPublicAccess"], options.public_access),
        ("public_access_cidrs", tuple(sorted(live.get("publicAccessCidrs") or ())), options.public_access_cidrs),
    )
    changes = tuple(setting(name, before, after) for name, before, after in settings if after not in (None, before))

    def request() -> Json:
        is_public = cluster.refresh()["resourcesVpcConfig"]["endpointPublicAccess"]
        return {"resourcesVpcConfig": {"endpointPublicAccess": is_public, **endpoint_access(options)}}

    if changes:
        done = "started changing who can reach the API"
        says = "; ".join(arrow(Field(each.field, each.before, each.after)) for each in changes)
        flags = [open_api(API_RANGES)] if is_open(live | endpoint_access(options)) else []
        yield ClusterStep(
            description="change who can reach the Kubernetes API",
            operation=partial(plane.update, "update_cluster_config", done, request),
            changes=changes,
            writes=(updated("cluster", cluster.name, says=says).flagged(*flags),),
        )


def is_open(access: Json) -> bool:
    """Whether anyone can reach an API that has these settings."""
    return bool(access["endpointPublicAccess"]) and EVERYONE in (access.get("publicAccessCidrs") or [EVERYONE])


def endpoint_access(options: ClusterOptions) -> dict[str, object]:
    """Who can reach the API, in EKS's words.

    Private access is always turned on, so that no limit on public access can cut the nodes off.
    """
    stated = {
        "endpointPublicAccess": options.public_access,
        "publicAccessCidrs": options.public_access_cidrs and list(options.public_access_cidrs),
    }
    return {"endpointPrivateAccess": True, **{name: value for name, value in stated.items() if value is not None}}
