"""What a run creates for its Jobs, and takes away again."""

from __future__ import annotations

import secrets
import time
from contextlib import suppress
from datetime import datetime

from .._core import inputs
from .._core.errors import ConflictError, ForbiddenError, GpuReadyError, MissingLibraryError, some
from .._core.inputs import Json
from .._core.markers import VERIFY_RUN_LABEL
from .._core.run import Run
from .._core.waiting import Deadline
from .._kube.client import KubeClient
from .request import VerifyRequest

_NAMESPACES = "/api/v1/namespaces"
_PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
# Below any ordinary pod, and below the cluster autoscaler's cut-off, so that no node is bought for a check.
_PRIORITY = -1000
_SETTLE_SECONDS = 120
_ABANDONED_SECONDS = 24 * 3600


class Workspace:
    """The namespace, priority class and Secret of one run.

    Its writes stay out of the run's journal, as `close` undoes them or says what is left.
    """

    def __init__(self, kube: KubeClient, request: VerifyRequest, run: Run) -> None:
        self.run_id = secrets.token_hex(4)
        self.name = f"gpuready-verify-{self.run_id}"
        self.namespace = request.namespace or self.name
        self.priority_class = request.priority_class or self.name
        self.pods = f"{_NAMESPACES}/{self.namespace}/pods"
        self.jobs = f"/apis/batch/v1/namespaces/{self.namespace}/jobs"
        self._secrets = f"{_NAMESPACES}/{self.namespace}/secrets"
        self._kube = kube
        self._request = request
        self._run = run
        self._created: dict[str, None] = {}

    def check_given(self) -> None:
        request = self._request
        with suppress(ForbiddenError):
            if request.namespace and self._kube.get(f"{_NAMESPACES}/{self.namespace}") is None:
                next_step = "Create it, or leave the option out for a temporary one."
                raise inputs.refuse(f"the namespace {self.namespace}", "does not exist", next_step)
        if request.priority_class:
            given = self._kube.get(f"{_PRIORITY_CLASSES}/{self.priority_class}") or {}
            if given.get("preemptionPolicy") != "Never":
                cause = "could preempt running jobs" if given else "does not exist"
                next_step = "Name one with preemptionPolicy: Never, or leave the option out."
                raise inputs.refuse(f"the PriorityClass {self.priority_class}", cause, next_step)

    def open(self) -> None:
        request = self._request
        keys = _ssh_keys() if "nccl" in request.checks else None
        self._sweep()
        if not request.priority_class:
            self.create(_PRIORITY_CLASSES, self.name, {"value": _PRIORITY, "preemptionPolicy": "Never"})
        if not request.namespace:
            needs_more = {"health", "dcgm", "nccl"} & set(request.checks) or request.vllm.privileged
            level = {"pod-security.kubernetes.io/enforce": "privileged" if needs_more else "baseline"}
            self.create(_NAMESPACES, self.name, {}, level)
            # Admission refuses pods until the namespace has its service account.
            for _ in Deadline(self._run.clock, _SETTLE_SECONDS).polls(2):
                if self._kube.get(f"{_NAMESPACES}/{self.name}/serviceaccounts/default"):
                    break
        if keys:
            self._run.keep_secret(keys["key"])
            self.create(self._secrets, self.name, {"stringData": keys})

    def create(self, collection: str, name: str, body: Json, labels: Json | None = None) -> None:
        path = f"{collection}/{name}"
        metadata = {"name": name, "labels": {VERIFY_RUN_LABEL: self.run_id, **(labels or {})}}
        # Noted first, since a write can take effect although its answer is lost. A retry then meets a conflict.
        self._created[path] = None
        try:
            with suppress(ConflictError):
                self._kube.request("POST", collection, {**body, "metadata": metadata})
        except ForbiddenError:
            del self._created[path]
            raise

    def delete(self, path: str) -> None:
        self._kube.delete(path)
        self._created.pop(path, None)

    def close(self) -> None:
        for path in reversed(list(self._created)):
            with suppress(GpuReadyError):
                self.delete(path)
        left = list(self._created)
        with suppress(GpuReadyError):
            left += self._lingering_pods()
        if left:
            self._run.journal.append(f"left {some(left)} behind")
            self._run.warn(
                f"Could not remove {some(left)}. Jobs end by themselves. Remove the rest with: kubectl delete "
                f"jobs,secrets,namespaces,priorityclasses -A -l {VERIFY_RUN_LABEL}={self.run_id}"
            )

    def _lingering_pods(self) -> list[str]:
        for _ in Deadline(self._run.clock, _SETTLE_SECONDS).polls(2):
            if not (pods := self._kube.items(self.pods, labelSelector=f"{VERIFY_RUN_LABEL}={self.run_id}")):
                break
        return [f"{self.pods}/{pod['metadata']['name']}" for pod in pods]

    def _sweep(self) -> None:
        """Remove what a killed run left. Its Jobs have deadlines, so these objects hold no GPU."""
        for collection in (self._secrets, _NAMESPACES, _PRIORITY_CLASSES):
            with suppress(ForbiddenError):
                for item in self._kube.items(collection, labelSelector=VERIFY_RUN_LABEL):
                    metadata = item["metadata"]
                    age = time.time() - datetime.fromisoformat(metadata["creationTimestamp"]).timestamp()
                    own_jobs = f"{VERIFY_RUN_LABEL}={metadata['labels'][VERIFY_RUN_LABEL]}"
                    if age > _ABANDONED_SECONDS and not self._kube.items("/apis/batch/v1/jobs", labelSelector=own_jobs):
                        self._kube.delete(f"{collection}/{metadata['name']}")


def _ssh_keys() -> dict[str, str]:
    """A key for this run alone, by which the two pods of an NCCL pair know each other."""
    try:
        from cryptography.hazmat.primitives import serialization as forms
        from cryptography.hazmat.primitives.asymmetric import ec
    except ImportError as error:
        raise MissingLibraryError("cryptography") from error
    key = ec.generate_private_key(ec.SECP256R1())
    private = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.OpenSSH, forms.NoEncryption()).decode()
    public = key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()
    return {"key": private, "key.pub": f"{public}\n", "known_hosts": f"* {public}\n"}
