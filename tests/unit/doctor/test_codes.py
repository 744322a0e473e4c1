"""Every row of the table of findings can be raised, with the severity and the grace period that it states."""

from collections import defaultdict

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.codes import Code, Severity

from tests.unit.doctor.objects import (
    CRASH,
    DRIVER,
    PRESENT,
    TAINT,
    daemonset,
    diagnosis_of,
    event,
    examine,
    gated_node,
    job_pod,
    node,
    pod,
    returned_pool,
)
from tests.unit.doctor.test_checks import BROKEN, EMPTY, SCALING, USABLE, WORKING
from tests.unit.doctor.test_hosts import CRASHING, HOST_FAULTS, QUIET_HOSTS, host
from tests.unit.doctor.test_jobs import FAILING_JOBS
from tests.unit.doctor.test_signs import SIGNS
from tests.unit.doctor.test_symptoms import LAST_WORDS
from tests.unit.doctor.test_verdict import POOL_STATES

LONE_H100 = PRESENT | {"node.kubernetes.io/instance-type": "an.g1.h100.kube.x1"}
BAD_COUNTERS = pod(of="dcgm-exporter", waiting=CRASH, message="record on line 3: wrong number of fields")
NO_SCALE_UP = event("NotTriggerScaleUp", "1 Insufficient nvidia.com/gpu", "Pod", "job")
AT_ZERO = [returned_pool(count=0, taints=["team=ml:NoSchedule"], **SCALING)]
UNKNOWN_HARDWARE = ([*WORKING, node("b", 0, {}, "web")], [returned_pool(), {"name": "web"}])
LEFT_BY_AN_UPGRADE = node(unschedulable=True)
LEFT_BY_AN_UPGRADE["metadata"]["annotations"] = {
    "gpuready/maintenance": '{"purpose": "upgrade_driver", "heartbeat": "2026-01-01T12:00:00Z"}'
}

# Each is the objects of a snapshot, and the pools.
CLUSTERS = [
    *((objects, None) for _, objects in (*BROKEN, *USABLE)),
    *(([node(gpus=0), daemonset(of), pod(of=of, waiting=CRASH, message=words)], None) for _, of, words in LAST_WORDS),
    ([*EMPTY, event("FailedCreate", "violates PodSecurity")], None),
    ([*EMPTY, event("FailedCreate", 'RuntimeClass "nvidia" not found')], None),
    ([node(gpus=0, labels=LONE_H100), daemonset(DRIVER), pod(of=DRIVER, waiting=CRASH)], None),
    ([node(gpus=0, kubelet="v1.34.3+k3s1"), daemonset(), pod()], None),
    ([*EMPTY, daemonset("mps-control-daemon"), pod(of="mps-control-daemon", waiting=CRASH)], None),
    ([*WORKING, daemonset("dcgm-exporter"), BAD_COUNTERS], None),
    ([*WORKING, job_pod(4, nodeName="a") | {"status": {"phase": "Running"}}], None),
    ([daemonset(), job_pod(), NO_SCALE_UP], AT_ZERO),
    ([daemonset(tolerations=[TAINT], nodeSelector={"a": "b"})], AT_ZERO),
    ([], AT_ZERO),
    (WORKING, [returned_pool(count=2, labels={"team": "ml"})]),
    (WORKING, [returned_pool(taints=["team=ml:NoSchedule"])]),
    (WORKING, [returned_pool(sharing={"time_slicing": 2})]),
    *(([*WORKING, *objects], None) for _, _, objects in FAILING_JOBS.values()),
    *((objects, None) for _, _, objects in SIGNS.values()),
    *(([gated_node(record), daemonset(), pod()], None) for record in ("", '{"state": "failed"}')),
    ([LEFT_BY_AN_UPGRADE, daemonset(), pod()], None),
    UNKNOWN_HARDWARE,
    *POOL_STATES,
]
# Each is the objects of a snapshot, and one host.
HOSTS = [
    *((CRASHING, host(**changes)) for _, changes in HOST_FAULTS),
    *((WORKING, host(**changes)) for _, _, changes in QUIET_HOSTS),
    ([node(ready=False), daemonset()], host(runtime={"problem": "version 4 is higher than the root's"})),
    (WORKING, host("b", machine_id="other")),
    (WORKING, {"name": "a", "error": "Connection refused"}),
]


def by_code(diagnoses):
    causes = defaultdict(list)
    for diagnosis in diagnoses:
        for finding in diagnosis.findings:
            causes[finding.cause.code].append(finding.cause)
    return causes


@pytest.fixture(scope="module")
def from_clusters():
    return by_code(diagnosis_of(*objects, pools=pools) for objects, pools in CLUSTERS)


@pytest.fixture(scope="module")
def from_hosts():
    return by_code(diagnosis_of(*objects, hosts=[subject]) for objects, subject in HOSTS)


@pytest.mark.parametrize("code", Code, ids=str)
def test_a_code_is_raised_as_its_row_says(code, from_clusters, from_hosts):
    causes, row = [*from_clusters[code], *from_hosts[code]], code.row
    severities = {Severity.ERROR if cause.is_error else Severity.WARNING for cause in causes}
    assert row.severity in severities
    assert {cause.grace_seconds for cause in from_clusters[code]} <= {row.grace_seconds, *row.other_grace}


def test_a_pool_whose_hardware_is_unknown_is_said_to_be_taken_for_a_cpu_pool():
    objects, pools = UNKNOWN_HARDWARE
    result = examine(*objects, pools=pools)
    (finding,) = (each for each in result["findings"] if each["code"] == "pool_taken_for_cpu")
    assert (result["ready"], finding["severity"], finding["pools"]) == (True, "warning", ["web"])
    stated = examine(*objects, pools=[returned_pool(), returned_pool("web", gpu=None, labels={})])
    assert "pool_taken_for_cpu" not in [each["code"] for each in stated["findings"]]
