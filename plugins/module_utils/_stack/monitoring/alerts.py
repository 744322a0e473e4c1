"""The alert rules."""

from __future__ import annotations

from collections.abc import Iterable

from ..._core import xids
from ..._core.inputs import Json
from .queries import EXPORTER, GPU, IDLE_PERCENT, copied, each, held, utilisation, with_node
from .settings import Settings

_THE_GPU = "GPU {{ $labels.gpu }} on {{ $labels.node }}"
_DRAIN = "Drain the node, then reset the GPU or reboot."
_CORRECTED_ERRORS_AN_HOUR = 1000


def rule_groups(settings: Settings) -> list[Json]:
    return [{"name": "gpuready-gpus", "rules": [*_xids(), *_memory(), *_heat(settings), *_usage(settings)]}]


def _xids() -> list[Json]:
    hardware = _any_of(xids.RESET | xids.REBOOT | xids.INSPECT | {xids.RECOVERY_ACTION})
    # The gauge keeps only the latest code, and a harmless one often follows. The count has them all, for a while.
    latest = copied(f'DCGM_FI_DEV_XID_ERRORS{{err_code=~"{hardware}"}}', "xid", "err_code")
    recent = f'max_over_time(DCGM_EXP_XID_ERRORS_COUNT{{xid=~"{hardware}"}}[1h])'
    by_code = f"{GPU}, xid"
    return [
        _alert(
            "GpuHardwareXid",
            f"{each(f'{latest} or {recent}', by_code)} > 0",
            "critical",
            f"{_THE_GPU} reported Xid {{{{ $labels.xid }}}}, a fault of the GPU or its links.",
            _DRAIN,
        ),
        _alert(
            "GpuApplicationXid",
            each(f'DCGM_EXP_XID_ERRORS_COUNT{{xid=~"{_any_of(xids.APPLICATION)}"}}', by_code) + " > 0",
            "info",
            f"{_THE_GPU} reported Xid {{{{ $labels.xid }}}}, which a job most likely caused.",
            "Restart the job. The node can stay.",
        ),
    ]


def _memory() -> list[Json]:
    return [
        _alert(
            "GpuUncorrectedMemoryErrors",
            f"{each('DCGM_FI_DEV_ECC_DBE_VOL_TOTAL')} > 0",
            "critical",
            f"{_THE_GPU} has had memory errors that ECC could not correct.",
            _DRAIN,
        ),
        _alert(
            "GpuManyCorrectedMemoryErrors",
            f"{_growth('DCGM_FI_DEV_ECC_SBE_VOL_TOTAL')} > {_CORRECTED_ERRORS_AN_HOUR}",
            "warning",
            f"{_THE_GPU} corrected over {_CORRECTED_ERRORS_AN_HOUR} memory errors in an hour.",
            "Run dcgmi diag -r 3 when the node is free.",
        ),
        _alert(
            "GpuRowRemapFailed",
            f"{each('DCGM_FI_DEV_ROW_REMAP_FAILURE')} > 0",
            "critical",
            f"{_THE_GPU} could not replace a faulty memory row.",
            "Drain the node, and have the GPU replaced.",
        ),
        _alert(
            "GpuRowRemapped",
            f"{_growth('DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS')} > 0",
            "warning",
            f"{_THE_GPU} marked a memory row for replacement after an uncorrected error.",
            "Reset the GPU when the node is free: only then is the row replaced.",
        ),
    ]


def _heat(settings: Settings) -> list[Json]:
    cooling = "Check the fans, the airflow and the inlet temperature."
    return [
        _alert(
            "GpuHot",
            f"{each('DCGM_FI_DEV_GPU_TEMP')} > {settings.hot_celsius}",
            "warning",
            f"{_THE_GPU} is at {{{{ $value }}}} C.",
            cooling,
            minutes=5,
        ),
        _alert(
            "GpuSlowedByHeat",
            f"{each('rate(DCGM_FI_DEV_THERMAL_VIOLATION[5m])')} / 1e9 > 0.1",
            "warning",
            f"{_THE_GPU} is slowed down by heat for over a tenth of the time.",
            cooling,
            minutes=5,
        ),
    ]


def _usage(settings: Settings) -> list[Json]:
    # A scrape that fails has no label from the exporter, so its address stands in where nobody set `node`.
    scrapes = f'up{{job=~"{EXPORTER}"}}'
    named = (
        f'label_replace(label_join({scrapes}, "node", ";", "node", "instance"), "node", "$1", "node", ";?([^;]*).*")'
    )
    offering = 'max by (node) (kube_node_status_capacity{resource="nvidia_com_gpu"}) > 0'
    return [
        _alert(
            "GpuExporterDown",
            f"max by (node) ({named}) == 0",
            "warning",
            "The DCGM exporter on {{ $labels.node }} does not answer, so its GPUs are not watched.",
            "Read the exporter pod's log.",
            minutes=10,
        ),
        _alert(
            "GpuMetricsMissing",
            f"{offering} unless on (node) {with_node('DCGM_FI_DEV_FB_USED')} unless on (node) {named} == 0",
            "warning",
            "{{ $labels.node }} offers GPUs, but Prometheus has no metrics of them.",
            "Check that an exporter runs on the node, and that Prometheus may list the pods of its namespace.",
            minutes=20,
        ),
        _alert(
            "GpuAllocatedButIdle",
            f"{held(utilisation)} < {IDLE_PERCENT}",
            "info",
            f"Pod {{{{ $labels.namespace }}}}/{{{{ $labels.pod }}}} holds {_THE_GPU} and does not use it.",
            "Check whether the job hangs, or can give the GPU back.",
            minutes=settings.idle_minutes,
        ),
    ]


def _alert(name: str, expression: str, severity: str, summary: str, action: str, minutes: int = 0) -> Json:
    return {
        "alert": name,
        "expr": expression,
        **({"for": f"{minutes}m"} if minutes else {}),
        "labels": {"severity": severity},
        "annotations": {"summary": summary, "description": action},
    }


def _any_of(codes: Iterable[int]) -> str:
    return "|".join(map(str, sorted(codes)))


def _growth(counter: str) -> str:
    """A counter's increase in an hour.

    Its series are merged first: a GPU gets a new one with each pod that holds it, as when an error ends a job.
    """
    return f"increase({each(counter)}[1h:1m])"
