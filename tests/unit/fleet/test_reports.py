"""Several clusters together, and the three files."""

import csv
import json

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._fleet.sheet import as_text

from tests.unit.doctor.test_reports import MARKUP, Page
from tests.unit.fleet.support import PRICES, by_name, cards, fleet, h100, job, saved

DOWN = {"failed": True, "msg": "Cannot reach it."}


@pytest.fixture
def counted(tmp_path):
    return lambda name, *objects: fleet(snapshot=saved(tmp_path, *objects, name=name), name=name, prices=PRICES)


def test_clusters_add_up_and_an_unreachable_one_is_listed(counted):
    results = {"x": counted("x", h100(), job(gpus=6)), "y": counted("y", h100("b"), job(on="b")), "z": DOWN}
    result = fleet(results=results)
    assert result["msg"] == "16 GPUs in 2 clusters: 7 requested, 9 free, 0 out of service. Not reached: z."
    assert [(each["name"], each["requested"]) for each in result["models"] + result["namespaces"]] == [
        ("H100", 7),
        ("ml", 7),
    ]
    assert [(each["cluster"], each["name"]) for each in result["pools"]] == [("x", "train"), ("y", "train")]
    assert (result["totals"]["largest_job"], result["totals"]["largest_job_node"]) == (7, "b")
    assert (cards(by_name(result["clusters"])["z"]), result["unreachable_clusters"]) == ((None,) * 4, ["z"])
    assert "z: unreachable. Cannot reach it." in result["table"]
    assert "x, y: Use was not measured: a snapshot has no metrics." in result["table"]


def test_with_no_cluster_read_nothing_is_zero(tmp_path):
    result = fleet(results={"z": DOWN}, report_dir=str(tmp_path))
    assert (cards(result["totals"]), result["totals"]["cost_per_hour"]) == ((None,) * 4, None)
    assert "z is unreachable" in Page((tmp_path / "fleet.html").read_text()).text


def test_a_cluster_under_two_names_counts_once(counted):
    def live(name, uid):
        return counted(name, h100(), job()) | {"snapshot": None, "cluster_identity": {"uid": uid, "fingerprint": name}}

    run = Run()
    result = fleet(run, results={"x": live("x", "1"), "twin": live("twin", "1"), "y": live("y", "2")})
    assert (result["totals"]["physical"], len(run.warnings)) == (16, 1)


def test_something_else_than_a_result_is_refused():
    with pytest.raises(InputError, match="'x' is no result"):
        fleet(results={"x": {"skipped": True}})


def test_a_long_list_is_cut_and_its_count_is_not(counted):
    result = counted("x", h100(), job("big", None, 8), *(job(f"j{n}", None) for n in range(600)))
    assert (len(result["pending_pods"]), result["pending_pods"][0]["name"]) == (500, "big")
    assert result["totals"]["pending"] == 608
    assert "x: Of 601 pending pods, the 500 with the most GPUs are listed." in result["table"]


def test_the_files_agree_and_keep_users_text_as_text(counted, tmp_path):
    objects = h100(pool="=1+1"), h100("b", pool=MARKUP, ready=False), job(gpus=3, namespace="007")
    results = {"x": counted("zürich", *objects), "@z": {"failed": True, "msg": f"-{MARKUP}"}}
    assert fleet(Run(check_mode=True), results=results, report_dir=str(tmp_path / "out"))["reports"] == []
    result = fleet(results=results, report_dir=str(tmp_path / "out"))

    assert json.loads((tmp_path / "out/fleet.json").read_text())["totals"] == result["totals"]
    assert (tmp_path / "out/fleet.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out/fleet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = by_name(csv.DictReader(file))
    assert {name: (row["physical"], row["free"]) for name, row in rows.items()} == {
        **dict.fromkeys(("total", "H100", "zürich"), ("16", "5")),
        "'@z": ("unknown", "unknown"),
        "'=1+1": ("8", "5"),
        MARKUP: ("8", "0"),
        "'007": ("3", "0"),
    }
    page = Page((tmp_path / "out/fleet.html").read_text())
    assert MARKUP in page.text
    assert not [tag for tag, attributes in page.tags if tag in ("script", "img") or {"src", "href"} & attributes.keys()]
    charts = [attributes["aria-label"] for _, attributes in page.tags if attributes.get("role") == "img"]
    assert charts[0] == "3 requested; 5 free; 8 out of service"


@pytest.mark.parametrize("text", ["=A1", "+1", "-x", "@x", "\t=1", "007", "1e5", "1-2", "mar-1", "1-dec", "TRUE"])
def test_what_a_spreadsheet_would_convert_is_marked_as_text(text):
    assert as_text(text).startswith("'")


def test_plain_names_stay_and_no_cell_can_start_within_one():
    plain = ["train", "marketing", "h100-1", "580.95.05 (2 nodes)", "(no pool)", ""]
    assert list(map(as_text, plain)) == plain
    assert as_text("a;=1") == "a;'=1"
