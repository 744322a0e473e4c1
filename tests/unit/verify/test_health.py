"""The faults that nvidia-smi's report shows, and what healthy machines show that is none."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.gpus import read_health
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.runner import Ending

from tests.sandbox.smi import nvlink_status, query
from tests.sandbox.upstream import UPSTREAM

REAL = UPSTREAM / "nvidia-smi"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="../shared has no real reports of nvidia-smi")


def faults(log, expected=0):
    result = read_health(Ending(0, log), expected)
    assert result.state == ("failed" if result.faults else "passed")
    return [(fault.code, fault.action) for fault in result.faults] or ("warning" if result.warning else None)


@pytest.mark.parametrize(
    ("fields", "code", "action"),
    [
        ({"volatile/dram_uncorrectable": "2"}, "ecc_uncorrected", "reboot"),
        ({"volatile/sram_uncorrectable_parity": "1"}, "ecc_uncorrected", "reboot"),
        ({"volatile": "<double_bit><total>3</total></double_bit>"}, "ecc_uncorrected", "reboot"),
        ({"remapped_row_pending": "Yes"}, "remap_pending", "reboot"),
        ({"remapped_row_failure": "Yes"}, "remap_failed", "replace"),
        ({"sram_threshold_exceeded": "Yes"}, "memory_worn", "replace"),
        ({"reset_required": "Yes"}, "reset_required", "reboot"),
        ({"gpu_recovery_action": "Reset"}, "reset_required", "reboot"),
        ({"gpu_temp": "GPU requires reset"}, "reset_required", "reboot"),
        ({"gpu_temp": "Unknown Error"}, "no_report", "reboot"),
        ({"current_link_width": "8x"}, "pcie_width", "replace"),
        ({"state": "In Progress", "status": "N/A"}, "fabric", "reboot"),
        ({"status": "Timeout"}, "fabric", "reboot"),
        ({"clocks_event_reason_hw_thermal_slowdown": "Active"}, "hardware_slowdown", "replace"),
    ],
)
def test_a_fault_is_named_with_its_gpu_and_its_remedy(fields, code, action):
    assert faults(query([{}, fields])) == [(code, action)]
    assert read_health(Ending(0, query([{}, fields])), 2).detail.startswith("GPU 1 (00000000:19:00.0) ")


@pytest.mark.parametrize(
    "fields",
    [
        {"aggregate/dram_uncorrectable": "7", "remapped_row_unc": "2", "dram_correctable": "900"},
        {"clocks_event_reason_sw_power_cap": "Active"},
        dict.fromkeys(("remapped_rows", "ecc_errors", "state", "status", "current_link_width"), "N/A"),
        {"product_name": "NVIDIA GH200 480GB", "current_link_width": "1x", "status": "Not Supported"},
        {"product_name": "NVIDIA L4", "current_link_width": "8x"},
        {"processes": "<process_name>a & <b</process_name>"},
    ],
)
def test_no_fault(fields):
    assert faults(query([fields] * 2), 2) is None


@pytest.mark.parametrize(
    ("fields", "links", "found"),
    [
        ({}, [18] * 8, None),
        ({}, [18] * 7 + [17], [("nvlink_down", "reboot")]),
        ({}, [14] * 8, [("nvlink_down", "reboot")] * 8),
        ({}, [0], None),
        ({}, [0] * 8, "warning"),
        ({"current_mig": "Enabled"}, [18] * 7 + [0], None),
        ({"product_name": "NVIDIA H100 NVL"}, [12, 12, 0], None),
        ({"product_name": "Tesla V100-SXM2-16GB"}, [4, 4, 5, 5], "warning"),
    ],
)
def test_nvlinks(fields, links, found):
    assert faults(query([fields] * len(links)) + nvlink_status(links)) == found


def test_missing_gpus_and_a_missing_report_fail():
    lost = "Unable to determine the device handle for GPU0000:19:00.0: Unknown Error\n"
    assert faults(query([{}] * 7), 8) == faults(lost + query([{}])) == faults(lost) == [("gpu_missing", "reboot")]
    for log in ("", "Failed to initialize NVML: Driver/library version mismatch", query([{}])[:-40], query([])):
        assert faults(log) == [("no_report", "reboot")]


@pytest.mark.parametrize("expected", [0, 7])
def test_a_board_of_seven_has_lost_a_gpu_though_nothing_else_tells_of_eight(expected):
    assert faults(query([{}] * 7), expected) == [("gpu_missing", "reboot")]
    assert faults(query([{}] * 4)) is faults(query([{"product_name": "NVIDIA L40S"}] * 7), expected) is None


def test_the_gravest_fault_comes_first():
    found = faults(query([{"remapped_row_pending": "Yes"}, {"remapped_row_failure": "Yes"}]))
    assert [action for _, action in found] == ["replace", "reboot"]


@needs_real
@pytest.mark.parametrize(
    ("name", "old", "new", "code"),
    [
        ("a100-sxm4-v12", "<current_link_width>16x", "<current_link_width>8x", "pcie_width"),
        ("a10g", "<dram_uncorrectable>0", "<dram_uncorrectable>1", "ecc_uncorrected"),
        ("a10g", "_hw_slowdown>Not Active", "_hw_slowdown>Active", "hardware_slowdown"),
        ("tesla-t4", "<pending_retirement>No", "<pending_retirement>Yes", "remap_pending"),
        ("rtx-4000-sff-ada-v13", "<remapped_row_failure>No", "<remapped_row_failure>Yes", "remap_failed"),
    ],
)
def test_a_real_report_passes_until_one_field_is_changed(name, old, new, code):
    report = (REAL / f"{name}.xml").read_text()
    assert faults(report, 1) is None
    assert [found for found, _ in faults(report.replace(old, new, 1), 1)] == [code]
