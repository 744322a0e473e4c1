"""What a playbook does with a cluster's plan before its first write: show it, keep it, and refuse what it must."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._core.consent import deferred_refusal
from .._core.errors import DriftError, GpuReadyError, UnapprovedError, combined
from .._core.inputs import Json
from .._core.run import Run
from .approval import excesses, other_target
from .file import load_plan, parse_plan, plan_path, write_plan
from .model import Plan, Refusal
from .records import plan_json
from .summary import summary, title

_MOST_EXCESSES = 8


@dataclass(frozen=True, kw_only=True)
class Review:
    """`run.plan_only` is the playbook `plan`, which needs no consent. `run.check_mode` alone is --check."""

    report_dir: str = ""  # where to write the plan's file
    approved_plan: str = ""  # a file, or a folder with one for each cluster
    approved_files: Mapping[str, str] | None = None  # in its place, the texts of such a folder's files, by name
    fail_on_change: bool = False

    def conclude(self, plan: Plan, run: Run, show: Callable[[list[str]], None]) -> Json:
        """Show the summary, write the file, and raise unless the run may go on. An error's `result` is filled too."""
        lines = summary(plan, applying=not (run.check_mode or plan.refusals))
        show(lines)
        result = {"summary": lines, "has_changes": bool(plan.changes), "plan_file": None, **plan_json(plan)}
        try:
            result["plan_file"] = self._keep(plan, run)
            self._require_approved(plan)
            if plan.refusals and not run.plan_only:
                raise _error(plan.refusals)
            if plan.changes and self.fail_on_change:
                raise DriftError(
                    f"{title(plan.target)} differs from the inventory, and gpu_plan_fail_on_change is set.",
                    "Apply the plan, or bring the inventory in line with the cluster.",
                )
        except GpuReadyError as error:
            error.result |= result
            raise
        return result

    def forget(self, cluster: str) -> None:
        """Remove an earlier plan's file, which would pass for this run's if its planning fails."""
        if path := self._own_path(cluster):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                problem = f"Cannot replace the plan {path}: {error.strerror}."
                raise GpuReadyError(problem, "Name a place that you may write to in gpu_report_dir.") from error

    def _require_approved(self, plan: Plan) -> None:
        cluster = plan.target.name
        if self.approved_files is not None:
            if (name := plan_path("", cluster).name) not in self.approved_files:
                raise UnapprovedError(
                    f"gpu_approved_plan is 'artifact', and no earlier job has passed on a plan for {cluster}.",
                    "Launch the whole workflow again, so that its job of the playbook plan covers this cluster.",
                )
            _require_covered(plan, parse_plan(self.approved_files[name], name), name)
        elif self.approved_plan:
            path = self._approved_path(cluster)
            _require_covered(plan, load_plan(path), str(path))

    def _approved_path(self, cluster: str) -> Path:
        path = Path(self.approved_plan)
        return plan_path(self.approved_plan, cluster) if path.is_dir() else path

    def _own_path(self, cluster: str) -> Path | None:
        path = plan_path(self.report_dir, cluster)
        # Written over the approved plan, it would approve itself.
        is_approved = self.approved_plan and path.resolve() == self._approved_path(cluster).resolve()
        return path if self.report_dir and not is_approved else None

    def _keep(self, plan: Plan, run: Run) -> str | None:
        if path := self._own_path(plan.target.name):
            write_plan(plan, path, run)
        return str(path) if path else None


def _require_covered(plan: Plan, approved: Plan, path: str) -> None:
    if differences := other_target(plan.target, approved.target):
        raise UnapprovedError(
            f"The approved plan {path} is not for {title(plan.target)}: {differences}.",
            "Give this cluster's own plan in gpu_approved_plan, or a folder that holds the plan of each cluster.",
        )
    if beyond := excesses(plan, approved):
        more = f"; and {len(beyond) - _MOST_EXCESSES} more" if len(beyond) > _MOST_EXCESSES else ""
        raise UnapprovedError(
            f"The run would do more to {plan.target.name} than the approved plan {path}: "
            f"{'; '.join(beyond[:_MOST_EXCESSES])}{more}.",
            "Run the playbook gpuready.k8s.plan again without gpu_approved_plan, and have that plan approved.",
        )


def _error(refusals: Sequence[Refusal]) -> GpuReadyError:
    """The errors that the modules would have raised, as one."""
    error = combined([deferred_refusal(each.problem, each.next_step) for each in refusals])
    error.kind = refusals[0].kind
    return error
