"""The order in which the real playbooks take hosts. In place of its Python, each host has a script of answers."""

import json
import os
import re
import socket
from dataclasses import asdict, replace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._host.steps import Plan

from tests.contract.fake_api import GPU_CONTAINER
from tests.integration.readiness_support import MACHINE, install
from tests.sandbox.kube.behaviours.workloads import GpuWorkloads, Health
from tests.sandbox.waiting import eventually

HARMLESS = Plan(
    machine_id="",
    boot_id="",
    driver={"owner": "gpuready", "version": "580.178.04", "previous": "580.95.05"},
    activation={"version": "580.178.04", "modules": [], "evict_nouveau": True, "device_links": True},
    services=["nvidia-persistenced"],
)
HARMFUL = replace(HARMLESS, disruptions=["the loaded driver has to make way"])
LOADS = {"changed": True, "reboot_reason": None}
FAILS = {"failed": True, "msg": "The module does not load."}
VANISHES = {"unreachable": True, "msg": "Connection reset."}


@pytest.fixture
def host(tmp_path):
    def plan_answer(plan, consented):
        derived = {"summary": plan.summary, "changes_repositories": False, "pool": None, "refusals": []}
        consent = {"consented": consented, "consent_step": "", "unconsented": [] if consented else plan.disruptions}
        return json.dumps({"plan": asdict(plan) | derived | consent})

    def variables(name, first=HARMFUL, later=HARMFUL, driver=LOADS, consented=True):
        (script := tmp_path / name).write_text(f"""#!/bin/sh
call=$(cat)
echo "$call" | grep -o 'modules\\.[a-z_]*' | head -1 >> "$0.modules"
case "$call" in
    *systemd_service*) echo '{{"changed": true}}' ;;
    *gpu_host_driver*) echo '{json.dumps(driver)}' ;;
    *) if [ -e "$0.planned" ]; then echo '{plan_answer(later, consented)}'
       else echo '{plan_answer(first, consented)}'; fi
       : > "$0.planned" ;;
esac
""")
        script.chmod(0o700)
        return {name: {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": script}}

    return variables


def play(ansible, playbook, hosts, batch_size):
    """The run, and for each batch the hosts that got as far as their services."""
    run = ansible.playbook(
        f"playbooks/{playbook}.yml",
        inventory={"gpu_hosts": {"hosts": hosts, "vars": {"gpu_batch_size": batch_size}}},
        extra_vars={"gpu_allow_disruption": True},
        # With a Python in sight, the role installs none.
        env={"PATH": f"{ansible.python.parent}:{os.defpath}"},
    )
    tasks = re.findall(r"Start NVIDIA's services\].*?\n\n", run.output, re.DOTALL)
    return run, ["".join(sorted(re.findall(r"^changed: \[(\w+)\]", each, re.MULTILINE))) for each in tasks]


@pytest.mark.parametrize(
    ("trouble", "says"),
    [(FAILS, "driver_version=580.95.05"), pytest.param(VANISHES, "No contact with b", marks=pytest.mark.slow)],
)
def test_an_upgrade_finishes_the_batch_of_a_failed_host_and_starts_no_other(ansible, host, trouble, says):
    hosts = host("d") | host("c") | host("b", driver=trouble) | host("a")
    run, batches = play(ansible, "upgrade_driver", hosts, "2")
    assert (run.rc != 0, batches, says in run.output) == (True, ["a", "c"], True)
    assert run.output.count("PLAY [Upgrade") == 2


@pytest.mark.slow
def test_hosts_whose_need_of_a_drain_shows_late_are_not_drained_at_once(ansible, host):
    hosts = host("a", HARMLESS) | host("b", HARMLESS) | host("c", HARMLESS, HARMLESS)
    run, batches = play(ansible, "bare_metal", hosts, "")
    assert (run.rc, batches) == (0, ["c", "a", "b"])


@pytest.mark.slow
def test_a_lost_host_stops_the_run_by_name_before_any_change(ansible, host, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lost = {
            "ansible_host": "127.0.0.1",
            "ansible_port": closed.getsockname()[1],
            "ansible_ssh_args": "-F /dev/null",
        }
        run, _ = play(ansible, "bare_metal", {"a": lost} | host("b", HARMLESS, HARMLESS), "")
    assert (run.rc, "leave it out with --limit '!a'" in run.output, modules_run(tmp_path)) == (2, True, set())


@pytest.mark.slow
def test_a_canary_that_fails_cuda_stays_cordoned_until_it_passes(ansible, host, cluster):
    health = {"a": Health(cuda_error="system not yet initialized")}
    cluster.behaviours.append(GpuWorkloads(health))
    cluster.set_machines("rack", [replace(MACHINE, name=name) for name in "abc"])
    install(cluster)
    eventually(lambda: all(map(cluster.allocatable, "abc")), 120)
    hosts = host("a") | host("b") | host("c")

    def upgrade():
        run = ansible.playbook(
            "playbooks/upgrade_driver.yml",
            inventory={
                "gpu_clusters": {
                    "hosts": {"rack": {"gpu_kubeconfig": str(cluster.kubeconfig), "gpu_batch_size": "99%"}}
                },
                "gpu_hosts": {"hosts": hosts, "vars": {"gpu_member_of": "rack"}},
            },
            extra_vars={"gpu_allow_disruption": True},
            env={"PATH": f"{ansible.python.parent}:{os.defpath}", "ANSIBLE_SHOW_CUSTOM_STATS": "true"},
        )
        nodes = cluster.api.items("/api/v1/nodes")
        cordoned = [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")]
        return run.rc, cordoned, " ".join(run.output.split())

    rc, cordoned, said = upgrade()
    assert (rc, cordoned, said.count("PLAY [Upgrade"), "system not yet initialized" in said) == (2, ["a"], 1, True)
    health.clear()
    rc, cordoned, said = upgrade()
    assert (rc, cordoned, said.count("PLAY [Upgrade"), said.count("passed cuda")) == (0, [], 2, 1)
    assert re.search(r"gpuready_hosts: .* c: driver: 580.178.04 out_of_service_seconds: [0-9]", said)


@pytest.fixture
def unasked(ansible, cluster):
    """Runs a playbook without consent. Host a is a node of the pool train, and b is in no cluster."""
    cluster.api.post("/api/v1/nodes", {"metadata": {"name": "a", "labels": {"gpuready/pool": "train"}}})

    def run_playbook(playbook, hosts, *, job):
        if job:
            spec = {"nodeName": "a", "containers": [{**GPU_CONTAINER, "image": "trainer"}]}
            cluster.api.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "llama"}, "spec": spec})
        cluster.clear_requests()
        hosts["a"]["gpu_member_of"] = "rack"
        run = ansible.playbook(
            f"playbooks/{playbook}.yml",
            inventory={
                "gpu_clusters": {"hosts": {"rack": {"gpu_kubeconfig": str(cluster.kubeconfig)}}},
                "gpu_hosts": {"hosts": hosts},
            },
            env={"PATH": f"{ansible.python.parent}:{os.defpath}"},
        )
        assert run.rc == 2
        return " ".join(run.output.split())

    return run_playbook


def modules_run(folder):
    return {name for log in folder.glob("*.modules") for name in log.read_text().replace("modules.", "").split()}


@pytest.mark.parametrize("playbook", ["upgrade_driver", pytest.param("bare_metal", marks=pytest.mark.slow)])
def test_a_refusal_names_the_jobs_and_comes_before_a_write_to_any_host(unasked, host, cluster, tmp_path, playbook):
    changes = replace(HARMLESS, idle_services=["nvidia-persistenced"])
    said = unasked(playbook, host("b", changes, changes) | host("a", consented=False), job=True)
    assert re.search(r"has to make way.*default/llama.*gpu_allow_disruption=(rack/)?train ", said)
    assert (modules_run(tmp_path), cluster.writes()) == ({"gpu_host_stack_info"}, [])


@pytest.mark.slow
def test_a_reboot_whose_need_shows_late_is_refused_under_a_job(unasked, host, cluster):
    stuck = {"changed": True, "reboot_reason": "nouveau will not unload"}
    said = unasked("bare_metal", host("a", HARMLESS, HARMLESS, stuck, consented=False), job=True)
    assert re.search(r"needs a reboot, as nouveau will not unload.*default/llama.*gpu_allow_disruption=", said)
    assert ("Reboot the host" in said, cluster.writes()) == (False, [])


@pytest.mark.slow
@pytest.mark.parametrize("gap", ["", "slurmd can start jobs on the host"])
def test_an_idle_node_is_cordoned_and_changed_unless_its_host_runs_more(unasked, host, cluster, gap):
    plan = replace(HARMFUL, cordon_gap=gap)
    said = unasked("upgrade_driver", host("a", plan, plan, FAILS, consented=False), job=False)
    assert (f"not enough, as {gap}" if gap else FAILS["msg"]) in said
    assert cluster.api.get("/api/v1/nodes/a")["spec"].get("unschedulable", False) == (not gap)


@pytest.mark.slow
def test_a_host_is_planned_with_its_cluster_and_its_role_alone_keeps_to_the_approval(ansible, host, cluster, tmp_path):
    cluster.api.post("/api/v1/nodes", {"metadata": {"name": "a", "labels": {"gpuready/pool": "train"}}})
    rack = {"gpu_kubeconfig": str(cluster.kubeconfig), "gpu_pools": [{"name": "train", "nodes": ["a"]}]}
    inventory = {
        "gpu_clusters": {"hosts": {"rack": rack | {"nvidia_gpu_stack_mode": "device_plugin"}}},
        "gpu_hosts": {"hosts": host("a", consented=False), "vars": {"gpu_member_of": "rack"}},
    }

    def run_with_job(job, playbook, **variables):
        spec = {"nodeName": "a", "containers": [{**GPU_CONTAINER, "image": "trainer"}]}
        cluster.api.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": job}, "spec": spec})
        cluster.clear_requests()
        path = {"PATH": f"{ansible.python.parent}:{os.defpath}"}
        run = ansible.playbook(playbook, inventory=inventory, extra_vars=variables, env=path)
        assert cluster.writes() == []
        return run.rc, " ".join(run.output.split())

    rc, said = run_with_job("llama", "playbooks/plan.yml", gpu_report_dir=tmp_path)
    assert rc == 0
    assert re.search(r"rack \(existing\) ~ host a .*has to make way stops default/llama.*\+ stack .*=train ", said)

    role = {"name": "gpuready.k8s.nvidia_gpu_stack", "tasks_from": "host"}
    variables = {"gpu_approved_plan": str(tmp_path / "rack-plan.json"), "gpu_allow_disruption": True}
    # A check of the user's own is no review.
    tasks = [{"ansible.builtin.import_role": each} for each in (role | {"tasks_from": "host_validate"}, role)]
    own = {"hosts": "a", "gather_facts": False, "vars": variables, "tasks": tasks}
    (tmp_path / "own.json").write_text(json.dumps([own]))
    rc, said = run_with_job("late", tmp_path / "own.json")
    assert (rc, "host a would also stop default/late" in said) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("playbook", "approved", "later", "says"),
    [
        ("upgrade_driver", HARMFUL, replace(HARMFUL, driver=HARMFUL.driver | {"version": "580.200.01"}), "580.200.01"),
        ("bare_metal", HARMLESS, HARMFUL, "has to make way"),
    ],
    ids=["another driver", "a drain"],
)
def test_an_approval_still_holds_when_a_hosts_turn_comes(ansible, host, tmp_path, playbook, approved, later, says):
    inventory = {"gpu_hosts": {"hosts": host("a", approved, later)}}

    def run(name, **variables):
        (tmp_path / "a.planned").unlink(missing_ok=True)
        path = {"PATH": f"{ansible.python.parent}:{os.defpath}"}
        variables |= {"gpu_allow_disruption": True}
        return ansible.playbook(f"playbooks/{name}.yml", inventory=inventory, extra_vars=variables, env=path)

    assert run("plan", gpu_plan_for=playbook, gpu_report_dir=tmp_path).rc == 0
    refused = run(playbook, gpu_approved_plan=tmp_path)
    assert (refused.rc, modules_run(tmp_path)) == (2, {"gpu_host_stack_info"})
    assert re.search(rf"{says}.{{0,40}} approved plan", " ".join(refused.output.split()))
    host("a", approved, approved)
    assert run(playbook, gpu_approved_plan=tmp_path).rc == 0


@pytest.mark.slow
def test_a_node_that_its_user_has_drained_is_not_the_canary(unasked, host, cluster):
    cluster.kubectl("annotate", "node", "a", 'gpuready/maintenance={"version": 1, "purpose": "manual"}')
    cluster.kubectl("cordon", "a")
    said = unasked("upgrade_driver", host("a", driver=FAILS) | host("b", driver=FAILS), job=False)
    assert re.findall(r"Stopped at (\w)", said)[0] == "b"


@pytest.mark.slow
def test_the_last_wait_returns_no_node_that_another_run_has_left_since(ansible, host, cluster, tmp_path):
    record = {"purpose": "upgrade_driver", "heartbeat": "2026-01-01T00:00:00Z", "gpus": 2}
    marks = {"gpuready/maintenance": json.dumps(record)}
    cluster.api.post(
        "/api/v1/nodes", {"metadata": {"name": "a", "annotations": marks}, "spec": {"unschedulable": True}}
    )
    role = {"name": "gpuready.k8s.nvidia_gpu_stack"}
    tasks = [{"ansible.builtin.import_role": role | {"tasks_from": each}} for each in ("host_validate", "host_wait")]
    (tmp_path / "own.json").write_text(json.dumps([{"hosts": "a", "gather_facts": False, "tasks": tasks}]))
    inventory = {
        "gpu_clusters": {"hosts": {"rack": {"gpu_kubeconfig": str(cluster.kubeconfig)}}},
        "gpu_hosts": {"hosts": host("a", HARMLESS, HARMLESS), "vars": {"gpu_member_of": "rack"}},
    }
    cluster.clear_requests()
    path = {"PATH": f"{ansible.python.parent}:{os.defpath}"}
    brief = {"nvidia_gpu_stack_wait_timeout": 1}
    run = ansible.playbook(tmp_path / "own.json", inventory=inventory, extra_vars=brief, env=path)
    assert (run.rc, cluster.writes(), "A run of upgrade_driver has left" in run.output) == (2, [], True)
