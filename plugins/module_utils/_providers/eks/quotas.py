"""EC2's quotas for machines with GPUs, which count the vCPUs of a group of families in a region."""

from __future__ import annotations

import re
from functools import cache, cached_property

from ..._core.errors import ForbiddenError, GpuReadyError
from ..._core.inputs import Json
from ..._model.market import Quota
from .session import Aws

# By whether it is for spot, and the start of a type's name. Which one holds spot P5 and later differs among accounts.
_CODES = (
    (False, r"(g|gr|vt)\d", "L-DB2E81BA"),
    (True, r"(g|gr|vt)\d", "L-3819A6DF"),
    (False, r"p\d", "L-417A185B"),
    (True, r"p[234]", "L-7212CCBC"),
)


class Quotas:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._limit = cache(self._read_limit)

    def of(self, instance_type: str, vcpus: int, *, spot: bool) -> list[Quota]:
        code = _code_of(instance_type, spot)
        if not (code and (limit := self._limit(code))):
            return []
        name = f"{limit['QuotaName']} ({code})"
        return [Quota(name=name, unit="vCPUs", limit=limit["Value"], used=self._used(code), per_machine=vcpus)]

    def _read_limit(self, code: str) -> Json | None:
        try:
            action = f"read EC2's quota {code}"
            reply = self._aws.call(
                "service-quotas", "get_service_quota", action, briefly=True, ServiceCode="ec2", QuotaCode=code
            )
        except GpuReadyError as error:
            if error.details.get("code") != "NoSuchResourceException":
                raise
            return None
        quota: Json = reply["Quota"]
        return quota

    def _used(self, code: str) -> int | None:
        """At least this much. Reservations are left out, as they may be another account's, or capacity blocks."""
        if self._running is None:
            return None
        return sum(
            each["CpuOptions"]["CoreCount"] * each["CpuOptions"]["ThreadsPerCore"]
            for each in self._running
            if _code_of(each["InstanceType"], each.get("InstanceLifecycle") == "spot") == code
            if not each.get("CapacityReservationId") and each["Placement"].get("Tenancy") != "host"
        )

    @cached_property
    def _running(self) -> list[Json] | None:
        filters = [
            {"Name": "instance-type", "Values": ["g*", "p*", "vt*"]},
            {"Name": "instance-state-name", "Values": ["running"]},
        ]
        launches = self._aws.pages(
            "ec2", "describe_instances", "count the running GPU machines", "Reservations", Filters=filters
        )
        try:
            return [each for launch in launches for each in launch["Instances"]]
        except ForbiddenError:
            return None


def _code_of(instance_type: str, spot: bool) -> str | None:
    return next((code for is_spot, start, code in _CODES if is_spot == spot and re.match(start, instance_type)), None)
