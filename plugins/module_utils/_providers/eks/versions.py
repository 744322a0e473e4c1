"""A node group's Kubernetes version, image release and user's launch template. Changing any of them rolls its nodes."""

from __future__ import annotations

from ..._core.inputs import Json, refuse
from ..._core.versions import version_numbers
from ..._model.pool import Fields, Pool
from ..._model.spec import PoolSpec
from ..._pools.provider import Wanted
from . import images
from .catalog import Catalog
from .cluster import EksCluster
from .pool_resources import PoolResources
from .reader import Reader


class Versions:
    def __init__(self, cluster: EksCluster, catalog: Catalog, resources: PoolResources, reader: Reader) -> None:
        self._cluster = cluster
        self._catalog = catalog
        self._resources = resources
        self._reader = reader

    def of_new_group(self, spec: PoolSpec, ami_type: str) -> Json:
        _check_not_custom(spec, ami_type)
        if ami_type == images.CUSTOM or self._cluster.assumed:
            return {}
        version = self._cluster.description["version"]
        if spec.get("eks.version") not in (None, version):
            cause = f"is {spec.get('eks.version')}, but a new group gets the cluster's version"
            raise refuse(spec.where("eks.version"), cause, f'Give "{version}", or leave it out.')
        return {"version": version, "releaseVersion": self._release(spec, ami_type, version)}

    def of_live_group(self, spec: PoolSpec, live: Pool) -> Json:
        ami_type, running = live.fields["eks.ami_type"], live.fields["eks.version"]
        version = spec.get("eks.version") or running
        release = self._release(spec, ami_type, version) or live.fields["eks.release_version"]
        if (version, release) != (running, live.fields["eks.release_version"]):
            _check_not_custom(spec, ami_type)
        newest = self._cluster.description["version"]
        if version not in (running, newest):
            cause = f"is {version}, but the group runs {running} and the cluster {newest}"
            raise refuse(spec.where("eks.version"), cause, "A group can only move up, to the cluster's version.")
        current = live.fields["eks.release_version"]
        if release and current and _age(release, ami_type) < _age(current, ami_type):
            cause = f"is {release}, but the group already runs {current}, and EKS does not go back"
            raise refuse(spec.where("eks.release_version"), cause, "Leave it out, or give that release.")
        return {"version": version, "releaseVersion": release}

    def users_template(self, wanted: Wanted) -> tuple[Json | None, Fields]:
        """The reference to the launch template that the user brought, if any, and the pool fields that it sets."""
        spec = wanted.spec
        template, version = wanted.fields.get("eks.launch_template"), spec.get("eks.launch_template_version")
        if not template:
            if version:
                raise refuse(spec.where("eks.launch_template_version"), "has no template", "Give eks.launch_template.")
            return None, Fields()
        before = wanted.live or wanted.predecessor
        if before and template in (before.fields["eks.launch_template"], before.fields["launch_template_id"]):
            version = version or before.fields["eks.launch_template_version"]
        found = self._resources.template_version(template, version or "$Default")
        if found is None:
            cause = f"'{template}' does not exist" + (f" in version {version}" if version else "")
            raise refuse(spec.where("eks.launch_template"), cause, "Check its name, its version and the region.")
        reference = {
            "id": found["LaunchTemplateId"],
            "name": found["LaunchTemplateName"],
            "version": str(found["VersionNumber"]),
        }
        fields = self._reader.fields_of_template(found, wanted.fields.get("eks.ami_type") or "")
        return reference, fields | ({"eks.ami_type": images.CUSTOM} if "ImageId" in found["LaunchTemplateData"] else {})

    def _release(self, spec: PoolSpec, ami_type: str, version: str) -> str | None:
        release: str | None = spec.get("eks.release_version")
        if release != "latest":
            return release
        if parameter := images.release_parameter(ami_type, version):
            return self._catalog.latest_release(parameter)
        raise refuse(spec.where("eks.release_version"), f"'latest' is not known for {ami_type}", "Give the release.")


def _age(release: str, ami_type: str) -> tuple[int, ...]:
    """A release's place among the others. Amazon Linux's end in a date, and Bottlerocket's in a hash."""
    return version_numbers(release.partition("-")[0] if images.is_bottlerocket(ami_type) else release)


def _check_not_custom(spec: PoolSpec, ami_type: str) -> None:
    for name in ("eks.version", "eks.release_version"):
        if ami_type == images.CUSTOM and name in spec.fields:
            raise refuse(spec.where(name), "is decided by the image in the launch template", "Change that instead.")
