"""A misspelt key of a pool's fields would just mean "not stated", so the source is searched for such keys."""

import ast
import re
from functools import cache
from typing import get_args

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._model.pool import CommonField, Fields
from ansible_collections.gpuready.k8s.plugins.module_utils._model.spec import parse_pools
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS

from tests.sandbox.paths import ROOT

COMMON = set(get_args(CommonField))
DECLARED = {name for entry in PROVIDERS.values() for name in entry.rules.fields}
DOTTED = re.compile(rf"({'|'.join([*PROVIDERS, 'disk'])})\.[a-z0-9_]+")
CLUSTER_SETTINGS = {"gke.network"}  # spelt like a pool's field, in the diff of gpu_cluster
DOMAINS = {"gke.io", "civo.com"}  # of node labels
HOLDERS = ("Fields", "PoolSpec")


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


class Function:
    """Follows a pool's fields through one function: by annotation, by attribute name and by assignment."""

    def __init__(self, tree):
        self.nodes = list(ast.walk(tree))
        self.names = {
            node.arg
            for node in self.nodes
            if isinstance(node, ast.arg) and node.annotation and ast.unparse(node.annotation) in HOLDERS
        }
        for node in self.nodes:
            if isinstance(node, ast.Assign):
                target, value = node.targets[0], node.value
                is_parallel = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
                pairs = zip(target.elts, value.elts, strict=False) if is_parallel else [(target, value)]
                self.names |= {name.id for name, each in pairs if isinstance(name, ast.Name) and self.holds(each)}

    def holds(self, node):
        match node:
            case ast.Name(id=name):
                return name in self.names
            case ast.Attribute(value=owner, attr="fields" | "defaults" | "pool_defaults"):
                return not ast.unparse(owner).lower().endswith("rules")
            case ast.Attribute(value=ast.Name(id="wanted"), attr="spec") | ast.Call(func=ast.Name(id="Fields")):
                return True
            case ast.Call(func=ast.Name(id="dict"), args=[source]):
                return self.holds(source)
            case ast.Call(func=ast.Attribute(value=source, attr="replace" | "without")):
                return self.holds(source)
            case ast.BinOp(left=left, right=right, op=ast.BitOr()):
                return self.holds(left) or self.holds(right)
            case ast.Dict(keys=keys, values=values):
                return any(key is None and self.holds(value) for key, value in zip(keys, values, strict=True))
        return False

    def reads(self):
        for node in self.nodes:
            match node:
                case (
                    ast.Subscript(value=source, slice=key, ctx=ast.Load())
                    | ast.Call(func=ast.Attribute(value=source, attr="get" | "pop"), args=[key, *_])
                    | ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[source])
                ) if self.holds(source):
                    yield key

    def other_uses(self):
        for node in self.nodes:
            match node:
                case ast.Subscript(value=source, slice=key, ctx=ast.Store()) if self.holds(source):
                    yield key
                case ast.Call(func=ast.Attribute(value=source, attr="without"), args=keys) if self.holds(source):
                    yield from keys
                case ast.Call(func=ast.Name(id="Fields"), args=[ast.Dict(keys=keys)]):
                    yield from keys
                case (
                    ast.BinOp(left=source, op=ast.BitOr(), right=ast.Dict(keys=keys))
                    | ast.BinOp(right=source, op=ast.BitOr(), left=ast.Dict(keys=keys))
                    | ast.AugAssign(target=source, op=ast.BitOr(), value=ast.Dict(keys=keys))
                ) if self.holds(source):
                    yield from keys
                case ast.Dict(keys=keys) if self.holds(node):
                    yield from keys


def faults_in(source):
    """The undeclared keys, and the common fields that are read by key."""
    tree = ast.parse(source)
    functions = [Function(node) for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    read = {key.value for function in functions for key in function.reads() if is_text(key)}
    used = {key.value for function in functions for key in function.other_uses() if is_text(key)}
    dotted = {node.value for node in ast.walk(tree) if is_text(node) and DOTTED.fullmatch(node.value)}
    return (read | used | (dotted - CLUSTER_SETTINGS - DOMAINS)) - DECLARED, read & COMMON


@cache
def faults():
    return {str(path.relative_to(ROOT)): faults_in(path.read_text()) for path in ROOT.glob("plugins/**/*.py")}


def test_every_key_is_declared_by_some_provider():
    assert {path: keys for path, (keys, _) in faults().items() if keys} == {}


def test_common_fields_are_read_as_properties():
    assert {path: keys for path, (_, keys) in faults().items() if keys} == {}


@pytest.mark.parametrize(
    ("statement", "undeclared", "by_key"),
    [
        ('anything("eks.ami_typ")', {"eks.ami_typ"}, set()),
        ('spec.get("spott")', {"spott"}, set()),
        ('x = dict(pool.fields); x["missing_node"] = 0', {"missing_node"}, set()),
        ('pool.fields | {"cuont": 1}', {"cuont"}, set()),
        ('wanted.fields["count"], "spot" in spec.fields', set(), {"count", "spot"}),
        ('spec.get("eks.ami_type"), body["count"], spec.fields.count', set(), set()),
    ],
)
def test_the_search_finds_a_planted_fault(statement, undeclared, by_key):
    assert faults_in(f"def function(spec: PoolSpec):\n    {statement}") == (undeclared, by_key)


def test_each_common_field_reads_back_as_it_was_stated():
    stated = {"instance_type": ["a", "b"], "count": 0, "spot": True, "disk": {"size_gb": 9, "encrypted": False}}
    (spec,) = parse_pools({"name": "a", **stated})
    assert spec.fields == Fields(instance_types=("a", "b"), count=0, spot=True, disk_size_gb=9, disk_encrypted=False)
    assert (spec.fields.instance_type, spec.fields.stated_count, Fields().stated_count) == ("a", 0, None)
    for name in COMMON - {"instance_type", "spot", "compact_placement", "gate"}:
        assert getattr(Fields({name: "value"}), name.replace(".", "_")) == "value"
    assert Fields({"compact_placement": True}).compact_placement
    assert COMMON <= DECLARED
