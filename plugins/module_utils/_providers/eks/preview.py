"""What a write of a node group changes in EC2, Auto Scaling and IAM, as entries of a plan."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.pool import Pool, plain
from ..._plan.fields import secret_field
from ..._plan.model import Action, Change, Field
from .catalog import Catalog
from .node_group import group_of
from .pool_resources import PoolResources
from .rules import RULES, TEMPLATE_FIELDS


def companions(
    live: Pool | None, target: Pool, changed: frozenset[str], resources: PoolResources, catalog: Catalog
) -> Iterator[Change]:
    if group_of(target).has_our_template and (live is None or changed.intersection(TEMPLATE_FIELDS)):
        values = ((name, live.fields.get(name) if live else None, target.fields.get(name)) for name in TEMPLATE_FIELDS)
        fields = tuple(
            (secret_field if RULES.fields[name].secret else Field)(name, plain(before), plain(after))
            for name, before, after in values
            if before != after
        )
        if instance := catalog.machine_type(target.fields.instance_type):
            yield from resources.template_changes(target, instance, fields)
    before, after = live.fields["autoscaler_tags"] if live else {}, target.fields["autoscaler_tags"]
    if before != after:
        yield Change(
            action=Action.UPDATE if live else Action.CREATE,
            kind="autoscaler tags",
            name=target.provider_names[0],
            says="autoscaler tags",
            fields=(Field("tags", plain(before), plain(after)),),
        )


def found_later(target: Pool) -> list[str]:
    """The fields of a new group that come from a cluster, a network or a role that is yet to be made."""
    later = [name for name in ("zones", "eks.subnets") if not target.fields.get(name)]
    later += [] if target.fields["eks.node_role"].startswith("arn:") else ["eks.node_role"]
    return later
