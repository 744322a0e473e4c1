"""What a later run makes of a repair that was left, when it is asked for something else or the pool has changed."""

from contextlib import nullcontext

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError, InputError

from tests.contract.sweep import Killed
from tests.unit.repair.support import cluster_of


def killed_once_the_machine_is_given_up(names="abc"):
    def kill():
        raise Killed

    cluster = cluster_of(names)
    cluster.cloud.after_write = kill
    with pytest.raises(Killed):
        cluster.repair("a", action="replace")
    cluster.cloud.after_write = lambda: None
    return cluster


def test_giving_up_says_that_the_pool_stays_smaller():
    cluster = killed_once_the_machine_is_given_up()
    cluster.clock.sleep(1000)
    cluster.repair("a", action="return")
    assert (cluster.config_map, cluster.cloud.size) == (None, 2)
    assert "Pool 'train' had 3 machines" in " ".join(cluster.run.warnings)


def test_a_return_that_the_deletion_overtakes_keeps_the_pools_size_on_record():
    cluster = killed_once_the_machine_is_given_up()
    cluster.cloud.boots["a"] = 0  # it takes a while to shut down
    cluster.nodes["a"]["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    cluster.cloud._due.append((cluster.clock.now() + 200, lambda: cluster.cloud.boots.pop("a")))
    with pytest.raises(GpuReadyError, match="has no node 'a'"):
        cluster.repair("a", action="return")
    cluster.repair("a", action="replace")
    assert (cluster.is_whole(), len(cluster.nodes)) == (True, 3)


def test_a_pool_that_was_shrunk_since_gets_only_the_one_machine_back():
    cluster = killed_once_the_machine_is_given_up("abcdef")
    cluster.cloud.boots, cluster.cloud.size = {"b": 0}, 1
    cluster.clock.sleep(1000)
    cluster.repair("a", action="replace")
    assert cluster.cloud.size == 2


@pytest.mark.parametrize(("reason", "calls", "is_out"), [("Xid 119", [("reboot", "a")], False), ("Xid 74", [], True)])
def test_auto_goes_by_the_reason_for_which_a_node_was_drained(reason, calls, is_out):
    cluster = cluster_of()
    cluster.repair("a", action="drain", reason=reason)
    with pytest.raises(GpuReadyError, match="only replace is left") if is_out else nullcontext():
        cluster.repair("a")
    assert (cluster.cloud.calls, cluster.is_out("a")) == (calls, is_out)


@pytest.mark.parametrize("action", ["reboot", "replace"])
def test_a_reason_that_was_acted_on_is_no_evidence(action):
    cluster = cluster_of()
    cluster.untestable = {"a", "new1"}
    with pytest.raises(GpuReadyError, match="not proven"):
        cluster.repair("a", action=action, reason="Xid 79")
    calls, cluster.untestable = list(cluster.cloud.calls), set()
    cluster.repair("a" if action == "reboot" else "new1")
    assert (cluster.is_whole(), cluster.cloud.calls) == (True, calls)


@pytest.mark.parametrize("checks", [[], [" "], [","]])
def test_only_the_word_none_returns_a_node_unproven(checks):
    with pytest.raises(InputError, match="is empty"):
        cluster_of().repair("a", action="reboot", checks=checks)
