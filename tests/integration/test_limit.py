"""What --limit means to each playbook, and what an Ansible that is too old is told."""

import json
import re
import sys

import pytest
import yaml

from tests.sandbox.machines import Machine
from tests.sandbox.paths import ROOT

PLAYBOOKS = sorted(path.stem for path in ROOT.glob("playbooks/[a-z]*.yml"))
HOST_STACK = {"gpus": 2, "has_driver": True, "has_toolkit": True, "nvidia_is_default_runtime": True}
# A host that a test reaches by mistake is this machine, with no Python.
HERE = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": "/bin/false"}


def fleet(**rack):
    hosts = {"gpu01": {"gpu_member_of": "rack"}, "gpu02": {"gpu_member_of": "{{ 'ra' ~ 'ck' }}"}, "alone": {}}
    return {
        "all": {"vars": HERE},
        "gpu_clusters": {"hosts": {"rack": {"gpu_kubeconfig": "missing"} | rack, "sky": {"gpu_provider": "eks"}}},
        "gpu_hosts": {"hosts": hosts},
        "others": {"hosts": {"web": {}}},
    }


def words(run):
    return " ".join(run.output.replace("''", "'").split())


def listed(ansible, playbook, limit, *arguments):
    """The hosts of each play, by its name."""
    run = ansible.playbook(playbook, "--list-hosts", f"--limit={limit}", *arguments, inventory=fleet())
    plays = re.findall(r"play #\d+ \(.*?\): ([^\n]*)\tTAGS.*?hosts \(\d+\):\n((?: {6}\S+\n)*)", run.output, re.DOTALL)
    return {name: " ".join(sorted(hosts.split())) for name, hosts in plays}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("playbook", [name if name == "upgrade_driver" else slow(name) for name in PLAYBOOKS])
def test_a_limit_that_leaves_nothing_to_do_fails_by_name(ansible, playbook):
    run = ansible.playbook(f"playbooks/{playbook}.yml", "--limit=web", inventory=fleet())
    assert (run.rc, run.changed, "--limit web leaves" in words(run)) == (2, 0, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("playbook", "limit", "says"),
    [
        ("teardown", "gpu02", "To work on the whole cluster, name rack."),
        ("stack", "sky", "it matches sky, and this playbook works on a cluster of the provider existing"),
        ("upgrade_driver", "sky", "it matches sky, and this playbook works on a GPU host"),
        ("upgrade_driver", "rack:!gpu_hosts", "it matches rack"),
        ("upgrade_driver", "rack,gpu2", "gpu2 matches no host, and a cluster would then stand for all its hosts"),
        ("verify", "alone", "A GPU host belongs to the cluster in its gpu_member_of."),
    ],
)
def test_the_refusal_says_what_the_limit_lacks(ansible, playbook, limit, says):
    run = ansible.playbook(f"playbooks/{playbook}.yml", f"--limit={limit}", inventory=fleet())
    assert (run.rc, says in words(run)) == (2, True)


@pytest.mark.slow
def test_a_limit_with_no_inventory_fails(ansible):
    run = ansible.playbook("playbooks/stack.yml", "--limit=rack", inventory={"all": {}})
    assert (run.rc, "no host in the group gpu_clusters" in words(run)) == (2, True)


@pytest.mark.parametrize(
    ("limit", "hosts"),
    [
        ("rack:!gpu01", "gpu02"),
        slow("rack", "gpu01 gpu02"),
        slow("rack,gpu01", "gpu01"),
        slow("!gpu01", "alone gpu02"),
        slow("rack,alone", "alone"),
        slow("@{file}", "gpu01 gpu02"),
    ],
)
def test_a_cluster_stands_for_its_hosts(ansible, tmp_path, limit, hosts):
    (tmp_path / "limit").write_text("rack\n")
    found = listed(ansible, "playbooks/upgrade_driver.yml", limit.format(file=tmp_path / "limit"))
    assert found["Check that every host can take the new driver"] == hosts


@pytest.mark.parametrize("playbook", ["bare_metal", slow("plan")])
def test_a_cluster_stands_for_itself_alone_in_bare_metal(ansible, playbook):
    found = listed(ansible, f"playbooks/{playbook}.yml", "rack", "-e", "gpu_plan_for=bare_metal")
    assert set(found.values()) - {""} == {"rack"}


@pytest.mark.slow
def test_a_cluster_that_stands_for_no_host_is_named(ansible):
    run = ansible.playbook("playbooks/upgrade_driver.yml", "--list-hosts", "--limit=rack,alone", inventory=fleet())
    assert "names GPU hosts, so rack does not stand for its own" in words(run)


@pytest.mark.slow
def test_the_plays_after_ours_get_the_users_limit(ansible, tmp_path):
    def says(word):
        return {
            "hosts": "all",
            "gather_facts": False,
            "tasks": [{"debug": {"msg": word + "={{ inventory_hostname }}"}}],
        }

    begin = {"import_playbook": str(ROOT / "playbooks/_begin.yml")}
    begin["vars"] = {"_gpuready_wishes": {"works_on": ["hosts"], "widens_to": ["hosts"]}}
    plays = [begin, says("ours"), {"import_playbook": str(ROOT / "playbooks/_end.yml")}, says("own")]
    (tmp_path / "site.json").write_text(json.dumps(plays))
    run = ansible.playbook(tmp_path / "site.json", "--limit=rack", inventory=fleet())
    assert sorted(re.findall(r"(?:ours|own)=\w+", run.output)) == ["ours=gpu01", "ours=gpu02", "ours=rack", "own=rack"]


def test_every_playbook_begins_with_the_checks_and_restores_a_limit_that_it_widens():
    for name in PLAYBOOKS:
        first, *_, last = yaml.safe_load((ROOT / f"playbooks/{name}.yml").read_text())
        assert first["ansible.builtin.import_playbook"] == "_begin.yml", name
        if "widens_to" in first["vars"]["_gpuready_wishes"] or name == "plan":
            # The beginning of stack.yml restores it too.
            assert last["ansible.builtin.import_playbook"] in ("_end.yml", "stack.yml"), name


@pytest.fixture
def rack(cluster, tmp_path):
    """gpu01 has no driver, and gpu02 works."""
    broken = Machine(name="gpu01", gpus=2)
    cluster.set_machines("all", [broken, Machine(name="gpu02", has_device_plugin=True, **HOST_STACK)])
    pools = [{"name": "train", "nodes": ["gpu01", "gpu02"]}]
    return fleet(gpu_kubeconfig=cluster.kubeconfig, gpu_pools=pools, gpu_report_dir=tmp_path)


@pytest.mark.slow
def test_a_host_stands_for_its_node_in_verify(ansible, rack, tmp_path):
    run = ansible.playbook("playbooks/verify.yml", "--limit=gpu02", inventory=rack)
    report = json.loads((tmp_path / "rack-verify.json").read_text())
    assert (run.rc, [node["name"] for node in report["nodes"]]) == (0, ["gpu02"])
    assert ansible.playbook("playbooks/verify.yml", "--limit=gpu01", inventory=rack).rc == 2
    run = ansible.playbook("playbooks/verify.yml", "--limit=gpu02", "-e", "gpu_verify_nodes=gpu01", inventory=rack)
    assert (run.rc, "--limit gpu02 leaves nothing to do" in words(run)) == (2, True)


@pytest.mark.slow
def test_bare_metal_holds_a_cluster_alone_to_its_plan(ansible, cluster, tmp_path):
    cluster.set_machines("all", [Machine(name="gpu01", **HOST_STACK)])
    pool = {"name": "train", "nodes": ["gpu01"], "labels": {"nvidia.com/gpu.present": "true"}}
    inventory = fleet(
        gpu_kubeconfig=cluster.kubeconfig,
        gpu_pools=[pool],
        gpu_report_dir=tmp_path,
        nvidia_gpu_stack_mode="device_plugin",
    )

    def run(playbook, variable):
        return ansible.playbook(f"playbooks/{playbook}.yml", "--limit=rack", "-e", variable, inventory=inventory)

    assert run("plan", "gpu_plan_for=bare_metal").rc == 0
    pool["labels"]["unseen"] = "yet"
    refused = run("bare_metal", f"gpu_approved_plan={tmp_path}")
    assert (refused.rc, "would do more to rack" in words(refused), cluster.writes()) == (2, True, [])
    del pool["labels"]["unseen"]
    applied = run("bare_metal", f"gpu_approved_plan={tmp_path}")
    assert (applied.rc, applied.changed > 0, "[gpu01]" in applied.output) == (0, True, False)


@pytest.mark.slow
def test_a_host_stands_for_its_node_in_the_doctor_and_a_cluster_for_its_hosts(ansible, rack, tmp_path):
    def states(limit):
        ansible.playbook("playbooks/doctor.yml", f"--limit={limit}", inventory=rack)
        report = json.loads((tmp_path / "rack-doctor.json").read_text())
        unread = [node for each in report["findings"] if each["code"] == "host_not_checked" for node in each["nodes"]]
        return {node["name"]: node["state"] for node in report["nodes"]}["gpu01"], sorted(unread)

    assert states("gpu02") == ("warning", ["gpu02"])
    assert states("rack") == ("error", ["gpu01", "gpu02"])


def test_an_old_ansible_gets_one_sentence_in_the_first_task(ansible, tmp_path):
    start = "import ansible.release as r, runpy, sys; r.__version__ = '2.15.12'; sys.argv[1:3] = []"
    ansible.python = tmp_path / "python"
    ansible.python.write_text(
        f"""#!/bin/sh\nexec {sys.executable} -c "{start}; runpy.run_module('ansible', run_name='__main__')" "$@"\n"""
    )
    ansible.python.chmod(0o700)
    run = ansible.playbook("playbooks/bare_metal.yml", inventory=fleet())
    assert (run.rc, run.output.count("TASK [")) == (2, 1)
    assert "needs ansible-core 2.19 or later and this is 2.15.12" in words(run)
