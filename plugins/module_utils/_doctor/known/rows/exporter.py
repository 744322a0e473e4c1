"""DCGM and its exporter."""

from __future__ import annotations

from ...codes import Code
from ..fixes import (
    describe_pod,
    operator_setting,
)
from ..model import Advice, KnownCause, Platform, Rank, Where
from ..sources import (
    COUNTERS,
    OPERATOR_GUIDE,
    source_file,
    thread,
)

ROWS = (
    KnownCause(
        "counters_invalid",
        Where.EXPORTER,
        ("wrong number of fields", "malformed csv"),
        "Its file of counters needs exactly three columns on each line, and no comments.",
        describe_pod("shows the ConfigMap to mend; then restart its pods"),
        COUNTERS,
        code=Code.DCGM_COUNTERS_INVALID,
    ),
    KnownCause(
        "counter_unknown",
        Where.EXPORTER,
        ("could not find DCGM field", "unknown ExporterCounter field", "could not find Prometheus metric type"),
        "Its file of counters names a field or a type that this release does not know.",
        describe_pod("shows the ConfigMap: correct or drop that line, or use a newer exporter"),
        COUNTERS,
        code=Code.DCGM_COUNTERS_INVALID,
    ),
    KnownCause(
        "counters_missing",
        Where.EXPORTER,
        ("Could not read metrics file", "could not retrieve ConfigMap", "malformed ConfigMap"),
        "The exporter cannot find its list of counters.",
        describe_pod(
            "mount the file that DCGM_EXPORTER_COLLECTORS names; the GPU Operator's ConfigMap needs the key "
            "dcgm-metrics.csv"
        ),
        COUNTERS,
        code=Code.DCGM_COUNTERS_INVALID,
    ),
    KnownCause(
        "exporter_needs_capability",
        Where.EXPORTER,
        ("Host engine is running as non-root", "CacheManager Init Failed. Error: -17"),
        "Profiling metrics and MIG need root and the capability SYS_ADMIN.",
        describe_pod("add SYS_ADMIN and runAsUser: 0 to its securityContext, or drop the counters DCGM_FI_PROF_*"),
        thread("NVIDIA/dcgm-exporter", 407),
    ),
    KnownCause(
        "profiling_fails",
        Where.EXPORTER,
        (
            "Profiling module returned an unrecoverable error",
            "Error watching fields: ... module of DCGM that is not currently loaded",
            "Error watching fields: Profiling is not supported",
            "Error watching fields: Feature not supported",
            "Error watching fields: ... affected resource is in use",
        ),
        "DCGM cannot collect profiling metrics: a second exporter or a profiler has the counters, or this GPU or "
        "driver has none.",
        describe_pod("run one exporter on each node, or drop the counters DCGM_FI_PROF_* from its list"),
        thread("NVIDIA/dcgm-exporter", 126),
        unless=("Not collecting",),
    ),
    KnownCause(
        "host_engine_unreachable",
        Where.EXPORTER,
        (
            "Failed to connect to remote hostengine",
            "Host engine connection invalid",
            "error connecting to nv-hostengine",
            "Unable to establish a connection to the specified host",
        ),
        "The exporter cannot reach the separate DCGM host engine.",
        operator_setting(
            "see that the nvidia-dcgm pod runs and that NetworkPolicies allow port 5555; or set "
            "dcgm.enabled=false, so that the exporter runs its own"
        ),
        OPERATOR_GUIDE,
    ),
    KnownCause(
        "dcgm_versions_differ",
        Where.EXPORTER,
        ("API version mismatch",),
        "The exporter and the DCGM host engine are of different major versions.",
        describe_pod(
            "use an exporter whose tag starts with the host engine's version (nvidia_gpu_stack_dcgm_exporter_image)"
        ),
        source_file("NVIDIA/dcgm-exporter", "internal/pkg/dcgmprovider/dcgm.go"),
    ),
    KnownCause(
        "dcgm_library_missing",
        Where.EXPORTER,
        ("library was not found. Install Data Center GPU Manager", "libdcgm.so ... not found"),
        "The exporter does not find DCGM's library in the loader's cache, which the toolkit rewrites.",
        describe_pod(
            "use a newer exporter image (nvidia_gpu_stack_dcgm_exporter_image), and upgrade the node's toolkit"
        ),
        source_file("NVIDIA/dcgm-exporter", "internal/pkg/prerequisites/variables.go"),
    ),
    KnownCause(
        "exporter_without_driver",
        Where.EXPORTER,
        ("Error starting nv-hostengine", "Failed to initialize NVML", "Cannot init NVML library"),
        "DCGM cannot start, as its pod has no driver: it runs without NVIDIA's runtime, or on a node without a GPU.",
        describe_pod("give it runtimeClassName: nvidia, and a nodeSelector for GPU nodes"),
        source_file("NVIDIA/dcgm-exporter", "internal/pkg/dcgmprovider/dcgm.go"),
        rank=Rank.GENERAL,
        on={
            Platform.BOTTLEROCKET: Advice(
                describe_pod("make it privileged"),
                "DCGM cannot start, as Bottlerocket ignores NVIDIA_VISIBLE_DEVICES in a pod that is not privileged.",
            ),
            Platform.GKE: Advice(
                describe_pod(
                    "make it privileged, and mount the host's /home/kubernetes/bin/nvidia at /usr/local/nvidia"
                ),
                "DCGM cannot start, as its pod has no driver: GKE gives that only to pods that ask for a GPU.",
            ),
        },
    ),
    KnownCause(
        "exporter_port_taken",
        Where.EXPORTER,
        ("listen tcp ... address already in use", "listen tcp ... missing port in address"),
        "The exporter cannot listen: another one on the host's network has the port, or the address lacks its colon.",
        describe_pod("run one exporter on each node, or set DCGM_EXPORTER_LISTEN to a free port, written as :9401"),
        thread("NVIDIA/gpu-monitoring-tools", 111),
    ),
    KnownCause(
        "pod_list_too_large",
        Where.EXPORTER,
        ("received message larger than max",),
        "The kubelet's list of pod resources is larger than the exporter accepts, so metrics lack their pods.",
        describe_pod("use a newer exporter image (nvidia_gpu_stack_dcgm_exporter_image)"),
        thread("NVIDIA/dcgm-exporter", 509),
        while_running=True,
    ),
    KnownCause(
        "exporter_segfaults",
        Where.EXPORTER,
        ("SIGSEGV: segmentation violation",),
        "The exporter crashes inside DCGM, mostly on a counter that this machine cannot give.",
        describe_pod(
            "use the default list of counters, and the newest exporter image (nvidia_gpu_stack_dcgm_exporter_image)"
        ),
        thread("DataDog/integrations-core", 17370),
        rank=Rank.GENERAL,
    ),
)
