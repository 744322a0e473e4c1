"""As much of AWX 24.6.1's REST API as awx.awx and a launch need. It stores and checks, and runs nothing.

The routes follow awx/api/urls, the fields awx/api/serializers.py, and the launch awx/main/models/mixins.py.
AWX passes over a field that it does not know. Here that is an error, as it is always a mistake of ours.
"""

from __future__ import annotations

import itertools
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import parse_qsl

import yaml

from tests.sandbox.cloudkit import HttpRequest, HttpResponse
from tests.sandbox.cloudkit.server import LoopbackServer
from tests.sandbox.paths import ROOT

Object = dict[str, Any]
Reply = tuple[int, Object | None]


@dataclass(frozen=True)
class Kind:
    fields: str  # besides name and description
    relations: str = ""


_TEMPLATE = "organization inventory extra_vars limit survey_enabled ask_limit_on_launch ask_variables_on_launch"
_NODES = "workflow_job_template_nodes"
_APPROVALS = "workflow_approval_templates"
_KINDS = {
    "organizations": Kind(""),
    "projects": Kind("organization scm_type local_path"),
    "inventories": Kind("organization"),
    "execution_environments": Kind("organization image"),
    "credential_types": Kind("kind managed inputs injectors"),
    "credentials": Kind("organization credential_type inputs"),
    "job_templates": Kind(
        f"{_TEMPLATE} project playbook job_type diff_mode execution_environment ask_job_type_on_launch",
        "survey_spec launch credentials",
    ),
    "workflow_job_templates": Kind(_TEMPLATE, "survey_spec launch"),
    _NODES: Kind(
        "type workflow_job_template identifier unified_job_template job_type",
        "success_nodes failure_nodes always_nodes create_approval_template",
    ),
    _APPROVALS: Kind("timeout"),
}
_ANSWER_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("text", "textarea", "password", "multiplechoice"), str),
    "integer": int,
    "float": (int, float),
    "multiselect": list,
}
_RESERVED_VARIABLES = ("ANSIBLE_", "PATH", "PYTHONPATH")


class Awx:
    def __init__(self) -> None:
        self._objects: dict[str, list[Object]] = defaultdict(list)
        self._surveys: dict[str, Object] = {}  # by the template's URL
        self._links: dict[str, list[int]] = defaultdict(list)  # by the relation's URL
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        self._server = LoopbackServer(self._respond)
        self.url = f"http://127.0.0.1:{self._server.port}"
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    def _respond(self, request: HttpRequest) -> HttpResponse:
        body = json.loads(request.body or "{}")
        try:
            status, reply = self._route(request.method, request.path, dict(parse_qsl(request.query)), body)
        except ValueError as error:
            status, reply = 400, {"__all__": [str(error)], "error": str(error)}
        headers = {"X-API-Product-Name": "AWX", "X-API-Product-Version": "24.6.1"}
        return HttpResponse(status, json.dumps(reply).encode() if reply is not None else b"", headers)

    def _route(self, method: str, path: str, query: dict[str, str], body: Object) -> Reply:
        kind, number, relation = [*path.removeprefix("/api/v2/").strip("/").split("/", 2), "", ""][:3]
        if (kind, number, method) == ("unified_job_templates", "", "GET"):
            kind = "job_templates"
        if kind in _KINDS and kind != _APPROVALS and not number:
            if method == "POST":
                return 201, self._add(kind, body)
            return 200, _page([each for each in self._objects[kind] if self._matches(kind, each, query)])
        found = self._find(kind, number)
        if found is None or (relation and relation not in _KINDS[kind].relations.split()):
            return 404, {"detail": "The requested resource could not be found."}
        if relation:
            return self._relation(method, found, relation, body)
        if method == "PATCH":
            self._check(kind, body, found)
            found.update(body)
        return 200, found

    def _relation(self, method: str, found: Object, relation: str, body: Object) -> Reply:
        if relation == "survey_spec":
            if method == "POST":
                self._surveys[found["url"]] = _checked_survey(body)
            return 200, self._surveys.get(found["url"], {})
        if relation == "launch":
            return 201, self._launch(found, body)
        if relation == "create_approval_template":
            approval = self._add(_APPROVALS, body)
            found["unified_job_template"], found["related"]["unified_job_template"] = approval["id"], approval["url"]
            return 201, approval
        links = self._links[found["url"] + relation]
        if method == "POST":
            (links.remove if body.get("disassociate") else links.append)(body["id"])
            return 204, None
        kind = "credentials" if relation == "credentials" else _NODES
        return 200, _page([each for each in self._objects[kind] if each["id"] in links])

    def _find(self, kind: str, number: object) -> Object | None:
        return next((each for each in self._objects[kind] if str(each["id"]) == str(number)), None)

    def _add(self, kind: str, fields: Object) -> Object:
        self._check(kind, fields, {})
        url = f"/api/v2/{kind}/{(number := next(self._numbers))}/"
        related = {relation: f"{url}{relation}/" for relation in _KINDS[kind].relations.split()}
        created = dict.fromkeys(_KINDS[kind].fields.split()) | ({"extra_vars": ""} if "launch" in related else {})
        created |= {**fields, "id": number, "url": url, "type": kind.removesuffix("s"), "related": related}
        if project := self._find("projects", fields.get("project")):
            created["organization"] = project["organization"]
        self._objects[kind].append(created)
        return created

    def _check(self, kind: str, body: Object, before: Object) -> None:
        if unknown := body.keys() - {"name", "description", *_KINDS[kind].fields.split()}:
            raise ValueError(f"{kind} have no field {sorted(unknown)}.")
        after = before | body
        if kind == "job_templates" and not (ROOT / after["playbook"]).is_file():
            raise ValueError("Playbook not found for project.")
        for name in body.get("injectors", {}).get("env", ()):
            if name.startswith(_RESERVED_VARIABLES):
                raise ValueError(f"Environment variable {name} may affect Ansible configuration.")
        template = self._find("job_templates", after.get("unified_job_template"))
        if template and after.get("job_type") and not template["ask_job_type_on_launch"]:
            raise ValueError("job_type: Field is not configured to prompt on launch.")

    def _matches(self, kind: str, candidate: Object, query: dict[str, str]) -> bool:
        organization = self._find("organizations", candidate.get("organization")) or {}
        known = {"name": None, **candidate, "organization__name": organization.get("name")}
        filters = {name: value for name, value in query.items() if name != "page_size"}
        if unknown := filters.keys() - known.keys():
            raise ValueError(f"{kind} have no field {sorted(unknown)}.")
        return all(str(known[name]) == value for name, value in filters.items())

    def _launch(self, template: Object, body: Object) -> Object:
        """A job starts without a variable that no question asks for, while a workflow refuses it."""
        given = body.get("extra_vars", {})
        survey = self._surveys.get(template["url"], {}) if template["survey_enabled"] else {}
        questions = {question["variable"]: question for question in survey.get("spec", ())}
        for name, question in questions.items():
            if not (_is_answer(question, given[name]) if name in given else not question["required"]):
                raise ValueError(f"variables_needed_to_start: {name}")
        defaults = {name: each["default"] for name, each in questions.items() if _is_answer(each, each.get("default"))}
        taken = {name: given[name] for name in given if name in questions or template["ask_variables_on_launch"]}
        ignored = {name: given[name] for name in given.keys() - taken.keys()}
        if ignored and template["type"] == "workflow_job_template":
            raise ValueError(f"Variables {sorted(ignored)} are not allowed on launch.")
        return {
            "extra_vars": json.dumps((yaml.safe_load(template["extra_vars"]) or {}) | defaults | taken),
            "limit": body.get("limit") if template["ask_limit_on_launch"] else template["limit"],
            "ignored_fields": {"extra_vars": ignored} if ignored else {},
        }


def _page(results: list[Object]) -> Object:
    return {"count": len(results), "next": None, "previous": None, "results": results}


def _is_answer(question: Object, answer: Any) -> bool:
    if not isinstance(answer, _ANSWER_TYPES[question["type"]]):
        return False
    if question["type"].startswith("multi"):
        return {*(answer if isinstance(answer, list) else [answer])} <= {*question["choices"]}
    return bool((len(answer) if isinstance(answer, str) else answer) >= question.get("min", 0))  # type: ignore[operator]


def _checked_survey(survey: Object) -> Object:
    questions = survey.get("spec")
    if not questions or not {"name", "description"} <= survey.keys():
        raise ValueError("A survey needs a name, a description and at least one question.")
    if len({question.get("variable") for question in questions}) < len(questions):
        raise ValueError("A variable is duplicated.")
    for question in questions:
        complete = (
            question.get("question_name") and question.get("variable") and isinstance(question.get("required"), bool)
        )
        if not complete or question.get("type") not in _ANSWER_TYPES:
            raise ValueError(f"Bad question {question}.")
        if question["type"].startswith("multi") and not question.get("choices"):
            raise ValueError(f"Question {question['variable']} has no choices.")
    return survey
