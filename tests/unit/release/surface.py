"""The public surface of the collection as it is now, one promise to a line."""

import ast
import importlib
from unittest import mock

import yaml
from ansible_collections.gpuready.k8s.plugins.module_utils._core import errors
from ansible_collections.gpuready.k8s.plugins.module_utils._core.markers import STORED_KEYS
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.codes import Code
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS
from ansible_collections.gpuready.k8s.plugins.plugin_utils._variables import our_variables

from tests.sandbox.paths import ROOT


def load_module(name):
    """A module's argument spec, and the function that it hands to run_module."""
    module = importlib.import_module(f"ansible_collections.gpuready.k8s.plugins.modules.{name}")
    with (
        mock.patch.object(module, "AnsibleModule") as made,
        mock.patch.object(module, "run_module") as ran,
        mock.patch.object(module, "_load_params", dict, create=True),
    ):
        module.main()
    spec = made.call_args.args[0] if made.call_args.args else made.call_args.kwargs["argument_spec"]
    return spec, ran.call_args.args[1]


def current_surface():
    return {*_modules(), *_roles(), *_playbooks(), *_pool_fields(), *_names()}


def _yaml(path):
    return yaml.safe_load(path.read_text()) or {}


def _options(owner, options):
    for name, option in (options or {}).items():
        line = f"{owner} {name}"
        yield f"{line} type {option.get('type', 'str')}"
        yield f"{line} {'required' if option.get('required') else 'optional'}"
        if option.get("default") is not None:
            yield f"{line} default {option['default']!r}"
        yield from (f"{line} alias {alias}" for alias in option.get("aliases", ()))
        yield from (f"{line} choice {choice}" for choice in option.get("choices", ()))
        yield from _options(line, option.get("options") or option.get("suboptions"))


def _returns(owner, values):
    for name, value in (values or {}).items():
        yield f"{owner} {name}"
        yield from _returns(f"{owner} {name}", value.get("contains"))


def _modules():
    for path in ROOT.glob("plugins/modules/*.py"):
        module = importlib.import_module(f"ansible_collections.gpuready.k8s.plugins.modules.{path.stem}")
        documented = yaml.safe_load(module.DOCUMENTATION).get("options")
        yield f"module {path.stem}"
        options = load_module(path.stem)[0] if hasattr(module, "main") else documented
        yield from _options(f"module {path.stem} option", options)
        yield from _returns(f"module {path.stem} returns", yaml.safe_load(getattr(module, "RETURN", "")))
    for group, members in _yaml(ROOT / "meta/runtime.yml")["action_groups"].items():
        yield from (f"action_group {group} {name}" for name in members)


def _roles():
    for role in ROOT.glob("roles/*"):
        for entry, spec in _yaml(role / "meta/argument_specs.yml")["argument_specs"].items():
            if (role / f"tasks/{entry}.yml").exists():
                yield f"role {role.name} {entry}"
                yield from _options(f"role {role.name} {entry} variable", spec.get("options"))


def _playbooks():
    for path in (*ROOT.glob("playbooks/[!_]*.yml"), *ROOT.glob("playbooks/examples/*.yml")):
        yield f"playbook {path.relative_to(ROOT / 'playbooks')}"
    yield from (f"variable {name}" for name in our_variables())


def _pool_fields():
    for provider, entry in PROVIDERS.items():
        yield from (f"pool_field {provider} {name}" for name, rule in entry.rules.fields.items() if not rule.derived)


def _names():
    trees = (ast.parse(path.read_text()) for path in ROOT.glob("plugins/**/*.py"))
    for text in {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}:
        yield f"stored_name {text}"
    yield from (f"finding {code}" for code in Code)
    yield from (f"failure {each.kind}" for each in vars(errors).values() if hasattr(each, "kind"))
    yield from (f"stored_key {each.key}" for each in STORED_KEYS)
