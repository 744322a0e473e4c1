"""The combinations of a pool's fields that GKE would refuse, or that would leave its GPUs unusable."""

from __future__ import annotations

from dataclasses import replace

from ..._core.inputs import refuse
from ..._core.run import Run
from ..._model.pool import Fields, Pool
from ..._model.sharing import check_sharing
from ..._model.spec import PoolSpec
from ..._pools.provider import Wanted
from .bodies import node_labels
from .cluster import raw_of
from .inheritance import upgrade_strategy
from .labels import ADDED_TAINTS, GPU_TAINT, INSTALLERS

COS = "COS_CONTAINERD"
_MOST_LABEL_CHARACTERS = 1024


def without_gkes_taints(pool: Pool, spec: PoolSpec, run: Run) -> Pool:
    """The pool without the stated taints that GKE's own satisfy.

    Sent beside those, they would be refused as a duplicate.
    """
    added = set(ADDED_TAINTS) & set(pool.provider_taints)
    taints = tuple(taint for taint in pool.fields.taints if taint not in added)
    pool = replace(pool, fields=pool.fields.replace(taints=taints))
    stated = next((taint for taint in taints if taint.identity == GPU_TAINT.identity), None)
    if not pool.fields.gpu:
        return pool
    if GPU_TAINT in pool.provider_taints:
        if stated and stated in spec.fields.taints and stated.value not in ("", GPU_TAINT.value):
            cause = f"has {stated}, but GKE gives a GPU pool {GPU_TAINT}, and a node holds only one of them"
            raise refuse(spec.where("taints"), cause, "Remove it, or use the value 'present'.")
        return replace(pool, fields=pool.fields.replace(taints=tuple(taint for taint in taints if taint != stated)))
    if not any(taint.blocks_scheduling for taint in taints):
        run.warn(
            f"GPU pool '{pool.name}' has no taint, so pods that need no GPU can fill it. GKE adds one only when a "
            f"pool is created beside one without GPUs. Add {GPU_TAINT} to its taints."
        )
    return pool


def check_pool(pool: Pool, wanted: Wanted) -> None:
    """Refuses the combinations of fields that cannot work. What a live pool already has is never held against it."""
    spec, fields = wanted.spec, pool.fields

    def changes(*names: str) -> bool:
        return not wanted.live or any(fields.get(name) != wanted.live.fields.get(name) for name in names)

    if changes("sharing"):
        check_sharing(fields.gpu, fields.sharing, spec.where("sharing"))
    if changes("gke.driver", "gke.device_plugin", "gke.image_type", "sharing"):
        _check_driver(spec, fields)
    can_roll = fields["gke.max_surge"] + fields["gke.max_unavailable"] or upgrade_strategy(raw_of(pool).body) != "SURGE"
    if changes("gke.max_surge", "gke.max_unavailable") and not can_roll:
        raise refuse(spec.where("gke.max_surge"), "and gke.max_unavailable are both 0", "Raise one of them.")
    if fields.get("gke.location_policy") and not fields.autoscaling:
        raise refuse(spec.where("gke.location_policy"), "steers the autoscaler, which is off", "Remove it.")
    if sum(len(key + value) for key, value in node_labels(pool).items()) > _MOST_LABEL_CHARACTERS and changes("labels"):
        cause = f"come to more than GKE's {_MOST_LABEL_CHARACTERS} characters"
        raise refuse(spec.where("labels"), cause, "Use fewer or shorter ones.")
    if changes("zones"):
        _check_placement(spec, fields)


def _check_driver(spec: PoolSpec, fields: Fields) -> None:
    if not fields.gpu:
        for name in spec.fields.keys() & {"gke.driver", "gke.device_plugin"}:
            raise refuse(spec.where(name), "is set, but the pool has no NVIDIA GPUs", "Remove it.")
        return
    driver, image, where = fields["gke.driver"], fields["gke.image_type"], spec.where("gke.driver")
    if image != COS and driver not in ("default", "none"):
        raise refuse(where, f"is {driver}, which needs the image {COS}", "Use default, or change gke.image_type.")
    if not fields["gke.device_plugin"] and driver not in ("none", *INSTALLERS):
        cause = f"is {driver}, which GKE installs only together with its own device plugin"
        raise refuse(where, cause, "Use installer, or none for the GPU Operator's driver.")
    sharing = fields.sharing
    if fields["gke.device_plugin"] and driver in INSTALLERS and sharing and sharing.method == "mig":
        raise refuse(where, f"is {driver}, which does not partition GPUs for MIG", "Use default or latest.")
    if driver == "none" and not fields["gke.device_plugin"] and (image == COS or fields["gke.secure_boot"]):
        raise refuse(
            where,
            "is none, which leaves the driver to the GPU Operator, and that needs Ubuntu without Secure Boot",
            "Use the driver installer, or set gke.image_type to UBUNTU_CONTAINERD and gke.secure_boot to false.",
        )


def _check_placement(spec: PoolSpec, fields: Fields) -> None:
    if fields.get("gke.max_distance") and (fields.get("gke.placement_policy") or not fields.compact_placement):
        cause = "is for a new placement policy, but the pool names an existing one or is not compact"
        raise refuse(spec.where("gke.max_distance"), cause, "Remove it.")
    if fields.compact_placement and len(fields.zones) > 1:
        cause = f"works in one zone, but the pool has {', '.join(fields.zones)}"
        raise refuse(spec.where("compact_placement"), cause, "Name one zone in zones.")


def check_reserved_placement(spec: PoolSpec, fields: Fields, policy: str) -> None:
    """Refuses a placement that differs from the reservation's.

    Reserved machines are already placed: by the reservation's own policy, if it has one.
    """
    stated = fields.get("gke.placement_policy")
    wants_new = fields.compact_placement and not (stated or policy)
    is_turned_off = spec.fields.has("compact_placement") and not spec.fields.compact_placement
    declines = policy and (is_turned_off or stated not in (None, policy))
    if wants_new or declines or fields.get("gke.max_distance"):
        raise refuse(
            spec.where("reservation"),
            f"has {f'the placement policy {policy}' if policy else 'no placement policy'}, and cannot take another",
            "Remove compact_placement, gke.placement_policy and gke.max_distance.",
        )
