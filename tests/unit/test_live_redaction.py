"""What a live trial saves for a bug report."""

import json

import pytest

from tests.live.recorder.redaction import HIDDEN, redacted_reply, redacted_text


@pytest.mark.parametrize(
    "body",
    [
        {"cluster": {"certificateAuthority": {"data": "hunter2"}}},
        {"masterAuth": {"clientKey": "hunter2", "password": "hunter2"}},
        {"items": [{"kubeconfig": "token: hunter2", "api_key": "hunter2", "initial_password": "hunter2"}]},
        {"LaunchTemplateData": {"UserData": "hunter2"}},
        {"extendParam": {"alpha.cce/postInstall": "hunter2"}},
        {"keypair": {"private_key": "hunter2"}},
        {"users": [{"client-key-data": "hunter2"}]},
        {"message": "-----BEGIN KEY-----\nhunter2\n-----END KEY-----"},
        {"members": ["user:hunter2@example.com"]},
        {"custom": {"nvidia_driver_download_url": "https://a.obs.test/b.run?AccessKeyId=A&Signature=hunter2"}},
        {"custom": {"ak": "hunter2", "sk": "hunter2"}},
        {"httpProxyConfig": {"httpProxy": "http://me:hunter2@proxy:3128"}},
        {"commonInstanceMetadata": {"items": [{"key": "db", "value": "hunter2"}]}},
        {"config": {"machineType": "g2-standard-4", "metadata": {"licence": "hunter2"}}},
    ],
)
def test_no_secret_stays_in_a_reply(body):
    assert "hunter2" not in json.dumps(redacted_reply("GET https://cloud.test/v1/things", 200, body))


def test_a_login_keeps_only_its_error():
    request = "POST https://login.test/oauth2/v2.0/token"
    assert redacted_reply(request, 200, {"odd_name": "hunter2"})["body"] == HIDDEN
    assert redacted_reply(request, 400, {"error": "invalid_client"})["body"] == {"error": "invalid_client"}


def test_what_a_reader_parses_stays():
    body = {
        "taints": [{"key": "nvidia.com/gpu", "effect": "NO_SCHEDULE"}],
        "version": "1.36.2-gke.1368000",
        "driver": "580.178.04",
        "cidr": "10.0.0.0/16",
        "description": "One L4",
        "count": 2,
        "metadata": {"name": "gpu-eu-de-01"},
    }
    assert redacted_reply("eks DescribeNodegroup", 200, body)["body"] == body


def test_accounts_addresses_and_the_environments_secrets_leave_a_text(monkeypatch):
    monkeypatch.setenv("CIVO_TOKEN", "hunter2hunter2")
    text = (
        "arn:aws:iam::123456789012:role/a from 203.0.113.7 with hunter2hunter2 in 0b1f6471-1bf0-4dda-aec3-cb9272f09590"
    )
    assert redacted_text(text) == f"arn:aws:iam::{HIDDEN}:role/a from {HIDDEN} with {HIDDEN} in {HIDDEN}"
