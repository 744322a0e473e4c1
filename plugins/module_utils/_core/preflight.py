"""What a provider's API can tell before the first write: all problems at once, and doubts as warnings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .errors import GpuReadyError, InputError, listed, sentence
from .run import Run

# In the details of a failure: the checks refused, so the rest can still be planned and checked.
REFUSED_IN_PREFLIGHT = "preflight"


@dataclass
class Preflight:
    run: Run
    refusals: list[GpuReadyError] = field(default_factory=list)

    def refuse(self, error: GpuReadyError) -> None:
        """Note what surely cannot work. The other checks go on."""
        self.refusals.append(error)

    def doubt(self, problem: str, remedy: str) -> None:
        """Note what may not work."""
        self.run.warn(f"{problem} {remedy}")

    @contextmanager
    def checking(self, subject: str) -> Iterator[None]:
        """Wrap one check, such as "the routes of the subnets". An InputError in it is a refusal.

        Any other failure means that the check could not be made. That stops no run, as a check needs rights that
        the work itself does not.
        """
        try:
            yield
        except InputError as error:
            self.refuse(error)
        except GpuReadyError as error:
            self.run.warn(f"Could not check {subject}, so the run goes on without: {sentence(error.problem)}")

    def conclude(self) -> None:
        if self.refusals:
            error = listed(self.refusals)
            error.details[REFUSED_IN_PREFLIGHT] = True
            raise error
