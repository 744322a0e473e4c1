"""playbooks/plan.yml and import.yml, and the runs that follow a plan, as a user runs them."""

import copy
import json
import re

import pytest

from tests.contract.written import Watch, planned_in_cluster, planned_objects, written_in_cluster
from tests.integration.install_support import BRIEF
from tests.integration.rights import grant, refused
from tests.sandbox.catalog import CLOUDS
from tests.sandbox.clouds import stand_in
from tests.sandbox.machines import Machine
from tests.sandbox.waiting import eventually

HOST_STACK = {"gpus": 2, "has_driver": True, "has_toolkit": True, "nvidia_is_default_runtime": True}
CLOUD_NAMES = [name for name, cloud in CLOUDS.items() if cloud.fleet and cloud.fleet.provider != "existing"]


class User:
    """Has one cluster, `demo`, whose variables are in `host`."""

    def __init__(self, ansible, folder):
        self.ansible, self.folder, self.host = ansible, folder, {}
        self.file = folder / "demo-plan.json"

    def run(self, playbook, *args, **variables):
        inventory = {"gpu_clusters": {"hosts": {"demo": self.host}, "vars": {"gpu_report_dir": self.folder}}}
        return self.ansible.playbook(f"playbooks/{playbook}.yml", *args, inventory=inventory, extra_vars=variables)

    def plan(self, *args, **variables):
        run = self.run("plan", *args, **variables)
        plan = json.loads(self.file.read_text())
        assert (run.rc, summary_in(run)) == (0, plan["summary"])
        return plan

    def apply(self, playbook, plan, *args):
        """Runs with the plan as approved, and with the consent that its last line asks for."""
        return self.run(
            playbook, *args, *plan["summary"][-1].partition("To apply:")[2].split(), gpu_approved_plan=self.file
        )


@pytest.fixture
def user(ansible, tmp_path):
    return User(ansible, tmp_path)


def summary_in(run):
    (found,) = re.findall(r"^demo \(.*?^(?:No changes\.|\d+ to add[^\n]*)$", run.output, re.DOTALL | re.MULTILINE)
    return found.splitlines()


def said(text):
    return " ".join((text if isinstance(text, str) else " ".join(text)).split())


def start_pod(cluster, name, node, gpus=1, **spec):
    container = {"name": "main", "image": "trainer", "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    spec |= {"nodeName": node, "containers": [container]}
    cluster.api.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"a": name}}, "spec": spec}
    )
    eventually(lambda: cluster.api.get(f"/api/v1/namespaces/default/pods/{name}")["status"]["phase"] == "Running", 60)


def assert_cluster_got(cluster, plan):
    """A name with a star stands for objects that the plan could not know yet."""
    planned = planned_in_cluster(plan)
    open_kinds = {each.kind for each in planned if each.name == "*"}
    named = {each for each in planned if each.name != "*"}
    written = {each for each in written_in_cluster(cluster) if each in named or each.kind not in open_kinds}
    # A DaemonSet that loses its pools one by one and then goes is planned as its deletion.
    written -= {each._replace(is_deleted=False) for each in written if each.is_deleted} - named
    # Helm and the garbage collector may be first to delete what came with a release.
    for each in named - written:
        assert (each.is_deleted, each.kind in ("clusterpolicies", "runtimeclasses")) == (True, True), each
        assert each.name not in cluster.kubectl("get", each.kind, "--output=name")
    assert written - named == set()


def test_an_existing_cluster_gets_what_was_approved_and_no_more(cluster, user):
    cluster.set_machines("all", [Machine(name="gpu01", **HOST_STACK)])
    pool = {"name": "train", "nodes": ["gpu01"], "taints": ["nvidia.com/gpu:NoSchedule"]}
    user.host = {"gpu_kubeconfig": cluster.kubeconfig, "gpu_pools": [pool], "nvidia_gpu_stack_mode": "device_plugin"}

    drift = user.run("plan", gpu_plan_fail_on_change="true", gpu_kubeconfig=grant(cluster, "plan"))
    # Helm's records are looked for, and are needed only with the operator.
    assert refused(cluster) <= {"secrets"}
    assert (drift.rc, "differs from the inventory" in said(drift.output), cluster.writes()) == (2, True, [])
    plan = json.loads(user.file.read_text())
    assert (plan["format"], plan["summary"]) == (1, summary_in(drift))

    pool["labels"] = {"unseen": "yet"}
    refusal = user.apply("stack", plan)
    assert (refusal.rc, cluster.writes()) == (2, [])
    assert re.search("would do more to demo than the approved plan.*unseen", said(refusal.output))

    del pool["labels"]
    applied = user.apply("stack", plan)
    assert (applied.rc, summary_in(applied), cluster.allocatable("gpu01")) == (0, plan["summary"], 2)
    assert applied.output.index(plan["summary"][-1]) < applied.output.index("changed: [demo]")
    assert_cluster_got(cluster, plan)


@pytest.mark.slow
def test_the_drift_check_fails_the_cluster_that_drifts_also_under_a_limit_from_a_file(clusters, ansible, tmp_path):
    hosts = {}
    for name in ("a-same", "b-drifts"):
        (cluster := clusters.create(name, {}.get)).set_machines("all", [Machine(name="cpu01")])
        pool = {"name": "old", "state": "absent"} if name == "a-same" else {"name": "new", "nodes": ["cpu01"]}
        hosts[name] = {"gpu_kubeconfig": cluster.kubeconfig, "gpu_pools": [pool]}
    (tmp_path / "limit").write_text("\n".join(hosts))
    variables = {"gpu_report_dir": tmp_path, "gpu_plan_fail_on_change": True}
    inventory = {"gpu_clusters": {"hosts": hosts, "vars": variables}}
    run = ansible.playbook("playbooks/plan.yml", f"--limit=@{tmp_path}/limit", inventory=inventory, env=BRIEF)
    assert (run.rc, run.output.splitlines()[-2:]) == (2, ["Planned: a-same", "Failed: b-drifts"])
    assert "[b-drifts] ERROR: b-drifts (existing) differs from the inventory" in run.output


@pytest.mark.slow
@pytest.mark.parametrize(
    "stated", [{"vars": {"nvidia_gpu_stack_dcgm_exporter": True}}, {"tasks_from": "remove"}], ids=["adds", "removes"]
)
def test_the_stacks_role_does_no_more_than_the_providers_role_had_approved(stated, cluster, user):
    cluster.set_machines("all", [Machine(name="gpu01", **HOST_STACK)])
    pool = {"name": "train", "nodes": ["gpu01"], "labels": {"nvidia.com/gpu.present": "true"}}
    user.host = {"gpu_kubeconfig": cluster.kubeconfig, "gpu_pools": [pool]}
    user.host |= {"nvidia_gpu_stack_mode": "device_plugin", "nvidia_gpu_stack_dcgm_exporter": False}
    assert user.run("stack").rc == 0
    assert user.plan()["changes"] == []
    cluster.clear_requests()
    stack = {"name": "gpuready.k8s.nvidia_gpu_stack", "tasks_from": stated.get("tasks_from", "install")}
    tasks = [
        {"include_role": {"name": "gpuready.k8s.existing"}},
        {"include_role": stack, "vars": stated.get("vars", {})},
    ]
    local = {"ansible_connection": "local", "ansible_python_interpreter": "{{ ansible_playbook_python }}"}
    play = {
        "hosts": "demo",
        "gather_facts": False,
        "vars": local | {"gpu_approved_plan": str(user.file)},
        "tasks": tasks,
    }
    (user.folder / "own.json").write_text(json.dumps([play]))
    run = user.ansible.playbook(user.folder / "own.json", inventory={"gpu_clusters": {"hosts": {"demo": user.host}}})
    assert (run.rc, "would do more to demo" in said(run.output), cluster.writes()) == (2, True, [])


@pytest.mark.slow
@pytest.mark.parametrize("name", CLOUD_NAMES)
def test_each_cloud_gets_what_was_planned_and_its_import_plans_nothing(name, clusters, user):
    member = CLOUDS[name].fleet
    user.host = copy.deepcopy(member.host_variables)
    with stand_in(name, clusters.create) as cloud:
        cloud.seed_cluster("demo")
        user.ansible.env |= cloud.env
        watch = Watch(member.provider, cloud)
        plan = user.plan()
        assert (cloud.writes, clusters["demo"].writes()) == ([], [])
        assert [secret for secret in member.secrets if cloud.env[secret] in user.file.read_text()] == []

        assert user.apply("cloud", plan).rc == 0
        assert watch.written() == planned_objects(plan)
        assert_cluster_got(clusters["demo"], plan)

        del user.host["gpu_pools"]
        assert user.run("import").rc == 0
        assert user.plan("-i", str(user.folder / "demo-pools.yml"), gpu_plan_fail_on_change=True)["changes"] == []


@pytest.mark.slow
@pytest.mark.own_control_planes
def test_a_new_cluster_gets_what_was_planned(aws, clusters, user):
    pools = [
        {"name": "system", "instance_type": "m6i.large", "count": 1},
        {"name": "train", "instance_type": "g5.xlarge", "autoscaling": {"min": 1, "max": 2}, "taints": "a:NoSchedule"},
    ]
    user.host = {"gpu_provider": "eks", "gpu_cluster_create": True, "gpu_pools": pools}
    watch = Watch("eks", aws)
    plan = user.plan()
    assert plan["summary"][0] == "demo (eks, 123456789012, us-east-2)"
    assert (aws.writes, "open to the world" in said(plan["summary"])) == ([], True)
    assert user.apply("cloud", plan).rc == 0
    assert watch.written() == planned_objects(plan)
    assert_cluster_got(clusters["demo"], plan)
    assert user.plan()["changes"] == []


@pytest.mark.slow
def test_a_roll_names_its_job_and_needs_consent_only_to_be_applied(aws, clusters, user):
    aws.seed_cluster("demo")
    cluster = clusters["demo"]
    train = {"name": "train", "instance_type": "g5.12xlarge", "count": 2, "labels": {"team": "ml"}}
    batch = {"name": "batch", "instance_type": "g6.12xlarge", "count": 1}
    user.host = {"gpu_provider": "eks", "gpu_pools": [train, batch]}
    assert user.run("cloud").rc == 0
    nodes = [node["metadata"]["name"] for node in cluster.api.items("/api/v1/nodes?labelSelector=team=ml")]
    start_pod(cluster, "llama-7", nodes[0], 4, nodeSelector={"team": "ml"})
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"a": "llama-7"}}}
    cluster.api.apply(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "llama"}, "spec": spec}
    )

    infer = {"name": "infer", "instance_type": "g6.xlarge", "count": 2, "taints": "tier=infer:NoSchedule"}
    user.host["gpu_pools"] = [infer, train | {"disk": {"size_gb": 300}, "labels": {"team": "nlp"}}]
    watch = Watch("eks", aws)
    cluster.clear_requests()
    plan = user.plan(gpu_kubeconfig=grant(cluster, "plan"))
    assert refused(cluster) <= {"secrets"}
    for words in (
        "demo (eks, 123456789012, us-east-2) + pool infer 2 x g6.xlarge (2 L4), launch template ~ pool train",
        "rolls 2 nodes",
        "stops default/llama-7 (4 GPUs, nothing restarts it); budget default/llama allows 0",
        "! default/llama-7 could not be scheduled again: it selects team=ml",
        "also tolerate tier=infer",
        "! pool batch made by this collection, not in the inventory: 4 L4 still billed",
        "1 to add, 2 to change, 0 to replace, 0 to remove. To apply: -e gpu_allow_disruption=train",
    ):
        assert words in said(plan["summary"])
    assert plan["consent_needed"] == [{"variable": "gpu_allow_disruption", "value": "train"}]
    assert [pool["name"] for pool in plan["unlisted_pools"]] == ["batch"]

    check = user.run("cloud", "--check", "--diff")
    assert (check.rc, summary_in(check)) == (2, plan["summary"])
    assert '{name: "batch", state: absent}' in said(check.output)

    start_pod(cluster, "late", nodes[1])
    refusal = user.apply("cloud", plan)
    assert (refusal.rc, "would also stop default/late" in said(refusal.output)) == (2, True)
    assert (aws.writes, cluster.writes()) == ([], [])

    cluster.api.delete("/apis/policy/v1/namespaces/default/poddisruptionbudgets/llama")
    cluster.api.delete("/api/v1/namespaces/default/pods/late?gracePeriodSeconds=0")
    assert user.apply("cloud", plan, "--diff").rc == 0
    assert watch.written() == planned_objects(plan)
    assert_cluster_got(cluster, plan)


@pytest.mark.slow
def test_the_way_to_the_operator_and_back_is_planned(aws, clusters, user):
    aws.seed_cluster("demo")
    cluster = clusters["demo"]
    pools = [{"name": name, "instance_type": "g5.xlarge", "count": 1} for name in ("a", "b")]
    user.host = {"gpu_provider": "eks", "gpu_pools": pools}
    assert user.run("cloud").rc == 0
    for mode in ("operator", "device_plugin"):
        user.host["nvidia_gpu_stack_mode"] = mode
        cluster.clear_requests()
        plan = user.plan()
        assert "! no allocatable GPUs on 2 nodes of a, b" in said(plan["summary"])
        assert user.apply("cloud", plan).rc == 0
        assert_cluster_got(cluster, plan)


@pytest.mark.slow
def test_a_cluster_whose_planning_fails_keeps_no_earlier_plan_unless_that_is_the_approved_one(user):
    user.host = {"gpu_kubeconfig": "missing"}
    user.file.write_text("of yesterday")
    (other := user.folder / "other-plan.json").write_text("of another run")
    assert (user.run("plan", gpu_approved_plan=user.folder).rc, user.file.exists()) == (2, True)
    assert (user.run("plan").rc, user.file.exists(), other.exists()) == (2, False, True)


@pytest.mark.slow
def test_a_playbook_that_has_no_plan_is_refused(user):
    run = user.run("plan", gpu_plan_for="teardown")
    assert (run.rc, "gpu_plan_for is 'teardown'" in said(run.output)) == (2, True)
