"""Routes and checks requests, and shapes replies, by the discovery documents that Google's client library ships."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any
from urllib.parse import parse_qsl, unquote

from tests.sandbox.cloudkit import HttpRequest, Pager
from tests.sandbox.google.errors import GoogleError, Json, invalid

# The APIs' paths do not overlap, so one address serves them all.
_DOCUMENTS = {
    "compute/v1/": ("compute.v1",),
    "compute/beta/": ("compute.beta",),
    "v1beta1/": ("container.v1beta1",),
    "v1/": ("container.v1", "cloudresourcemanager.v1", "iam.v1", "monitoring.v1", "cloudquotas.v1"),
}
# The library ships no document of this API. Its one method here is from the REST reference, and replies pass unshaped.
_CLOUD_QUOTAS = {
    "id": "cloudquotas:v1",
    "name": "cloudquotas",
    "servicePath": "",
    "parameters": {},
    "schemas": {},
    "methods": {
        "get": {
            "id": "cloudquotas.projects.locations.services.quotaInfos.get",
            "httpMethod": "GET",
            "path": "v1/projects/{project}/locations/global/services/{service}/quotaInfos/{quota}",
            "parameters": {},
            "response": {},
        }
    },
}
_READS_BY_POST = (".getIamPolicy", ".testIamPermissions", ".listManagedInstances", ".advice.capacity")
# Optional in GKE's protocol, which so tells false from unset.
_SENT_WHEN_FALSE = ("enablePrivateNodes", "enablePublicEndpoint")
_JSON_TYPES: dict[str, Any] = {"string": str, "boolean": bool, "integer": int, "number": int | float, "any": object}


@dataclass(frozen=True)
class Call:
    document: Json
    method: Json
    ids: tuple[str, ...]  # the path's variables, in order; the first is the project
    query: dict[str, str]
    body: Json
    pager: Pager

    @property
    def name(self) -> str:
        """Such as container.nodePools.create."""
        parts = self.method["id"].split(".")
        return ".".join((parts[0], *parts[-2:]))

    @property
    def is_write(self) -> bool:
        return self.method["httpMethod"] != "GET" and not self.name.endswith(_READS_BY_POST)

    def check(self) -> None:
        for name in self.query.keys() - self.method["parameters"].keys() - self.document["parameters"].keys():
            raise invalid(f'Unknown name "{name}": Cannot bind query parameter.')
        _check(self.body, self.method.get("request", {"type": "object"}), self.document["schemas"], "request")

    def paged(self, key: str, items: list[Json]) -> Json:
        page, token = self.pager.page(items, self.query.get("pageToken"))
        return {key: page or None, "nextPageToken": token}

    def reply(self, value: Json) -> Any:
        # Compute Engine alone sends false and zero.
        keep_zero = self.document["name"] == "compute"
        return _shaped(value, self.method["response"], self.document["schemas"], keep_zero)


Handlers = dict[str, Callable[[Call], Json]]


def route(request: HttpRequest, pager: Pager) -> Call:
    path = request.path.removeprefix("/")
    for name in next((names for prefix, names in _DOCUMENTS.items() if path.startswith(prefix)), ()):
        document, methods = _load(name)
        for pattern, method in methods:
            # The cheap tests come first, as Compute Engine has a thousand patterns to compile.
            if method["httpMethod"] != request.method or pattern.count("/") - pattern.count("^/") != path.count("/"):
                continue
            if found := _compiled(pattern).fullmatch(path):
                ids, query = tuple(map(unquote, found.groups())), dict(parse_qsl(request.query))
                return Call(document, method, ids, query, json.loads(request.body or "{}"), pager)
    raise GoogleError(404, "NOT_FOUND", f"No API has {request.method} {request.path}.", "notFound")


_compiled = cache(re.compile)


@cache
def _load(name: str) -> tuple[Json, list[tuple[str, Json]]]:
    file = resources.files("googleapiclient") / "discovery_cache" / "documents" / f"{name}.json"
    document: Json = _CLOUD_QUOTAS if name == "cloudquotas.v1" else json.loads(file.read_bytes())
    methods = [
        (document["servicePath"] + re.sub(r"\{[^}]+\}", "([^/:]+)", method.get("flatPath", method["path"])), method)
        for method in _methods(document)
    ]
    return document, methods


def _methods(resource: Json) -> Iterator[Json]:
    yield from resource.get("methods", {}).values()
    for child in resource.get("resources", {}).values():
        yield from _methods(child)


def _check(value: Any, schema: Json, schemas: Json, where: str) -> None:
    schema = schemas.get(schema.get("$ref", ""), schema)
    kind = schema["type"]
    if kind == "object" and isinstance(value, dict):
        for key, item in value.items():
            field = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
            if field is None:
                raise invalid(f"Invalid JSON payload received. Unknown name \"{key}\" at '{where}': Cannot find field.")
            _check(item, field, schemas, f"{where}.{key}")
    elif kind == "array" and isinstance(value, list):
        for item in value:
            _check(item, schema["items"], schemas, where)
    elif schema.get("format") in ("int64", "uint64"):
        if not re.fullmatch(r"-?[0-9]+", str(value)):
            raise invalid(f"Invalid value at '{where}' (TYPE_INT64), {value!r}")
    elif not isinstance(value, _JSON_TYPES.get(kind, ())) or value not in schema.get("enum", [value]):
        raise invalid(f"Invalid value at '{where}', {value!r}")


def _shaped(value: Any, schema: Json, schemas: Json, keep_zero: bool) -> Any:
    """Without the fields that this version lacks, and with 64-bit numbers as strings."""
    schema = schemas.get(schema.get("$ref", ""), schema)
    if "properties" in schema:
        fields = schema["properties"]
        return {
            key: _shaped(item, fields[key], schemas, keep_zero)
            for key, item in value.items()
            if key in fields
            and item is not None
            and (item or keep_zero or key in _SENT_WHEN_FALSE or (item == {} and "$ref" in fields[key]))
        }
    if "additionalProperties" in schema:
        return {key: _shaped(item, schema["additionalProperties"], schemas, keep_zero) for key, item in value.items()}
    if "items" in schema:
        return [_shaped(item, schema["items"], schemas, keep_zero) for item in value]
    return str(value) if schema.get("format") in ("int64", "uint64") else value
