"""Logging in, finding endpoints, and the cluster's kubeconfig."""

import json

import pytest
import requests
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import AccessError, InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.cce import entry
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.cce.access_key import authorization

from tests.sandbox.otc import iam
from tests.sandbox.otc.state import PROJECT_ID


@pytest.fixture
def auth(cce, monkeypatch):
    """A login, taken out of the environment."""
    for name in cce.cloud.env:
        monkeypatch.delenv(name)
    return {
        "auth_url": f"{cce.cloud.endpoint}/v3",
        "username": iam.USER,
        "password": cce.cloud.password,
        "user_domain_name": iam.DOMAIN,
        "project_id": PROJECT_ID,
    }


def clouds_file(tmp_path, monkeypatch, text):
    (tmp_path / "clouds.yaml").write_text(text)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))


def describe(cce, **options):
    cce.run = Run(clock=cce.clock)
    return entry.cluster({"cluster": "prod", **options}, cce.run).describe()


@pytest.mark.parametrize("options", [{"cloud": "devstack"}, {}])
def test_a_clouds_file_as_awx_writes_it(cce, auth, tmp_path, monkeypatch, options):
    clouds_file(tmp_path, monkeypatch, json.dumps({"clouds": {"devstack": {"auth": auth}}}))
    assert describe(cce, **options).status == "active"
    assert cce.run.secrets == {cce.cloud.password, cce.cloud.tokens[-1]}


def test_a_stated_login_shuts_the_environment_out(cce, auth, monkeypatch):
    monkeypatch.setenv("OS_CLOUD", "another-account")
    assert describe(cce, auth=auth).name == "prod"
    by_token = {"auth_url": auth["auth_url"], "project_id": PROJECT_ID, "token": cce.cloud.tokens[0]}
    assert describe(cce, auth=by_token, cluster=cce.cluster.uid).name == "prod"


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        ({"password": "wrong"}, {}, "username or password is wrong"),
        ({"project_id": None}, {}, "names no project"),
        ({}, {"region": "eu-nl"}, "no service ccev2.0 in eu-nl"),
    ],
)
def test_a_login_that_will_not_do_says_why(cce, auth, change, options, said):
    with pytest.raises(AccessError, match=said):
        describe(cce, auth=auth | change, **options)


@pytest.fixture
def by_key(auth):
    return {
        "auth_url": auth["auth_url"],
        "project_name": iam.PROJECT,
        "access_key": iam.ACCESS_KEY,
        "secret_key": iam.SECRET_KEY,
    }


def test_an_access_key_in_the_environment_serves_from_the_first_pool_to_the_teardown(cce, by_key, monkeypatch):
    for name, value in by_key.items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)
    monkeypatch.setenv("OS_CCE_ADDON_ENDPOINT_OVERRIDE", cce.cloud.env["OS_CCE_ADDON_ENDPOINT_OVERRIDE"])
    empty = cce.resources()
    cce.install_addon()
    assert cce.apply(cce.pool(disk={"encrypted": True}))["changed"]
    cce.tear_down()
    assert (cce.resources(), cce.cloud.tokens, iam.SECRET_KEY in cce.run.secrets) == (empty, [], True)


def test_an_access_key_is_stated_or_in_a_clouds_file_and_a_password_goes_first(
    cce, auth, by_key, tmp_path, monkeypatch
):
    assert describe(cce, auth=by_key | {"security_token": "temporary"}).name == "prod"
    assert "temporary" in cce.run.secrets
    short = {"auth_url": auth["auth_url"], "project_id": PROJECT_ID, "ak": iam.ACCESS_KEY, "sk": f"{iam.SECRET_KEY} "}
    clouds = {"key": {"auth": short}, "both": {"auth": auth, "ak": "for-obs", "sk": "for-obs"}}
    clouds_file(tmp_path, monkeypatch, json.dumps({"clouds": clouds}))
    assert (describe(cce, cloud="key").name, cce.cloud.tokens) == ("prod", [])
    assert describe(cce, cloud="both").name == "prod"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"secret_key": "wrong"}, "verify aksk signature fail"),
        ({"secret_key": None}, "lacks secret_key"),
        ({"project_name": None}, "names no project"),
        ({"project_name": "eu-de_typo"}, "eu-de, eu-de_sandbox"),
    ],
)
def test_an_access_key_that_will_not_do_says_why(cce, by_key, change, said):
    with pytest.raises(AccessError, match=said):
        describe(cce, auth=by_key | change)


def test_a_signature_is_the_one_that_huaweis_own_library_makes():
    """The value is from huaweicloudsdkcore's signer, for the same request."""
    headers = {"Content-Type": "application/json", "X-Sdk-Date": "20260101T000000Z", "X-Project-Id": "p"}
    url = "https://cce.example.test/api/v3/a%20b"
    request = requests.Request("POST", url, headers, params={"z": "a b/c", "a": "1"}, data=b'{"a": 1}').prepare()
    assert authorization(request, "AK", "SK").endswith(
        "e7a4e52fe54cdaf2bb8b90e03b5c412c0f06bde5eb9456e9a15082339c71bbf7"
    )


def test_a_broken_clouds_file_is_not_quoted(cce, auth, tmp_path, monkeypatch):
    clouds_file(tmp_path, monkeypatch, "clouds:\n  otc:\n    auth:\n      password: *hunter2\n")
    with pytest.raises(AccessError, match="Cannot load the credentials") as caught:
        describe(cce)
    assert "hunter2" not in str(caught.value)


def test_a_token_that_is_revoked_is_renewed(cce):
    cce.cloud.timeline.after(5, cce.cloud.tokens.clear)
    assert cce.apply(cce.pool())["changed"]
    assert len(cce.sent("log_in")) == 2


def test_add_ons_are_asked_for_under_the_clusters_own_host_name(cce, monkeypatch):
    """The stand-in acts as the proxy, so that no name is resolved."""
    monkeypatch.delenv("OS_CCE_ADDON_ENDPOINT_OVERRIDE")
    monkeypatch.setenv("HTTP_PROXY", cce.cloud.endpoint)
    cce.cloud.catalog_urls["ccev2.0"] = "http://cce.eu-de.invalid/cce"
    assert cce.install_addon()["changed"]


def test_the_kubeconfig_lives_for_a_day_and_checks_the_server(cce):
    def server(**options):
        return cce.gpu_cluster(credentials=True, **options)["kubeconfig"]["clusters"][0]["cluster"]

    external, internal = server(), server(cce_api_address="internal")
    assert external == internal | {"server": "https://127.0.0.1:0", "tls-server-name": "localhost"}
    assert set(internal) == {"server", "certificate-authority-data"}
    assert server(validate_certs=False)["insecure-skip-tls-verify"]
    assert ({request["duration"] for request in cce.sent("issue_certificate")}, cce.cloud.writes) == ({1}, [])

    cce.cluster.has_eip = False
    assert server() == internal
    with pytest.raises(InputError, match="no public address"):
        server(cce_api_address="external")
