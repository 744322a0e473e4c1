"""A user of AWX's API, be that the stand-in or the real one in GPU_AWX_TEST_URL, and jobs as AWX runs them."""

import json
import os
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import ansible_runner
import pytest
import requests
import yaml

from tests.sandbox.awx import Awx
from tests.sandbox.paths import ROOT

# The name of the organization, the project and its folder, the inventory, and the execution environment.
OURS = "gpuready-tests"


class AwxUser:
    """Nothing is ever deleted, so each has a prefix that is new to AWX."""

    def __init__(self, url, token):
        self.url, self.prefix = url.rstrip("/"), f"GPU {uuid.uuid4().hex[:8]}"
        self.env = {"CONTROLLER_HOST": self.url, "CONTROLLER_OAUTH_TOKEN": token}
        self.organization = self.ensure("organizations")["id"]
        self.ensure("projects", organization=self.organization, scm_type="", local_path=OURS)
        self.ensure("inventories", organization=self.organization)
        self.environment = self.ensure("execution_environments", image="localhost/gpuready")["id"]

    def request(self, method, path, **options):
        url = f"{self.url}/api/v2/{path.removeprefix('/api/v2/')}"
        headers = {"Authorization": f"Bearer {self.env['CONTROLLER_OAUTH_TOKEN']}"}
        return requests.request(method, url, headers=headers, timeout=60, **options)

    def call(self, method, path, **options):
        reply = self.request(method, path, **options)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def find(self, path, **filters):
        return self.call("GET", f"{path}/", params=filters | {"page_size": 200})["results"]

    def ensure(self, kind, name=OURS, /, **fields):
        return next(iter(self.find(kind, name=name)), None) or self.call(
            "POST", f"{kind}/", json={"name": name, **fields}
        )

    def own(self, kind, name):
        return next(iter(self.find(kind, name=f"{self.prefix} {name}")), None)

    def set_up(self, ansible, *args, **variables):
        names = ("gpu_awx_project", "gpu_awx_inventory", "gpu_awx_organization", "gpu_awx_execution_environment")
        given = dict.fromkeys(names, OURS) | {"gpu_awx_prefix": self.prefix} | variables
        return ansible.playbook("playbooks/awx.yml", *args, extra_vars=given, env=self.env)

    def questions(self, template):
        return [each["variable"] for each in self.call("GET", f"{template['url']}survey_spec/").get("spec", ())]

    def launch(self, template, limit="", **answers):
        return self.request("POST", f"{template['url']}launch/", json={"extra_vars": answers, "limit": limit})

    def steps(self, workflow):
        """Each step's playbook, or None for an approval, and its job type. They must form one chain."""
        nodes = self.find("workflow_job_template_nodes", workflow_job_template=workflow["id"])
        chain = [next(node for node in nodes if node["identifier"] == "plan")]
        while following := self.find(f"{chain[-1]['url']}success_nodes"):
            (node,) = following
            chain.append(node)
        assert len(chain) == len(nodes)
        templates = (self.request("GET", f"job_templates/{node['unified_job_template']}/").json() for node in chain)
        return [(template.get("playbook"), node["job_type"]) for template, node in zip(templates, chain, strict=True)]


@contextmanager
def awx_user():
    if url := os.environ.get("GPU_AWX_TEST_URL"):
        if urlsplit(url).hostname not in ("127.0.0.1", "::1", "localhost"):
            pytest.fail("GPU_AWX_TEST_URL must be on loopback, as the tests write to that AWX and launch jobs.")
        yield AwxUser(url, os.environ["GPU_AWX_TEST_TOKEN"])
    else:
        with Awx() as stand_in:
            yield AwxUser(stand_in.url, "dummy")


class _Untrusted(yaml.SafeDumper):
    """AWX marks every string of a job's variables, so that none is taken for a template."""


_Untrusted.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


def run_job(folder, playbook, injected, extravars, **options):
    (folder / "env").mkdir(parents=True)
    (folder / "env/extravars").write_text(yaml.dump(extravars, Dumper=_Untrusted))
    # Root may write to any folder, but nobody may make one inside a file.
    (folder / "file").touch()
    scratch = {name: str(folder / "tmp") for name in ("ANSIBLE_LOCAL_TEMP", "ANSIBLE_REMOTE_TMP")}
    return ansible_runner.run(
        private_data_dir=str(folder),
        project_dir=str(ROOT),
        playbook=playbook,
        envvars={**injected, **scratch, "HOME": str(folder / "file/home")},
        suppress_env_files=True,
        **options,
    )


def artifacts(job):
    (stats,) = (event["event_data"] for event in job.events if event["event"] == "playbook_on_stats")
    return stats["artifact_data"]


def printed(job):
    return " ".join(" ".join(event["stdout"] for event in job.events).split())


class WorkflowJob:
    """Does the scheduler's part: a job gets the earlier jobs' artifacts, and over them the workflow's variables."""

    def __init__(self, user, name, folder, inventory, injected=None, limit="", **answers):
        workflow = user.own("workflow_job_templates", name)
        launched = user.launch(workflow, limit, **answers).json()
        assert launched["ignored_fields"] == {}
        self._steps = dict(zip(("plan", "approve", "apply", "verify"), user.steps(workflow), strict=False))
        self._variables, self._limit = json.loads(launched["extra_vars"]), launched["limit"]
        self._folder, self._inventory, self._injected = folder, inventory, injected or {}
        self.artifacts = {}

    def run(self, step):
        playbook, job_type = self._steps[step]
        folder = self._folder / uuid.uuid4().hex
        # Each job has a folder of its own, and so sees no file of another.
        variables = self.artifacts | self._variables | {"gpu_report_dir": str(folder / "reports")}
        options = {"inventory": self._inventory, "limit": self._limit or None}
        flags = "--diff --check" if job_type == "check" else "--diff"
        job = run_job(folder, playbook, self._injected, variables, cmdline=flags, **options)
        self.artifacts |= artifacts(job)
        return job
