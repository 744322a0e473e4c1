"""JSON over HTTPS for the clouds that need no SDK: timeouts, retries, token renewal, and errors in our words."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._core import errors
from .._core.run import Run
from .._core.waiting import retry_after_seconds, with_retries

_CONNECT_SECONDS = 10
_READ_SECONDS = 60


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # names match in any case
    body: Any  # parsed JSON, or None where there is none


@dataclass(frozen=True)
class Refusal:
    """A cloud's error body, read by its adapter. Only these fields reach a message, never the whole body."""

    code: str = ""
    message: str = ""
    # The HTTP status to treat it as, where the cloud's own misleads.
    status: int | None = None
    # Another change is under way, or the object has changed since it was read. A 409 alone does not say so.
    busy: bool = False
    # QuotaError or CapacityError ends the call at once, whatever the status.
    shortage: type[errors.ProviderFaultError] | None = None
    next_step: str = ""  # for a 403 that no grant would mend


class RestClient:
    def __init__(
        self,
        cloud: str,
        run: Run,
        *,
        auth_headers: Callable[[bool], Mapping[str, str]],
        read_refusal: Callable[[Reply], Refusal],
        verify: bool | str = True,
        sign: Callable[[Any], Any] = lambda request: request,
    ) -> None:
        """A client for one cloud.

        `auth_headers` is asked before each request, with True when the last token was refused. `sign` gets the request
        as it will be sent, and gives it back.
        """
        try:
            import requests
        except ImportError as error:
            raise errors.MissingLibraryError("requests") from error
        self._requests = requests
        self._session = requests.Session()
        # With none, an entry in ~/.netrc would replace our Authorization header.
        self._session.auth = sign
        self._cloud = cloud
        self._run = run
        self._auth_headers = auth_headers
        self._read_refusal = read_refusal
        self._verify = verify

    def call(
        self,
        method: str,
        url: str,
        action: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = True,
    ) -> Reply:
        """Sends one request. `action` completes "Cannot ..." in a message.

        A transient failure is tried again, so a create may meet its own first try as a ConflictError. For a write that
        would then make a duplicate, set `repeatable` to false: only throttling is retried, and the caller looks.
        """

        def attempt() -> Reply | errors.TransientError:
            try:
                return self._once(method, url, action, body, query, headers or {})
            except errors.TransientError as error:
                if repeatable or isinstance(error, errors.ThrottledError):
                    raise
                return error

        outcome = with_retries(attempt, self._run.clock)
        if isinstance(outcome, errors.TransientError):
            raise outcome
        return outcome

    def find(self, url: str, action: str, query: Mapping[str, str] | None = None) -> Any:
        """The body of a GET, or None for something that does not exist."""
        try:
            return self.call("GET", url, action, query=query).body
        except errors.NotFoundError:
            return None

    def _once(
        self, method: str, url: str, action: str, body: Any, query: Mapping[str, str] | None, headers: Mapping[str, str]
    ) -> Reply:
        for renew in (False, True):
            all_headers = {"User-Agent": "gpuready.k8s", **self._auth_headers(renew), **headers}
            try:
                response = self._session.request(
                    method,
                    url,
                    params=query,
                    json=body,
                    headers=all_headers,
                    timeout=(_CONNECT_SECONDS, _READ_SECONDS),
                    verify=self._verify,
                    # A redirect would carry a token in a custom header to another host.
                    allow_redirects=False,
                )
            except OSError as error:
                raise self._unreachable(error, action) from error
            reply = Reply(response.status_code, response.headers, _json_of(response))
            if reply.status < 300:
                if reply.body is None and response.content.strip():
                    raise errors.TransientError(f"Cannot {action}: the reply is not JSON.", "Check the endpoint.")
                return reply
            refusal = self._read_refusal(reply)
            if (refusal.status or reply.status) != 401:
                break
        raise self._translate(reply, refusal, action)

    def _unreachable(self, error: OSError, action: str) -> errors.GpuReadyError:
        failures = self._requests.exceptions
        if isinstance(error, failures.InvalidHeader):
            # Its text would quote the token.
            return errors.AccessError(f"Cannot {action}: the token has a line break or a space in it.", "Correct it.")
        problem = f"Cannot {action}: {errors.sentence(error)}"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return errors.AccessError(problem, "Name the certificate authority in REQUESTS_CA_BUNDLE.")
        if isinstance(error, failures.ConnectionError | failures.Timeout | failures.ChunkedEncodingError):
            return errors.TransientError(problem, f"Check the route to {self._cloud}, then run again.")
        return errors.InputError(problem, "Check the endpoint and the certificate settings.")

    def _translate(self, reply: Reply, refusal: Refusal, action: str) -> errors.GpuReadyError:
        status, code = refusal.status or reply.status, refusal.code
        message = errors.sentence(refusal.message or "no message")
        problem = f"Cannot {action}: {self._cloud} answered {code or reply.status}: {message}"
        if refusal.shortage:
            return refusal.shortage(problem, refusal.shortage.advice, code=code)
        if refusal.busy or status == 412:
            return errors.BusyError(problem, "Run again once the other change has ended.", code=code)
        if status == 429:
            pause = retry_after_seconds(reply.headers.get("Retry-After"))
            return errors.ThrottledError(problem, "Run again later.", retry_after=pause, provider_message=message)
        if status >= 500:
            return errors.TransientError(problem, "Run again later.", code=code)
        if status == 401:
            return errors.AccessError(problem, f"Check or renew the {self._cloud} credentials.", code=code)
        if status == 403:
            return errors.ForbiddenError(problem, refusal.next_step or "Grant that right to this identity.", code=code)
        if status == 404:
            return errors.NotFoundError(problem, "Check the name and the region.", code=code)
        if status == 409:
            return errors.ConflictError(problem, "Clear what the message names, then run again.", code=code)
        return errors.RefusedError(problem, "Correct what the message names.", provider_message=message, code=code)


def _json_of(response: Any) -> Any:
    try:
        return response.json()
    except ValueError:
        return None
