"""What nvidia-smi prints, in the layout of its schema 12 and with made-up values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

MODEL = "NVIDIA H100 80GB HBM3"
_SLOWDOWNS = ("hw_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown", "sw_power_cap")
_ERRORS = ("sram_correctable", "sram_uncorrectable_parity", "dram_correctable", "dram_uncorrectable")
_HEALTHY: Mapping[str, object] = {
    "product_name": MODEL,
    "mig_mode": {"current_mig": "Disabled"},
    "serial": "1650000000000",
    "uuid": "",
    "gpu_reset_status": {"reset_required": "No", "drain_and_reset_recommended": "N/A"},
    "gpu_recovery_action": "None",
    "pci": {"pci_gpu_link_info": {"link_widths": {"max_link_width": "16x", "current_link_width": "16x"}}},
    "clocks_event_reasons": {f"clocks_event_reason_{name}": "Not Active" for name in _SLOWDOWNS},
    "ecc_errors": {
        "volatile": dict.fromkeys(_ERRORS, "0"),
        "aggregate": {**dict.fromkeys(_ERRORS, "0"), "sram_threshold_exceeded": "No"},
    },
    "remapped_rows": {"remapped_row_unc": "0", "remapped_row_pending": "No", "remapped_row_failure": "No"},
    "temperature": {"gpu_temp": "34 C"},
    "fabric": {"state": "Completed", "status": "Success"},
    "processes": "",
}


def query(gpus: Sequence[Mapping[str, str]]) -> str:
    """`nvidia-smi -q -x`. Each GPU is given by the fields in which it differs, as `field` or `parent/field`."""
    listed = "".join(
        f'<gpu id="00000000:{24 + index:02X}:00.0">\n{_xml(_HEALTHY, {"uuid": f"GPU-{index}", **own}, "")}</gpu>\n'
        for index, own in enumerate(gpus)
    )
    head = '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">\n'
    return f"{head}<nvidia_smi_log>\n<attached_gpus>{len(gpus)}</attached_gpus>\n{listed}</nvidia_smi_log>\n"


def _xml(fields: Mapping[str, object], changed: Mapping[str, str], parent: str) -> str:
    lines = []
    for name, usual in fields.items():
        value = changed.get(f"{parent}/{name}", changed.get(name, usual))
        lines.append(f"<{name}>{_xml(value, changed, name) if isinstance(value, Mapping) else value}</{name}>\n")
    return "".join(lines)


def nvlink_status(active: Sequence[int], links: int = 18) -> str:
    """`nvidia-smi nvlink -s`, from the number of each GPU's links that are up."""
    lines = []
    for index, up in enumerate(active):
        lines.append(f"GPU {index}: {MODEL} (UUID: GPU-{index})")
        lines += [f"\t Link {link}: {'26.562 GB/s' if link < up else '<inactive>'}" for link in range(links)]
    return "\n".join(lines) + "\n"
