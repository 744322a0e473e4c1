"""What one module run shares with the logic: its mode, its clock, and the record of what it said and wrote."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .errors import ConsentError, GpuReadyError, TransientError, some
from .waiting import Clock, SystemClock

# Names the file in which a module leaves progress lines for its action plugin.
PROGRESS_FILE_VARIABLE = "GPUREADY_PROGRESS_FILE"

_REPEAT_PROGRESS_SECONDS = 60


@dataclass
class Run:
    check_mode: bool = False
    clock: Clock = field(default_factory=SystemClock)
    show: Callable[[str], None] = lambda line: None
    warnings: list[str] = field(default_factory=list)
    journal: list[str] = field(default_factory=list)
    # Masked wherever they would appear in the module's result.
    secrets: set[str] = field(default_factory=set)
    # The option plan_only: check mode in which missing consent is reported, and fails nothing.
    plan_only: bool = False
    refusals: list[GpuReadyError] = field(default_factory=list)
    _last_progress: dict[str, tuple[str, float]] = field(default_factory=dict)

    def keep_secret(self, *values: str | None) -> None:
        self.secrets.update(value for value in values if value)

    def masked(self, value: Any) -> Any:
        """A value with every known secret starred out.

        Ansible's own masking differs between its releases, and knows nothing of secrets from the environment.
        """
        if isinstance(value, dict):
            return {key: self.masked(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.masked(item) for item in value]
        if isinstance(value, str):
            for secret in sorted(self.secrets, key=len, reverse=True):
                value = value.replace(secret, "********")
        return value

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def refuse(self, error: GpuReadyError) -> None:
        """Raise a refusal for want of consent, or keep it for the result where only a plan is asked for."""
        if not self.plan_only:
            raise error
        self.refusals.append(error)

    @contextmanager
    def asking_consent(self) -> Iterator[None]:
        """Hand a ConsentError of the block to `refuse`."""
        try:
            yield
        except ConsentError as error:
            self.refuse(error)

    def progress(self, subject: str, state: str) -> None:
        """Show a subject's state when it changes, and now and then while it does not."""
        now = self.clock.now()
        last_state, shown_at = self._last_progress.get(subject, (None, now))
        if state != last_state or now - shown_at >= _REPEAT_PROGRESS_SECONDS:
            self._last_progress[subject] = (state, now)
            self.show(self.masked(f"{subject}: {state}"))

    @contextmanager
    def writing(self, done: str) -> Iterator[None]:
        """Wrap every write, worded in the past tense, so that a later failure can say what was left."""
        try:
            yield
        except TransientError:
            self.journal.append(f"perhaps {done}")
            raise
        self.journal.append(done)

    def explain(self, error: GpuReadyError) -> str:
        """An error's whole message, with what was written before it.

        The journal covers one task. Earlier tasks of the play may have written.
        """
        state = f"Done so far: {some(self.journal, 12)}." if self.journal else "This task changed nothing."
        message = f"{error.problem} {state} {error.next_step}"
        return message.replace(f"\n {state}", f"\n{state}")  # after a list
