"""Python runs this at its start. It appends each reply of a cloud, redacted, to the trial's file."""

from __future__ import annotations

import json
import os
from typing import Any

import botocore.client
import botocore.exceptions
import requests
from redaction import REPLIES_VARIABLE, redacted_reply

_call_aws = botocore.client.BaseClient._make_api_call
_send = requests.Session.send


def _keep(request: str, status: int, body: object) -> None:
    line = json.dumps(redacted_reply(request, status, body), default=str) + "\n"
    with open(os.environ[REPLIES_VARIABLE], "a", encoding="utf-8") as replies:
        replies.write(line)


def _recorded_aws_call(client: Any, operation: str, parameters: Any) -> Any:
    reply = None
    try:
        reply = _call_aws(client, operation, parameters)
    except botocore.exceptions.ClientError as error:
        reply = error.response
        raise
    finally:
        if reply is not None:
            body = {key: value for key, value in reply.items() if key != "ResponseMetadata"}
            status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            _keep(f"{client.meta.service_model.service_name} {operation}", status, body)
    return reply


def _recorded_send(session: Any, request: Any, **options: Any) -> Any:
    response = _send(session, request, **options)
    try:
        # Reading a streamed reply here would take it from its caller.
        body = None if options.get("stream") else response.json()
    except ValueError:
        body = None
    _keep(f"{request.method} {request.url.partition('?')[0]}", response.status_code, body)
    return response


botocore.client.BaseClient._make_api_call = _recorded_aws_call
requests.Session.send = _recorded_send
