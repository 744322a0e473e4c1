"""Calls to AWS: credentials, timeouts, retries, paging, and errors in our words."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ..._core import errors
from ..._core.inputs import Json
from ..._core.run import Run
from ..._core.waiting import retry_after_seconds, with_retries
from .token_plugin import botocore_session

T = TypeVar("T")
R = TypeVar("R")

# amazon.aws's names.
ACCESS_OPTIONS: Json = {
    "access_key": {"type": "str", "aliases": ["aws_access_key_id", "aws_access_key"], "no_log": False},
    "secret_key": {"type": "str", "aliases": ["aws_secret_access_key", "aws_secret_key"], "no_log": True},
    "session_token": {"type": "str", "aliases": ["aws_session_token"], "no_log": True},
    "profile": {"type": "str", "aliases": ["aws_profile"]},
    "aws_ca_bundle": {"type": "path"},
}
_KEY_VARIABLES = {
    "access_key": ("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"),
    "secret_key": ("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"),
    "session_token": ("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"),
}
_THREADS = 8
_BRIEF_SECONDS = 4
# The price list is served from three regions only.
_PRICE_LIST_REGIONS = {"eu": "eu-central-1", "ap": "ap-south-1"}

_THROTTLED = {"Throttling", "ThrottlingException", "RequestLimitExceeded", "TooManyRequestsException"}
_EXPIRED = {"ExpiredToken", "ExpiredTokenException", "RequestExpired"}
_UNKNOWN_KEY = {"UnrecognizedClientException", "InvalidClientTokenId", "AuthFailure", "InvalidSignatureException"}
_BUSY = {
    "ResourceInUseException",
    "ResourceInUse",
    "DependencyViolation",
    "InvalidPlacementGroup.InUse",
    "ScalingActivityInProgress",
}
_LOG_IN = "Give AWS credentials in the environment, a profile, or access_key and secret_key."


class Aws:
    def __init__(self, params: Json, run: Run) -> None:
        try:
            import boto3
            import botocore.config
            import botocore.exceptions
            import botocore.parsers
        except ImportError as error:
            raise errors.MissingLibraryError("boto3") from error
        self._exceptions = botocore.exceptions
        self._unreadable = botocore.parsers.ResponseParserError
        self._run = run
        self._clients: dict[tuple[str, bool], Any] = {}
        self._lock = threading.Lock()
        self.login = _login(params)
        run.keep_secret(
            *(os.environ.get(name) for key in ("secret_key", "session_token") for name in _KEY_VARIABLES[key])
        )
        try:
            self._session = boto3.session.Session(botocore_session=botocore_session(), **self.login)
        except botocore.exceptions.BotoCoreError as error:
            raise errors.AccessError(f"Cannot log in to AWS: {errors.sentence(error)}", _LOG_IN) from error
        self.region: str = params.get("region") or os.environ.get("AWS_REGION") or self._session.region_name
        if not self.region:
            raise errors.InputError("No AWS region is given.", "Set region (gpu_region in an inventory) or AWS_REGION.")
        self._brief = botocore.config.Config(connect_timeout=_BRIEF_SECONDS, read_timeout=_BRIEF_SECONDS)
        self._client_options: Json = {
            "region_name": self.region,
            "endpoint_url": params.get("endpoint_url") or os.environ.get("AWS_URL") or None,
            "verify": False if params.get("validate_certs") is False else params.get("aws_ca_bundle"),
            # Retries are ours, so that they follow one clock and one rule on every cloud.
            "config": botocore.config.Config(
                connect_timeout=10, read_timeout=60, retries={"total_max_attempts": 1}, user_agent_extra="gpuready.k8s"
            ),
        }

    def call(self, service: str, operation: str, action: str, *, briefly: bool = False, **request: Any) -> Json:
        """Calls one operation, with retries. `action` completes "Cannot ..." in a message.

        What a run can do without is asked `briefly`: once, and with a short timeout.
        """

        def once() -> Json:
            try:
                reply: Json = getattr(self._client(service, briefly), operation)(**request)
            except self._exceptions.ClientError as error:
                raise _translate(error.response, action) from error
            except self._unreadable as error:
                problem = f"Cannot {action}: the reply is not from AWS."
                raise errors.TransientError(problem, "Check the endpoint, and any proxy on the way.") from error
            except (self._exceptions.BotoCoreError, self._exceptions.HTTPClientError, ValueError) as error:
                raise self._translate_local(error, action) from error
            return reply

        return once() if briefly else with_retries(once, self._run.clock)

    def pages(self, service: str, operation: str, action: str, key: str, **request: Any) -> Iterator[Any]:
        """The items under `key` of every page. A page may be empty and still have a successor."""
        token_name = "nextToken" if service == "eks" else "NextToken"
        while True:
            page = self.call(service, operation, action, **request)
            yield from page.get(key) or ()
            if not page.get(token_name):
                return
            request[token_name] = page[token_name]

    def enumeration(self, service: str, name: str) -> list[str]:
        """An enumeration's values, as far as the installed botocore knows them. It does not check them itself."""
        return list(self._client(service).meta.service_model.shape_for(name).enum)

    def _client(self, service: str, briefly: bool = False) -> Any:
        # A boto3 session must not make clients from two threads at once.
        with self._lock:
            if (service, briefly) not in self._clients:
                options = dict(self._client_options)
                if briefly:
                    options["config"] = options["config"].merge(self._brief)
                if service == "pricing":
                    options["region_name"] = _PRICE_LIST_REGIONS.get(self.region.partition("-")[0], "us-east-1")
                self._clients[service, briefly] = self._session.client(service, **options)
            return self._clients[service, briefly]

    def _translate_local(self, error: Exception, action: str) -> errors.GpuReadyError:
        problem = f"Cannot {action}: {errors.sentence(error)}"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return errors.AccessError(problem, "Give the certificate authority in aws_ca_bundle.")
        if isinstance(error, self._exceptions.ConnectionError | self._exceptions.HTTPClientError):
            return errors.TransientError(problem, "Check the region and the route to AWS, then run again.")
        if isinstance(error, self._exceptions.ParamValidationError | ValueError):
            return errors.InputError(problem, "Correct the value, or upgrade boto3 if it lacks the field.")
        return errors.AccessError(problem, _LOG_IN)


def side_by_side(read: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(read, items))


def tag_mapping(tags: Iterable[Json] | None) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in tags or ()}


def _login(params: Json) -> dict[str, str]:
    """The credentials that boto3 would not find by itself. Those that it finds, it also renews."""
    keys = {option: params[option] for option in _KEY_VARIABLES if params.get(option)}
    if params.get("profile"):
        if keys:
            raise errors.InputError("Both an AWS profile and keys are given.", "Keep one of the two.")
        return {"profile_name": params["profile"]}
    if not keys and not os.environ.get("AWS_ACCESS_KEY_ID"):
        found = {
            option: os.environ.get(names[0]) or os.environ.get(names[1]) for option, names in _KEY_VARIABLES.items()
        }
        keys = {option: value for option, value in found.items() if value} if found["access_key"] else {}
    return {_KEY_VARIABLES[option][0].lower(): value for option, value in keys.items()}


def _translate(response: Json, action: str) -> errors.GpuReadyError:
    code = response.get("Error", {}).get("Code") or "no code"
    metadata = response.get("ResponseMetadata", {})
    status = metadata.get("HTTPStatusCode", 0)
    # A signature error goes on to quote the signed request, session token and all.
    message = (response.get("Error", {}).get("Message") or "no message").strip().partition("\n")[0]
    problem = f"Cannot {action}: AWS answered {code}: {errors.sentence(message)}"
    if code in _THROTTLED or status == 429:
        pause = retry_after_seconds(metadata.get("HTTPHeaders", {}).get("retry-after"))
        return errors.ThrottledError(problem, "Run again later.", retry_after=pause)
    if status >= 500:
        return errors.TransientError(problem, "Run again later.")
    if code in _EXPIRED:
        # boto3 renews what it can, so this is tried again. Fixed keys end here.
        return errors.ExpiredCredentialsError(problem, "Renew the AWS credentials and run again.")
    if code in _UNKNOWN_KEY or code == "SignatureDoesNotMatch" or status == 401:
        return errors.AccessError(problem, "Check the AWS credentials.", code=code)
    if status == 403 or code == "UnauthorizedOperation":
        return errors.ForbiddenError(problem, "Grant that right to this AWS identity.", code=code)
    if status == 404 or code.endswith(("NotFound", "NotFoundException", ".Unknown")):
        return errors.NotFoundError(problem, "Check the name and the region.", code=code)
    if code in _BUSY:
        return errors.BusyError(problem, "Run again once the other change has ended.", code=code)
    if code.endswith((".Duplicate", "AlreadyExistsException", "AlreadyExists")):
        return errors.ConflictError(problem, "Run again once the other change has ended.", code=code)
    if code.endswith(("LimitExceeded", "LimitExceededException")):
        return errors.QuotaError(problem, errors.QuotaError.advice, code=code)
    return errors.RefusedError(problem, "Correct what the message names.", provider_message=message, code=code)
