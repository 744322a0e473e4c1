"""Access, paging and guarded edits, against a real API server."""

import json
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
import yaml
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    AccessError,
    ConflictError,
    ForbiddenError,
    InputError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._core.waiting import SystemClock
from ansible_collections.gpuready.k8s.plugins.module_utils._kube import client as client_module
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.access import resolve_access
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.client import KubeClient

from tests.sandbox.kube import KubeCluster

DEFAULT = "/api/v1/namespaces/default"
MAPS = f"{DEFAULT}/configmaps"

# Hands out the next token of a list on each call.
EXEC_PLUGIN = """
import json, pathlib, sys
path = pathlib.Path(sys.argv[1])
first, *rest = json.loads(path.read_text())
path.write_text(json.dumps(rest or [first]))
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": first}))
"""


class NoPause:
    def now(self):
        return 0.0

    def sleep(self, seconds):
        pass


def connect(environment=None, **params):
    return KubeClient(resolve_access(params, environment or {}), NoPause())


def kubeconfig_with(cluster, user):
    kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
    kubeconfig["users"][0]["user"] = user
    return kubeconfig


def exec_user(*args):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", *args]}
    return {"exec": plugin}


def users_seen(cluster):
    return {request.user for request in cluster.requests()}


@pytest.fixture
def client(cluster):
    return connect(kubeconfig=str(cluster.kubeconfig))


@pytest.fixture
def variables(cluster, tmp_path):
    (tmp_path / "ca.pem").write_text(cluster.ca_pem)
    return {
        "K8S_AUTH_HOST": cluster.endpoint,
        "K8S_AUTH_API_KEY": cluster.admin_token,
        "K8S_AUTH_SSL_CA_CERT": str(tmp_path / "ca.pem"),
    }


def test_access_by_path_mapping_and_variables(cluster, variables, monkeypatch):
    monkeypatch.setenv("HOME", str(cluster.kubeconfig.parent))
    for each in (
        connect(kubeconfig=f"~/{cluster.kubeconfig.name}"),
        connect(kubeconfig=kubeconfig_with(cluster, {"token": cluster.admin_token})),
        connect({"K8S_AUTH_KUBECONFIG": str(cluster.kubeconfig)}),
        connect(variables),
    ):
        assert each.get(DEFAULT)["metadata"]["name"] == "default"
    assert users_seen(cluster) == {"admin"}


def test_each_impersonated_group_arrives(cluster):
    client = connect(kubeconfig=str(cluster.kubeconfig), impersonate_user="me", impersonate_groups=["a", "b"])
    review = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {"kind": "SelfSubjectReview"})
    assert review["status"]["userInfo"] == {"username": "me", "groups": ["a", "b", "system:authenticated"]}


def test_a_client_certificate_logs_in(cluster, variables, tmp_path):
    del variables["K8S_AUTH_API_KEY"]
    for name, pem in zip(("CERT", "KEY"), cluster.admin_certificate, strict=True):
        (tmp_path / name).write_text(pem)
        variables[f"K8S_AUTH_{name}_FILE"] = str(tmp_path / name)
    assert connect(variables).get(DEFAULT)
    del variables["K8S_AUTH_SSL_CA_CERT"]
    assert connect(variables, validate_certs=False).get(DEFAULT)


def test_a_kubeconfig_shuts_the_variables_out(cluster, variables):
    with pytest.raises(ForbiddenError, match="alice"):
        connect(variables, kubeconfig=str(cluster.kubeconfig_for("alice"))).get(DEFAULT)


def test_certificates_are_checked_by_default(variables):
    del variables["K8S_AUTH_SSL_CA_CERT"]
    with pytest.raises(AccessError, match="not trusted"):
        connect(variables).get(DEFAULT)


def test_an_exec_plugin_runs_again_when_its_token_is_refused(cluster, tmp_path):
    tokens = tmp_path / "tokens.json"
    tokens.write_text(json.dumps([{"token": "revoked"}, {"token": cluster.admin_token}]))
    assert connect(kubeconfig=kubeconfig_with(cluster, exec_user(EXEC_PLUGIN, str(tokens)))).get(DEFAULT)
    assert [request.status for request in cluster.requests() if request.user] == [200]


def test_an_exec_plugin_runs_again_when_its_token_expires(cluster, tmp_path):
    tokens = tmp_path / "tokens.json"
    expired = {"token": "expired", "expirationTimestamp": "2020-01-01T00:00:00Z"}
    tokens.write_text(json.dumps([expired, {"token": cluster.admin_token}]))
    assert connect(kubeconfig=kubeconfig_with(cluster, exec_user(EXEC_PLUGIN, str(tokens)))).get(DEFAULT)
    assert [request.status for request in cluster.requests()] == [200]


def test_a_failing_exec_plugin_is_quoted(cluster):
    with pytest.raises(AccessError, match=r"credential plugin .* session is over"):
        connect(kubeconfig=kubeconfig_with(cluster, exec_user("raise SystemExit('session is over')")))


def test_a_leftover_host_does_not_take_the_place_of_a_stated_context():
    environment = {"K8S_AUTH_HOST": "https://other.invalid", "K8S_AUTH_API_KEY": "key"}
    with pytest.raises(InputError, match="may name another cluster"):
        resolve_access({"context": "rack"}, environment)
    assert resolve_access({"context": "rack"}, {"K8S_AUTH_KUBECONFIG": "file"})["kubeconfig"] == "file"


def test_a_wrong_context_or_path_is_named(cluster, tmp_path):
    with pytest.raises(AccessError, match="elsewhere"):
        connect(kubeconfig=str(cluster.kubeconfig), context="elsewhere")
    with pytest.raises(AccessError, match="missing"):
        connect(kubeconfig=str(tmp_path / "missing"))


def test_a_refused_token_is_not_shown(cluster, ansible):
    args = {"kubeconfig": kubeconfig_with(cluster, {"token": "marker-secret"}), "taints": "a:NoSchedule"}
    result = ansible.module("gpuready.k8s.gpu_daemonset_tolerations", args, env={"ANSIBLE_VERBOSITY": "3"})
    assert result["failure"]["kind"] == "access"
    assert f"{cluster.endpoint} answered" in result["msg"]
    assert "This task changed nothing." in result["msg"]
    assert "marker-secret" not in ansible.runs[-1].output


def test_paging_gives_each_object_once_though_its_token_expires(monkeypatch):
    monkeypatch.setattr(client_module, "_PAGE_SIZE", 2)
    # Not the shared cluster, whose controllers would take a while to recover.
    with KubeCluster() as cluster:
        for name in "abcde":
            cluster.api.post(MAPS, {"metadata": {"name": name, "labels": {"paged": "yes"}}})
        seen = []

        def keep(item):
            if not seen:
                forget_history(cluster)
            seen.append(item["metadata"]["name"])
            return seen[-1]

        client = KubeClient({"kubeconfig": str(cluster.kubeconfig)}, SystemClock())
        assert client.collect(MAPS, keep, labelSelector="paged")[0] == list("abcde")
        assert seen == list("ababcde")


def forget_history(cluster):
    """etcd drops the earlier revisions, and a restart drops the API server's copies of them."""
    revision = cluster.api.post(MAPS, {"metadata": {"name": "later"}})["metadata"]["resourceVersion"]
    with closing(HTTPConnection("127.0.0.1", cluster._plane.etcd_port, timeout=60)) as etcd:
        etcd.request("POST", "/v3/kv/compaction", json.dumps({"revision": revision}))
        assert etcd.getresponse().status == 200
    cluster.restart_api_server()


def test_what_is_not_there(client):
    assert client.get(f"{MAPS}/none") is None
    assert client.items("/apis/example.com/v1/widgets") == []


def append_x(live):
    return {"data": {"text": live["data"]["text"] + "x"}}


def test_an_edit_builds_on_a_concurrent_one(cluster, client):
    stale = cluster.api.post(MAPS, {"metadata": {"name": "a"}, "data": {"text": "old"}})
    cluster.api.patch(f"{MAPS}/a", {"data": {"text": "theirs"}})
    assert client.edit(f"{MAPS}/a", stale, append_x)["data"] == {"text": "theirsx"}
    assert [write.status for write in cluster.writes()] == [409, 200]

    cluster.api.delete(f"{MAPS}/a")
    assert client.edit(f"{MAPS}/a", stale, append_x) is None


def test_an_edit_gives_up_on_a_writer_that_always_wins(cluster, client):
    def lose_the_race(live):
        cluster.api.patch(f"{MAPS}/a", append_x(live))
        return {"data": {"text": "ours"}}

    with pytest.raises(ConflictError, match="Someone else changed"):
        client.edit(
            f"{MAPS}/a", cluster.api.post(MAPS, {"metadata": {"name": "a"}, "data": {"text": ""}}), lose_the_race
        )


def test_a_list_of_nodes_comes_without_their_images_and_with_all_else(cluster):
    images = [{"names": ["a:1", "a@sha256:0"], "sizeBytes": 1}, {"names": ["b"], "sizeBytes": 2}]
    lookalike = json.dumps({"images": images}, separators=(",", ":"))
    for name, held in (("usual", images), ("odd", [{"names": ["x]}]"], "sizeBytes": 1}])):
        metadata = {"name": name, "annotations": {"note": lookalike}}
        cluster.api.post("/api/v1/nodes", {"metadata": metadata, "status": {"images": held}})
    kube = KubeClient(resolve_access({"kubeconfig": str(cluster.kubeconfig)}), SystemClock())

    nodes = {node["metadata"]["name"]: node for node in kube.items("/api/v1/nodes")}

    assert nodes["usual"]["status"]["images"] == []
    assert [nodes[name]["metadata"]["annotations"]["note"] for name in ("usual", "odd")] == [lookalike] * 2
