"""Cards, shares and slices, what pods hold and wait for, and what it costs."""

import random

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import InputError

from tests.unit.doctor.objects import DRA, GPU, claim, claiming_pod, devices, node, pod, resource_slice
from tests.unit.fleet.support import (
    COUNT,
    H100,
    MIG_A100,
    PRICES,
    PRODUCT,
    SHARED_L4,
    TYPE,
    by_name,
    cards,
    fleet,
    h100,
    job,
    offering,
    parts,
    saved,
)

BYSTANDER = job("web", "cpu", 0, "web")
GKE = "cloud.google.com/gke-"
SLICE, BIG_SLICE = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"


@pytest.fixture
def count(tmp_path):
    return lambda *objects, **params: fleet(
        snapshot=saved(tmp_path, node("cpu", 0, {}, "system"), BYSTANDER, *objects), **params
    )


@pytest.mark.parametrize(
    ("subject", "expected", "reason"),
    [
        (h100(), (8, 3, 5, 0), None),
        (h100(taints=[{"key": "team", "effect": "NoSchedule"}]), (8, 3, 5, 0), None),
        (h100(unschedulable=True), (8, 3, 0, 5), "cordoned"),
        (h100(taints=[{"key": "rebooting", "effect": "NoSchedule"}]), (8, 3, 0, 5), "held by the taint rebooting"),
        (h100(ready=False), (8, 0, 0, 8), "not Ready"),
        (h100(gpus=7, capacity=8), (8, 3, 4, 1), "unhealthy devices"),
        (h100(gpus=6), (8, 3, 3, 2), "offers fewer GPUs than it has"),
        (h100(gpus=0), (8, 3, 0, 5), "offers no GPU"),
        (node(gpus=0, capacity=8, labels={}), (8, 3, 0, 5), "offers no GPU"),
    ],
)
def test_each_card_is_requested_free_or_out_of_service(count, subject, expected, reason):
    result = count(subject, job(gpus=3), job("done", gpus=4, phase="Succeeded"), job("lost", "gone", 4))
    assert [cards(group) for group in (result["totals"], *result["models"], *result["pools"])] == [expected] * 3
    assert [each["reason"] for each in result["out_of_service_nodes"]] == ([reason] if reason else [])
    assert result["totals"]["largest_job"] == expected[2]
    assert cards(result["namespaces"][0]) == (3, expected[1], 0, 3 - expected[1])


@pytest.mark.parametrize(
    ("subject", "kind", "expected", "of_parts"),
    [
        (node(gpus=16, labels=SHARED_L4), "shares", (4, 2, 2, 0), (16, 5, 11, 0)),
        (node(gpus=12, capacity=16, labels=SHARED_L4), "shares", (4, 2, 1, 1), (16, 5, 7, 4)),
        (node(gpus=16, labels=SHARED_L4, ready=False), "shares", (4, 0, 0, 4), (16, 0, 0, 16)),
        (node(gpus=80, labels=H100), "shares", (8, 1, 7, 0), (80, 5, 75, 0)),
        (
            node(gpus=6, labels={f"{GKE}gpu-sharing-strategy": "mps", f"{GKE}max-shared-clients-per-gpu": "3"}),
            *("shares", (2, 2, 0, 0), (6, 5, 1, 0)),
        ),
        (node(gpus=56, labels=MIG_A100), "mig_slices", (8, 1, 7, 0), (56, 5, 51, 0)),
        (
            node(gpus=14, labels={f"{GKE}accelerator": "nvidia-tesla-a100", f"{GKE}gpu-partition-size": "1g.5gb"}),
            *("mig_slices", (2, 1, 1, 0), (14, 5, 9, 0)),
        ),
        (node(gpus=16, labels={PRODUCT: "NVIDIA-L4-SHARED"}), "shares", (None,) * 4, (16, 5, 11, 0)),
    ],
)
def test_shares_and_slices_stand_beside_the_cards(count, subject, kind, expected, of_parts):
    result = count(subject, job(gpus=5))
    assert (cards(result["totals"]), parts(result["totals"], kind)) == (expected, of_parts)
    assert (result["totals"]["largest_job"], result["namespaces"][0]["requested"]) == (0, 0)
    assert result["namespaces"][0][kind]["total"] == 5


@pytest.mark.parametrize("labels", [H100, {PRODUCT: H100[PRODUCT]}])
def test_a_node_has_whole_cards_beside_slices_of_several_sizes(count, labels):
    mixed = offering(node(labels=labels), {GPU: 6, SLICE: 8, BIG_SLICE: 2})
    totals = count(mixed, job(gpus=2), job("small", gpus=2, resource=BIG_SLICE))["totals"]
    assert (cards(totals), parts(totals, "mig_slices")) == ((8, 3, 5, 0), (10, 2, 8, 0))
    assert (totals["split"], totals["largest_job"]) == (2, 4)


def test_a_node_that_shows_nothing_is_counted_by_its_pool_or_its_peers_and_never_as_zero(count):
    bare = node("b", 0, {TYPE: H100[TYPE]})
    alone = count(bare, prices=PRICES)
    assert (cards(alone["totals"]), alone["totals"]["out_of_service_cost_per_hour"]) == ((None,) * 4, 80)
    assert cards(count(bare, h100())["totals"]) == (16, 0, 8, 8)
    stated = count(bare, pools=[{"name": "train", "gpu": {"model": "H100", "count": 8}}])
    assert cards(by_name(stated["models"])["H100"]) == (8, 0, 0, 8)
    assert count(bare, h100(pool="other"))["msg"] == "8+ GPUs in 1 cluster: 0 requested, 8 free, 0 out of service."


def test_pools_outside_the_inventory_count_and_an_empty_one_is_listed(count):
    pools = [{"name": name, "gpu": {"model": "h100", "count": 8}} for name in ("train", "burst")]
    result = count(h100(), h100("b", pool="theirs"), pools=pools)
    assert {each["name"]: each["physical"] for each in result["pools"]} == {"train": 8, "theirs": 8, "burst": 0}
    assert [(each["name"], each["nodes"]) for each in result["models"]] == [("H100", 2)]


def test_a_pod_holds_what_the_scheduler_reserves(count):
    def init(gpus, **more):
        return {"name": f"init-{gpus}", "resources": {"limits": {GPU: str(gpus)}}, **more}

    pods = job(gpus=1, initContainers=[init(3)]), job("b", gpus=1, initContainers=[init(1, restartPolicy="Always")])
    assert count(h100(), *pods)["totals"]["requested"] == 5


def test_pending_pods_count_for_the_only_model_that_they_can_get(count):
    pods = [
        job("big", None, 8, nodeSelector={PRODUCT: H100[PRODUCT]}),
        job("shared", None, 3, nodeSelector={TYPE: SHARED_L4[TYPE]}),
        job("any", None, 2, "other"),
        job("gated", None, 4, schedulingGates=[{"name": "queue"}]),
    ]
    result = count(h100(), node("b", 16, SHARED_L4, "infer"), *pods)
    totals = result["totals"]
    assert (totals["pending"], totals["shares"]["pending"], totals["pending_pods"]) == (10, 3, 3)
    assert {each["name"]: each["pending"] for each in result["models"]} == {"H100": 8, "L4": 0}
    assert {each["name"]: each["pending"] for each in result["namespaces"]} == {"ml": 8, "other": 2}


def test_a_machines_price_is_spread_over_its_cards(count):
    objects = h100(gpus=7, capacity=8), node("b", 16, SHARED_L4, "infer"), job(gpus=3), job("small", "b", 2, "web")
    result = count(*objects, prices=PRICES)
    keys = ("cost_per_hour", "free_cost_per_hour", "out_of_service_cost_per_hour")
    assert [result["totals"][key] for key in keys] == [84, 43, 10]
    assert {each["name"]: each["cost_per_hour"] for each in result["namespaces"]} == {"ml": 30, "web": 0.5}

    partly = count(*objects, prices={"p5.48xlarge": 80})["totals"]
    assert [partly[key] for key in (*keys, "known_cost_per_hour", "unpriced_nodes")] == [None, None, None, 80, 1]
    assert count(*objects)["totals"]["known_cost_per_hour"] is None


def test_versions_are_counted_by_node(count):
    old = {f"nvidia.com/cuda.driver.{part}": n for part, n in (("major", "535"), ("minor", "104"), ("rev", "05"))}
    new = {"nvidia.com/cuda.driver-version.full": "580.95.05"}
    totals = count(h100(labels=old), h100("b", labels=new), h100("c", kubelet="v1.33.1"))["totals"]
    assert totals["driver_versions"] == {"535.104.05": 1, "580.95.05": 1, "unknown": 1}
    assert totals["kubernetes_versions"] == {"v1.34.3": 2, "v1.33.1": 1}


def allocated(name, *held, **more):
    results = [{"driver": "gpu.nvidia.com", "pool": "a", "device": device, **more} for device in held]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": [{"name": f"pod-of-{name}"}]}
    return claim(name=name) | {"status": status}


def test_dra_devices_count_by_their_newest_slices_and_by_claims(count):
    offered = resource_slice(3, generation=2)
    offered["spec"]["devices"] += [{"name": f"gpu-3-mig-3g20gb-9-{start}"} for start in (0, 4)]
    offered["spec"]["devices"][0]["attributes"] = {"productName": {"string": "NVIDIA A100-PCIE-40GB"}}
    cluster = node(gpus=0, labels={}), resource_slice(8), offered, pod(of=DRA)
    claims = allocated("one", "gpu-0", "gpu-3-mig-3g20gb-9-0"), allocated("watcher", "gpu-1", adminAccess=True)
    waiting = claiming_pod(), claiming_pod("twin"), claim({"exactly": devices(4)})
    result = count(*cluster, *claims, *waiting)
    (model,) = result["models"]
    assert (model["name"], cards(model), parts(model, "mig_slices")) == ("A100", (4, 2, 2, 0), (2, 1, 1, 0))
    assert (result["totals"]["pending"], by_name(result["namespaces"])["gpu"]["requested"]) == (4, 1)

    assert cards(count(*cluster)["totals"]) == (4, None, None, 0)
    assert cards(count(node(gpus=0, labels={COUNT: "4", **H100}), pod(of=DRA))["totals"]) == (8, None, None, None)


@pytest.mark.parametrize(("stamp", "pending"), [({}, 2), ({"taken": 1, "all_pods": False}, None)])
def test_what_a_snapshot_lacks_is_unknown(count, stamp, pending):
    """The first release saved only those running GPU pods that lacked shared memory."""
    contents = {"kind": "GpuReadySnapshot", "metadata": {"name": "contents"}, "kinds": ["Node", "Pod"], **stamp}
    objects = h100(), node("b", 16, SHARED_L4, ready=False), job(gpus=2), job("waits", None, 2), contents
    totals = count(*objects, prices=PRICES)["totals"]
    assert (cards(totals), totals["shares"]["requested"], totals["pending"]) == ((12, None, None, 4), None, pending)
    assert [totals[key] for key in ("largest_job", "idle", "free_cost_per_hour", "cost_per_hour")] == [*[None] * 3, 84]


def test_a_file_of_nodes_alone_tells_no_use_and_one_of_pods_alone_is_refused(tmp_path):
    assert cards(fleet(snapshot=saved(tmp_path, h100()))["totals"]) == (8, None, None, 0)
    with pytest.raises(InputError, match="holds no nodes"):
        fleet(snapshot=saved(tmp_path, job()))


@pytest.mark.parametrize("seed", range(5))
def test_every_grouping_adds_up(count, seed):
    draw, objects = random.Random(seed), []
    for index in range(30):
        labels, capacity = draw.choice([(H100, 8), (SHARED_L4, 16), (MIG_A100, 56)])
        state = {"ready": draw.random() > 0.2, "unschedulable": draw.random() < 0.2, "capacity": capacity}
        objects.append(
            node(f"n{index}", draw.choice([capacity, draw.randint(0, capacity)]), labels, draw.choice("xyz"), **state)
        )
        objects += [
            job(f"j{index}-{n}", f"n{index}", draw.randint(1, capacity // 2)) for n in range(draw.randint(0, 2))
        ]
    result = count(*objects)
    for groups in (result["models"], result["pools"], result["clusters"]):
        assert tuple(map(sum, zip(*map(cards, groups), strict=True))) == cards(result["totals"])
        for whole, *states in (each for group in groups for each in (cards(group), parts(group, "shares"))):
            assert (whole, min(states) >= 0) == (sum(states), True)
