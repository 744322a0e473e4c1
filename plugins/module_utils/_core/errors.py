"""The failures that we expect. Each says what went wrong with which object, and what to do next.

Callers branch on an error's class. Playbooks see its `kind` as `failure.kind`, so a released kind never changes.
The first paragraph of a class's docstring is its entry in the manual's reference.
"""

from __future__ import annotations

from typing import Any


class GpuReadyError(Exception):
    """No other kind fits, as when a command fails on a host, a cluster is stopped, or Kubernetes refuses an object.

    `problem` names the object and the cause. The state left behind is added from the run's journal.
    `provider_message` holds the words of the cloud or the Kubernetes API alone, for code that must tell answers apart.
    """

    kind = "error"

    def __init__(self, problem: str, next_step: str, *, provider_message: str = "", **details: Any) -> None:
        super().__init__(f"{problem} {next_step}")
        self.problem = problem
        self.next_step = next_step
        self.provider_message = provider_message
        self.details = details
        # Return values that are still of use after the failure, such as findings.
        self.result: dict[str, Any] = {}


class InputError(GpuReadyError):
    """An option or a pool is wrong, or cannot work here. Input is checked before the first write."""

    kind = "input"


class ConsentError(GpuReadyError):
    """The change could stop a job or replace a pool, and that was not allowed. It was refused before any write."""

    kind = "consent"


class UnapprovedError(GpuReadyError):
    """The run would do or stop more than the plan in `gpu_approved_plan`. It was refused before any write."""

    kind = "unapproved"


class DriftError(GpuReadyError):
    """The plan holds changes, and `gpu_plan_fail_on_change` is set."""

    kind = "drift"


class CostError(GpuReadyError):
    """The plan can cost more than `gpu_max_hourly_cost`, or its cost is unknown. It was refused before any write."""

    kind = "cost"


class AccessError(GpuReadyError):
    """The credentials are missing or refused, or the server's certificate is not trusted."""

    kind = "access"


class ForbiddenError(AccessError):
    """The credentials are good but lack a right."""


class NotFoundError(GpuReadyError):
    """The cluster, or another object that was named, does not exist."""

    kind = "not_found"


class ConflictError(GpuReadyError):
    """Someone else changed, holds or has already made the object, or something of theirs is in the way. A Kubernetes
    object that another writer changed is first read again, and the edit is made anew.
    """

    kind = "conflict"


class BusyError(ConflictError):
    """A cloud is at work on another change, or an object changed since it was read. The write is sent again until the
    deadline, after pauses that double from a second to a minute. No other conflict is waited out.
    """


class StalePlanError(GpuReadyError):
    """A pool grew or the cluster began to be deleted, so the plan no longer holds.

    It is no ConflictError, since writers take one of those for their own earlier try.
    """

    kind = ConflictError.kind


class OvertakenError(StalePlanError):
    """Another run was at work on the same pool or nodes, so a new plan is made."""


class RefusedError(GpuReadyError):
    """The cloud refused a request, for the reason that the message quotes."""

    kind = "refused"


class TransientError(GpuReadyError):
    """An API could not be reached, or kept failing through 5 tries. A call has 10 seconds to connect and 60 to read. A
    write that ends this way may have taken effect, so one that could make a duplicate is looked for before it is sent
    again. A wait goes on through such failures until its deadline. When the API server restarts, a list starts over and
    a watch resumes.
    """

    kind = "unavailable"


class ThrottledError(TransientError):
    """An API kept asking for fewer requests through 10 tries, whose pauses follow `Retry-After` up to 2 minutes."""

    kind = "throttled"

    def __init__(self, problem: str, next_step: str, *, retry_after: float = 0, **details: Any) -> None:
        super().__init__(problem, next_step, **details)
        self.retry_after = retry_after


class ExpiredCredentialsError(TransientError):
    """The credentials expired, and did not renew themselves between the tries. A credential plugin gets 2 minutes."""

    kind = AccessError.kind


class WaitTimeoutError(GpuReadyError):
    """A wait ran out, such as for a pool, a drain or the GPUs. A provider goes on with its work, and the next run waits
    for that.
    """

    kind = "timeout"


class ProviderFaultError(GpuReadyError):
    """The provider reports that an operation failed, or that a pool is degraded, for a cause with no kind of its own.

    `cause` and `advice` word each such fault in the same way on every cloud.
    """

    kind = "other"
    cause = "the provider reports a fault"
    advice = "Mend what it names."


class QuotaError(ProviderFaultError):
    """A quota of the account is used up."""

    kind = "quota"
    cause = "an account quota is used up"
    advice = "Have the quota raised, or ask for fewer machines."


class CapacityError(ProviderFaultError):
    """The provider, or the reservation, has too few such machines."""

    kind = "capacity"
    cause = "the provider has no capacity"
    advice = "Try another zone or instance type, or use a reservation."


class ReservationFullError(InputError):
    """A reservation has too few free machines, which was found before any write."""

    kind = CapacityError.kind


class JoinError(ProviderFaultError):
    """A pool's machines started and did not join the cluster."""

    kind = "join"
    cause = "its machines did not join the cluster"
    advice = "Check the nodes' route to the API, their role and their image."


class EvictionError(ProviderFaultError):
    """The provider gave up evicting a node's pods."""

    kind = "eviction"
    cause = "pods could not be evicted"
    advice = "Look at the disruption budgets of the pods on its nodes."


class ClusterFailedError(GpuReadyError):
    """The cluster, a change to it, or one of its add-ons ended in a failed state."""

    kind = "failed"


class NotAppliedError(GpuReadyError):
    """The provider accepted a change and does not show it."""

    kind = "not_applied"


class NotReadyError(GpuReadyError):
    """GPUs are not usable, and waiting will not change that. The findings name the cause."""

    kind = "not_ready"


class CheckFailedError(GpuReadyError):
    """A node failed a workload check or has no usable GPU, no node passed, or one that was required was not tested."""

    kind = "check_failed"


class InterruptedRunError(GpuReadyError):
    """A signal stopped the workload checks."""

    kind = "interrupted"


class MarkerError(GpuReadyError):
    """A record that the collection stored in the cluster is damaged, or comes from a newer release."""

    kind = "marker"


class ToolError(GpuReadyError):
    """Helm is missing or too old, or does not suit the installed kubernetes.core."""

    kind = "tool"


class UnsupportedSystemError(GpuReadyError):
    """The host runs a system on which the collection cannot install the driver."""

    kind = "unsupported"


class NotOfferedError(GpuReadyError):
    """The host's package repositories do not offer what it needs."""

    kind = "not_offered"


class ModuleBuildError(GpuReadyError):
    """The driver's kernel module was not built for the host's kernel."""

    kind = "module_build"


class UnsignedModuleError(GpuReadyError):
    """The host's kernel would refuse the driver's module for want of a trusted signature."""

    kind = "unsigned_module"


class BugError(GpuReadyError):
    """The collection itself has a fault. Report it, with the output of a run with `ANSIBLE_DISPLAY_TRACEBACK=error`."""

    kind = "bug"


class MissingLibraryError(Exception):
    """A Python library is not installed. The module turns this into Ansible's usual message."""

    def __init__(self, library: str) -> None:
        super().__init__(library)
        self.library = library


def combined(errors: list[GpuReadyError]) -> GpuReadyError:
    """One error for several, so that a user mends them all in one go. It has the class of the first."""
    first = errors[0]
    if len(errors) == 1:
        return first
    problems = " ".join(dict.fromkeys(error.problem for error in errors))
    next_steps = " ".join(dict.fromkeys(error.next_step for error in errors))
    return type(first)(problems, next_steps, **first.details)


def listed(errors: list[GpuReadyError]) -> GpuReadyError:
    """Like `combined`, but where the remedies differ, each problem has a line of its own with its remedy."""
    remedies = {error.next_step for error in errors}
    if len(remedies) == 1:
        return combined(errors)
    lines = dict.fromkeys(f"- {error.problem} {error.next_step}\n" for error in errors)
    problems = f"There are {len(lines)} problems:\n{''.join(lines)}"
    return type(errors[0])(problems, "Mend them all, then run again.", **errors[0].details)


def sentence(text: object) -> str:
    """Someone else's message, ended so that ours can follow it."""
    return str(text).strip().rstrip(".") + "."


def some(names: list[str], most: int = 5) -> str:
    """A list for a message that must stay short on a large cluster."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
