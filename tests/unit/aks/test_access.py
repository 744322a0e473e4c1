"""Logging in to Azure, finding the cluster, and removing what is ours."""

import json
import subprocess
from unittest import mock

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError

from tests.contract.expectations import refusal
from tests.sandbox.azure import entra
from tests.unit.clusters_support import run_gpu_cluster


def kubeconfig_user(aks, name="prod"):
    return run_gpu_cluster(aks, name=name, credentials=True)["kubeconfig"]["users"][0]["user"]


def test_the_sdks_spelling_of_the_variables_and_a_federated_token_work_too(aks, monkeypatch, tmp_path):
    monkeypatch.delenv("AZURE_TENANT")
    monkeypatch.delenv("AZURE_SECRET")
    monkeypatch.setenv("AZURE_TENANT_ID", entra.TENANT)
    monkeypatch.setenv("AZURE_CLIENT_SECRET", entra.SECRET)
    aks.apply(aks.pool(), check=True)
    assert {entra.SECRET, *aks.cloud.entra.tokens} == aks.run.secrets

    (tmp_path / "token").write_text(entra.FEDERATED_TOKEN)
    monkeypatch.delenv("AZURE_CLIENT_SECRET")
    monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", str(tmp_path / "token"))
    assert aks.apply(aks.pool(), check=True)["changed"]


@pytest.mark.parametrize(("source", "chosen"), [("auto", "AzureCliCredential"), ("msi", "ManagedIdentityCredential")])
def test_a_managed_identity_is_asked_only_on_request(aks, monkeypatch, source, chosen):
    monkeypatch.delenv("AZURE_SECRET")
    kinds = {
        name: mock.Mock(side_effect=RuntimeError(name)) for name in ("AzureCliCredential", "ManagedIdentityCredential")
    }
    with mock.patch.multiple("azure.identity", **kinds):
        assert f"Cannot log in to Azure: {chosen}." in str(refusal(aks, aks.pool(), auth_source=source))


@pytest.mark.parametrize(
    ("options", "kind", "said"),
    [
        ({"secret": "wrong-secret"}, "access", "AADSTS7000215"),
        ({"resource_group": None}, "input", "resource_group"),
        ({"resource_group": "other"}, "not_found", "'other'"),
        ({"region": "westus"}, "input", "is in eastus2"),
        ({"cloud_environment": "Mars"}, "input", "AzureUSGovernment"),
    ],
)
def test_wrong_access_names_its_cause(aks, options, kind, said):
    error = refusal(aks, aks.pool(), **options)
    assert (error.kind, said in str(error), "wrong-secret" in str(error)) == (kind, True, False)


def test_a_token_that_ends_during_a_wait_is_renewed(aks):
    aks.cloud.entra.token_seconds, aks.cloud.operation_seconds = 600, 1500
    assert aks.apply(aks.pool())["pools"][0]["status"] == "active"
    assert len(aks.cloud.entra.tokens) == 3


def test_a_resource_id_in_any_case_names_the_same_cluster(aks):
    aks.apply(aks.pool())
    result = aks.apply(aks.pool(), cluster=aks.cluster.id.upper(), resource_group=None)
    assert (result["changed"], result["pools"][0]["adopted"]) == (False, False)


def test_a_stopped_cluster_is_refused(aks):
    aks.cluster.running = False
    assert "az aks start" in str(refusal(aks, aks.pool()))


def test_on_entra_id_the_kubeconfig_makes_new_tokens_with_no_kubelogin(aks):
    plugin = kubeconfig_user(aks)["exec"]
    variables = {each["name"]: each["value"] for each in plugin["env"]}
    variables["REQUESTS_CA_BUNDLE"] = aks.cloud.env["REQUESTS_CA_BUNDLE"]
    output = subprocess.check_output([plugin["command"], *plugin["args"]], env=variables, timeout=120)
    status = json.loads(output)["status"]
    assert aks.cloud.entra.accepts(status["token"], entra.AKS_SERVER)
    assert status["expirationTimestamp"].endswith("Z")


def test_with_local_accounts_the_kubeconfig_is_azures_own(aks):
    cluster = aks.cloud.seed_cluster("plain", entra_id=False)
    assert kubeconfig_user(aks, "plain") == {"token": cluster.local_token}


def test_a_missing_cluster_is_not_created_unasked_and_has_nothing_to_remove(aks):
    with pytest.raises(GpuReadyError, match="gpu_cluster_create"):
        run_gpu_cluster(aks, name="typo", create=False)
    assert not run_gpu_cluster(aks, name="typo", state="absent", keep_foreign=True)["changed"]


def test_teardown_removes_only_our_pools_and_can_run_twice(aks):
    aks.make_foreign_pool("legacy")
    aks.apply(aks.pool("gpu-serve", count=0), {"name": "legacy", "labels": {"team": "research"}})
    results = [run_gpu_cluster(aks, state="absent", keep_foreign=True) for _ in range(2)]
    assert [result["changed"] for result in results] == [True, False]
    assert aks.resources() == ["legacy", "system"]
