"""Each Kubernetes call of a repair fails once. That run or the next must end as an undisturbed one does."""

import itertools

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ForbiddenError,
    GpuReadyError,
    TransientError,
)

from tests.unit.repair.support import HISTORY, cluster_of


def fail_once(cluster, number, fault):
    """Gives a list that holds the call once it has failed."""
    once, calls, struck = cluster.once, itertools.count(1), []

    def failing(method, path, *arguments, **options):
        if next(calls) != number:
            return once(method, path, *arguments, **options)
        struck.append((number, method, path))
        if fault == "lost_reply":
            once(method, path, *arguments, **options)
        raise (ForbiddenError if fault == "denied" else TransientError)("The call failed.", "Run again.")

    cluster.once = failing
    return struck


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["server_error", "lost_reply", "denied"])
@pytest.mark.parametrize(
    ("action", "keeps_names", "calls"),
    [("auto", False, ["reboot"]), ("replace", False, ["delete", "grow"]), ("replace", True, ["delete", "grow"])],
)
def test_no_failed_call_changes_how_a_repair_ends(action, keeps_names, calls, fault):
    findings = {}
    for number in itertools.count(1):
        cluster = cluster_of(keeps_names=keeps_names)
        cluster.add_job("a")
        cluster.add_job("b", "bystander")
        cluster.faults["a"] = ("remap_pending", False)
        struck = fail_once(cluster, number, fault)
        try:
            may_be_unfinished = False
            try:
                cluster.repair("a", action=action, allow_disruption="train")
            except GpuReadyError:
                if fault != "denied" and struck[0][1] == "GET":
                    raise
                may_be_unfinished = True
            if may_be_unfinished and not (cluster.is_whole() and len(cluster.cloud.calls) == len(calls)):
                cluster.repair("a", action=action, allow_disruption="train")
            if not struck:
                break
            cluster.clock.sleep(1000)
            assert [what for what, _ in cluster.cloud.calls] == calls
            assert (cluster.is_whole(), len(cluster.nodes), cluster.opened_untested) == (True, 3, [])
            assert (list(cluster.jobs), cluster.faults) == (["bystander"], {})
            assert sum(len(cluster.annotation(name, HISTORY) or ()) for name in cluster.nodes) == (action == "auto")
        except (AssertionError, GpuReadyError) as error:
            findings[struck[0]] = error
    assert not findings, "\n".join(f"{call}: {error}" for call, error in findings.items())
    assert number > 15
