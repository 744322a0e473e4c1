"""The gate's DaemonSet for one pool, and the ConfigMap with its program."""

from __future__ import annotations

import hashlib
import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..._core import pins
from ..._core.inputs import Json
from ..._core.markers import GATE_ANNOTATION, GATE_NAME, GATE_TAINT_KEY, POOL_LABEL
from ..._kube.daemonsets import daemonset, node_affinity
from ..._kube.objects import CONFIG_MAP
from ..._kube.placement import pod_spec_of, required_terms
from ..._stack.manifests import restart_on_change
from .. import scripts
from ..pods import seeing_all_gpus
from ..programs import gate, health
from .rights import AGENT

_PROGRAMS, _FOLDER, _ACCESS = "/opt/gpuready", "/var/run/gate", "/var/run/access"
_NOBODY = 65534
# A pod that waits for a broken node's GPUs is never ready, and must not hold up the others' update.
_ALL_AT_ONCE = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%"}}


@dataclass(frozen=True, kw_only=True)
class Post:
    """What one pool's gate differs in from another's."""

    pool: str
    terms: Sequence[Json]
    gpus: int  # that a node must have, or 0 when that is not known
    machine_type: str  # to which that count belongs
    runtime_class: str
    driver_folder: str

    @classmethod
    def read(cls, live: Json) -> Post:
        spec = pod_spec_of(live)
        variables = {each["name"]: each.get("value") for each in spec["containers"][0].get("env", ())}
        return cls(
            pool=live["metadata"]["annotations"][POOL_LABEL],
            terms=required_terms(spec) or (),
            gpus=int(variables.get("GATE_GPUS") or 0),
            machine_type=variables.get("GATE_MACHINE_TYPE") or "",
            runtime_class=spec.get("runtimeClassName", ""),
            driver_folder=next((each["hostPath"]["path"] for each in spec["volumes"] if "hostPath" in each), ""),
        )

    @property
    def name(self) -> str:
        """Its DaemonSet's, which must also do as a label's value."""
        fitted = re.sub(r"[^a-z0-9]+", "-", self.pool.lower())[:40].strip("-")
        digest = "" if fitted == self.pool else f"-{hashlib.sha256(self.pool.encode()).hexdigest()[:6]}"
        return f"{GATE_NAME}-{fitted}{digest}"


def program(namespace: str) -> Json:
    sources = {"gate.py": inspect.getsource(gate), "health.py": inspect.getsource(health)}
    return CONFIG_MAP.manifest({"name": GATE_NAME, "namespace": namespace}, data=sources)


def gate_daemonset(post: Post, program: Json, tolerations: list[Json]) -> Json:
    """Its pod has no priority and asks for no resource, so that it never displaces a job."""
    shared = {"name": "results", "mountPath": _FOLDER}
    probe, driver = seeing_all_gpus("probe", pins.CUDA_SAMPLE_IMAGE, scripts.GATE_PROBE, post.driver_folder)
    probe["env"].append({"name": "GATE_FOLDER", "value": _FOLDER})
    probe["volumeMounts"] = [*probe.get("volumeMounts", ()), shared]
    del probe["resources"]
    variables = {
        "PYTHONPATH": _PROGRAMS,
        "GATE_TAINT": GATE_TAINT_KEY,
        "GATE_ANNOTATION": GATE_ANNOTATION,
        "GATE_FOLDER": _FOLDER,
        "GATE_ACCESS": _ACCESS,
        "GATE_GPUS": str(post.gpus),
        **({"GATE_MACHINE_TYPE": post.machine_type} if post.machine_type else {}),
        **restart_on_change("".join(program["data"].values())),
    }

    def keeper(step: str) -> Json:
        return {
            "name": step,
            "image": pins.PYTHON_IMAGE,
            "command": ["python3", "-B", "-m", "programs.gate", step],
            "env": [
                {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
                *({"name": name, "value": value} for name, value in variables.items()),
            ],
            "securityContext": {
                "runAsUser": _NOBODY,
                "runAsGroup": _NOBODY,
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [
                shared,
                {"name": "program", "mountPath": f"{_PROGRAMS}/programs", "readOnly": True},
                {"name": "access", "mountPath": _ACCESS, "readOnly": True},
            ],
        }

    access = [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3600}},
        {"configMap": {"name": "kube-root-ca.crt"}},
    ]
    spec = {
        "serviceAccountName": AGENT,
        "automountServiceAccountToken": False,
        "affinity": node_affinity(post.terms),
        "tolerations": tolerations,
        **({"runtimeClassName": post.runtime_class} if post.runtime_class else {}),
        "initContainers": [keeper("wait"), probe],
        "containers": [keeper("keep")],
        "volumes": [
            {"name": "results", "emptyDir": {}},
            {"name": "program", "configMap": {"name": GATE_NAME}},
            {"name": "access", "projected": {"sources": access}},
            *driver,
        ],
    }
    namespace, pool = program["metadata"]["namespace"], {POOL_LABEL: post.pool}
    return daemonset(post.name, namespace, spec, app=GATE_NAME, annotations=pool, update_strategy=_ALL_AT_ONCE)
