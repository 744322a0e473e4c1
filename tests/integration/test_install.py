"""The collection as a user installs it, away from the checkout."""

import json
import sys

import pytest

from tests.integration.install_support import BRIEF, as_repository, install, run
from tests.integration.readiness_support import MACHINE
from tests.integration.readiness_support import install as install_stack
from tests.sandbox.paths import ROOT

# The sanity tests that install nothing, and so need no download.
OFFLINE_SANITY = (
    "action-plugin-docs compile empty-init ignores line-endings no-assert no-get-exception no-illegal-filenames "
    "no-smart-quotes replace-urlopen shebang symlinks use-argspec-type-path use-compat-six"
)
POOLS = [{"name": "train", "instance_type": "g5.xlarge", "count": 1, "taints": ["team=ml:NoSchedule"]}]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return as_repository(tmp_path_factory.mktemp("source"))


def offered_gpus(cluster):
    return sorted(cluster.allocatable(node["metadata"]["name"]) for node in cluster.api.items("/api/v1/nodes"))


def run_installed(origin, source, folder, ansible, inventory):
    installed = install(origin, source, folder)
    assert not (installed / "tests").exists()
    ansible.cwd = folder
    result = ansible.playbook("gpuready.k8s.cloud", inventory=inventory, extra_vars={"gpu_regoin": "x"})
    assert result.rc == 0
    assert "Did you mean gpu_region?" in result.output
    assert str(ROOT / "playbooks") not in result.output


@pytest.mark.long
def test_the_tarball_runs_the_main_job_from_an_empty_account(source, tmp_path, aws, clusters, ansible):
    run_installed("tarball", source, tmp_path, ansible, ROOT / "inventories/sandbox")
    assert offered_gpus(clusters["demo"]) == [0, 0, 1, 1, 8]
    assert "DEPRECATION" not in ansible.runs[-1].output
    assert_quiet(ansible, "gpuready.k8s.cloud", ROOT / "inventories/sandbox", "aws eks update-kubeconfig --name demo")


@pytest.mark.slow
def test_a_run_on_an_existing_cluster_is_short_and_its_errors_are_printed_once(source, tmp_path, cluster, ansible):
    install("tarball", source, tmp_path)
    ansible.cwd = tmp_path
    cluster.set_machines("train", [MACHINE])
    install_stack(cluster)
    host = {"gpu_kubeconfig": cluster.kubeconfig, "gpu_pools": [{"name": "train", "nodes": [MACHINE.name]}]}
    inventory = {"gpu_clusters": {"hosts": {"demo": host}}}
    assert ansible.playbook("gpuready.k8s.stack", inventory=inventory).rc == 0
    assert_quiet(ansible, "gpuready.k8s.stack", inventory, f"KUBECONFIG={cluster.kubeconfig} kubectl ")

    host["gpu_pools"][0]["nodes"] = ["nowhere"]
    for env in ({}, BRIEF):
        output = ansible.playbook("gpuready.k8s.stack", inventory=inventory, env=env).output
        assert output.count("names nowhere, which the cluster does not have") == 1


def assert_quiet(ansible, playbook, inventory, kubectl):
    """A run that changes nothing fits a screen, with Ansible's default settings and with the callback brief."""
    usual, brief = (ansible.playbook(playbook, inventory=inventory, env=env) for env in ({}, BRIEF))
    assert (usual.rc, usual.changed, brief.rc) == (0, 0, 0)
    for each, most_lines in ((usual, 60), (brief, 15)):
        assert len(each.output.splitlines()) <= most_lines
        assert ("\nNo changes.\n" in each.output, kubectl in each.output) == (True, True)


@pytest.mark.slow
def test_an_install_from_git_runs_the_main_job(source, tmp_path, aws, clusters, ansible):
    aws.seed_cluster("demo")
    # Beside the right variables, the misspelt ones only warn.
    target = {"gpu_region": aws.region, "gpu_cluster_name": "demo"}
    host = {"gpu_provider": "eks", "gpu_pools": POOLS, "gpu_clustr_name": "x", **target}
    run_installed("git", source, tmp_path, ansible, {"gpu_clusters": {"hosts": {"demo": host}}})
    assert "Did you mean gpu_cluster_name?" in ansible.runs[-1].output
    assert offered_gpus(clusters["demo"]) == [1]


def test_compiled_code_is_kept_and_never_outlives_its_source(source, tmp_path):
    installed = install("tarball", source, tmp_path)
    show = ("ansible", "localhost", "-m", "gpuready.k8s.gpu_show", "-a", "text=shown")
    assert "shown\n" in run(*show, cwd=tmp_path)
    assert list(installed.rglob("_show.*.pyc"))

    edited = installed / "plugins/plugin_utils/_show.py"
    edited.write_text(edited.read_text().replace("display(shown)", "display(shown.upper())"))
    assert "SHOWN\n" in run(*show, cwd=tmp_path)


def test_the_installed_collection_meets_ansibles_conventions(source, tmp_path):
    installed = install("tarball", source, tmp_path)
    for kind, folder in (("module", "plugins/modules"), ("callback", "plugins/callback"), ("role", "roles")):
        names = {f"gpuready.k8s.{path.stem}" for path in (ROOT / folder).glob("[a-z]*")}
        assert json.loads(run("ansible-doc", "--json", f"--type={kind}", *names, cwd=tmp_path)).keys() == names
    run("antsibull-docs", "lint-collection-docs", "--plugin-docs", "--skip-rstcheck", installed, cwd=tmp_path)
    tests = (f"--test={name}" for name in OFFLINE_SANITY.split())
    run(
        "ansible-test",
        "sanity",
        "--local",
        f"--python=3.{sys.version_info.minor}",
        *tests,
        cwd=installed,
        ANSIBLE_HOME=str(tmp_path / ".home"),
    )
