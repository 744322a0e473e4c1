"""How many nodes go out of service at a time, and what the first must prove."""

import pytest
from ansible_collections.gpuready.k8s.plugins.filter._inventory import batches
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import CheckFailedError, InputError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._steps import rack
from ansible_collections.gpuready.k8s.plugins.plugin_utils._steps.host import Host


def host(run_module=None, **variables):
    return Host(
        name="a", cluster="rack", check_mode=False, read_variable=variables.get, run_module=run_module, show=print
    )


def sizes(own, of_cluster=None, out=()):
    terms, node = rack.read_terms(host(**own), of_cluster or {}), {"others_out_of_service": out}
    shared = {"_nvidia_gpu_stack_terms": terms, "_nvidia_gpu_stack_node_result": node}
    return batches([*"abcdefgh"], {name: {"inventory_hostname": name, **shared} for name in "abcdefgh"})


@pytest.mark.parametrize(("stated", "size"), [("", 1), (3, 3), (" 3 ", 3), (3.0, 3), ("25%", 2), ("1 %", 1)])
def test_a_batch_is_a_count_or_a_share_on_the_hosts_or_their_cluster(stated, size):
    assert sizes({"gpu_batch_size": stated}) == sizes({}, {"gpu_batch_size": stated}) == [1, size]


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        *(("gpu_batch_size", each) for each in (0, "0", "0%", -1, "two", "101%", 1.5, True, [2])),
        *(("gpu_max_out_of_service", each) for each in (0, "all")),
        ("gpu_canary_checks", "cuda,cdua"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, stated):
    with pytest.raises(InputError, match=name):
        rack.read_terms(host(**{name: stated}), {})


def test_a_batch_leaves_room_for_nodes_that_stay_out():
    assert sizes({"gpu_batch_size": 8, "gpu_max_out_of_service": 4}, out=["a", "x"]) == [1, 3]


@pytest.mark.parametrize(
    ("stated", "checks"), [("", None), ("none", []), ([], []), (False, []), ("cuda, dcgm", ["cuda", "dcgm"])]
)
def test_the_checks_can_be_chosen_or_turned_off(stated, checks):
    assert rack.read_terms(host(gpu_canary_checks=stated), {})["checks"] == checks


def canary(reply, **options):
    subject = host(lambda *_: reply, **{rack.TERMS: {"checks": None}})
    return rack.check_canary(subject, {"node": "a", "access": {}, "options": options})


def verdict(state):
    return {"nodes": [{"state": state, "checks": {"cuda": {"state": state, "detail": "So it went."}}}]}


def test_only_a_failed_check_stops_the_run_unless_proof_is_required():
    assert canary(verdict("passed")) == ""
    with pytest.raises(CheckFailedError, match=r"stays cordoned\. cuda: So it went"):
        canary(verdict("failed"))
    for reply in (verdict("not_tested"), {"failed": True, "msg": "So it went."}):
        assert canary(reply).endswith("So it went.")
        with pytest.raises(CheckFailedError):
            canary(reply, require_all=True)
