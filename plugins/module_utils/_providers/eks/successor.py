"""A predecessor's settings that have no field: those that its successor takes over, and those that it cannot."""

from __future__ import annotations

from ..._core.errors import some
from ..._core.inputs import Json
from ..._model.pool import Pool
from . import autoscaler_tags
from .node_group import group_of

_LOST = {"remoteAccess": "its SSH access", "warmPoolConfig": "its warm pool"}
_TAGS_OF_EKS = ("aws:", "eks:", "kubernetes.io/cluster/")


def kept_settings(old: Pool | None) -> Json:
    description = group_of(old).description if old else {}
    return {key: description[key] for key in ("nodeRepairConfig", "updateConfig") if description.get(key)}


def lost_settings(old: Pool | None) -> tuple[str, ...]:
    if old is None:
        return ()
    group = group_of(old)
    lost = [words for key, words in _LOST.items() if group.description.get(key)]
    discovery = {f"k8s.io/cluster-autoscaler/{name}" for name in ("enabled", group.description.get("clusterName"))}
    ours = autoscaler_tags.managed(group.group_tags)
    if tags := sorted(
        key for key in group.group_tags.keys() - discovery - ours.keys() if not key.startswith(_TAGS_OF_EKS)
    ):
        lost.append(f"the tags {some(tags)} of its Auto Scaling group")
    return tuple(lost)
