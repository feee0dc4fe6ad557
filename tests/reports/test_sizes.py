from dataclasses import replace
from statistics import mean

import pytest

from bench.scoring.breakdown import SIZES, breakdown
from bench.scoring.files.reading import read_run
from reports.studies.accuracy import accuracy_table
from reports.studies.sizes import class_sizes_table, sizes_table
from tests.fakes import fake_store

PAIR = 'sizes = true\narms = [{ variant = "baseline" }, { variant = "sifdal" }]\n'
PAIR += '[[claims]]\nbetter = "sifdal"\nworse = "baseline"\nobjects = "small"\n'


def column(table, group, header):
    (place,) = [n for n, one in enumerate(table.columns) if (one.group, one.header) == (group, header)]
    return [row[place].text for row in table.rows]


def small_ap50(run):
    truth, predictions = read_run(run.folder)
    return breakdown(truth.frames, truth.classes, predictions).by_size["small"].ap50


@pytest.fixture
def pair(tmp_path):
    (tmp_path / "pair.toml").write_text(PAIR)
    return fake_store(tmp_path, tmp_path / "pair.toml", seeds=2)


def test_the_table_and_a_claim_on_small_objects_follow_the_breakdown(pair):
    worse, better = (mean(map(small_ap50, pair.runs(row, "synthetic"))) for row in pair.experiment.rows)
    table = sizes_table(pair)
    assert column(table, "AP50", "Small") == [f"{100 * worse:.2f}", f"{100 * better:.2f}"]
    assert "Large" not in {one.header for one in table.columns}
    (claim,) = pair.claims
    assert claim.text == "sifdal beats baseline on small objects"
    assert claim.finding.effect == pytest.approx(better - worse)


def test_without_small_objects_that_claim_says_so(pair, monkeypatch):
    monkeypatch.setitem(SIZES, "small", (0, 1))
    (claim,) = pair.claims
    assert (claim.finding.verdict, claim.finding.note) == ("not run", "No scored object is small.")


def test_rows_under_different_protocols_are_told_apart(pair):
    for run in pair.runs(pair.experiment.rows[1], "synthetic"):
        run.write("result.json", replace(run.result, scores=replace(run.result.scores, protocol="dota")))
    note = accuracy_table(pair).notes[1]
    assert "Protocol of YOLOv7-L baseline: aerial" in note and "Protocol of YOLOv7-L sifdal: dota" in note


@pytest.mark.parametrize(
    ("detector", "dataset", "shown"),
    [("redet", "visdrone", True), ("redet", "hit-uav", False), ("yolov7-l", "visdrone", False)],
)
def test_table_s1_shows_the_supplements_figures_only_beside_its_own_experiment(
    tmp_path, detector, dataset, shown
):
    table = class_sizes_table(fake_store(tmp_path, "table-s1", 1, dataset=dataset, detectors=[detector]))
    assert [row[2].text.split(", ")[1] for row in table.rows] == 3 * ["car"] + 3 * ["person"]
    assert any(one.published for one in table.columns) == shown
    if shown:
        assert column(table, "Published", "Medium") == ["6.82", "6.82", "-", "-", "-", "-"]
