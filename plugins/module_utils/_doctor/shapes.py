"""The fields that the doctor reads of each kind, with their types. A file is held to them, and only they are saved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

from .._core.inputs import Json
from .._core.markers import CORDON_ANNOTATION, GATE_ANNOTATION, LOG_ANNOTATION, MAINTENANCE_KEY
from .._core.nested import dig
from .._kube.redact import quotable
from .known.lookup import telling_line
from .records import AUTOSCALER_STATUS, CDI_ANNOTATIONS, VISIBLE_DEVICES, quoted

# What a snapshot that we saved adds to kubectl's: an object that lists the kinds that were read, even if
# they had nothing to keep, and on a failing pod the line of its log that names the cause.
CONTENTS_KIND = "GpuReadySnapshot"


class ShapeError(Exception):
    """A field is missing or has the wrong type.

    Its text names a field, and never quotes a value, which may be a secret.
    """

    def __init__(self, fault: str, *path: str) -> None:
        self.fault = fault
        self.path = list(path)

    def __str__(self) -> str:
        return f"{'.'.join(self.path) or 'it'} {self.fault}"


@dataclass(frozen=True)
class _Scalar:
    name: str
    types: tuple[type, ...]


@dataclass(frozen=True)
class _ByName:
    """A mapping with any keys."""

    values: _Scalar


@dataclass(frozen=True)
class _Needed:
    shape: Any


@dataclass(frozen=True)
class _SavedAs:
    shape: Any
    rewrite: Callable[[Any], Any]


def _one_line(text: str) -> str:
    """The line that tells most. The rest can be the end of a log, so it is not saved."""
    return quotable(telling_line(text))


_TEXT = _Scalar("text", (str,))
_NUMBER = _Scalar("a whole number", (int,))
_FLAG = _Scalar("true or false", (bool,))
# These three allow for YAML that has lost its quotes.
_TRUTH = _Scalar("text", (str, bool))
_TIME = _Scalar("a time", (str, date))
_AMOUNTS = _ByName(_Scalar("an amount", (str, int, float)))
_NAME = _Needed(_TEXT)
_MESSAGE = _SavedAs(_TEXT, quoted)


def _texts(*names: str) -> Json:
    return dict.fromkeys(names, _TEXT)


# Besides the classes above, a shape is a mapping of fields, or a list of the one shape that its items have.
_METADATA = {
    "name": _NAME,
    **_texts("namespace", "uid"),
    "labels": _ByName(_TEXT),
    "creationTimestamp": _TIME,
    "deletionTimestamp": _TIME,
    "ownerReferences": [{"kind": _TEXT, "name": _NAME}],
    "annotations": {
        **_texts("deprecated.daemonset.template.generation", CORDON_ANNOTATION, GATE_ANNOTATION, MAINTENANCE_KEY),
        LOG_ANNOTATION: _SavedAs(_TEXT, _one_line),
    },
}
_CONDITION_TIMES = dict.fromkeys(("lastTransitionTime", "lastHeartbeatTime"), _TIME)
_CONDITIONS = [{**_texts("type", "reason"), "status": _TRUTH, "message": _MESSAGE, **_CONDITION_TIMES}]
_REQUIREMENTS = [{"key": _NAME, "operator": _NAME, "values": [_TEXT]}]
_NODE_SELECTOR = {"nodeSelectorTerms": [{"matchExpressions": _REQUIREMENTS, "matchFields": _REQUIREMENTS}]}
_CONTAINER = {
    **_texts("name", "image", "restartPolicy"),
    "command": _SavedAs([_TEXT], lambda words: [word.partition(" ")[0] for word in words[:1]]),
    "env": _SavedAs([_texts("name")], lambda names: [each for each in names if each.get("name") == VISIBLE_DEVICES]),
    "resources": {"limits": _AMOUNTS},
    "volumeMounts": [{"name": _TEXT, "mountPath": _NAME}],
}
_POD_SPEC = {
    **_texts("nodeName", "runtimeClassName"),
    "nodeSelector": _ByName(_TEXT),
    "tolerations": [{**_texts("key", "operator", "value", "effect"), "tolerationSeconds": _NUMBER}],
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": _NODE_SELECTOR}},
    "schedulingGates": [_texts("name")],
    "resourceClaims": [{"name": _NAME, **_texts("resourceClaimName", "resourceClaimTemplateName")}],
    "hostNetwork": _FLAG,
    "hostIPC": _FLAG,
    "volumes": [{"name": _TEXT, "hostPath": _texts("path"), "emptyDir": _texts("medium")}],
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
}
_STATE = {
    "running": {},
    "waiting": {"reason": _TEXT, "message": _MESSAGE},
    "terminated": {"exitCode": _NUMBER, "reason": _TEXT, "message": _SavedAs(_TEXT, _one_line), "finishedAt": _TIME},
}
_CONTAINER_STATUSES = [
    {"name": _NAME, "image": _TEXT, "ready": _FLAG, "restartCount": _NUMBER, "state": _STATE, "lastState": _STATE}
]
_SUBJECT = _texts("kind", "namespace", "name", "uid")
_DEVICE_REQUEST = {"deviceClassName": _TEXT, "count": _NUMBER, "selectors": [{}]}
_ATTRIBUTES = {"attributes": {"productName": _texts("string"), "driverVersion": _texts("version")}}
_DEVICE = {"name": _NAME, **_ATTRIBUTES, "basic": _ATTRIBUTES}
_ALLOCATED = {"results": [{**_texts("driver", "pool", "device"), "adminAccess": _FLAG}]}
_KINDS: dict[str, Json] = {
    "Node": {
        "spec": {"taints": [{"key": _NAME, "value": _TEXT, "effect": _NAME}], "unschedulable": _FLAG},
        "status": {
            "capacity": _AMOUNTS,
            "allocatable": _AMOUNTS,
            "conditions": _CONDITIONS,
            "nodeInfo": {
                **_texts("osImage", "kubeletVersion", "kernelVersion"),
                "machineID": _SavedAs(_TEXT, lambda _: ""),
            },
        },
    },
    "DaemonSet": {
        "spec": _Needed({"updateStrategy": _texts("type"), "template": {"spec": _POD_SPEC}}),
        "status": {"numberReady": _NUMBER},
    },
    "Pod": {
        "spec": _Needed(_POD_SPEC),
        "status": {
            **_texts("phase", "reason"),
            "startTime": _TIME,
            "message": _MESSAGE,
            "conditions": _CONDITIONS,
            "containerStatuses": _CONTAINER_STATUSES,
            "initContainerStatuses": _CONTAINER_STATUSES,
            "resourceClaimStatuses": [{"name": _NAME, "resourceClaimName": _TEXT}],
        },
    },
    "Event": {
        "reason": _TEXT,
        "involvedObject": _SUBJECT,
        "regarding": _SUBJECT,
        "message": _MESSAGE,
        "note": _MESSAGE,
        "count": _NUMBER,
        "series": {"lastObservedTime": _TIME},
        "lastTimestamp": _TIME,
        "eventTime": _TIME,
    },
    "ClusterPolicy": {
        "spec": {"devicePlugin": {"enabled": _FLAG}},
        "status": {"state": _TEXT, "conditions": _CONDITIONS},
    },
    "ResourceSlice": {
        "spec": _Needed({**_texts("driver", "nodeName"), "pool": {"generation": _NUMBER}, "devices": [_DEVICE]})
    },
    "ResourceClaim": {
        "spec": {
            "devices": {
                "requests": [{**_DEVICE_REQUEST, "exactly": _DEVICE_REQUEST, "firstAvailable": [_DEVICE_REQUEST]}],
                "constraints": [{}],
            }
        },
        "status": {
            "allocation": {"nodeSelector": _NODE_SELECTOR, "devices": _ALLOCATED},
            "reservedFor": [_texts("name")],
        },
    },
    "NodePool": {
        "spec": {"limits": _AMOUNTS, "template": {"spec": {"taints": [{"key": _NAME}], "requirements": _REQUIREMENTS}}},
        "status": {"conditions": _CONDITIONS},
    },
    CONTENTS_KIND: {"kinds": _Needed([_TEXT]), "taken": _Scalar("a number", (int, float)), "all_pods": _FLAG},
}
_ANY_KIND = {"kind": _NAME, "metadata": _Needed({"name": _NAME})}
_SHAPES = {kind: {"kind": _NAME, "metadata": _Needed(_METADATA), **fields} for kind, fields in _KINDS.items()}


def conformed(item: object, *, saving: bool = False) -> Json:
    """A copy with only the known fields, each of its type. One that is null counts as absent."""
    kind = item.get("kind") if isinstance(item, dict) else None
    if kind == "ConfigMap" and dig(item, "metadata", "name") == AUTOSCALER_STATUS:  # any other may hold anything
        return dict(_conformed(item, {**_ANY_KIND, "data": {"status": _TEXT}}, saving))
    copy: Json = _conformed(item, _SHAPES.get(kind, _ANY_KIND) if isinstance(kind, str) else _ANY_KIND, saving)
    # Taken for a kind of no interest, a broken node would vanish from the verdict.
    if kind not in _SHAPES and not _is_other_kind(copy["kind"]):
        raise ShapeError("is misspelt", "kind")
    if kind == "Pod" and "annotations" in copy["metadata"]:
        names = (str(key) for key in dig(item, "metadata", "annotations"))
        if any(name.startswith(CDI_ANNOTATIONS) for name in names):  # only that there is one matters
            copy["metadata"]["annotations"][f"{CDI_ANNOTATIONS}devices"] = ""
    return copy


def _is_other_kind(kind: str) -> bool:
    return kind.isascii() and kind.isalnum() and kind.lower() not in map(str.lower, _SHAPES)


def _conformed(value: Any, shape: Any, saving: bool) -> Any:
    if isinstance(shape, _Scalar):
        if isinstance(value, str) and not value.isascii():
            _require_unicode(value)
        return _of_type(value, shape.types, shape.name)
    if isinstance(shape, dict):
        return _fields(_of_type(value, dict, "a mapping"), shape, saving)
    if isinstance(shape, list):
        return [_conformed(each, shape[0], saving) for each in _of_type(value, list, "a list")]
    if isinstance(shape, _ByName):
        pairs = _of_type(value, dict, "a mapping").items()
        if not all(isinstance(key, str) and isinstance(each, shape.values.types) for key, each in pairs):
            raise ShapeError(f"has an entry that is not {shape.values.name}")
        _require_unicode("".join([*value, *map(str, value.values())]))
        return value
    copy = _conformed(value, shape.shape, saving)
    return shape.rewrite(copy) if saving and isinstance(shape, _SavedAs) else copy


def _fields(value: Json, shape: Json, saving: bool) -> Json:
    copy = {}
    for key, part in shape.items():
        try:
            if (field := value.get(key)) is not None:
                copy[key] = _conformed(field, part, saving)
            elif isinstance(part, _Needed):
                raise ShapeError("is missing")
        except ShapeError as error:
            error.path.insert(0, key)
            raise
    return copy


def _require_unicode(text: str) -> None:
    """Refuse half of a surrogate pair, which JSON can spell and nothing can print."""
    try:
        text.encode()
    except UnicodeError:
        raise ShapeError("is not valid Unicode") from None


def _of_type(value: Any, types: type | tuple[type, ...], name: str) -> Any:
    if not isinstance(value, types):
        raise ShapeError(f"is not {name}")
    return value
