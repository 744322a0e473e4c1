"""Upgrades and removals on the test hosts, with their real systemd, apt, containerd and kubelet."""

import itertools
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sandbox.ansible import Ansible
from tests.sandbox.hosts.commands import run
from tests.sandbox.hosts.container_images import PAUSE, WORKLOAD
from tests.sandbox.hosts.host import SSH_OPTIONS
from tests.sandbox.hosts.rack import Rack, obstacle
from tests.sandbox.kube import KubeCluster
from tests.sandbox.paths import ROOT
from tests.sandbox.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.xdist_group("rack")]

OLD, NEW = "595.71.05", "595.91.07"
HOST = "gpu01"
CONSENT = {"gpu_allow_disruption": True}


class Bench:
    """A rack of which one host is in use, to halve the time."""

    def __init__(self, rack, cluster, folder):
        self.cluster, self.folder, self.ansible = cluster, folder, Ansible(folder)
        self.inventory = json.loads(rack.inventory.read_text())
        self.login = self.inventory["gpu_hosts"]["hosts"][HOST]
        self.inventory["gpu_hosts"] = {"hosts": {HOST: self.login}}
        self.inventory["gpu_clusters"]["hosts"]["rack"]["gpu_pools"] = [{"name": "h100", "nodes": [HOST]}]
        # The hosts can pull no image.
        self.inventory["all"]["vars"] |= {"gpu_verify": {"start_timeout": 1}, "nvidia_gpu_stack_wait_timeout": 400}
        self._notes = (folder / f"halted-{number}" for number in itertools.count())

    def play(self, name, env=None, **variables):
        env = {"ANSIBLE_PIPELINING": "true", "ANSIBLE_REMOTE_TMP": str(self.folder / "remote"), **(env or {})}
        done = self.ansible.playbook(f"playbooks/{name}.yml", inventory=self.inventory, extra_vars=variables, env=env)
        return done.rc, " ".join(done.output.split())

    def upgrade(self, version, env=None, **variables):
        return self.play("upgrade_driver", env, nvidia_gpu_stack_driver_version=version, **CONSENT, **variables)

    def halting(self, task, how):
        return {
            "ANSIBLE_CALLBACK_PLUGINS": str(ROOT / "tests/sandbox/hosts/callbacks"),
            "SANDBOX_HALT_BEFORE": task,
            "SANDBOX_HALT_WITH": how.name,
            "SANDBOX_HALT_NOTE": str(next(self._notes)),
        }

    def shell(self, script):
        login = ("-i", self.login["ansible_ssh_private_key_file"], "-p", str(self.login["ansible_port"]))
        return run("ssh", *SSH_OPTIONS.split(), *login, "root@127.0.0.1", script).strip()

    def loaded(self):
        return self.shell("cat /sys/module/nvidia/version 2>/dev/null || true")

    def state(self):
        """Whether the node is cordoned, whether it bears any mark of ours, and its GPUs."""
        node = self.cluster.api.get(f"/api/v1/nodes/{HOST}")
        marked = "gpuready/maintenance" in str([node["spec"], node["metadata"].get("annotations")])
        return node["spec"].get("unschedulable", False), marked, self.cluster.allocatable(HOST)

    def start_pod(self, name, gpus=0):
        limits = {"nvidia.com/gpu": gpus} if gpus else {}
        container = {"name": "main", "image": WORKLOAD if gpus else PAUSE, "resources": {"limits": limits}}
        spec = {"nodeName": HOST, "automountServiceAccountToken": False, "containers": [container]}
        self.cluster.api.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        eventually(lambda: self.runs(name), 240)

    def runs(self, name):
        pods = self.cluster.api.items("/api/v1/namespaces/default/pods")
        return any(pod["metadata"]["name"] == name and pod["status"]["phase"] == "Running" for pod in pods)

    def other_version(self):
        return NEW if self.loaded() == OLD else OLD


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    if reason := obstacle():
        pytest.skip(reason)
    with KubeCluster() as spare, Rack(spare.lend) as rack:
        bench = Bench(rack, rack.seed_cluster("rack"), tmp_path_factory.mktemp("rack"))
        bench.as_found = bench.shell(TRACES)
        assert bench.play("bare_metal", nvidia_gpu_stack_driver_version=OLD, nvidia_gpu_stack_host_dcgm=True)[0] == 0
        yield bench


TRACES = """
find /etc /usr/share/keyrings /var/lib -path '*gpuready*' -not -path '/var/lib/kubelet/*'
dpkg-query --show --showformat '${Package}\\n' | grep -E 'nvidia|datacenter'
apt-mark showhold
containerd config dump | grep -E 'nvidia|default_runtime_name'
"""


def test_two_runs_never_return_or_reboot_each_others_node(bench):
    before, wanted = bench.loaded(), bench.other_version()
    pause = bench.halting("Note that no job is left to harm", signal.SIGSTOP)
    note = bench.folder / pause["SANDBOX_HALT_NOTE"]
    with ThreadPoolExecutor() as threads:
        first = threads.submit(bench.upgrade, wanted, pause)
        eventually(lambda: note.exists() or first.done(), 400)
        try:
            for rc, said in (bench.play("bare_metal"), bench.upgrade(wanted)):
                assert (rc, "is held for upgrade_driver by run" in said, bench.state()) == (2, True, (True, True, 0))
            bench.start_pod("squatter")
        finally:
            os.kill(int(note.read_text()), signal.SIGCONT)
        rc, said = first.result()
    assert (rc, "was drained, and now has default/squatter" in said) == (2, True)
    assert (bench.loaded(), bench.runs("squatter")) == (before, True)

    rc, said = bench.play("doctor", gpu_report_dir=bench.folder)
    assert (rc, "maintenance_interrupted" in said, "gpu_upgrade_give_up=true" in said) == (2, True, True)
    assert bench.play("upgrade_driver", gpu_upgrade_give_up=True)[0] == 0
    assert (bench.loaded(), bench.runs("squatter"), bench.state()) == (before, True, (False, False, 4))


def test_a_repair_reboots_the_host_and_is_finished_after_a_kill(bench):
    def boot_id():
        return bench.shell("cat /proc/sys/kernel/random/boot_id")

    before = boot_id()
    asked = {"gpu_repair_nodes": HOST, "gpu_repair_reason": "Xid 79", "gpu_repair_checks": "none", **CONSENT}
    asked["gpu_report_dir"] = bench.folder
    bench.start_pod("trainer", gpus=1)
    assert bench.play("repair", bench.halting("Note the heartbeat", signal.SIGKILL), **asked)[0] != 0
    assert (boot_id(), bench.state()[:2], bench.runs("trainer")) == (before, (True, True), False)

    rc, said = bench.play("repair", **asked)
    assert (rc, boot_id() != before, bench.state()) == (0, True, (False, False, 4))
    assert f"{HOST} h100 reboot in service Xid 79" in said


def test_an_upgrade_survives_a_kill_after_each_step(bench):
    wanted = bench.other_version()
    bench.shell("touch /run/hardware/users/stuck")  # so that only a reboot replaces the module
    for task in (
        "Note that no job is left to harm",
        "Run the package manager",
        "Explain a failure",
        "Reboot the host",
        "Start NVIDIA's services",
        "Run the canary's checks",
    ):
        rc, _ = bench.upgrade(wanted, bench.halting(task, signal.SIGKILL))
        assert (task, rc, bench.state()[:2]) == (task, -signal.SIGKILL, (True, True))
    rc, said = bench.upgrade(wanted)
    assert (rc, bench.loaded(), bench.state()) == (0, wanted, (False, False, 4))
    assert ("was out of service for" in said, "without proof from cuda" in said) == (True, True)
    assert bench.shell("systemctl is-active nvidia-dcgm nvidia-fabricmanager").split() == ["active"] * 2
    assert wanted in bench.shell("timeout 30 nv-fabricmanager --version")
    assert "libnvidia-ml1" in bench.shell("apt-mark showhold")


def test_no_job_is_evicted_before_the_packages_are_at_hand(bench):
    wanted = bench.other_version()
    bench.start_pod("training", gpus=1)
    bench.shell("mount -t tmpfs -o size=4k tmpfs /var/cache/apt/archives")
    rc, said = bench.upgrade(wanted)
    bench.shell("umount /var/cache/apt/archives")
    assert (rc, "--download-only" in said, bench.runs("training"), bench.state()) == (2, True, True, (False, False, 4))

    # As automatic upgrades do, another program has dpkg's lock just when the holds are to be released.
    pause = bench.halting("Run the package manager", signal.SIGSTOP)
    note = bench.folder / pause["SANDBOX_HALT_NOTE"]
    lock = (
        "import fcntl, time; fcntl.lockf(f := open('/var/lib/dpkg/lock-frontend', 'w'), fcntl.LOCK_EX); time.sleep(25)"
    )
    with ThreadPoolExecutor() as threads:
        upgrade = threads.submit(bench.upgrade, wanted, pause, gpu_canary_checks="none")
        eventually(lambda: note.exists() or upgrade.done(), 400)
        try:
            bench.shell(f'systemd-run python3 -c "{lock}"')
            eventually(lambda: "python3" in bench.shell("lslocks"), 60)
        finally:
            os.kill(int(note.read_text()), signal.SIGCONT)
        rc, said = upgrade.result()
    assert (rc, "RETRYING" in said, bench.loaded(), bench.state()) == (0, True, wanted, (False, False, 4))


def test_install_removal_and_install_again(bench):
    rc, said = bench.play("remove_host_stack")
    assert (rc, "gpu_allow_disruption=" in said, bench.state()) == (2, True, (False, False, 4))
    stated = {"nvidia_gpu_stack_host_dcgm": True, "gpu_report_dir": bench.folder}
    rc, said = bench.play("plan", gpu_plan_for="remove_host_stack", **stated)
    assert (rc, "as its GPU stack is removed" in said) == (0, True)
    assert bench.play("remove_host_stack", gpu_approved_plan=bench.folder, **stated, **CONSENT)[0] == 0
    assert (bench.shell(TRACES), bench.loaded(), bench.state()) == (bench.as_found, "", (False, False, 0))
    bench.start_pod("web")
    assert bench.play("remove_host_stack")[0] == 0
    assert bench.ansible.runs[-1].changed == 0

    assert bench.play("bare_metal", nvidia_gpu_stack_host_dcgm=True)[0] == 0
    bench.start_pod("training-again", gpus=2)
    assert bench.runs("web")
