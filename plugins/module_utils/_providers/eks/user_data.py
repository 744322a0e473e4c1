"""A launch template's user data, to and from a pool's kubelet settings, local storage and own script.

EKS merges it with the part that joins the cluster: as MIME on Amazon Linux, and as TOML on Bottlerocket.
"""

from __future__ import annotations

import base64
import json
import re
import tomllib

from ..._core import inputs
from ..._core.inputs import Json, refuse
from ..._model.pool import Fields
from ..._model.spec import PoolSpec
from . import images

FIELDS = ("eks.kubelet", "eks.local_storage", "eks.user_data")
_STRATEGIES = {"raid0": "RAID0", "mount": "Mount"}
_MOST_BYTES = 16384
_BOUNDARY = "gpuready-part"
_MIME_START = f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{_BOUNDARY}"\n'
_TOML_START = "# gpuready.k8s\n"
_NODE_CONFIG = "application/node.eks.aws"
# Tells our NodeConfig from one that the user wrote.
_OUR_HEADER = f"Content-Type: {_NODE_CONFIG}\nContent-Description: gpuready.k8s"


def parse_kubelet(raw: object, where: str) -> Json | None:
    settings = {}
    for key, value in inputs.mapping(raw, where).items():
        if not re.fullmatch(r"[a-z][A-Za-z0-9]*", str(key)):
            raise refuse(where, f"has the key '{key}'", "Write it as in a KubeletConfiguration, such as maxPods.")
        # A survey or an INI inventory gives text, with which the kubelet would not start. A size is text to it.
        is_typed = isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]*)|true|false", value.lower())
        settings[key] = json.loads(value.lower()) if is_typed and not key.endswith("Size") else value
    try:
        return json.loads(json.dumps(settings, allow_nan=False)) or None
    except (TypeError, ValueError):
        raise refuse(where, "holds a value that JSON lacks, such as a date", "Put it in quotes.") from None


def parse_local_storage(raw: object, where: str) -> str | None:
    strategy = inputs.one_of(raw, where, (*_STRATEGIES, "none"))
    return None if strategy == "none" else strategy


def parse_script(raw: object, where: str) -> str | None:
    if raw in ([], {}):
        return None
    if not isinstance(raw, str):
        raise refuse(where, "must be text", "Write it as a block, with '|' after the colon.")
    # A carriage return after "#!/bin/bash" keeps a script from running.
    script = raw.lstrip("\ufeff").replace("\r\n", "\n").strip()
    if f"--{_BOUNDARY}" in script:
        raise refuse(where, f"holds '--{_BOUNDARY}', which divides the parts of the user data", "Remove it.")
    return script


def check(spec: PoolSpec, fields: Fields, ami_type: str) -> None:
    """Refuses what this image would not read. No message quotes the script, which may hold secrets."""
    for name in ("eks.kubelet", "eks.local_storage"):
        if fields.get(name) and not ami_type.startswith("AL20"):
            cause = f"needs Amazon Linux 2023, and the pool's image is {ami_type}"
            raise refuse(spec.where(name), cause, "Clear it, and write the image's own setting in eks.user_data.")
    where, script = spec.where("eks.user_data"), fields.get("eks.user_data")
    if script and images.is_bottlerocket(ami_type):
        try:
            tomllib.loads(script)
        except tomllib.TOMLDecodeError:
            raise refuse(where, "is not TOML", "Bottlerocket runs no script, so give its settings.") from None
    elif script and not _content_type(script):
        next_step = "Give one of these, as plain text with no MIME headers."
        raise refuse(where, "is no script that starts with '#!', no '#cloud-config' and no NodeConfig", next_step)
    if (size := len(_text(fields, ami_type).encode())) > _MOST_BYTES:
        cause = f"comes to {size} bytes with eks.kubelet, and EC2 takes {_MOST_BYTES}, EKS's own part included"
        raise refuse(where, cause, "Have a short script fetch the rest.")


def encoded(fields: Fields, ami_type: str) -> str:
    return base64.b64encode(_text(fields, ami_type).encode()).decode()


def decoded(user_data: str) -> Json:
    """The fields in user data that `encoded` wrote. Any other gives none."""
    fields: Json = dict.fromkeys(FIELDS)
    text = base64.b64decode(user_data).decode(errors="replace")
    if text.startswith(_TOML_START):
        return fields | {"eks.user_data": text.removeprefix(_TOML_START).strip()}
    for part in text.split(f"\n--{_BOUNDARY}")[1:-1] if text.startswith(_MIME_START) else ():
        header, _, body = part.strip().partition("\n\n")
        if header != _OUR_HEADER:
            fields["eks.user_data"] = body
            continue
        try:
            config = json.loads(body)["spec"]
        except (ValueError, KeyError):
            continue  # edited by hand, so stated settings differ from it and are written again
        fields["eks.kubelet"] = config.get("kubelet", {}).get("config")
        fields["eks.local_storage"] = (
            config.get("instance", {}).get("localStorage", {}).get("strategy", "").lower() or None
        )
    return fields


def _text(fields: Fields, ami_type: str) -> str:
    script = fields.get("eks.user_data")
    if images.is_bottlerocket(ami_type):
        return f"{_TOML_START}{script}\n" if script else ""
    config: Json = {}
    if kubelet := fields.get("eks.kubelet"):
        config["kubelet"] = {"config": kubelet}
    if strategy := fields.get("eks.local_storage"):
        config["instance"] = {"localStorage": {"strategy": _STRATEGIES[strategy]}}
    document = json.dumps({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": config}, sort_keys=True)
    parts = [(_OUR_HEADER, document)] if config else []
    parts += [(f"Content-Type: {_content_type(script)}", script)] if script else []
    body = "".join(f"\n--{_BOUNDARY}\n{header}\n\n{content}\n" for header, content in parts)
    return f"{_MIME_START}{body}\n--{_BOUNDARY}--\n" if parts else ""


def _content_type(script: str) -> str | None:
    if script.startswith(("#!", "#cloud-config")):
        return f'text/{"x-shellscript" if script.startswith("#!") else "cloud-config"}; charset="utf-8"'
    is_mime = re.match(r"(?i)mime-version|content-type", script)
    return _NODE_CONFIG if "node.eks.aws/" in script and not is_mime else None
