"""Which cluster to talk to, and as whom. Options and variables are those of kubernetes.core."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._core import inputs
from .._core.inputs import Json

KUBECONFIG_OPTIONS: Json = {
    "kubeconfig": {"type": "raw", "no_log": True},
    "context": {"type": "str"},
    "cluster_identity": {"type": "dict"},
}
ACCESS_OPTIONS: Json = {
    **KUBECONFIG_OPTIONS,
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
    "proxy_headers": {
        "type": "dict",
        "options": {
            "proxy_basic_auth": {"type": "str", "no_log": True},
            "basic_auth": {"type": "str", "no_log": True},
            "user_agent": {"type": "str"},
        },
    },
    "impersonate_user": {"type": "str"},
    "impersonate_groups": {"type": "list", "elements": "str"},
}
ENVIRONMENT_PREFIX = "K8S_AUTH_"

_SECRET_NAME = re.compile(r"token$|password|secret|key-data|_key$|credentials$", re.IGNORECASE)
# Even a kubeconfig with one server and a token is longer in base64.
_LONGEST_MISSING_PATH = 200


def resolve_access(params: Mapping[str, Any], environment: Mapping[str, str] = os.environ) -> Json:
    """The stated options, completed from the environment.

    A `kubeconfig` option shuts the environment out. Otherwise a leftover K8S_AUTH_HOST could send one cluster's
    changes to another.
    """
    stated = {name: params[name] for name in ACCESS_OPTIONS if not inputs.is_blank(params.get(name))}
    if "kubeconfig" in stated:
        return stated
    inherited = _from_environment(environment)
    if "context" in stated and "host" in inherited.keys() - stated.keys():
        raise inputs.refuse(
            f"the context '{stated['context']}'",
            f"is given while {ENVIRONMENT_PREFIX}HOST is set, which may name another cluster",
            "Give the kubeconfig too, or unset that variable.",
        )
    return inherited | stated


def expected_identity(params: Mapping[str, Any]) -> Json:
    """What an earlier task found of the cluster. Empty: any cluster will do."""
    return {key: value for key, value in (params.get("cluster_identity") or {}).items() if value}


def pinned_context(access: Mapping[str, Any]) -> str | None:
    """The stated context, or else the one that an earlier task found to be current."""
    context: str | None = access.get("context") or expected_identity(access).get("context")
    return context


def other_route(params: Json) -> Json | None:
    """The user's own way to a cloud cluster's API, as options for a KubeClient. None: no kubeconfig is given."""
    return resolve_access({name: params.get(name) for name in KUBECONFIG_OPTIONS}) if params.get("kubeconfig") else None


def _from_environment(environment: Mapping[str, str]) -> Json:
    access: Json = {}
    for name, option in ACCESS_OPTIONS.items():
        if name == "cluster_identity":
            continue
        for variable in (ENVIRONMENT_PREFIX + spelling.upper() for spelling in (*option.get("aliases", ()), name)):
            if value := environment.get(variable):
                access[name] = inputs.boolean(value, variable) if option["type"] == "bool" else value
    if "impersonate_groups" in access:
        access["impersonate_groups"] = inputs.text_list(access["impersonate_groups"], "impersonate_groups")
    access["proxy_headers"] = {
        name: environment.get(f"{ENVIRONMENT_PREFIX}PROXY_HEADERS_{name.upper()}")
        for name in ACCESS_OPTIONS["proxy_headers"]["options"]
    }
    return access


def is_path(kubeconfig: object) -> bool:
    """Whether a kubeconfig is a path, or several, and so may be shown. Its content, in any encoding, is not."""
    if not isinstance(kubeconfig, str):
        return False
    paths = [os.path.expanduser(path) for path in kubeconfig.strip().split(os.pathsep)]
    return all(
        os.path.exists(path) or (len(path) <= _LONGEST_MISSING_PATH and not re.search(r"""^\s|[\n{}"']""", path))
        for path in paths
    )


def secrets_in(kubeconfig: object) -> Iterator[str]:
    """What must never be shown of a kubeconfig: a mapping's credentials, or all of a text that is no path."""
    if isinstance(kubeconfig, str) and kubeconfig.strip() and not is_path(kubeconfig):
        yield kubeconfig.strip()
    yield from _credentials_in(kubeconfig)


def _credentials_in(kubeconfig: object) -> Iterator[str]:
    if isinstance(kubeconfig, list):
        for item in kubeconfig:
            yield from _credentials_in(item)
    elif isinstance(kubeconfig, Mapping):
        is_variable = set(kubeconfig) == {"name", "value"}
        for key, value in [(kubeconfig["name"], kubeconfig["value"])] if is_variable else kubeconfig.items():
            if isinstance(value, str) and value and _SECRET_NAME.search(str(key)):
                yield value
            else:
                yield from _credentials_in(value)


def build_kubeconfig(name: str, server: str, ca_data: str, user: Json) -> Json:
    """A kubeconfig for one cluster. `ca_data` is base64, or empty for a server that the system's authorities trust."""
    authority = {"certificate-authority-data": ca_data} if ca_data else {}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, **authority}}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
