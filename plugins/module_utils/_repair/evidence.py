"""What a cloud's or a vendor's support asks for. A reboot clears much of it, and a replacement all."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from .._core.errors import ForbiddenError
from .._core.files import file_stem, write_file
from .._core.inputs import Json
from .._core.nested import dig
from .._core.run import Run
from .._doctor.hosts import Host
from .._kube.client import KubeClient
from .._kube.maintenance import timestamp
from .._kube.redact import quotable
from .._nodes.custody import MaintainedNode
from .._verify.results import Result
from .history import history_of
from .replacements import machine_of
from .request import RepairRequest
from .signs import Sign

_MOST_EVENTS = 50


def evidence_of(
    kube: KubeClient, node: MaintainedNode, signs: Sequence[Sign], results: Mapping[str, Result], host: Host | None
) -> Json:
    status = node.api_object.get("status") or {}
    return {
        "node": node.name,
        "provider_id": machine_of(node).provider_id,
        "system": status.get("nodeInfo") or {},
        "labels": dict(node.labels),
        "conditions": [each | {"message": quotable(each.get("message"))} for each in status.get("conditions") or ()],
        "signs": list(map(asdict, signs)),
        "checks": {name: result.to_result() for name, result in results.items()},
        "nvidia_smi": results["health"].log.splitlines() if "health" in results else None,
        "host": host.facts if host else None,
        "events": _events(kube, node.name),
        "earlier_repairs": [each._asdict() for each in history_of(node.api_object)],
    }


def save(evidence: Json, moment: str, reason: str, request: RepairRequest, run: Run, now: float) -> str:
    """Give the file's path. The time is in its name, so that no later run overwrites what only this one could see."""
    time = timestamp(now)
    stem = file_stem(request.report_name, f"repair-{evidence['node']}-{time.replace(':', '')}-{moment}")
    path = os.path.join(request.report_dir, f"{stem}.json")
    write_file(path, [json.dumps({"time": time, "reason": reason, **evidence}, indent=2), "\n"], run)
    return path


def _events(kube: KubeClient, name: str) -> list[Json] | None:
    try:
        events = kube.items("/api/v1/events", fieldSelector=f"involvedObject.kind=Node,involvedObject.name={name}")
    except ForbiddenError:
        return None
    told: list[Json] = [
        {
            "time": each.get("lastTimestamp") or dig(each, "metadata", "creationTimestamp") or "",
            "reason": each.get("reason"),
            "message": quotable(each.get("message")),
        }
        for each in events
    ]
    return sorted(told, key=lambda each: each["time"])[-_MOST_EVENTS:]
