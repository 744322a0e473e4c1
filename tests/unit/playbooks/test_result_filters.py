"""The filters that read the results of modules."""

import pytest
from ansible_collections.gpuready.k8s.plugins.filter import _results as filters

STACK = "remove the GPU stack, as far as the collection installed it"
FOUND = {
    "stays": True,
    "reachable": True,
    "summary": ["delete pool a"],
    "kept": ["the cluster"],
    "foreign_gpu_pools": [],
    "other_gpu_nodes": [],
}
INSTALL = {"name": "install the driver", "good_statuses": [0, 100]}


@pytest.mark.parametrize(("facts", "goes"), [({}, True), ({"stays": False}, False), ({"reachable": False}, False)])
def test_the_stack_is_removed_only_from_a_cluster_that_stays_and_answers(facts, goes):
    removed = ["delete pool a", STACK] if goes else ["delete pool a"]
    assert filters.cloud_teardown(FOUND | facts) == {"removes_stack": goes, "removed": removed, "kept": ["the cluster"]}


def test_the_stack_stays_for_the_gpu_nodes_of_others():
    assert filters.cloud_teardown(FOUND | {"foreign_gpu_pools": ["theirs"], "other_gpu_nodes": list("abcdef")}) == {
        "removes_stack": False,
        "removed": ["delete pool a"],
        "kept": ["the cluster", "the GPU stack: it serves theirs, a, b, c, d, e"],
    }


def test_a_teardown_leaves_adopted_pools():
    live = {
        "pools": [{"name": "ours", "adopted": False}, {"name": "theirs", "adopted": True}],
        "specs": [{"name": "ours", "nodes": ["a"]}, {"name": "theirs", "nodes": ["b"]}],
    }
    assert filters.existing_teardown(live) == {
        "pools": [{"name": "ours", "nodes": ["a"], "state": "absent"}],
        "removed": [STACK, "take back the labels and taints of pool ours"],
    }


@pytest.mark.parametrize(
    ("skipped_because", "node", "disruptions", "summary", "needs"),
    [
        ("it has no GPU", {"standing": "left"}, [], [], "no_gpu"),
        (None, {"standing": "kept"}, [], [], "nothing"),
        (None, {"standing": "unclaimed"}, [], ["write a file"], "changes"),
        (None, {"standing": "unclaimed"}, ["reload"], ["install"], "resume"),
        (None, {"standing": "left"}, [], [], "resume"),
        (None, {"standing": "free"}, ["reload"], ["install"], "drain"),
        (None, {"skipped": True}, [], ["install"], "changes"),
        (None, {"skipped": True}, [], [], "nothing"),
    ],
)
def test_a_hosts_most_pressing_need_is_named(skipped_because, node, disruptions, summary, needs):
    plan = {"skipped_because": skipped_because, "disruptions": disruptions, "summary": summary}
    assert filters.host_needs(plan | {"commands": [], "restarted_services": []}, node) == needs


@pytest.mark.parametrize(
    ("last", "says"),
    [
        ({"rc": 100}, ""),
        (
            {"rc": 1, "stdout_lines": list("0123456789"), "stderr_lines": ["E: broken"], "msg": "non-zero"},
            "install the driver: 2 3 4 5 6 7 8 9 E: broken",
        ),
        ({"msg": "Timed out."}, "install the driver:  Timed out."),
    ],
)
def test_a_failed_command_is_quoted_by_its_last_lines(last, says):
    assert filters.command_failure([{"item": INSTALL, "rc": 0}, {"item": INSTALL, **last}]) == says


def test_no_command_is_no_failure():
    assert filters.command_failure([]) == ""


@pytest.mark.parametrize(
    ("program", "said", "again"),
    [
        ("apt-mark", "dpkg: error: dpkg frontend lock was locked by /usr/bin/python3.13 process with pid 1368", True),
        ("dpkg", "dpkg: error: dpkg database lock is locked by another process", True),
        ("zypper", "System management is locked by the application with pid 7 (zypper).", True),
        ("apt-get", "E: Could not get lock /var/lib/dpkg/lock-frontend.", False),
        ("apt-mark", "E: Unable to locate package nvidia-open", False),
    ],
)
def test_only_a_command_that_did_not_wait_for_a_lock_is_repeated(program, said, again):
    assert filters.is_locked_out({"rc": 2, "cmd": [program], "stdout": "", "stderr": said}) == again
