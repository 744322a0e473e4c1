"""What a pool needs to use the GPU network of its machine type."""

from __future__ import annotations

from ..._core.errors import InputError
from ..._core.inputs import refuse
from ..._core.run import Run
from ..._core.versions import major_minor, version_numbers
from ..._model.pool import Fields
from ..._model.spec import PoolSpec
from ..._pools.provider import Wanted
from .fabrics import MANAGED, RDMA, TCPX, TCPXO, WITHOUT_PLUGIN, fabric_of
from .review import COS

FIRST_WITH_RDMA_INSTALLER = "1.36.2-gke.1368000"
# The first patch of each minor version that has the fabric. Any patch of another has it.
_FIRST_PATCHES = {
    TCPX: ("1.34.5-gke.1153000", "1.35.2-gke.1485000"),
    TCPXO: ("1.30.4-gke.1129000", "1.31.1-gke.2008000", "1.32.2-gke.1489001"),
}


def version_fault(spec: PoolSpec, fabric: str | None, version: str) -> InputError | None:
    for first in _FIRST_PATCHES.get(fabric or "", ()):
        if major_minor(first) == major_minor(version) and version_numbers(version) < version_numbers(first):
            cause = f"cannot use GPUDirect ({fabric}) on {version}"
            return refuse(f"pool '{spec.name}'", cause, f"Give the cluster and the pool {first} or later.")
    return None


def check(wanted: Wanted, fields: Fields, version: str, run: Run) -> None:
    """Refuses to make a pool unfit for its fabric, and warns of one that already is. `version` may be empty."""
    spec, live, fabric = wanted.spec, wanted.live, fabric_of(fields)
    if fault := _fault(spec, fields, fabric) or version_fault(spec, fabric, version):
        had_it = live and (
            _fault(spec, live.fields, fabric) or version_fault(spec, fabric, live.fields["gke.version"] or "")
        )
        if not had_it:
            raise fault
        run.warn(str(fault))
    if live:
        return
    if fields.get("gke.rdma_installer"):
        where = spec.where("gke.rdma_installer")
        if fabric != RDMA or fields["gke.image_type"] != COS:
            raise refuse(where, f"is on, but the pool has no RDMA networks on A3 Ultra or A4 with {COS}", "Remove it.")
        if version and version_numbers(version) < version_numbers(FIRST_WITH_RDMA_INSTALLER):
            cause = f"needs {FIRST_WITH_RDMA_INSTALLER}, but the pool would have {version}"
            raise refuse(where, cause, "Upgrade the cluster, or remove it for the collection's installer.")
    if fields.instance_type.startswith(WITHOUT_PLUGIN):
        run.warn(
            f"Pool '{spec.name}' gets no GPUDirect plugin, as the collection has none for {fields.instance_type}. "
            "For fast jobs across nodes, give it gke.networks and install Google's."
        )
    elif fabric in (TCPX, TCPXO) and fields["gke.networks"] == MANAGED:
        run.warn(
            f"The GPUDirect networks of pool '{spec.name}' are GKE's and have no names, so the stack's pod template "
            "asks for none of their interfaces. Claim them in your pods, or remove gke.networks."
        )


def _fault(spec: PoolSpec, fields: Fields, fabric: str | None) -> InputError | None:
    if fabric not in (TCPX, TCPXO) or (fields["gke.image_type"] == COS and not fields.sharing):
        return None
    obstacle = "shared GPUs" if fields.sharing else f"the image {fields['gke.image_type']}"
    next_step = f"Use whole GPUs on {COS}, or set gke.networks to [] to do without."
    return refuse(f"pool '{spec.name}'", f"cannot use GPUDirect ({fabric}) with {obstacle}", next_step)
