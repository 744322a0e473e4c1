"""The add-on gpu-beta."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConsentError, GpuReadyError, InputError

from tests.contract.expectations import refusal

NEWER_DRIVER = "https://obs.example.com/NVIDIA-Linux-x86_64-580.65.06.run?Signature=abc123"


def addon(cce):
    return cce.cluster.addons["gpu-beta"]["spec"]


def make_foreign(cce):
    del addon(cce)["values"]["custom"]["gpuready_created_for"]


@pytest.mark.parametrize(
    ("cluster", "stated", "installed"),
    [
        ("v1.34", None, "2.11.1"),
        ("v1.30.4-r0", "latest", "2.11.1"),
        ("v1.27", "latest", "2.2.4"),
        ("v1.34", "2.8.4", "2.8.4"),
    ],
)
def test_the_version_suits_the_cluster(cce, cluster, stated, installed):
    cce.cluster.version = cluster
    predicted = cce.gpu_cluster(
        check=True, pools=[cce.pool()], cce={"gpu_driver_url": cce.driver, "gpu_addon_version": stated}
    )
    assert cce.cloud.writes == []
    assert cce.install_addon(gpu_addon_version=stated)["plan"] == predicted["plan"]
    assert (addon(cce)["version"], addon(cce)["values"]["basic"]["device_version"]) == (installed, installed)
    assert addon(cce)["values"]["custom"]["nvidia_driver_download_url"] == cce.driver

    cce.forget_requests()
    assert (cce.install_addon(gpu_addon_version=stated)["changed"], cce.cloud.writes) == (False, [])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"gpu_addon_version": "2.7.84"}, "one of: 2.8.4, 2.11.1."),
        ({"gpu_driver_url": ""}, "gpu_driver_url is missing"),
        ({"gpu_driver_url": "570.86.15"}, "not the http or https address"),
        ({"gpu_driver_url": "https://www.nvidia.com/drivers/details/239776/"}, "of a .run file"),
        ({"gpu_driver_url": "https://example.com/NVIDIA-Linux-x86_64-535.161.08-grid.run"}, "GRID"),
        ({"gpu_driver_url": "https://example.com/NVIDIA-Linux-aarch64-570.86.15.run"}, "x86-64"),
        ({"gpu_driver": "x"}, "Did you mean 'gpu_driver_url'"),
    ],
)
def test_bad_input_fails_before_any_write(cce, options, said):
    with pytest.raises(InputError, match=said):
        cce.install_addon(**options)
    assert cce.cloud.writes == []


def test_it_is_not_installed_without_gpus_or_when_turned_off(cce):
    assert not cce.gpu_cluster(pools=[cce.pool(instance_type=cce.cpu_type)])["changed"]
    assert not cce.gpu_cluster(pools=[cce.pool()], cce={"gpu_addon": "false"})["changed"]


def test_a_cluster_is_never_created(cce):
    with pytest.raises(GpuReadyError, match="cannot create clusters"):
        cce.gpu_cluster(name="typo")


def test_an_update_needs_consent_under_gpu_nodes_and_keeps_the_other_values(cce):
    cce.install_addon(gpu_addon_version="2.8.4")
    addon(cce)["values"]["custom"]["enable_xgpu"] = True
    cce.apply(cce.pool())
    assert not cce.gpu_cluster(pools=[cce.pool()])["changed"]

    newer = {"gpu_addon_version": "latest", "gpu_driver_url": NEWER_DRIVER}
    with pytest.raises(ConsentError, match="pool 'gpua'"):
        cce.gpu_cluster(cce=newer)
    cce.gpu_cluster(cce=newer, allow_disruption=True)

    values = addon(cce)["values"]
    assert (addon(cce)["version"], values["basic"]["driver_version"]) == ("2.11.1", "2.11.1")
    assert (values["custom"]["enable_xgpu"], values["custom"]["nvidia_driver_download_url"]) == (True, NEWER_DRIVER)
    assert "Signature=abc123" in cce.run.secrets


def test_installing_it_on_running_gpu_nodes_needs_consent(cce):
    cce.make_foreign_pool("legacy")
    with pytest.raises(ConsentError, match="pool 'legacy'"):
        cce.gpu_cluster(pools=[{"name": "legacy"}], cce={"gpu_driver_url": cce.driver})


def test_a_failed_installation_is_never_ok_afterwards(cce):
    cce.cloud.fail_next_operation("join")
    for _ in range(2):
        with pytest.raises(GpuReadyError, match="installFailed: Release failed: timed out"):
            cce.install_addon()
    assert cce.install_addon(gpu_driver_url=NEWER_DRIVER)["changed"]


def test_a_lost_reply_and_an_unfinished_installation_converge(cce):
    cce.cloud.faults.inject("lost_reply", "install_addon")
    cce.gpu_cluster(cce={"gpu_addon": True, "gpu_driver_url": cce.driver}, wait=False)
    assert cce.install_addon()["summary"] == ["wait for the add-on gpu-beta"]
    assert cce.cluster.addons["gpu-beta"]["status"]["status"] == "abnormal"


def test_turning_it_off_removes_only_ours_and_with_consent(cce):
    cce.install_addon()
    cce.apply(cce.pool())
    with pytest.raises(ConsentError):
        cce.gpu_cluster(cce={"gpu_addon": False})
    cce.gpu_cluster(cce={"gpu_addon": False}, allow_disruption=True)
    assert "gpu-beta" not in cce.cluster.addons

    cce.gpu_cluster(cce={"gpu_addon": True, "gpu_driver_url": cce.driver}, allow_disruption=True)
    make_foreign(cce)
    assert not cce.gpu_cluster(cce={"gpu_addon": False}, allow_disruption=True)["changed"]
    assert "did not install it" in cce.run.warnings[0]


@pytest.mark.parametrize(
    ("arrange", "reason"),
    [
        (make_foreign, "the collection did not install it"),
        (lambda cce: cce.make_foreign_pool("legacy"), "it serves pool 'legacy'"),
        (lambda cce: cce.cluster.lone_nodes.update(box=cce.gpu_type, small=cce.cpu_type), "it serves node 'box'"),
    ],
)
def test_teardown_leaves_an_add_on_that_is_not_ours_or_still_serves(cce, arrange, reason):
    cce.install_addon()
    cce.apply(cce.pool())
    arrange(cce)
    assert f"the add-on gpu-beta: {reason}" in cce.tear_down()["kept"]
    assert "gpu-beta" in cce.cluster.addons


def test_pools_tell_the_stack_what_the_add_on_brings(cce):
    def served(**options):
        (pool,) = cce.apply(cce.pool(), **options)["pools"]
        return {*pool["preinstalled"].values(), pool["details"]["stack"]["exclusive"]}

    assert served() == {False}
    assert served(preflight=True, pool_defaults={"cce": {"gpu_addon": True}}) == {True}
    cce.gpu_cluster(cce={"gpu_addon": True, "gpu_driver_url": cce.driver}, allow_disruption=True)
    assert served() == {True}
    assert served(preflight=True, pool_defaults={"cce": {"gpu_addon": "false"}}) == {False}


def test_sharing_is_for_pools_without_the_add_on(cce):
    shared = cce.pool(count=0, sharing={"time_slicing": 4})
    assert cce.apply(shared)["pools"][0]["labels"]["nvidia.com/device-plugin.config"] == "gpuready-time-slicing-4"
    cce.install_addon()
    assert "cce_gpu_addon: false" in str(refusal(cce, shared | {"name": "other"}))


@pytest.fixture
def unscaled(cce):
    del cce.cluster.addons["autoscaler"]
    return cce


def test_the_autoscaler_is_installed_only_when_asked_for_and_goes_with_a_teardown(unscaled):
    cce, pool = unscaled, unscaled.pool(instance_type=unscaled.cpu_type, autoscaling={"min": 0, "max": 2})
    assert not cce.gpu_cluster(pools=[pool])["changed"]
    cce.apply(pool, preflight=True, pool_defaults={"cce": {"autoscaler": True}})
    assert cce.run.warnings == []

    assert cce.gpu_cluster(cce={"autoscaler": True})["summary"] == ["install the add-on autoscaler 1.34.1"]
    assert "has no node" in cce.run.warnings[0]
    values = cce.cluster.addons["autoscaler"]["spec"]["values"]
    assert (values["custom"]["scaleDownEnabled"], values["flavor"]["replicas"]) == (True, 1)
    assert not cce.gpu_cluster(cce={"autoscaler": True})["changed"]
    cce.apply(pool)
    cce.tear_down()
    assert cce.cluster.addons == {}


def test_the_autoscaler_needs_consent_where_it_could_remove_nodes_and_stays_for_others_pools(unscaled):
    cce = unscaled
    cce.make_foreign_pool("legacy")
    with pytest.raises(ConsentError, match="pool 'legacy'"):
        cce.gpu_cluster(cce={"autoscaler": True})
    cce.gpu_cluster(cce={"autoscaler": True}, allow_disruption=True)
    assert "the add-on autoscaler: it serves pool 'legacy'" in cce.tear_down()["kept"]
    cce.gpu_cluster(cce={"autoscaler": False})
    assert cce.cluster.addons == {}


@pytest.mark.parametrize("wanted", [True, False])
def test_someone_elses_autoscaler_is_left_alone(cce, wanted):
    assert not cce.gpu_cluster(cce={"autoscaler": wanted})["changed"]
