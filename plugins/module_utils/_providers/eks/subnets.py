"""Chooses the subnets of a new node group."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from ..._core.errors import ForbiddenError
from ..._core.inputs import refuse
from ..._model.spec import PoolSpec
from .catalog import Catalog, Subnet
from .routes import WayOut, way_out


def usable_zones(
    spec: PoolSpec, instance_types: Sequence[str], reservation_zone: str | None, catalog: Catalog
) -> set[str]:
    """The zones that offer one of the types, narrowed to the stated ones and the reservation's."""
    offered = set().union(*(catalog.zones_offering(name) for name in instance_types))
    allowed = {reservation_zone} if reservation_zone else offered
    if not allowed:
        raise refuse(
            spec.where("instance_type"), "is offered in no zone of this region", "Choose another type or region."
        )
    if wrong := sorted(set(spec.fields.zones) - allowed):
        cause = "the reservation is not" if reservation_zone else f"{' or '.join(instance_types)} is not offered"
        raise refuse(
            spec.where("zones"), f"has {', '.join(wrong)}, where {cause}", f"Choose from: {', '.join(sorted(allowed))}."
        )
    return set(spec.fields.zones or allowed)


def existing_subnets(ids: Collection[str], vpc: str | None, where: str, catalog: Catalog) -> list[Subnet]:
    subnets = [subnet for subnet in catalog.subnets(ids) if vpc in (None, subnet.vpc)]
    if wrong := sorted(set(ids) - {subnet.id for subnet in subnets}):
        raise refuse(where, f"has {', '.join(wrong)}, not found in the cluster's VPC", "Check the ids and the region.")
    return subnets


def check_stated(spec: PoolSpec, subnets: list[Subnet], zones: set[str]) -> None:
    found = {subnet.zone for subnet in subnets}
    if not found or not found <= zones or (spec.fields.zones and found != zones):
        cause = (
            f"lie in {', '.join(sorted(found)) or 'no zone'}, but the pool can only run in {', '.join(sorted(zones))}"
        )
        raise refuse(spec.where("eks.subnets"), cause, "Give subnets in those zones.")


def ranking(catalog: Catalog, proven: Collection[str], several_interfaces: bool) -> Callable[[Subnet], int]:
    """Rates a subnet: 0 is private, 1 public, 2 in doubt and 3 of no use. `proven` ones have working nodes."""

    def rank(subnet: Subnet) -> int:
        try:
            way = catalog.way_out(subnet)
        except ForbiddenError:
            # The preflight warns of it.
            way = way_out(subnet.id, subnet.gives_public_addresses, [])
        if way is WayOut.PUBLIC:
            return 3 if several_interfaces else 1
        return 0 if way is WayOut.PRIVATE or subnet.id in proven else 2 if way is WayOut.NO_ROUTE else 3

    return rank


def choose(
    spec: PoolSpec, candidate_sets: list[list[Subnet]], zones: set[str], one_zone: bool, rank: Callable[[Subnet], int]
) -> list[Subnet]:
    """A pool's subnets: the best of the first set that has some with a way out, or else the least bad of any."""
    tries = [(candidates, worst) for candidates in candidate_sets for worst in (0, 1)]
    tries += [(candidates, worst) for worst in (2, 3) for candidates in candidate_sets]
    for candidates, worst in tries:
        subnets = [subnet for subnet in candidates if subnet.zone in zones and rank(subnet) <= worst]
        if subnets and (not spec.fields.zones or {subnet.zone for subnet in subnets} == zones):
            return sorted(subnets, key=lambda subnet: subnet.zone)[: 1 if one_zone else None]
    have = ", ".join(sorted({subnet.zone for candidates in candidate_sets for subnet in candidates}))
    needed = ", ".join(sorted(zones))
    raise refuse(
        spec.where("zones"),
        f"needs subnets in {needed}, but the cluster's are in {have}",
        "Give eks.subnets, or choose other zones or another instance type.",
    )
