"""Why the GPU Operator deploys nothing, as its ClusterPolicy or its log says."""

from __future__ import annotations

from ..fixes import (
    kubectl_fix,
    operator_setting,
    operator_upgrade,
)
from ..model import KnownCause, Where
from ..sources import (
    OPERATOR_CODE,
    thread,
)

ROWS = (
    KnownCause(
        "operator_too_old",
        Where.OPERATOR,
        ("no matches for kind ... RuntimeClass", "no matches for kind ... PodSecurityPolicy"),
        "This release of the GPU Operator uses an API that the cluster's Kubernetes has removed.",
        operator_upgrade("a newer one uses the current APIs; also set psp.enabled=false"),
        thread("NVIDIA/gpu-operator", 575),
    ),
    KnownCause(
        "operator_lacks_monitoring_crds",
        Where.OPERATOR,
        ("no matches for kind ... ServiceMonitor", "no matches for kind ... PrometheusRule"),
        "The GPU Operator is to create objects for Prometheus, whose CRDs the cluster lacks.",
        operator_setting("set dcgmExporter.serviceMonitor.enabled=false, or install the Prometheus Operator"),
        OPERATOR_CODE,
    ),
    KnownCause(
        "operator_settings_conflict",
        Where.OPERATOR,
        (
            "NRI Plugin cannot be enabled when",
            "is not supported along with pre-compiled",
            "is only supported with NVIDIA OpenRM drivers",
            "configuration not supported for distribution",
        ),
        "Two settings of the ClusterPolicy cannot be combined, or one does not suit the nodes' system.",
        operator_setting("change the one that the evidence names"),
        OPERATOR_CODE,
    ),
    KnownCause(
        "operator_lacks_image",
        Where.OPERATOR,
        ("empty image path provided", "unable to resolve driver image path"),
        "A component of the ClusterPolicy has no image, as when its values or its CRD are of an older release.",
        operator_setting(
            "give it a repository, an image and a version, and apply the chart's CRDs; do not upgrade with "
            "--reuse-values"
        ),
        OPERATOR_CODE,
    ),
    KnownCause(
        "operator_cannot_update",
        Where.OPERATOR,
        ("is invalid: ... field is immutable", "is invalid: ... Duplicate value"),
        "The API server refuses the GPU Operator's change of one of its objects.",
        operator_setting(
            "drop the label, variable or volume that the evidence names; an object with another selector must be "
            "deleted, which for the driver's DaemonSet stops GPU jobs"
        ),
        OPERATOR_CODE,
    ),
    KnownCause(
        "operator_has_a_rival",
        Where.OPERATOR,
        ("ClusterPolicy and GPUCluster cannot co-exist", "both ClusterPolicy and GPUCluster CRs exist"),
        "The cluster has both a ClusterPolicy and a GPUCluster, and the GPU Operator serves only one.",
        kubectl_fix("get clusterpolicies,gpuclusters", "keep one of them"),
        OPERATOR_CODE,
    ),
    KnownCause(
        "openshift_mid_update",
        Where.OPERATOR,
        ("failed to find Completed Cluster Version",),
        "OpenShift has finished no installation or update, so the GPU Operator cannot tell its version.",
        kubectl_fix("get clusterversion,clusteroperators", "mend the cluster operators that hold it up"),
        OPERATOR_CODE,
    ),
)
