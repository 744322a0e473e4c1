"""Google's long-running operations. One that is DONE may have failed."""

from __future__ import annotations

from collections.abc import Callable, Generator

from ..._core.errors import (
    BusyError,
    CapacityError,
    ConflictError,
    EvictionError,
    JoinError,
    NotFoundError,
    ProviderFaultError,
    QuotaError,
    RefusedError,
    ThrottledError,
)
from ..._core.inputs import Json
from ..._core.operations import Operation, until, when_free
from ..._core.waiting import Deadline
from ..._model.pool import HealthIssue
from ..._pools.provider import health_error
from .api import Google

# GKE words "busy" in many ways, all with this status. One that we do not know may also be for good.
_PRECONDITION_SECONDS = 120
_SIGNS: dict[type[ProviderFaultError], tuple[str, ...]] = {
    QuotaError: ("QUOTA_EXCEEDED",),
    CapacityError: ("GCE_STOCKOUT", "ZONE_RESOURCE_POOL_EXHAUSTED"),
    JoinError: ("have registered",),
    EvictionError: ("evicted",),
}


def health_issue_in(reports: list[Json]) -> HealthIssue:
    """The cause among conditions or errors, each with a code and a message."""
    texts = dict.fromkeys(str(report.get("message") or report.get("code")) for report in reports)
    evidence = " ".join((*texts, *(str(report.get("code")) for report in reports)))
    fault = next(
        (fault for fault, signs in _SIGNS.items() if any(sign in evidence for sign in signs)), ProviderFaultError
    )
    return HealthIssue(fault, "; ".join(texts) or "no cause given")


def send(google: Google, done: str, write: Callable[[], Json | None]) -> Generator[str, None, Json | None]:
    """Wait until the write is accepted. It gives its operation, or None if it finds that its work is done."""

    patience = Deadline(google.run.clock, _PRECONDITION_SECONDS)

    def attempt() -> Json | None:
        try:
            with google.run.writing(done):
                return write()
        except ThrottledError as error:
            if "operations" not in error.provider_message:
                raise
            # GKE refuses one parallel operation too many with a 429.
            raise BusyError(error.problem, error.next_step) from error
        except RefusedError as error:
            if error.details.get("code") != "FAILED_PRECONDITION" or not patience.remaining:
                raise
            raise BusyError(error.problem, error.next_step) from error

    return (yield from when_free(attempt))


def creation(google: Google, url: str, what: str, body: Json) -> Callable[[], Json | None]:
    def write() -> Json | None:
        try:
            return google.call("POST", url, f"create {what}", body)
        except ConflictError as error:
            # Our own first try, whose reply was lost.
            if error.details.get("code") in ("ALREADY_EXISTS", "alreadyExists"):
                return None
            raise

    return write


def deletion(google: Google, url: str, what: str) -> Callable[[], Json | None]:
    def write() -> Json | None:
        try:
            return google.call("DELETE", url, f"delete {what}")
        except NotFoundError:
            return None

    return write


def await_gke(google: Google, operation: Json | None, what_failed: str) -> Operation:
    if operation:
        ended = yield from _await(google, operation, google.container(f"operations/{operation['name']}"))
        if error := ended.get("error") or (ended.get("statusMessage") and {"message": ended["statusMessage"]}):
            reports = [error, *ended.get("nodepoolConditions", ()), *ended.get("clusterConditions", ())]
            raise health_error(what_failed, health_issue_in(reports))


def await_compute(google: Google, operation: Json | None, path: str, what_failed: str) -> Operation:
    """Waits for an operation of Compute Engine. `path` is that of the resource, such as global/networks/a."""
    if operation:
        url = google.compute(f"{path.rsplit('/', 2)[0]}/operations/{operation['name']}")
        if error := (yield from _await(google, operation, url)).get("error"):
            raise health_error(what_failed, health_issue_in(error.get("errors", [])))


def delete_compute_resource(google: Google, path: str, what: str) -> Operation:
    operation = yield from send(google, f"deleted {what}", deletion(google, google.compute(path), what))
    yield from await_compute(google, operation, path, f"Cannot delete {what}")


def _await(google: Google, operation: Json, url: str) -> Generator[str, None, Json]:
    latest = dict(operation)

    def pending() -> str | None:
        latest.update(google.call("GET", url, f"read the operation {operation['name']}"))
        return None if latest["status"] == "DONE" else f"{latest.get('operationType', 'the operation')} is running"

    yield from until(pending)
    return latest
