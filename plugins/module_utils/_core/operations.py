"""Slow work written as generators, so that many pieces advance side by side with no threads and one deadline."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from typing import TypeVar

from .errors import (
    BusyError,
    ExpiredCredentialsError,
    GpuReadyError,
    TransientError,
    WaitTimeoutError,
    combined,
)
from .run import Run
from .waiting import Deadline

T = TypeVar("T")

# Yields what it is waiting for, each time that it has to wait.
Operation = Generator[str, None, None]

# Yielded once no write is left, which is where a caller that does not wait leaves the operation.
ALL_SENT = "all changes sent"

# AKS has the tightest limit that is known: 20 writes to a pool, and then one a minute.
_LONGEST_WRITE_PAUSE = 60.0


class _HeldUp(str):
    """The state of an operation whose write has yet to be accepted. It rests for `pause` seconds."""

    pause = 0.0


class _OutOfTurn(str):
    """The state of an operation that has given up its turn, and so does not count towards `at_once`."""


def until(pending: Callable[[], str | None]) -> Operation:
    """Wait while `pending` names something to wait for. An outage is waited out too, but not expired credentials."""
    while True:
        try:
            state = pending()
        except ExpiredCredentialsError:
            raise
        except TransientError as error:
            state = f"no answer ({error.problem})"
        if state is None:
            return
        yield state


def when_free(write: Callable[[], T], obstacle: Callable[[], str | None] = lambda: None) -> Generator[str, None, T]:
    """Send a write again, ever more slowly, for as long as the provider is busy with another.

    `obstacle` only reads. While it names something, no write is tried.
    """
    pause = 1.0
    while True:
        yield from map(_HeldUp, until(obstacle))
        try:
            return write()
        except BusyError as error:
            state = _HeldUp(f"waiting for another change to end ({error.problem})")
        state.pause, pause = pause, min(2 * pause, _LONGEST_WRITE_PAUSE)
        yield state


def rechecked(operation: Operation, check: Callable[[], None]) -> Operation:
    """Call `check` before each further try of a write that was held up, as what allowed it may no longer hold."""
    for state in operation:
        yield state
        if isinstance(state, _HeldUp):
            check()


def to_the_end(operation: Operation) -> Operation:
    """Make even a caller that does not wait see an operation through, as more writes follow it."""
    return (state for state in operation if state != ALL_SENT)


def giving_way(wait: Operation, grace: Deadline) -> Operation:
    """Let other operations take their turn once a wait outlasts `grace`. It must write nothing at the provider."""
    gave_way = False
    for state in wait:
        gave_way = not grace.remaining
        yield _OutOfTurn(state) if gave_way else state
    if gave_way:
        yield "waiting for its turn"


def run_operations(
    operations: Mapping[str, Operation], run: Run, deadline: Deadline, *, wait: bool = True, at_once: int | None = None
) -> None:
    """Advance operations, keyed by their subject, until all have ended. One that fails does not stop the others."""
    unfinished = dict(operations)
    states: dict[str, str] = {}
    failures: list[GpuReadyError] = []
    in_turn: set[str] = set()
    rests_until: dict[str, float] = {}
    for _ in deadline.polls():
        for subject, operation in list(unfinished.items()):
            if run.clock.now() < rests_until.get(subject, 0):
                continue
            needs_turn = not isinstance(states.get(subject), _OutOfTurn)
            in_turn.discard(subject)
            if needs_turn and len(in_turn) == at_once:
                continue
            try:
                state = _advance(operation, wait)
            except GpuReadyError as error:
                failures.append(error)
                state = None
            if state is None:
                del unfinished[subject]
            else:
                if needs_turn and not isinstance(state, _OutOfTurn):
                    in_turn.add(subject)
                if isinstance(state, _HeldUp):
                    rests_until[subject] = run.clock.now() + state.pause
                states[subject] = state
                run.progress(subject, state)
        if not unfinished:
            break
    failures.extend(
        WaitTimeoutError(
            f"Gave up on {subject} after {deadline.seconds:.0f} s, while {states.get(subject, 'not started')}.",
            "Run again to go on from there, or raise wait_timeout.",
        )
        for subject in unfinished
    )
    if failures:
        raise combined(failures)


def _advance(operation: Operation, wait: bool) -> str | None:
    state = next(operation, None)
    if state == ALL_SENT:
        return next(operation, None) if wait else None
    return state
