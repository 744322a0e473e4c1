"""The gate in real pods, under a test host's kubelet and containerd."""

import pytest

from tests.integration.test_gate import CLOSED, RECORD, gate, gate_pod, states
from tests.integration.test_rack import HOST, Bench
from tests.sandbox.hosts.container_images import build_gate_images
from tests.sandbox.hosts.image import ensure_image
from tests.sandbox.hosts.rack import Rack, obstacle
from tests.sandbox.kube import KubeCluster
from tests.sandbox.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.xdist_group("rack")]

FIELDS = "/run/hardware/smi-fields.json"
# The hosts have no kube-proxy, so this leads the address of the Service `kubernetes` to the API server.
PREPARE = """set -e
ctr -n k8s.io images import /sandbox/shared/gate-images.tar
sed -i 's|"subnet"|"routes": [{"dst": "0.0.0.0/0"}], &|' /etc/cni/net.d/10-pods.conflist
ip address add 10.96.0.1/32 dev eth0
systemd-run --socket-property=ListenStream=10.96.0.1:443 /usr/lib/systemd/systemd-socket-proxyd /sandbox/sockets/api
"""


@pytest.fixture
def bench(tmp_path):
    if reason := obstacle():
        pytest.skip(reason)
    with KubeCluster() as spare, Rack(spare.lend) as rack:
        bench = Bench(rack, rack.seed_cluster("rack"), tmp_path)
        build_gate_images(rack.inventory.parent / "shared/gate-images.tar", ensure_image(), tmp_path)
        bench.shell(PREPARE)
        yield bench


def test_a_new_host_opens_by_itself_and_one_with_a_fault_stays_closed(bench):
    cluster = bench.cluster
    bench.inventory["gpu_clusters"]["hosts"]["rack"]["gpu_pools"][0]["gate"] = True
    rc, said = bench.play("bare_metal", nvidia_gpu_stack_wait_timeout=240)
    assert rc == 0, f"{said[-2000:]} {gate_pod(cluster, HOST)['status']} {bench.shell('tail /var/log/pods/*gate*/*/*')}"
    assert (gate(cluster, HOST)[0], gate(cluster, HOST)[1]["reason"]) == (False, "Health and CUDA passed on 4 GPUs.")

    def test_again():
        cluster.kubectl("delete", "pod", "-n", "gpu-stack", gate_pod(cluster, HOST)["metadata"]["name"], "--wait=false")

    # With its pod away, the node is made as a new one is.
    daemonset = "/apis/apps/v1/namespaces/gpu-stack/daemonsets/gpuready-gate-h100"
    cluster.api.patch(daemonset, {"spec": {"template": {"spec": {"nodeSelector": {"away": "true"}}}}})
    eventually(lambda: "gate" not in cluster.kubectl("get", "pods", "-A"), 120)
    bench.shell(f"""echo '{{"remapped_row_pending": "Yes"}}' > {FIELDS}""")
    cluster.api.patch(
        f"/api/v1/nodes/{HOST}", {"metadata": {"annotations": {RECORD: None}}, "spec": {"taints": [CLOSED]}}
    )
    cluster.api.patch(daemonset, {"spec": {"template": {"spec": {"nodeSelector": None}}}})
    eventually(lambda: states(cluster, [HOST]) == [(True, "failed")], 180)
    assert "has a row remap pending" in gate(cluster, HOST)[1]["reason"]

    bench.shell(f"rm {FIELDS}")
    test_again()
    eventually(lambda: states(cluster, [HOST]) == [(False, "open")], 180)
