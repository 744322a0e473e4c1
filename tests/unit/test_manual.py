"""The written pages of the manual agree with the code, and stay short."""

import re
import textwrap
import tomllib

import pytest
import yaml
from ansible_collections.gpuready.k8s.plugins.module_utils._model.spec import parse_pools
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.rules import fit_to_provider
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS
from ansible_collections.gpuready.k8s.plugins.plugin_utils._variables import our_variables

from tests.sandbox.paths import ROOT

MOST_WORDS = 20_000
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
WRITTEN = [page for page in PAGES if page.parent.name != "reference" or page.name == "rights.md"]
MODULES = {path.stem for path in ROOT.glob("plugins/modules/*.py")}
ROLES = {path.name for path in ROOT.glob("roles/*")}
PLAYBOOKS = {
    ".".join(path.relative_to(ROOT / "playbooks").with_suffix("").parts)
    for pattern in ("playbooks/[a-z]*.yml", "playbooks/examples/*.yml")
    for path in ROOT.glob(pattern)
}
# They look like our variables, and are inventory groups, a pool option of AKS and an agency of CCE.
NOT_VARIABLES = {"gpu_clusters", "gpu_hosts", "gpu_driver", "cce_admin_trust"}


def name_of(page):
    return str(page.relative_to(ROOT))


def found(pattern, pages=WRITTEN):
    """Give every match in the pages, each with its page."""
    matches = [(page, match) for page in pages for match in re.findall(pattern, page.read_text())]
    assert matches, f"Nothing matches {pattern}"
    return matches


def anchors(page):
    """Give a page's stated anchors, and those that GitHub makes of its headings."""
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    made = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.+)", prose)}
    return made | set(re.findall(r'<a id="([^"]+)"', prose))


def pool_examples(value):
    """Give each `gpu_pools` in parsed YAML, with the `gpu_provider` beside it."""
    if isinstance(value, dict):
        if "gpu_pools" in value:
            yield value.get("gpu_provider"), value["gpu_pools"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from pool_examples(item)


POOL_EXAMPLES = [
    pytest.param(provider, pools, id=name_of(page))
    for page, block in found(r"(?s)```yaml\n(.*?)```")
    for provider, pools in pool_examples(yaml.safe_load(textwrap.dedent(block)))
]


def test_links_and_anchors_lead_somewhere():
    broken = []
    for page, (path, anchor) in found(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name_of(page)}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [name_of(page) for page in PAGES if page.name != "README.md" and f"({name_of(page)})" not in readme] == []


def test_commands_name_playbooks_as_an_installed_collection_has_them():
    installed = {f"gpuready.k8s.{name}" for name in PLAYBOOKS}
    commands = found(r"(?m)^ *ansible-playbook (?:-i \S+ )*(\S+)")
    assert [(name_of(page), playbook) for page, playbook in commands if playbook not in installed] == []


def test_full_names_are_those_of_a_module_a_role_or_a_playbook():
    known = MODULES | ROLES | PLAYBOOKS | {path.stem for path in ROOT.glob("plugins/callback/*.py")}
    assert [(name_of(page), name) for page, name in found(r"\bgpuready\.k8s\.([\w.]*\w)") if name not in known] == []


def test_the_variables_that_pages_name_exist():
    results = set(yaml.safe_load((ROOT / "tests/reference/descriptions.yml").read_text())["facts"])
    known = our_variables() | results | MODULES | NOT_VARIABLES
    prefixes = "|".join(["gpu", *ROLES])
    unknown = []
    for page in WRITTEN:
        # The first column of such a table holds another tool's names.
        ours = re.sub(
            r"(?m)^\| Its input .*\n(\|.*\n)+", lambda table: re.sub(r"(?m)^\|[^|]*", "", table[0]), page.read_text()
        )
        names = re.findall(rf"(?<![\w./-])(?:{prefixes})_\w+\b(?![*/])", ours)
        unknown += [(name_of(page), name) for name in names if name not in known]
    assert unknown == []


@pytest.mark.parametrize(("provider", "pools"), POOL_EXAMPLES)
def test_a_pool_example_is_accepted(provider, pools):
    if provider is None:
        provider = "eks" if pools[0].keys() & {"instance_type", "fallback"} else "existing"
    specs = fit_to_provider(parse_pools(pools), PROVIDERS[provider].rules)
    assert [spec.name for spec in specs] == [pool["name"] for pool in pools]


def test_the_architecture_page_shows_the_layers_that_the_linter_enforces():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    picture = re.search(r"(?s)```text\n(.*?)```", (ROOT / "docs/development/architecture.md").read_text())[1]
    shown = [" | ".join(re.findall(r"(?m)^_\w+", layer)) for layer in re.split(r"(?m)^-+$", picture)]
    assert shown == contract["layers"]


def test_the_source_files_that_pages_name_exist():
    paths = found(r"`((?:_[a-z_]+|plugins|tests|playbooks|meta|docs)/[a-z_/.]*)`")
    roots = (ROOT, ROOT / "plugins/module_utils")
    assert [(name_of(page), path) for page, path in paths if not any((root / path).exists() for root in roots)] == []


def test_the_written_pages_stay_short():
    assert sum(len(page.read_text().split()) for page in WRITTEN) < MOST_WORDS
