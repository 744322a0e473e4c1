"""The alert rules and every query of the dashboard, evaluated by a real promtool on made-up series."""

import json
import os
import re
import subprocess

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._fleet.use import hardware_query, idle_query
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.monitoring.alerts import rule_groups
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.monitoring.counters import COUNTERS
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.monitoring.dashboard import dashboard
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.monitoring.settings import Settings

from tests.sandbox.prometheus import NoPromtoolError, promtool

GROUPS = rule_groups(Settings())
RULES = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}
QUERIES = {panel["title"]: target["expr"] for panel in dashboard()["panels"] for target in panel["targets"]}


def our_scrape(node, pod):
    workload = {"exported_namespace": "ml", "exported_pod": pod} if pod else {}
    return {
        "node": node,
        "hostname": node,
        "namespace": "gpu-stack",
        "pod": f"gpuready-dcgm-exporter-{node}",
        **workload,
    }


def others_scrape(node, pod):
    return {name: value for name, value in our_scrape(node, pod).items() if name != "node"}


def honoured_scrape_of_an_old_exporter(node, pod):
    return {
        "Hostname": node,
        "namespace": "ml" if pod else "gpu-operator",
        "pod": pod or f"nvidia-dcgm-exporter-{node}",
    }


SCRAPES = pytest.mark.parametrize("scrape", [our_scrape, others_scrape, honoured_scrape_of_an_old_exporter])


@pytest.fixture
def evaluate(tmp_path):
    try:
        program = promtool()
    except NoPromtoolError as error:
        if os.environ.get("CI", "").lower() == "true":
            raise
        pytest.skip(str(error))

    def run(*tests):
        (tmp_path / "rules.json").write_text(json.dumps({"groups": GROUPS}))
        suite = {"rule_files": ["rules.json"], "tests": [{"interval": "1m", **test} for test in tests]}
        (tmp_path / "tests.json").write_text(json.dumps(suite))
        for command in (["check", "rules", "rules.json"], ["test", "rules", "tests.json"]):
            done = subprocess.run([program, *command], cwd=tmp_path, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stdout + done.stderr

    return run


def label_text(labels):
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"


def series(name, values, **labels):
    return {"series": name + label_text(labels), "values": values}


def fires(inputs, minute, alert=None, summary="", **labels):
    """At that minute this one alert fires, or none does."""
    checks = [{"eval_time": f"{minute}m", "alertname": name, "exp_alerts": []} for name in RULES]
    if alert:
        rule = RULES[alert]
        expected = {
            "exp_labels": rule["labels"] | labels,
            "exp_annotations": rule["annotations"] | {"summary": summary},
        }
        checks[list(RULES).index(alert)]["exp_alerts"] = [expected]
    return {"input_series": inputs, "alert_rule_test": checks}


@SCRAPES
def test_each_gpu_alert_fires_on_its_fault_and_on_nothing_else(evaluate, scrape):
    def gpu(name, values, pod="", **labels):
        return series(f"DCGM_{name}", values, **{"gpu": "0", **scrape("n1", pod), **labels})

    def on_gpu(inputs, minute, alert, words, **labels):
        return fires(inputs, minute, alert, f"GPU 0 on n1 {words}", node="n1", gpu="0", **labels)

    healthy = [
        gpu("FI_DEV_XID_ERRORS", "63x70", err_code="63"),
        gpu("EXP_XID_ERRORS_COUNT", "0x70", xid="79"),
        gpu("FI_DEV_ECC_DBE_VOL_TOTAL", "0x70"),
        gpu("FI_DEV_ECC_SBE_VOL_TOTAL", "5000+1x70"),
        gpu("FI_DEV_ROW_REMAP_FAILURE", "0x70"),
        gpu("FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", "2x70"),
        gpu("FI_DEV_GPU_TEMP", "80x66 95x3"),
        gpu("FI_DEV_THERMAL_VIOLATION", "0+1000000000x70"),
        gpu("FI_DEV_GPU_UTIL", "0x70"),
        gpu("FI_DEV_GPU_UTIL", "0x30 90 0x38", pod="pausing", gpu="1"),
    ]
    overwritten = [gpu("FI_DEV_XID_ERRORS", "45x30", err_code="45"), gpu("EXP_XID_ERRORS_COUNT", "1x5 stale", xid="48")]
    job_ended = [
        gpu("FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", "0x9 stale", pod="job"),
        gpu("FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", "_x10 1x20"),
    ]
    fault = "a fault of the GPU or its links."
    idle = "Pod ml/job holds GPU 0 on n1 and does not use it."
    holder = {"node": "n1", "gpu": "0", "namespace": "ml", "pod": "job"}
    cases = [
        fires(healthy, 70),
        on_gpu(
            [gpu("FI_DEV_XID_ERRORS", "79x5", err_code="79")],
            5,
            "GpuHardwareXid",
            f"reported Xid 79, {fault}",
            xid="79",
        ),
        on_gpu(overwritten, 30, "GpuHardwareXid", f"reported Xid 48, {fault}", xid="48"),
        on_gpu(
            [gpu("EXP_XID_ERRORS_COUNT", "2x5", xid="13")],
            5,
            "GpuApplicationXid",
            "reported Xid 13, which a job most likely caused.",
            xid="13",
        ),
        on_gpu(
            [gpu("FI_DEV_ECC_DBE_VOL_TOTAL", "0 1x5")],
            5,
            "GpuUncorrectedMemoryErrors",
            "has had memory errors that ECC could not correct.",
        ),
        on_gpu(
            [gpu("FI_DEV_ECC_SBE_VOL_TOTAL", "0+100x30")],
            30,
            "GpuManyCorrectedMemoryErrors",
            "corrected over 1000 memory errors in an hour.",
        ),
        on_gpu(
            [gpu("FI_DEV_ROW_REMAP_FAILURE", "1x5")], 5, "GpuRowRemapFailed", "could not replace a faulty memory row."
        ),
        on_gpu(job_ended, 20, "GpuRowRemapped", "marked a memory row for replacement after an uncorrected error."),
        on_gpu([gpu("FI_DEV_GPU_TEMP", "91x9", GPU_I_ID=each) for each in "12"], 9, "GpuHot", "is at 91 C."),
        on_gpu(
            [gpu("FI_DEV_THERMAL_VIOLATION", "0+30000000000x15")],
            15,
            "GpuSlowedByHeat",
            "is slowed down by heat for over a tenth of the time.",
        ),
        fires([gpu("FI_DEV_GPU_UTIL", "0x70", pod="job")], 70, "GpuAllocatedButIdle", idle, **holder),
        fires(
            [gpu("FI_PROF_GR_ENGINE_ACTIVE", "0.01x70", pod="job", GPU_I_ID="3")],
            70,
            "GpuAllocatedButIdle",
            idle,
            GPU_I_ID="3",
            **holder,
        ),
        fires([gpu("FI_PROF_GR_ENGINE_ACTIVE", "0.5x70", pod="job", GPU_I_ID="3")], 70),
    ]
    fired = {check["alertname"] for case in cases for check in case["alert_rule_test"] if check["exp_alerts"]}
    assert RULES.keys() - fired == {"GpuExporterDown", "GpuMetricsMissing"}
    evaluate(*cases)


def test_a_silent_exporter_is_reported_once(evaluate):
    offers = series("kube_node_status_capacity", "8x30", node="n1", resource="nvidia_com_gpu")
    down = "The DCGM exporter on {} does not answer, so its GPUs are not watched."
    ours = series("up", "0x30", job="gpuready-dcgm-exporter", node="n1", instance="198.18.0.1:9400")
    theirs = series("up", "0x30", job="nvidia-dcgm-exporter", instance="198.18.0.1:9400")
    evaluate(
        fires([offers, ours], 30, "GpuExporterDown", down.format("n1"), node="n1"),
        fires([theirs], 30, "GpuExporterDown", down.format("198.18.0.1:9400"), node="198.18.0.1:9400"),
        fires([offers], 30, "GpuMetricsMissing", "n1 offers GPUs, but Prometheus has no metrics of them.", node="n1"),
        fires([offers, series("DCGM_FI_DEV_FB_USED", "0x30", Hostname="n1"), series("up", "0x30", job="other")], 30),
    )


@SCRAPES
def test_every_query_of_the_dashboard(evaluate, scrape):
    def device(node, gpu, pod, busy, used, watts, celsius, **labels):
        load = ("FI_PROF_GR_ENGINE_ACTIVE", busy / 100) if labels else ("FI_DEV_GPU_UTIL", busy)
        readings = [load, ("FI_DEV_FB_USED", used), ("FI_DEV_POWER_USAGE", watts), ("FI_DEV_GPU_TEMP", celsius)]
        return [
            series(f"DCGM_{name}", f"{value}x2", gpu=gpu, **scrape(node, pod), **labels) for name, value in readings
        ]

    inputs = [
        *device("n1", "0", "train", 100, 7000, 600, 70),
        *device("n1", "1", "train", 80, 5000, 500, 75),
        *device("n1", "2", "", 0, 0, 60, 30),
        # It must not replace or join the plain utilisation of the same GPU.
        series("DCGM_FI_PROF_GR_ENGINE_ACTIVE", "1x2", gpu="1", **scrape("n1", "train")),
        # Two MIG instances of one GPU, each with the whole GPU's power and temperature.
        *device("n2", "0", "serve", 50, 1000, 200, 50, GPU_I_ID="1"),
        *device("n2", "0", "serve", 25, 2000, 200, 50, GPU_I_ID="2"),
    ]
    nodes = ({"node": "n1"}, {"node": "n2"})
    pods = ({"namespace": "ml", "pod": "train"}, {"namespace": "ml", "pod": "serve"})
    expected = {
        "Utilisation by node": (nodes, (60, 37.5)),
        "Utilisation by workload": (pods, (90, 37.5)),
        "Memory used by node": (nodes, (12000, 3000)),
        "Memory used by workload": (pods, (12000, 3000)),
        "Power by node": (nodes, (1160, 200)),
        "Power by workload": (pods, (1100, 200)),
        "Highest temperature by node": (nodes, (75, 50)),
        "Highest temperature by workload": (pods, (75, 50)),
    }
    assert expected.keys() == QUERIES.keys()
    checks = [
        {
            "expr": QUERIES[title],
            "eval_time": "2m",
            "exp_samples": [{"labels": label_text(key), "value": value} for key, value in zip(*samples, strict=True)],
        }
        for title, samples in expected.items()
    ]
    evaluate({"input_series": inputs, "promql_expr_test": checks})


def test_the_exporter_is_asked_for_every_metric_that_a_query_reads():
    text = " ".join([*QUERIES.values(), *(rule["expr"] for rule in RULES.values())])
    assert {counter.field for counter in COUNTERS} >= set(re.findall(r"DCGM_\w+", text)) > {"DCGM_FI_DEV_GPU_TEMP"}


@SCRAPES
def test_the_fleet_takes_a_gpu_for_idle_only_after_a_whole_quiet_window(evaluate, scrape):
    loads = {"quiet": "2x60", "pausing": "0x40 90 0x19", "young": "_x50 0x10", "eager": "_x50 80x10", "": "0x60"}
    inputs = [
        series("DCGM_FI_DEV_GPU_UTIL", values, gpu=gpu, modelName="L4", **scrape("n1", pod))
        for gpu, (pod, values) in enumerate(loads.items())
    ]
    peaks = [
        {"labels": label_text({"node": "n1", "gpu": gpu, "namespace": "ml", "pod": pod}), "value": peak}
        for gpu, pod, peak in ((0, "quiet", 2), (1, "pausing", 90), (3, "eager", 80))
    ]
    hardware = [{"labels": label_text({"node": "n1", "modelName": "L4"}), "value": 80}]
    checks = [
        {"expr": query, "eval_time": "59m", "exp_samples": samples}
        for query, samples in ((idle_query(30), peaks), (hardware_query(), hardware))
    ]
    evaluate({"input_series": inputs, "promql_expr_test": checks})
