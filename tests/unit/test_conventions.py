"""What is written in two places must agree."""

import importlib
import json
import re
import subprocess

import pytest
import yaml

from tests.sandbox.paths import ROOT

MODULES = sorted(path.stem for path in ROOT.glob("plugins/modules/*.py"))
ROLES = sorted(path.name for path in ROOT.glob("roles/*"))


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


@pytest.fixture(scope="module")
def documentation():
    command = ["ansible-doc", "--json", *(f"gpuready.k8s.{name}" for name in MODULES)]
    return json.loads(
        subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    )


class Caught(Exception):
    pass


def catch(argument_spec, **_):
    raise Caught(argument_spec)


def comparable(options):
    return {
        name: {
            "type": option.get("type", "str"),
            "default": option.get("default"),
            "required": bool(option.get("required")),
            "elements": option.get("elements"),
            "choices": sorted(option.get("choices", ())),
            "aliases": sorted(option.get("aliases", ())),
            "options": comparable(option.get("options") or option.get("suboptions") or {}),
        }
        for name, option in options.items()
    }


@pytest.mark.parametrize(
    "name", [name for name in MODULES if "def main" in (ROOT / f"plugins/modules/{name}.py").read_text()]
)
def test_a_modules_options_are_as_documented_and_suit_its_action_group(name, documentation, monkeypatch):
    module = importlib.import_module(f"ansible_collections.gpuready.k8s.plugins.modules.{name}")
    monkeypatch.setattr(module, "AnsibleModule", catch)
    with pytest.raises(Caught) as caught:
        module.main()
    (spec,) = caught.value.args

    assert comparable(documentation[f"gpuready.k8s.{name}"]["doc"].get("options") or {}) == comparable(spec)
    groups = [group for group, members in load("meta/runtime.yml")["action_groups"].items() if name in members]
    is_for_any_cluster = "api_key" in spec and not spec.get("provider", {}).get("required")
    assert groups == [*(["kubernetes"] if is_for_any_cluster else ()), *(["cloud"] if "provider" in spec else ())]


def test_the_routing_names_only_modules_that_exist():
    runtime = load("meta/runtime.yml")
    named = {
        *runtime["plugin_routing"]["modules"],
        *(name for group in runtime["action_groups"].values() for name in group),
    }
    assert named <= set(MODULES)


@pytest.mark.parametrize("role", ROLES)
def test_a_roles_argument_specs_agree_with_its_defaults(role):
    defaults = {
        name: value
        for path in ROOT.glob(f"roles/{role}/defaults/**/*.yml")
        for name, value in (load(path) or {}).items()
    }
    entries = load(f"roles/{role}/meta/argument_specs.yml")["argument_specs"].values()
    options = {
        name: option for entry in entries for name, option in entry.get("options", {}).items() if name.startswith(role)
    }

    assert options.keys() == defaults.keys()
    fixed = {name: value for name, value in defaults.items() if "{{" not in str(value)}
    assert {name: options[name].get("default") for name in fixed} == fixed


def test_the_collections_that_awx_installs_are_the_declared_ones():
    installed = {each["name"]: each["version"] for each in load("requirements.yml")["collections"]}
    assert installed == load("galaxy.yml")["dependencies"]


def test_each_documented_library_bound_is_the_declared_one(documentation):
    declared = set(re.findall(r"^([\w-]+)>=([\d.]+)", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    lines = [line for module in documentation.values() for line in module["doc"].get("requirements", ())]
    libraries = "|".join(name for name, _ in declared)
    assert {found for line in lines for found in re.findall(rf"^({libraries}) >= ([\d.]+)", line)} == declared
