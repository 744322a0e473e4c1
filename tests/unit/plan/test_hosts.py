"""A host's plan as changes, from the real planner of hosts."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._host import settings
from ansible_collections.gpuready.k8s.plugins.module_utils._host.plan import plan_host
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.approval import excesses
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.hosts import host_result
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.records import assemble, handed_over
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.summary import summary

from tests.unit.host.fakes import NEW, NEXT, OLD, FakeHost, params
from tests.unit.plan.builders import RESEARCH, change, job, plan

DRAIN = {"pool": "train", **handed_over(plan(change(subject="Node h1", jobs=(job(),))), Run())}


@pytest.fixture
def host(tmp_path):
    return FakeHost(tmp_path)


def planned(host, node=None, **stated):
    result = plan_host(host, params(settings.OPTIONS, **stated), Run(check_mode=True, plan_only=True))
    return assemble(RESEARCH, [host_result("h1", result["plan"], node)])


def text(whole):
    return " ".join(" ".join(summary(whole)).split())


def test_a_host_that_is_set_up_has_no_change(host):
    assert planned(host.set_up(OLD)).changes == ()


def test_an_upgrade_names_its_packages_the_drain_the_jobs_and_the_reboot(host):
    host.set_up(OLD).add_containerd()
    whole = planned(host, DRAIN, driver_version=NEW, can_drain=True, defer_consent=True)
    for words in (
        f"~ host h1 driver {OLD} -> {NEW}",
        "drains the node",
        "reboots if",
        "nvidia-persistenced",
        "stops ml/llama-7 (8 GPUs, Job)",
    ):
        assert words in text(whole)
    assert text(whole).endswith(
        "0 to add, 1 to change, 0 to replace, 0 to remove. To apply: -e gpu_allow_disruption=train"
    )
    fields = {field.name: (field.before, field.after) for each in whole.changes for field in each.fields}
    assert fields["libnvidia-ml1"] == (f"{OLD}-1", f"{NEW}-1")
    other = planned(host, DRAIN, driver_version=NEXT, can_drain=True, defer_consent=True)
    assert f"to {NEXT}, and not to {NEW}" in excesses(other, whole)[0]


def test_an_idle_node_needs_consent_only_for_what_its_host_runs_beside_it(host):
    host.set_up(OLD).add_containerd()
    idle = {"pool": "train", **handed_over(plan(change(subject="Node h1")), Run())}
    upgrade = {"driver_version": NEW, "can_drain": True, "defer_consent": True}
    assert planned(host, idle, **upgrade).consent_needed == {}
    host.write("/proc/41/comm", "slurmd\n")
    assert planned(host, idle, **upgrade).consent_needed == {"gpu_allow_disruption": "train"}


def test_a_host_in_no_cluster_is_planned_without_consent_and_its_jobs_are_unknown(host):
    whole = planned(host.set_up(OLD), driver_version=NEW)
    assert "may stop GPU pods; not checked" in text(whole)
    assert "Jobs on the host would be harmed" in whole.refusals[0].problem


def test_the_plan_of_a_bare_host_covers_the_run_that_resumes_with_the_repositories_in_place(host):
    first = planned(host, driver_version=580)
    assert "packages from NVIDIA's repositories" in text(first)
    host.resolved_plan(driver_version=580)
    later = planned(host, driver_version=580)
    assert f"driver {NEW}" in text(later)
    assert excesses(later, first) == []
    assert excesses(planned(host, driver_version=595), first) != []


def test_a_new_hosts_plan_names_the_driver_and_the_toolkit(host):
    said = text(planned(host, driver_version=580))
    assert ("driver of branch 580" in said, "the container toolkit" in said) == (True, True)


def test_a_removal_names_what_goes_and_an_upgrades_approval_does_not_cover_it(host):
    host.set_up(OLD).add_containerd()
    upgrade = planned(host, DRAIN, driver_version=NEW, can_drain=True, defer_consent=True)
    removal = planned(host, DRAIN, remove=True, can_drain=True, defer_consent=True)
    for words in ("removes 8 packages", "as its GPU stack is removed", "reboots", "stops ml/llama-7"):
        assert words in text(removal)
    assert (bool(excesses(removal, upgrade)), excesses(removal, removal)) == (True, [])
