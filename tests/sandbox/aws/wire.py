"""Between HTTP and calls, driven by botocore's service models."""

from __future__ import annotations

import functools
import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs, parse_qsl, unquote
from xml.sax.saxutils import escape

import botocore.session
from botocore.model import OperationModel, ServiceModel, Shape
from moto.core.parse import PROTOCOL_PARSERS
from moto.core.utils import get_service_model

from tests.sandbox.aws.errors import AwsError
from tests.sandbox.cloudkit import HttpRequest, HttpResponse, Pager

Json = dict[str, Any]

# By the name that signatures and policies use.
SERVICES = {name: name for name in ("autoscaling", "ec2", "eks", "iam", "pricing", "ssm", "sts")} | {
    "servicequotas": "service-quotas"
}
_CREDENTIAL = re.compile(r"Credential=(?P<key>[^,]*?)/\d{8}/(?P<region>[^/]+)/(?P<service>[^/]+)/aws4_request")


@dataclass
class Call:
    model: OperationModel
    params: Json
    access_key: str
    region: str
    pager: Pager

    @property
    def service(self) -> str:
        return str(self.model.service_model.service_name)

    @property
    def protocol(self) -> str:
        return str(self.model.service_model.protocol)

    @property
    def operation(self) -> str:
        return str(self.model.name)

    @property
    def action(self) -> str:
        """As a policy names it."""
        return f"{self.model.service_model.signing_name}:{self.operation}"

    @property
    def is_write(self) -> bool:
        return not self.operation.startswith(("Describe", "List", "Get", "Simulate"))

    def paged(self, member: str, items: Sequence[Any]) -> Json:
        """The reply that holds the page of `items` that this call asks for."""
        token_name = "nextToken" if self.service == "eks" else "NextToken"
        limit = self.params.get("maxResults") or self.params.get("MaxResults") or self.params.get("MaxRecords")
        page, token = self.pager.page(items, self.params.get(token_name), limit)
        return {member: page, **({token_name: token} if token else {})}


@functools.cache
def shared_session() -> botocore.session.Session:
    """One session for the process, since it caches the models. It reads none of the user's AWS settings."""
    unset = (None, None, None, None)
    return botocore.session.Session({"profile": unset, "config_file": (None, None, "", None)})


@functools.cache
def service_model(service: str) -> ServiceModel:
    return shared_session().get_service_model(service)


def decode(request: HttpRequest, pager: Pager) -> Call:
    # All services share one port, so the signature's scope says which one is meant.
    scope = _CREDENTIAL.search(request.headers.get("authorization", ""))
    if not scope:
        raise AwsError("MissingAuthenticationTokenException", "Missing Authentication Token", 403)
    if scope["service"] not in SERVICES:
        raise AwsError("NotSimulated", f"The sandbox does not simulate {scope['service']}.")
    model = service_model(SERVICES[scope["service"]])
    read = {"rest-json": _read_rest, "json": _read_json}.get(model.protocol, _read_query)
    operation, params = read(model, request)
    return Call(operation, params, scope["key"], scope["region"], pager)


def _operation(model: ServiceModel, name: str) -> OperationModel:
    if name not in model.operation_names:
        raise AwsError("InvalidAction", f"The action {name} is not valid for this web service.")
    return model.operation_model(name)


def _json_body(request: HttpRequest) -> Json:
    try:
        return dict(json.loads(request.body or b"{}"))
    except (TypeError, ValueError):
        raise AwsError("SerializationException", "The body is not a JSON object.") from None


def _read_query(model: ServiceModel, request: HttpRequest) -> tuple[OperationModel, Json]:
    values = dict(parse_qsl(request.body.decode() or request.query, keep_blank_values=True))
    operation = _operation(model, values.get("Action", ""))
    # moto's parser works only on moto's own extension of the model.
    parser = PROTOCOL_PARSERS[model.protocol](get_service_model(model.service_name).operation_model(operation.name))
    return operation, parser.parse({"values": values})


def _read_json(model: ServiceModel, request: HttpRequest) -> tuple[OperationModel, Json]:
    return _operation(model, request.headers.get("x-amz-target", "").rpartition(".")[2]), _json_body(request)


@functools.cache
def _routes(model: ServiceModel) -> list[tuple[re.Pattern[str], OperationModel]]:
    operations = map(model.operation_model, model.operation_names)
    return [
        (re.compile(f"{op.http['method']} " + re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", op.http["requestUri"])), op)
        for op in operations
    ]


def _read_rest(model: ServiceModel, request: HttpRequest) -> tuple[OperationModel, Json]:
    for route, operation in _routes(model):
        if path := route.fullmatch(f"{request.method} {request.path}"):
            params, query = _json_body(request), parse_qs(request.query, keep_blank_values=True)
            for member, shape in operation.input_shape.members.items():
                location, name = shape.serialization.get("location"), shape.serialization.get("name")
                if location == "uri":
                    params[member] = unquote(path[name])
                elif location == "querystring" and name in query:
                    params[member] = _query_value(shape, query[name])
            return operation, params
    raise AwsError("UnknownOperationException", f"No operation at {request.method} {request.path}", 404)


def _query_value(shape: Shape, texts: list[str]) -> Any:
    if shape.type_name == "list":
        return texts
    if shape.type_name == "boolean":
        return texts[0] == "true"
    return int(texts[0]) if shape.type_name == "integer" and texts[0].isdecimal() else texts[0]


def encode(call: Call, result: Json) -> HttpResponse:
    if call.protocol.endswith("json"):
        return _response(200, json.dumps(result), "application/json")
    shape, name = call.model.output_shape, call.operation
    content = _xml(shape, result) if shape else ""
    if call.protocol == "query":
        content = f"<{name}Result>{content}</{name}Result>"
    return _response(200, f"<{name}Response>{content}</{name}Response>", "text/xml")


def encode_error(protocol: str, error: AwsError) -> HttpResponse:
    if protocol.endswith("json"):
        body = json.dumps({"__type": error.code, "message": error.message})
        return _response(error.status, body, "application/json", {"x-amzn-ErrorType": error.code})
    detail = f"<Error><Code>{error.code}</Code><Message>{escape(error.message)}</Message></Error>"
    wrapper = "<Response><Errors>{}</Errors></Response>" if protocol == "ec2" else "<ErrorResponse>{}</ErrorResponse>"
    return _response(error.status, wrapper.format(detail), "text/xml")


def _response(status: int, body: str, content_type: str, headers: dict[str, str] | None = None) -> HttpResponse:
    common = {"Content-Type": content_type, "x-amzn-RequestId": str(uuid.uuid4())}
    return HttpResponse(status, body.encode(), common | (headers or {}))


def _xml(shape: Shape, value: Any) -> str:
    if shape.type_name == "structure":
        members = shape.members.items()
        return "".join(_element(member, name, value[name]) for name, member in members if value.get(name) is not None)
    if shape.type_name == "list":
        return "".join(_element(shape.member, "member", item) for item in value)
    if shape.type_name == "timestamp":
        return (value if isinstance(value, datetime) else datetime.fromtimestamp(value, UTC)).isoformat()
    return str(value).lower() if shape.type_name == "boolean" else escape(str(value))


def _element(shape: Shape, default_name: str, value: Any) -> str:
    name = shape.serialization.get("name", default_name)
    return f"<{name}>{_xml(shape, value)}</{name}>"
