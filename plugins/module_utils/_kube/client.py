"""The Kubernetes API as raw JSON. Building the library's model objects is what makes large lists slow."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode

from .._core import errors
from .._core.inputs import Json
from .._core.markers import FIELD_MANAGER
from .._core.memory import collector_paused
from .._core.waiting import Clock, retry_after_seconds, with_retries
from .access import expected_identity
from .connection import Connection

T = TypeVar("T")

MERGE_PATCH = "application/merge-patch+json"
_PAGE_SIZE = 500
_READ_SECONDS = 60
_LIST_RESTARTS = 3
_EDIT_TRIES = 8
# A node's list of images is half of its size, and nothing reads it. No string can hold these bare quotes.
_NODE_IMAGES = re.compile(rb'"images":\[(?:\{"names":\[[^\]]*+\],"sizeBytes":\d++\},?)++\]')
# Kubernetes gives a cluster no id. This namespace is made once and cannot be deleted, so its uid serves.
IDENTIFYING_NAMESPACE = "/api/v1/namespaces/kube-system"


class GoneError(errors.GpuReadyError):
    """The server no longer holds the history that a list or watch asked for."""


class OtherClusterError(errors.GpuReadyError):
    """The access leads to another cluster than it did earlier in the run."""

    kind = errors.ConflictError.kind

    def __init__(self, expected: str, found: str) -> None:
        super().__init__(
            f"This run is for {expected}, but its access now leads to {found}.",
            "See what changed the kubeconfig, the credentials or the cluster, then run again.",
        )


class KubeClient:
    """Talks to one cluster only: the one in `cluster_identity`, or else the one that the access first leads to."""

    def __init__(self, access: Json, clock: Clock) -> None:
        self._connection = Connection(access)
        self._clock = clock
        self._expected = expected_identity(access) if expected_identity(access).get("fingerprint") else self.address
        self._is_checked = False
        self._uid: str | None = None  # empty: it may not be read

    @property
    def server(self) -> str:
        return self._connection.server

    @property
    def trusted_authorities(self) -> frozenset[str]:
        return self._connection.trusted_authorities

    @property
    def address(self) -> Json:
        """The part of the cluster's identity that is known without asking it."""
        return {"context": self._connection.context, "server": self.server, "fingerprint": self._connection.fingerprint}

    def identity(self) -> Json:
        """The value of cluster_identity that binds a later task to this cluster. Its uid is empty without a right."""
        if self._uid is None:
            self._uid = _uid_of(self.get_if_allowed(IDENTIFYING_NAMESPACE))
        return {**self.address, "uid": self._uid}

    def get_if_allowed(self, path: str) -> Json | None:
        """An object, or None if it is missing or this user may not read it."""
        try:
            return self.get(path)
        except errors.ForbiddenError:
            return None

    def get(self, path: str, **query: str) -> Json | None:
        try:
            return self.request("GET", path, query=query)
        except errors.NotFoundError:
            return None

    def items(self, path: str, **query: str) -> list[Json]:
        """Every object of a list. A kind that the cluster does not have gives none."""
        return self.collect(path, lambda item: item, **query)[0]

    @collector_paused()
    def collect(self, path: str, keep: Callable[[Json], T | None], **query: str) -> tuple[list[T], str]:
        """What `keep` makes of each object, page by page so that memory stays low, and the list's resourceVersion."""
        restarts = 0
        kept: list[T] = []
        token = ""
        while True:
            try:
                page = self.get(path, **query, limit=str(_PAGE_SIZE), **{"continue": token})
            except GoneError:
                restarts += 1
                if restarts > _LIST_RESTARTS:
                    raise
                kept, token = [], ""
                continue
            if page is None:
                if path.startswith("/api/v1/"):
                    raise self._not_the_api(f"it has no {path}")
                return [], ""
            kept.extend(value for item in page.get("items") or () if (value := keep(item)) is not None)
            # Or two pages would be in memory at once.
            metadata, page = page["metadata"], None
            if not (token := metadata.get("continue", "")):
                return kept, metadata.get("resourceVersion", "")

    def patch(self, path: str, body: object, content_type: str = MERGE_PATCH, **query: str) -> Json:
        return self.request("PATCH", path, body, {"fieldManager": FIELD_MANAGER, **query}, content_type)

    def edit(self, path: str, live: Json, make_patch: Callable[[Json], Json | None]) -> Json | None:
        """Merge-patch an object unless it changed since it was read; if it did, read it and compute the patch again.

        `make_patch` gives None when nothing is left to do. The result is None when the object has vanished.
        """
        current: Json | None = live
        for attempt in range(_EDIT_TRIES):
            if current is None or (patch := make_patch(current)) is None:
                return current
            guard = {"resourceVersion": current["metadata"]["resourceVersion"]}
            try:
                return self.patch(path, {**patch, "metadata": {**patch.get("metadata", {}), **guard}})
            except errors.NotFoundError:
                return None
            except errors.ConflictError:
                self._clock.sleep(0.05 * attempt**2)
                current = self.get(path)
        raise errors.ConflictError(
            f"Someone else changed {path} before each of {_EDIT_TRIES} tries to edit it.", "Run again when it is quiet."
        )

    def delete(self, path: str, **options: Any) -> None:
        """Delete an object. One that is already gone counts as done."""
        try:
            self.request("DELETE", path, {"propagationPolicy": "Background", **options})
        except errors.NotFoundError:
            return

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        """One call, repeated while it fails transiently."""
        data = with_retries(lambda: self.once(method, path, body, query, content_type), self._clock)
        if path == "/api/v1/nodes":
            data = _NODE_IMAGES.sub(b'"images":[]', data)
        try:
            reply: Json = json.loads(data)
        except ValueError as error:
            raise self._not_the_api("its reply is not JSON") from error
        return reply

    def _not_the_api(self, sign: str) -> errors.AccessError:
        problem = f"What answers at {self.server} is not a Kubernetes API: {sign}."
        return errors.AccessError(problem, "Check the server's address, and any proxy in front of it.")

    def once(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        seconds: float = _READ_SECONDS,
    ) -> bytes:
        """One call with no retry, for replies that are not JSON and for a 429 that is an answer."""
        try:
            data: bytes = self._open(method, path, body, query or {}, content_type, seconds).data
        except self._connection.network_errors as error:
            raise self._connection.translate(error) from error
        return data

    def watch(self, path: str, resource_version: str, seconds: int, **query: str) -> Iterator[Json]:
        """The events after a resourceVersion, until the server ends the watch."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": resource_version}
        query["timeoutSeconds"] = str(seconds)
        broken: tuple[type[Exception], ...] = (*self._connection.network_errors, json.JSONDecodeError)
        try:
            for line in self._open("GET", path, None, query, "application/json", seconds + _READ_SECONDS):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise self._failure("GET", path, event["object"].get("code", 500), event["object"], None)
                yield event
        except broken as error:
            raise self._connection.translate(error) from error

    def _open(
        self, method: str, path: str, body: object, query: Mapping[str, str], content_type: str, seconds: float
    ) -> Any:
        if not self._is_checked:
            self._require_expected_cluster()
        return self._send(method, path, body, query, content_type, seconds)

    def _require_expected_cluster(self) -> None:
        """Compare the cluster's uid with the expected one, or its address where either uid is unknown."""
        expected = self._expected
        if expected.get("uid"):
            try:
                reply = self._send("GET", IDENTIFYING_NAMESPACE, None, {}, "application/json", _READ_SECONDS)
                self._uid = _uid_of(_status_object(reply.data))
            except (errors.ForbiddenError, errors.NotFoundError):
                self._uid = ""
        key = "uid" if expected.get("uid") and self._uid else "fingerprint"
        self._require_same(expected, {**self.address, "uid": self._uid}, key)
        self._is_checked = True

    def _require_same(self, expected: Json, found: Json, key: str) -> None:
        if expected[key] != found[key]:
            self._is_checked = False
            raise OtherClusterError(
                *(f"the cluster at {each.get('server')} ({key} {each[key]})" for each in (expected, found))
            )

    def _send(
        self, method: str, path: str, body: object, query: Mapping[str, str], content_type: str, seconds: float
    ) -> Any:
        parameters = urlencode({name: value for name, value in query.items() if value})
        target = f"{path}?{parameters}" if parameters else path
        data = None if body is None else json.dumps(body).encode()
        headers = {"Accept": "application/json, */*", "Content-Type": content_type, "User-Agent": "gpuready.k8s"}
        if "limit" in query:
            # A page of a list shrinks some twenty times, which also spares TLS and the reading of its many chunks.
            headers["Accept-Encoding"] = "gzip"
        response = self._connection.open(method, target, data, headers, seconds)
        if response.status == 401:
            response.drain_conn()
            before = self.address
            self._connection.log_in()
            self._require_same(before, self.address, "fingerprint")
            response = self._connection.open(method, target, data, headers, seconds)
        if response.status >= 300:
            status = _status_object(response.data)
            raise self._failure(method, path, response.status, status, response.headers.get("Retry-After"))
        return response

    def _failure(
        self, method: str, path: str, code: int, status: Json, retry_after: str | None
    ) -> errors.GpuReadyError:
        cause = errors.sentence(status.get("message") or "no message")
        problem = f"The Kubernetes API at {self.server} answered {method} {path} with {code}: {cause}"
        if code == 429:
            error = errors.ThrottledError(problem, "Run again later.", retry_after=retry_after_seconds(retry_after))
            error.details["causes"] = (status.get("details") or {}).get("causes", [])
            return error
        if code >= 500:
            return errors.TransientError(problem, "Check the control plane's health, then run again.")
        error_class, next_step = _FAILURES.get(code, (errors.GpuReadyError, "Correct what the message names."))
        return error_class(problem, next_step, provider_message=cause)


_FAILURES: dict[int, tuple[type[errors.GpuReadyError], str]] = {
    401: (errors.AccessError, "Renew the credentials, or give this identity access to the cluster."),
    403: (errors.ForbiddenError, "Grant that right, or use an identity that has it."),
    404: (errors.NotFoundError, "Check the name."),
    409: (errors.ConflictError, "Run again."),
    410: (GoneError, "Run again."),
}


def _uid_of(namespace: Json | None) -> str:
    return str((namespace or {}).get("metadata", {}).get("uid", ""))


def _status_object(body: bytes) -> Json:
    """The Status in an error's body, or its start as the message.

    A proxy in front of the API may answer with anything.
    """
    try:
        status = json.loads(body)
    except ValueError:
        status = None
    return status if isinstance(status, dict) else {"message": body[:200].decode(errors="replace")}
