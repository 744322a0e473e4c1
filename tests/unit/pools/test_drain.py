"""The answers to an eviction that a real control plane gives only in a race."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConflictError, ForbiddenError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.drain import NODES, drain


class Kube:
    """One cordoned node with one pod, which is gone once its eviction was refused."""

    def __init__(self, refusal):
        self.refusal = refusal
        self.evictions = []

    def items(self, path, **_):
        if path == NODES:
            return [{"metadata": {"name": "gpu01"}, "spec": {"unschedulable": True}}]
        return [] if self.evictions else [{"metadata": {"name": "job-0", "namespace": "ml", "uid": "first"}}]

    def once(self, method, path, body, query):
        self.evictions.append(body)
        raise self.refusal


@pytest.mark.parametrize(
    "refusal",
    [
        ConflictError("Precondition failed: UID in precondition: first, UID in object meta: second.", ""),
        ForbiddenError(
            "Refused.",
            "",
            provider_message="unable to create new content in namespace ml because it is being terminated.",
        ),
    ],
)
def test_a_pod_that_goes_by_itself_is_waited_for_and_its_namesake_is_spared(refusal):
    kube, run = Kube(refusal), Run()
    assert list(drain(kube, "test", run)) == ["draining, waiting for ml/job-0 to stop"]
    assert [eviction["deleteOptions"] for eviction in kube.evictions] == [{"preconditions": {"uid": "first"}}]
    assert run.journal == []


def test_a_missing_right_ends_the_drain():
    with pytest.raises(ForbiddenError):
        list(drain(Kube(ForbiddenError("cannot create resource pods/eviction.", "")), "test", Run()))
