"""The collection as AWX uses it. ansible-runner is real, and with GPU_AWX_TEST_URL so is AWX's API."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest
import yaml
from ansible_collections.gpuready.k8s.plugins.plugin_utils._variables import our_variables
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.integration import test_host_batches as batches
from tests.integration.awx_support import OURS, WorkflowJob, artifacts, awx_user, printed, run_job
from tests.integration.test_plan_playbook import start_pod
from tests.sandbox.ansible import Ansible
from tests.sandbox.machines import Machine
from tests.sandbox.paths import ROOT

PLAYBOOKS = {path.stem for path in ROOT.glob("playbooks/[a-z]*.yml")} - {"awx"}
RELEASED_WORKFLOW = "plan, approve, apply, verify"
HOST_STACK = {"gpus": 2, "has_driver": True, "has_toolkit": True, "nvidia_is_default_runtime": True}
MANUAL = (ROOT / "docs/guides/awx.md").read_text()
# With a Python in sight, the role installs none.
PATH = {"PATH": f"{os.path.dirname(sys.executable)}:{os.defpath}"}

host = batches.host


@pytest.fixture
def new_awx():
    with awx_user() as user:
        yield user


@pytest.fixture(scope="module")
def awx(tmp_path_factory):
    """An AWX on which the playbook has run once."""
    with awx_user() as user:
        assert user.set_up(Ansible(tmp_path_factory.mktemp("awx"))).rc == 0
        yield user


def chain(playbook):
    steps = [("plan", "check"), (None, None), (playbook, None)]
    steps += [] if playbook in ("remove_host_stack", "repair") else [("verify", None)]
    return [(name and f"playbooks/{name}.yml", job_type) for name, job_type in steps]


@pytest.mark.slow
def test_check_mode_passes_on_a_new_awx_and_makes_nothing(new_awx, ansible):
    run = new_awx.set_up(ansible, "--check")
    assert (run.rc, run.changed > 0, new_awx.own("job_templates", "cloud")) == (0, True, None)


@pytest.mark.slow
def test_a_second_run_changes_nothing(awx, ansible):
    run = awx.set_up(ansible)
    assert (run.rc, run.changed) == (0, 0)


@pytest.mark.slow
def test_each_playbook_has_a_template_in_our_environment(awx):
    templates = {name: awx.own("job_templates", name) for name in PLAYBOOKS}
    found = {name: (each["playbook"], each["execution_environment"]) for name, each in templates.items()}
    assert found == {name: (f"playbooks/{name}.yml", awx.environment) for name in PLAYBOOKS}
    asked = {name: awx.questions(template) for name, template in templates.items()}
    assert [name for name in asked if not asked[name]] == ["import"]
    assert "gpu_save_snapshot" not in asked["doctor"]
    assert awx.find("credential_types", name="Civo API token")[0]["injectors"] == {"env": {"CIVO_TOKEN": "{{ token }}"}}


@pytest.mark.slow
@pytest.mark.parametrize("playbook", ["cloud", "stack", "bare_metal", "upgrade_driver", "remove_host_stack", "repair"])
def test_each_playbook_that_writes_has_a_workflow(awx, playbook):
    assert awx.steps(awx.own("workflow_job_templates", f"{playbook} with approval")) == chain(playbook)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"), [("job_templates", "upgrade_driver"), ("workflow_job_templates", "upgrade_driver with approval")]
)
def test_a_rollback_is_one_launch_and_no_upgrade_starts_without_a_version(awx, kind, name):
    template = awx.own(kind, name)
    answers = json.loads(re.search(r"`(\{.*\})`", MANUAL)[1])
    job = awx.launch(template, **answers).json()
    assert json.loads(job["extra_vars"]).items() >= answers.items()
    # A default would override the inventory's.
    assert "gpu_batch_size" not in json.loads(job["extra_vars"])
    for bad in ({}, {"nvidia_gpu_stack_driver_version": ""}, answers | {"gpu_allow_disruption": True}):
        assert awx.launch(template, **bad).status_code == 400


@pytest.mark.slow
def test_the_released_workflow_is_brought_up_to_date_and_keeps_its_variables(new_awx, ansible):
    awx, name = new_awx, f"{new_awx.prefix} {RELEASED_WORKFLOW}"
    workflow = awx.ensure("workflow_job_templates", name, organization=awx.organization, extra_vars="gpu_region: x")
    kind = awx.ensure("credential_types", kind="cloud")["id"]
    credential = awx.ensure("credentials", organization=awx.organization, credential_type=kind)["id"]
    for playbook in ("cloud", "stack"):
        run = awx.set_up(ansible, gpu_awx_workflow_playbook=playbook, gpu_awx_workflows=[], gpu_awx_credentials=OURS)
        assert (run.rc, awx.steps(workflow)) == (0, chain(playbook))
    variables = json.loads(awx.launch(workflow).json()["extra_vars"])
    assert variables.items() >= {"gpu_region": "x", "gpu_plan_for": "stack", "gpu_approved_plan": "artifact"}.items()
    assert awx.own("workflow_job_templates", "cloud with approval") is None
    assert [each["id"] for each in awx.find(f"{awx.own('job_templates', 'plan')['url']}credentials")] == [credential]


def test_a_workflow_that_would_tear_down_is_refused_before_any_write(new_awx, ansible):
    run = new_awx.set_up(ansible, gpu_awx_workflow_playbook="teardown")
    assert (run.rc, run.changed) == (2, 0)
    assert "cloud, stack, bare_metal" in " ".join(run.output.split())


def test_each_workflow_can_be_planned_and_each_question_sets_a_variable_of_ours():
    awx, plan = (
        yaml.load((ROOT / f"playbooks/vars/{name}.yml").read_text(), yaml.BaseLoader) for name in ("awx", "plan")
    )
    assert awx["_awx_job_templates"].keys() == PLAYBOOKS
    assert awx["_awx_workflows"].keys() == plan["_plannable"].keys() - {"all"}
    assert {name for asked in awx["_awx_job_templates"].values() for name in asked} == awx["_awx_questions"].keys()
    assert awx["_awx_questions"].keys() <= our_variables()


def test_a_job_ignores_a_variable_that_is_not_asked_for_and_a_workflow_refuses_it(new_awx):
    awx = new_awx
    needed = {"project": awx.ensure("projects")["id"], "inventory": awx.ensure("inventories")["id"]}
    template = awx.ensure("job_templates", awx.prefix, playbook="playbooks/doctor.yml", **needed)
    job = awx.launch(template, unasked="x").json()
    assert (json.loads(job["extra_vars"]), job["ignored_fields"]) == ({}, {"extra_vars": {"unasked": "x"}})
    workflow = awx.ensure("workflow_job_templates", awx.prefix, ask_limit_on_launch=True)
    assert [awx.launch(workflow, **given).status_code for given in ({}, {"unasked": "x"})] == [201, 400]


def test_the_api_has_no_links_on_an_approval(new_awx):
    workflow = new_awx.ensure("workflow_job_templates", new_awx.prefix)
    node = new_awx.call("POST", "workflow_job_template_nodes/", json={"workflow_job_template": workflow["id"]})
    approval = new_awx.call("POST", f"{node['url']}create_approval_template/", json={"name": "Apply?"})
    statuses = [new_awx.request("GET", f"{each['url']}success_nodes/").status_code for each in (node, approval)]
    assert statuses == [200, 404]


@pytest.mark.slow
def test_a_workflow_applies_the_approved_plan_and_no_more(awx, cluster, tmp_path):
    cluster.set_machines("rack", [Machine(name="gpu01", **HOST_STACK)])
    # Such a value comes back from AWX's variables as a number, unless the plan travels as text.
    pool = {"name": "train", "nodes": "gpu01", "labels": {"cuda": "12.10", "nvidia.com/gpu.present": "true"}}
    rack = {"gpu_pools": [pool], "nvidia_gpu_stack_mode": "device_plugin"}
    inventory = {"gpu_clusters": {"hosts": {"rack": rack}}}
    injected = {"K8S_AUTH_KUBECONFIG": str(cluster.kubeconfig)}
    workflow = WorkflowJob(awx, "stack with approval", tmp_path, inventory, injected)

    unplanned = workflow.run("apply")
    assert (unplanned.rc, "no earlier job has passed on a plan for rack" in printed(unplanned)) == (2, True)
    assert workflow.run("plan").rc == 0
    assert cluster.admin_token not in str(workflow.artifacts)

    pool["labels"]["unseen"] = "yet"
    refused = workflow.run("apply")
    assert (refused.rc, "would do more to rack" in printed(refused), cluster.writes()) == (2, True, [])

    del pool["labels"]["unseen"]
    assert (workflow.run("apply").rc, workflow.run("verify").rc) == (0, 0)
    assert json.loads(workflow.artifacts["gpuready_verify"]["rack"]["files"]["rack-verify.json"])["passed"]


@pytest.mark.slow
def test_an_upgrade_is_planned_with_its_jobs_and_refused_when_it_would_install_another_driver(
    awx, cluster, host, tmp_path
):
    cluster.set_machines("rack", [Machine(name="a", has_device_plugin=True, **HOST_STACK)])
    start_pod(cluster, "llama-7", "a")
    inventory = {
        "gpu_clusters": {"hosts": {"rack": {"gpu_kubeconfig": str(cluster.kubeconfig)}}},
        "gpu_hosts": {"hosts": json.loads(json.dumps(host("a"), default=str)), "vars": {"gpu_member_of": "rack"}},
    }
    answers = {"nvidia_gpu_stack_driver_version": "580", "gpu_allow_disruption": "true"}
    workflow = WorkflowJob(awx, "upgrade_driver with approval", tmp_path, inventory, PATH, "rack", **answers)
    cluster.clear_requests()

    assert workflow.run("plan").rc == 0
    summary = " ".join(workflow.artifacts["gpuready_plan"]["rack"]["summary"])
    assert ("driver 580.178.04" in summary, "default/llama-7" in summary, "pool" in summary) == (True, True, False)

    newer = replace(batches.HARMFUL, driver=batches.HARMFUL.driver | {"version": "580.200.01"})
    host("a", newer, newer)
    refused = workflow.run("apply")
    assert (refused.rc, "to 580.200.01, and not to 580.178.04" in printed(refused)) == (2, True)
    assert "llama-7" in cluster.kubectl("get", "pods")
    assert not cluster.api.get("/api/v1/nodes/a")["spec"].get("unschedulable")


@pytest.mark.slow
def test_a_workflow_for_one_host_plans_its_cluster_and_verifies_its_node(awx, cluster, host, tmp_path):
    cluster.set_machines("rack", [Machine(name=name, **HOST_STACK) for name in "ab"])
    rack = {"gpu_kubeconfig": str(cluster.kubeconfig), "nvidia_gpu_stack_mode": "device_plugin"}
    hosts = host("a", batches.HARMLESS, batches.HARMLESS) | host("b")
    inventory = {
        "gpu_clusters": {"hosts": {"rack": rack | {"gpu_pools": [{"name": "train", "nodes": "a,b"}]}}},
        "gpu_hosts": {"hosts": json.loads(json.dumps(hosts, default=str)), "vars": {"gpu_member_of": "rack"}},
    }
    workflow = WorkflowJob(awx, "bare_metal with approval", tmp_path, inventory, PATH, "a")
    assert [workflow.run(step).rc for step in ("plan", "apply", "verify")] == [0, 0, 0]
    assert [node["name"] for node in workflow.artifacts["gpuready_verify"]["rack"]["nodes"]] == ["a"]
    assert not (tmp_path / "b.modules").exists()


@pytest.mark.slow
def test_a_job_runs_on_injected_variables_and_survey_strings_and_shows_progress(aws, tmp_path):
    aws.secret_key, aws.operation_seconds = "marker-secret-key", 5
    aws.seed_cluster("demo")
    pools = [{"name": "train", "instance_type": "g5.12xlarge", "count": "1", "taints": "team=ml:NoSchedule"}]
    host = {"gpu_provider": "eks", "gpu_region": aws.region, "gpu_pools": pools, "eks_endpoint_url": aws.endpoint}
    blank = ["gpu_allow_replace", "gpu_cluster_name", "gpu_cluster_version", "gpu_kubeconfig", "gpu_wait_timeout"]
    injected = {"AWS_ACCESS_KEY_ID": aws.access_key, "AWS_SECRET_ACCESS_KEY": aws.secret_key}
    groups_when_told = []

    def on_event(event):
        if "pool 'train': creating" in event.get("stdout", ""):
            reply = aws.client("eks").describe_nodegroup(clusterName="demo", nodegroupName="train")
            groups_when_told.append(reply["nodegroup"]["status"])
        return True

    job = run_job(
        tmp_path,
        "playbooks/cloud.yml",
        injected,
        inventory={"gpu_clusters": {"hosts": {"demo": host}}},
        extravars={"gpu_allow_disruption": "false", "gpu_cluster_create": "false", **dict.fromkeys(blank, "")},
        event_handler=on_event,
        verbosity=3,
    )

    assert job.status == "successful"
    assert artifacts(job)["gpuready_clusters"]["demo"].items() >= {"ready": True, "gpus": 4}.items()
    assert groups_when_told[0] == "CREATING"
    left = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "command"]
    assert [path for path in left if aws.secret_key.encode() in path.read_bytes()] == []


def test_the_kubeconfig_credential_serves_the_stack_and_the_doctor(cluster, tmp_path):
    machine = Machine(name="gpu01", gpus=2, has_driver=True, has_toolkit=True, nvidia_is_default_runtime=True)
    cluster.set_machines("rack", [machine])
    pools = [{"name": "train", "nodes": "gpu01", "taints": "nvidia.com/gpu:NoSchedule"}]
    host = {"gpu_pools": pools, "nvidia_gpu_stack_mode": "device_plugin", "gpu_report_dir": str(tmp_path)}
    inventory = {"gpu_clusters": {"hosts": {"rack": host}}}
    injected = {"K8S_AUTH_KUBECONFIG": str(cluster.kubeconfig)}
    for playbook, question, artifact in (
        ("stack", "gpu_allow_disruption", "gpuready_clusters"),
        ("doctor", "gpu_doctor_deep", "gpuready_doctor"),
    ):
        job = run_job(
            tmp_path / playbook, f"playbooks/{playbook}.yml", injected, {question: "false"}, inventory=inventory
        )
        assert job.status == "successful"
        assert artifacts(job)[artifact]["rack"].items() >= {"ready": True, "gpus": 2}.items()
        assert cluster.admin_token not in str(list(job.events))
    reports = {path.name: path.read_text() for path in tmp_path.glob("rack-doctor.*")}
    assert (len(reports), artifacts(job)["gpuready_doctor"]["rack"]["files"]) == (2, reports)


def test_the_execution_environment_pins_what_is_required_and_tested(tmp_path):
    subprocess.run(["ansible-builder", "create", f"--context={tmp_path}"], cwd=ROOT, check=True)
    assert "helm" in (tmp_path / "_build/bindep.txt").read_text()
    assert (tmp_path / "_build/exclude-bindep.txt").read_text().split() == ["kubernetes-client"]

    stated = yaml.safe_load((ROOT / "execution-environment.yml").read_text())["dependencies"]
    pins = [*stated["python"], stated["ansible_core"]["package_pip"], stated["ansible_runner"]["package_pip"]]
    assert set(pins) <= set((ROOT / "requirements-dev.txt").read_text().split())
    versions = dict(pin.split("==") for pin in pins)
    for line in re.findall(r"(?m)^\w\S+", (ROOT / "requirements.txt").read_text()):
        assert versions[Requirement(line).name] in Requirement(line).specifier
    collections = {each["name"]: each["version"] for each in stated["galaxy"]["collections"]}
    for name, bounds in yaml.safe_load((ROOT / "galaxy.yml").read_text())["dependencies"].items():
        assert collections[name] in SpecifierSet(bounds)


def test_the_manual_names_the_environment_and_every_credential_and_right():
    command = re.search(r"(?s)ansible-playbook gpuready.k8s.awx.*?```", MANUAL)[0]
    assert [name for name in ("gpu_awx_execution_environment", "gpu_awx_credentials") if name not in command] == []
    assert [word for word in ("Machine", "Galaxy", "superuser", "Approve") if word not in MANUAL] == []
