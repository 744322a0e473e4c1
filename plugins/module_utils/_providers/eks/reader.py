"""Reads a cluster's node groups, with a number of calls to other services that does not grow with them."""

from __future__ import annotations

from dataclasses import replace

from ..._core.errors import NotFoundError
from ..._core.inputs import Json
from ..._model.pool import Fields, Pool
from . import images
from .catalog import Catalog
from .cluster import EksCluster
from .launch_template import our_template_fields, template_fields
from .node_group import NodeGroup, scaling_group_of, to_pool, wanted_autoscaler_tags
from .pool_resources import PoolResources
from .session import side_by_side, tag_mapping

_MOST_GROUPS_PER_CALL = 50


class Reader:
    def __init__(self, cluster: EksCluster, catalog: Catalog, resources: PoolResources) -> None:
        self._cluster = cluster
        self._aws = cluster.aws
        self._catalog = catalog
        self._resources = resources

    def pools(self) -> list[Pool]:
        action = f"list the node groups of {self._cluster.title}"
        names = self._aws.pages("eks", "list_nodegroups", action, "nodegroups", clusterName=self._cluster.name)
        descriptions = [description for description in side_by_side(self.describe, list(names)) if description]
        tags = self.scaling_group_tags([name for group in descriptions if (name := scaling_group_of(group))])
        groups = side_by_side(lambda group: self._complete(group, tags), descriptions)
        self._catalog.load_instance_types(name for group in descriptions for name in group.get("instanceTypes") or ())
        self._catalog.subnets(subnet for group in descriptions for subnet in group["subnets"])
        return [self._as_found(to_pool(group, self._cluster.name, self._catalog)) for group in groups]

    def fields_of(self, description: Json) -> Fields:
        """One group's fields, without what only its Auto Scaling group's tags tell."""
        return to_pool(self._complete(description, {}), self._cluster.name, self._catalog).fields

    def describe(self, name: str) -> Json | None:
        action = f"read node group '{name}' of {self._cluster.title}"
        try:
            reply = self._aws.call(
                "eks", "describe_nodegroup", action, clusterName=self._cluster.name, nodegroupName=name
            )
        except NotFoundError:
            return None
        description: Json = reply["nodegroup"]
        return description

    def scaling_group_tags(self, names: list[str]) -> dict[str, dict[str, str]]:
        return {
            group["AutoScalingGroupName"]: tag_mapping(group.get("Tags"))
            for start in range(0, len(names), _MOST_GROUPS_PER_CALL)
            for group in self._aws.pages(
                "autoscaling",
                "describe_auto_scaling_groups",
                f"read the Auto Scaling groups of {self._cluster.title}",
                "AutoScalingGroups",
                AutoScalingGroupNames=names[start : start + _MOST_GROUPS_PER_CALL],
            )
        }

    def fields_of_template(self, version: Json, ami_type: str) -> Fields:
        data = version["LaunchTemplateData"]
        efa_group = self._resources.efa_group() if data.get("NetworkInterfaces") else None
        fields = template_fields(
            data, ami_type, self._resources.cluster_group, efa_group["GroupId"] if efa_group else None
        )
        return fields.replace(instance_types=(data["InstanceType"],)) if "InstanceType" in data else fields

    def _complete(self, description: Json, tags: dict[str, dict[str, str]]) -> NodeGroup:
        reference = description.get("launchTemplate") or {}
        version = self._resources.template_version(reference["id"], reference["version"]) if reference else None
        ami_type = description.get("amiType", images.CUSTOM)
        is_ours = reference.get("name") == self._resources.name_for(description["nodegroupName"])
        template = self.fields_of_template(version, ami_type) if version else Fields()
        if version and is_ours:
            template |= our_template_fields(version["LaunchTemplateData"], ami_type)
        return NodeGroup(
            description=description,
            template=template,
            has_our_template=is_ours,
            group_tags=tags.get(scaling_group_of(description) or "", {}),
        )

    def _as_found(self, pool: Pool) -> Pool:
        """The pool, declining autoscaler tags if it is adopted and lacks them.

        Its exported spec must change nothing.
        """
        if pool.ours or not pool.fields.autoscaling:
            return pool
        if pool.fields["autoscaler_tags"] == wanted_autoscaler_tags(pool, self._catalog):
            return pool
        return replace(pool, fields=pool.fields | {"eks.autoscaler_tags": False})
