"""`make live`, against the stand-ins."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.live.trial import HOST, PROVIDERS
from tests.sandbox.catalog import CLOUDS
from tests.sandbox.clouds import stand_in
from tests.sandbox.paths import ROOT

pytestmark = pytest.mark.slow

CLOUD_OF = {cloud.fleet.provider: name for name, cloud in CLOUDS.items() if cloud.fleet}


@contextmanager
def trial(provider, cloud, ansible, folder, *options):
    command = [sys.executable, "-m", "tests.live", provider, f"--reports={folder}", *options]
    env = ansible.base_environment() | cloud.env
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, env=env, text=True, **streams) as process:
        yield process


def ending(process):
    output = process.communicate()[0]
    print(output)
    return process.returncode, output


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_first_example_passes_and_its_record_holds_no_secret(provider, clusters, ansible, tmp_path):
    name = CLOUD_OF[provider]
    with stand_in(name, clusters.create) as cloud:
        if provider == "cce":
            cloud.seed_cluster(HOST)
        with trial(provider, cloud, ansible, tmp_path, f"--confirm={HOST}") as process:
            status, output = ending(process)

        assert (status, output.count("\npassed  ")) == (0, 5)
        (folder,) = tmp_path.glob("live-*")
        replies = list(map(json.loads, (folder / "apply-replies.jsonl").read_text().splitlines()))
        assert any(isinstance(reply["body"], dict) and reply["body"] for reply in replies)
        saved = "".join(path.read_text() for path in folder.iterdir())
        secrets = [cloud.env[variable] for variable in CLOUDS[name].fleet.secrets]
        assert [secret for secret in (*secrets, "-----BEGIN", "LS0tLS1CRUdJTi") if secret in saved] == []


def test_nothing_is_made_without_confirmation_and_an_interrupted_trial_is_torn_down(clusters, ansible, tmp_path):
    with stand_in("civo", clusters.create) as cloud:
        with trial("civo", cloud, ansible, tmp_path / "first") as process:
            status, output = ending(process)
        assert (status, "+ pool" in output, f"CONFIRM={HOST}" in output, cloud.writes) == (2, True, True, [])

        with trial("civo", cloud, ansible, tmp_path / "second", f"--confirm={HOST}") as process:
            next(line for line in process.stdout if "Apply the node pools" in line)
            process.terminate()
            status, output = ending(process)
        assert (status, "FAILED  apply" in output, "passed  nothing left" in output) == (1, True, True)
        assert any(write.operation.lower().startswith("delete") for write in cloud.writes)


def test_a_cluster_with_a_pool_of_the_collections_is_refused(aws, ansible, tmp_path):
    aws.seed_cluster(HOST)
    host = {"gpu_provider": "eks", "gpu_pools": [{"name": "mine", "instance_type": "m6i.large", "count": 1}]}
    assert ansible.playbook("playbooks/cloud.yml", inventory={"gpu_clusters": {"hosts": {HOST: host}}}).rc == 0
    aws.requests.clear()

    with trial("eks", aws, ansible, tmp_path, f"--confirm={HOST}", "--extra-vars=gpu_cluster_version=") as process:
        status, output = ending(process)

    assert (status, "holds what the collection made earlier" in output, aws.writes) == (2, True, [])
