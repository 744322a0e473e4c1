"""What every provider promises before its first write."""

from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ForbiddenError, InputError, QuotaError
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS

from tests.contract.expectations import failure


def checked_by(cloud, check):
    """Put `check` in place of the provider's own, and give the list in which its calls are noted."""
    calls = []

    def noted(_, writes, pools, preflight):
        calls.append([write.target.name for write in writes])
        check(preflight)

    adapter = PROVIDERS[cloud.provider].pools(cloud.params(), cloud.run)
    cloud.monkeypatch.setattr(type(adapter), "check", noted)
    return calls


def test_all_problems_come_at_once_each_beside_its_remedy(cloud):
    def check(preflight):
        preflight.refuse(QuotaError("The quota is 0.", "Raise it."))
        with preflight.checking("the routes"):
            raise InputError("The subnet has no route.", "Add one.")

    cloud.apply(cloud.pool("old"))
    checked_by(cloud, check)
    before = cloud.resources()
    error = failure(cloud, cloud.pool(), cloud.pool("other", instance_type="no-such-type"))
    lines = cloud.run.explain(error).splitlines()
    assert lines[0] == "There are 3 problems:"
    assert "no-such-type" in lines[1]
    assert lines[2:] == [
        "- The quota is 0. Raise it.",
        "- The subnet has no route. Add one.",
        "This task changed nothing. Mend them all, then run again.",
    ]
    assert cloud.resources() == before


def test_a_check_that_may_not_be_made_is_a_warning_and_only_work_is_checked(cloud):
    def check(preflight):
        with preflight.checking("the quota"):
            raise ForbiddenError("No right to read it.", "Grant it.")

    cloud.apply(cloud.pool("old"))
    calls = checked_by(cloud, check)
    assert cloud.apply(cloud.pool("old"), cloud.pool())["changed"]
    assert "Could not check the quota, so the run goes on without: No right to read it." in cloud.run.warnings
    cloud.apply(cloud.pool("old"), cloud.pool())
    assert calls == [["gpua"]]
