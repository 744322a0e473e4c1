"""The generated reference is current, and its written sources leave out nothing that the code has."""

import ast
import dataclasses
import importlib
import re
from contextlib import closing

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._host.choice import Marker
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.gpu_operator.release import PoolRecord, Record

from tests.contract.harness import CLUSTER
from tests.reference import fragment, pool_fields, stored_formats
from tests.reference.files import generated_files
from tests.reference.modules import options_of
from tests.reference.sources import ROOT, load_yaml, modules, paragraphs, providers
from tests.unit.release.surface import load_module

STEPS = "plugins/plugin_utils/_steps/*.py"
OUTPUTS = load_yaml("tests/reference/descriptions.yml")
# They hold the collection's name, and are stored nowhere or only during a run.
NOT_STORED = {"gpuready-part", "gpuready.k8s", "gpuready.k8s.", "gpuready_helm", ".gpuready-", "/var/run/gpuready"}


def text_of(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern)))


def known_keys(module, **options):
    """The keys that a module offers in place of one that it does not know."""
    spec, logic = load_module(module)
    with pytest.raises(InputError) as refusal:
        logic(ArgumentSpecValidator(spec).validate(options).validated_parameters, Run(check_mode=True))
    return set(re.search(r"Known fields: (.*)\.", refusal.value.next_step)[1].split(", "))


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generated_files().items() if not path.exists() or path.read_text() != text]
    assert stale == [], "Run: make manual"


@pytest.mark.parametrize("provider", providers(), ids=lambda provider: provider.name)
def test_each_of_a_providers_own_pool_fields_has_a_meaning_and_a_default(provider):
    own, _ = pool_fields.fields_of(provider)
    assert [field.name for field in own if not (field.rule.doc and field.rule.default)] == []


def test_a_field_that_is_compared_through_a_derived_one_has_its_cost():
    (cce,) = (provider for provider in providers() if provider.name == "cce")
    costs = {field.name: field.cost for fields in pool_fields.fields_of(cce) for field in fields}
    assert (costs["disk.key"], costs["cce.post_install"], costs["gpu"]) == ("new pool", "new pool", "not stored")


@pytest.mark.parametrize("name", [name for name, block in fragment.cluster()["options"].items() if block.get("keys")])
def test_a_clusters_block_has_the_documented_keys(name, monkeypatch):
    cloud = importlib.import_module(f"tests.contract.clouds.{name}").Cloud(monkeypatch)
    with closing(cloud.cleanup):
        known = known_keys("gpu_cluster", provider=name, name=CLUSTER, **cloud.access(), **{name: {"unknown": 1}})
    assert known == fragment.cluster()["options"][name]["keys"].keys()


@pytest.mark.parametrize("name", ["monitoring", "nccl", "driver_proxy", *fragment.stack()["options"]])
def test_each_key_of_the_stacks_mappings_is_documented(name):
    option = options_of(modules()["gpu_stack_info"])[name]
    documented = {*option.get("keys", ()), *re.findall(r"C\((\w+)\)", " ".join(paragraphs(option["description"])))}
    assert known_keys("gpu_stack_info", offline=True, pools=[], **{name: {"unknown": 1}}) - documented == set()


def test_the_inventory_variables_are_those_that_are_read():
    text = text_of("playbooks/*.yml", "playbooks/[tv]*/*.yml", "roles/*/[dtv]*/**/*.yml", "plugins/filter/*.py")
    # Each may be undefined, so Jinja hands it to a filter and Python asks with get().
    text += text_of(STEPS)
    in_jinja = re.findall(r"(?<!facts\.)(?<!groups\.)\bgpu_\w+(?= \| )", text)
    read = {*in_jinja, *re.findall(r'(?:get|setting)\("(gpu_\w+)"', text)}
    assert read == load_yaml("meta/inventory_variables.yml").keys()


def test_every_playbook_fact_and_artifact_is_described():
    assert OUTPUTS["playbooks"].keys() == {path.stem for path in ROOT.glob("playbooks/[!_]*.yml")}
    assert OUTPUTS["artifacts"].keys() == set(
        re.findall(r"\bgpuready_\w+", text_of("playbooks/*.yml", "playbooks/t*/*", "roles/*/tasks/host/*", STEPS))
    )
    tasks = text_of("roles/*/tasks/**/*.yml")
    blocks = (block for _, block in re.findall(r"(?m)^( +)ansible\.builtin\.set_fact:\n((?:\1 .*\n)+)", tasks))
    facts = {name for block in blocks for name in re.findall(r"(?m)^ +([a-z]\w+):", block)}
    for role in ("cloud_common", "existing"):
        steps = text_of(STEPS).replace("{role}", role)
        facts |= set(re.findall(rf'"({role}_\w+|nvidia_gpu_stack_plan)"(?:: |\] = )', steps))
    assert OUTPUTS["facts"].keys() == facts | set(re.findall(r"register: ([a-z]\w+)", tasks))


def test_every_name_that_the_code_stores_is_listed():
    trees = (ast.parse(path.read_text()) for path in ROOT.glob("plugins/module_utils/**/*.py"))
    texts = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    names = {text for text in texts if re.fullmatch(r"[-\w./]*gpuready[-\w./]*", str(text))}
    page = "\n".join(stored_formats.page())
    assert "gpuready-gpu-operator" in names
    assert sorted(name for name in names - NOT_STORED if name not in page) == []


@pytest.mark.parametrize("record", [Record, PoolRecord, Marker])
def test_every_key_of_a_stored_record_is_listed(record):
    page = "\n".join(stored_formats.page())
    assert [field.name for field in dataclasses.fields(record) if f"`{field.name}`" not in page] == []
