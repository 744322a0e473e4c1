"""CLUSTER-plan.json, which is a stored format."""

from __future__ import annotations

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from .._core.errors import InputError
from .._core.files import file_stem, write_file
from .._core.inputs import Json
from .._core.run import Run
from .model import Plan, Target
from .records import plan_json, read_plan
from .summary import summary

FORMAT = 1
LARGEST_MIB = 32

_AGAIN = "Give the file that the playbook gpuready.k8s.plan wrote, unchanged."


def plan_path(folder: str, cluster: str) -> Path:
    return Path(folder, f"{file_stem(cluster, 'plan')}.json")


def plan_document(plan: Plan) -> Json:
    return {
        "format": FORMAT,
        "report": "plan",
        "name": plan.target.name,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "place": dict(plan.target.place),
        "identity": dict(plan.target.identity),
        "summary": summary(plan),
        **plan_json(plan),
    }


def write_plan(plan: Plan, path: Path, run: Run) -> None:
    write_file(str(path), [json.dumps(plan_document(plan), indent=2), "\n"], run)


def load_plan(path: Path) -> Plan:
    """The plan in a file, in any encoding in which an editor or a shell saves JSON."""
    return parse_plan(_content(path), str(path))


def parse_plan(content: bytes | str, path: str) -> Plan:
    document = _document(content, path)
    version = document.get("format")
    if document.get("report") != "plan" or type(version) is not int or version < 1:
        raise InputError(f"The approved plan {path} is JSON, but no plan of gpuready.k8s.", _AGAIN)
    if version > FORMAT:
        raise InputError(
            f"The approved plan {path} has format {version}, and this release of gpuready.k8s reads up to {FORMAT}.",
            "Upgrade the collection, or plan again with this release.",
        )
    try:
        target = Target(name=document["name"], place=dict(document["place"]), identity=dict(document["identity"]))
        return replace(read_plan(document), target=target)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"The approved plan {path} is damaged: {cause}.", _AGAIN) from error


def _content(path: Path) -> bytes:
    try:
        # A pipe would block the run, and a device would never end.
        if path.exists() and not path.is_file():
            raise InputError(f"The approved plan {path} is no plain file.", _AGAIN)
        if path.stat().st_size > LARGEST_MIB * 2**20:
            raise InputError(f"The approved plan {path} is larger than {LARGEST_MIB} MiB, which no plan is.", _AGAIN)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the approved plan {path}: {error.strerror}.", _AGAIN) from error


def _document(content: bytes | str, path: str) -> Json:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        # The error's own words could quote the file, which may be a kubeconfig given by mistake.
        place = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        fault = f"is not whole JSON{place}" if content.strip() else "is empty"
        raise InputError(f"The approved plan {path} {fault}.", _AGAIN) from None
    return document if isinstance(document, dict) else {}
