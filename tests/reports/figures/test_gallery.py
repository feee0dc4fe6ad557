import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text

from ablations.experiment import Row
from ablations.records import write_records
from bench.data.records import Dataset
from bench.runs.store import Store
from bench.scoring.breakdown import breakdown
from bench.scoring.files import PREDICTIONS_FILE, TRUTH_FILE
from bench.scoring.files.reading import read_run
from detectors.errors import UserError
from reports.figures.gallery import FOLDER, KINDS, draw_figures
from reports.figures.paper.data import object_scales, scene_mix
from reports.figures.sources import Sources
from reports.figures.style import chart, house_style
from tests.fakes import fake_frames, fake_run, fake_store

NAMES = ("_a % & # <b>", r"$\frac{x$", "行人 $x$")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for study in ("table1", "table3", "lambda-grid"):
        fake_store(folder, study, detectors=["yolov7-l", "retinanet-r50"] if study == "table1" else [])
    return Store(folder)


@pytest.fixture(scope="module")
def sources(store):
    return Sources(store)


@pytest.fixture(scope="module", autouse=True)
def no_images():
    """The fake runs have no images, so drawing the real synthetic flights would be wasted."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sources, "by_spec", {})
        yield


def drawn(sources, kind, containing=""):
    (draw,) = (draw for name, draw in KINDS[kind].plan(sources).items() if containing in name)
    with house_style(kind):
        return draw()


def evidence_of(sources, study):
    return next(one for one in sources.evidence if one.experiment.study.name == study)


def test_experiments_that_share_runs_share_figures(sources):
    assert [name.split("_")[0] for name in KINDS["figure5"].plan(sources)] == ["yolov7-l", "retinanet-r50"]
    assert [arm.name for arm in sources.families[0].arms] == ["baseline", "sifd", "sifdal"]
    assert [name.split("_")[0] for name in KINDS["errors"].plan(sources)] == ["table1", "table3"]


def test_an_experiment_inside_another_is_not_drawn_again(tmp_path):
    fake_store(tmp_path, "table3", seeds=1)
    fake_store(tmp_path, "table1", seeds=1, detectors=["yolov7-l"])
    assert list(KINDS["errors"].plan(Sources(Store(tmp_path)))) == ["table3_quick_synthetic"]


def test_curves_are_means_within_one_deviation(sources):
    figure, caption = drawn(sources, "figure7", "yolov7-l")
    runs = sources.families[0].arms[2].runs
    last = [100 * np.genfromtxt(run.curves, delimiter=",", names=True)["val_ap50"][-1] for run in runs]
    line, band = figure.axes[0].lines[2], figure.axes[0].collections[2].get_paths()[0].vertices
    assert line.get_xydata()[-1] == pytest.approx([400, np.mean(last)])
    assert band[band[:, 0] == 400, 1].max() == pytest.approx(np.mean(last) + np.std(last, ddof=1))
    assert [len(axes.collections) for axes in figure.axes] == [3, 3, 2, 2]  # the baseline has no halves
    assert all(words in caption for words in ("quick profile", "Synthetic flights", "seeds 18 to 20"))


def test_the_grid_has_lambda1_in_its_rows(sources):
    evidence = evidence_of(sources, "lambda-grid")
    row = next(row for row in evidence.experiment.rows if row.arm == "0.1, 0.5")
    figure, caption = drawn(sources, "figure8")
    (text,) = (text.get_text() for text in figure.axes[0].texts if text.get_position() == (2, 0))
    assert text.startswith(f"{100 * np.mean(evidence.scores(row, 'synthetic', 'ap50')):.1f}\n")
    assert "25% of the schedule" in caption and "validation frames" in caption


def test_the_forest_shows_our_interval_and_the_published_gain(tmp_path):
    evidence = fake_store(tmp_path, "table1", dataset="state-air", detectors=["yolov7-l"])
    figure, _ = drawn(Sources(evidence.store), "forest")
    interval, effect, published = (line.get_xdata() for line in figure.axes[0].lines[:3])
    finding = evidence.claims[0].finding
    assert [*interval, *effect] == pytest.approx(100 * np.array([*finding.interval, finding.effect]))
    assert published == pytest.approx([89.98 - 80.96])
    assert "Published" in [text.get_text() for text in figure.legends[0].texts]


def test_the_area_under_precision_and_recall_is_the_stored_ap(sources):
    evidence = evidence_of(sources, "table3")
    figure, _ = drawn(sources, "precision-recall", "table3")
    for axes, metric in zip(figure.axes, ("ap50", "ap75"), strict=True):
        stored = [np.mean(evidence.scores(row, "synthetic", metric)) for row in evidence.experiment.rows]
        assert [line.get_ydata().mean() for line in axes.lines] == pytest.approx(stored)


def test_latency_from_different_machines_is_not_compared(tmp_path):
    evidence = fake_store(tmp_path, "table3", seeds=1)
    assert len(drawn(Sources(evidence.store), "cost")[0].axes) == 2
    run = evidence.all_runs[0]
    hardware = run.provenance["hardware"] | {"precision": "bfloat16"}
    run.write("provenance.json", run.provenance | {"hardware": hardware})
    figure, caption = drawn(Sources(evidence.store), "cost")
    assert len(figure.axes) == 1 and "different hardware" in caption


def test_object_scale_is_a_share_of_the_frame(tmp_path):
    frame = replace(fake_frames(tmp_path, "a")[0], width=200, height=100, boxes=np.array([[0, 0, 20, 15.0]]))
    with house_style("figure1"):
        figure, _ = object_scales([Dataset("coco", ("a",), (frame,), "digest")])
    scale, share = max(figure.axes[0].lines[0].get_xydata(), key=lambda point: point[1])
    assert share == 100 and scale == pytest.approx(1.5, rel=0.26)
    assert figure.legends[0].texts[0].get_text().endswith("median 1.5%")


def test_names_stay_text(tmp_path):
    arms = ", ".join(
        f"{{ name = '{name}', variant = '{variant}' }}"
        for name, variant in zip(NAMES, ("baseline", "sifd", "sifdal"), strict=True)
    )
    study = tmp_path / "mine.toml"
    study.write_text(
        f"title = '{NAMES[1]}'\narms = [{arms}]\n"
        f"claims = [{{ better = '{NAMES[0]}', worse = '{NAMES[1]}' }}]",
        encoding="utf-8",
    )
    sources = Sources(fake_store(tmp_path, study, seeds=1, classes=NAMES).store)
    for kind in ("forest", "precision-recall", "confusion", "errors"):
        with house_style(kind):
            (draw,) = KINDS[kind].plan(sources).values()
            figure, _ = draw()
            figure.draw_without_rendering()
        for name in NAMES[: 2 if kind == "forest" else 3]:
            texts = [text for text in figure.findobj(Text) if name in text.get_text()]
            assert texts and not any(text.get_parse_math() for text in texts)


def test_files_have_captions_and_the_same_bytes_each_time(store):
    folder, contents = store.root / FOLDER, []
    for kinds in (["figure8"], ["figure8", "forest"], ["figure8"]):
        assert not any(notice.problem for notice in draw_figures(store, kinds))
        contents.append({path.name: path.read_bytes() for path in folder.glob("figure8*")})
    assert contents[0] == contents[2] and len(contents[0]) == 2
    assert not any(b"/Type3" in content for content in contents[0].values())
    assert json.loads((folder / "captions.json").read_bytes()).keys() == {
        path.stem for path in folder.glob("*.pdf")
    }
    assert len(list(folder.glob("*.png"))) == 2


def test_what_is_missing_is_named_and_the_rest_is_drawn(tmp_path):
    evidence = fake_store(tmp_path, "table3")
    (evidence.runs(evidence.experiment.rows[1], "synthetic")[0].folder / "result.json").unlink()
    notices = list(draw_figures(evidence.store, ["figure5", "figure7", "figure8"]))
    unfinished, images, curves, grid = (notice.problem for notice in notices)
    assert unfinished.endswith(evidence.experiment.command)
    assert "sifdal figures --dataset" in images and not curves
    assert grid.endswith(f"sifdal reproduce lambda-grid --out {tmp_path}")
    # The two seeds that are left of SIFD stand neither for their arm nor as lone runs.
    assert [[arm.name for arm in one.arms] for one in Sources(evidence.store).lineups] == [
        ["baseline", "sifdal"]
    ]


def test_lone_runs_are_gathered_over_seeds_and_named_by_what_differs(tmp_path):
    for steps in (100, 200):
        fake_store(tmp_path, "table1", seeds=2, detectors=["yolov7-l"], overrides={"steps": steps})
    for record in tmp_path.glob("experiments/*"):
        record.unlink()
    sources = Sources(Store(tmp_path))
    (lineup,) = sources.lineups
    assert {(arm.name, arm.seeds) for arm in lineup.arms} == {
        (f"{variant}, steps={steps}", (18, 19)) for variant in ("baseline", "sifdal") for steps in (100, 200)
    }
    assert sorted([arm.config.settings.steps for arm in family.arms] for family in sources.families) == [
        [100, 100],
        [200, 200],
    ]


def test_a_run_that_detects_nothing_and_many_classes_are_drawn(tmp_path):
    evidence = fake_store(
        tmp_path, "table1", seeds=1, detectors=["czdet"], classes=[f"class {n}" for n in range(80)]
    )
    (evidence.all_runs[0].folder / PREDICTIONS_FILE).write_text("[]")
    sources = Sources(evidence.store)
    axes = drawn(sources, "confusion")[0].axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()][-2:] == ["69 others", "no object"]
    assert [(text.get_position()[0], text.get_text()) for text in axes.texts] == [(12, "100")] * 12
    assert drawn(sources, "errors")[0].axes[1].patches[0].get_width() == 100
    assert not np.any(drawn(sources, "altitude-size")[0].axes[0].lines[0].get_ydata())


def test_an_unknown_kind_names_the_nearest(store):
    with pytest.raises(UserError, match=re.escape("Did you mean 'forest'?")):
        list(draw_figures(store, ["forrest"]))


@pytest.mark.parametrize("altitudes", [[60, 70, 130], [30.2, 30.2, 30.2], [None] * 3, [0.5, None, 400]])
def test_the_scene_mix_holds_every_object_that_it_can_place(tmp_path, altitudes):
    frames = [
        replace(frame, altitude=own)
        for frame, own in zip(fake_frames(tmp_path, "a"), altitudes, strict=False)
    ]
    _, (axes,) = chart(2, 2)
    scene_mix(axes, frames, np.array([[1, 2], [3, 4], [5, 6]]), ["red", "blue"])
    assert sum(bar.get_height() for bar in axes.patches) == (14 if altitudes[0] == 0.5 else 21)


def test_imported_predictions_are_compared_but_have_no_cost(tmp_path):
    evidence = fake_store(tmp_path, "table3", seeds=1)
    first, folder = evidence.experiment.cells[0], tmp_path / "imported"
    folder.mkdir()
    for name in (TRUTH_FILE, PREDICTIONS_FILE):
        shutil.copy(tmp_path / first.folder / name, folder)
    cell = replace(first, row=Row("", "theirs", ""), folder="imported")
    replace(evidence.experiment, cells=(*evidence.experiment.cells, cell)).save(evidence.store)
    sources = Sources(evidence.store)
    ours, *_, theirs = drawn(sources, "precision-recall")[0].axes[0].lines
    assert theirs.get_ydata() == pytest.approx(ours.get_ydata())
    assert [text.get_text() for text in drawn(sources, "cost")[0].legends[0].texts] == [
        "Baseline",
        "SIFD",
        "SIFDAL",
    ]


def test_ap_by_size_and_altitude_is_the_score_commands(sources):
    runs = [read_run(run.folder) for run in evidence_of(sources, "table3").all_runs[:3]]
    expected = [breakdown(truth.frames, truth.classes, found) for truth, found in runs]
    figure, _ = drawn(sources, "altitude-size", "table3")
    for axes, field in zip(figure.axes, ("by_altitude", "by_size"), strict=True):
        parts = [[100 * part.ap50 for part in getattr(one, field).values()] for one in expected]
        assert list(axes.lines[0].get_ydata()) == pytest.approx(np.mean(parts, axis=0), abs=1e-3)


def test_gains_are_paired_by_seed_and_by_detector(sources):
    evidence = evidence_of(sources, "table1")
    scores = [evidence.scores(row, "synthetic", "ap50") for row in evidence.experiment.rows]
    axes = drawn(sources, "gains", "table1")[0].axes[0]
    assert axes.get_title() == "All objects\nn = 384"
    for dots, baseline, sifdal in zip(axes.lines[:4:2], scores[::2], scores[1::2], strict=True):
        assert dots.get_xdata() == pytest.approx(100 * np.subtract(sifdal, baseline))


def test_arms_scored_on_other_frames_are_not_subtracted(tmp_path):
    evidence = fake_store(tmp_path, "altitude-shift", seeds=2)
    frames = fake_frames(tmp_path, "ab")[:24]
    for run in evidence.all_runs[4:]:
        fake_run(run, run.config, Dataset("synthetic", ("car", "person"), frames, "fake"), 0.7)
    with house_style("gains"):
        panels = [draw()[0].axes[0] for draw in KINDS["gains"].plan(Sources(evidence.store)).values()]
    assert [(axes.get_title()[-3:], axes.get_yticklabels()[0].get_text()) for axes in panels] == [
        ("384", "sifdal, low to high"),
        ("192", "sifdal, high to low"),
    ]


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    write_records(fake_store(tmp_path_factory.mktemp("whole"), "beyond", seeds=2).store, folder)
    return Store(folder)


def test_probes_and_curves_show_every_arm(records):
    sources = Sources(records)
    arms = sources.lineups[0].arms
    read = drawn(sources, "probes")[0].axes[0]
    for line, field in zip(read.lines, ("whole", "related", "invariant"), strict=True):
        means = [np.mean([getattr(run.invariance, field) for run in arm.runs]) for arm in arms]
        assert line.get_xdata() == pytest.approx(100 * np.array(means))
    figure, caption = drawn(sources, "curves")
    assert [len(axes.collections) for axes in figure.axes] == [8, 8, 6, 6]
    assert len({line.get_color() for line in figure.axes[0].lines}) == 8
    assert "The levels of sifdal-free come from the sizes" in caption


def test_records_give_what_needs_no_detections_and_one_reason_for_the_rest(records, monkeypatch):
    monkeypatch.setattr("reports.figures.gallery.save", lambda *_: None)
    notices = [(one.name.split("_")[0], one.problem) for one in draw_figures(records, study="beyond")]
    assert [kind for kind, problem in notices if not problem] == [
        *("figure7", "forest", "gains", "curves", "probes", "altitude-size", "cost")
    ]
    slim = {kind: problem for kind, problem in notices if "--records" in problem}
    assert len(set(slim.values())) == 1 and list(slim) == [
        *("figure3", "figure5", "figure6", "figure-s1", "figure-s2", "figure-s4"),
        *("precision-recall", "confusion", "errors"),
    ]


def test_one_study_is_drawn_alone_under_names_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr("reports.figures.gallery.save", lambda *_: None)
    store = fake_store(tmp_path, "table3", seeds=1).store
    fake_store(tmp_path, "table1", seeds=1, detectors=["yolov7-l", "retinanet-r50"])
    kinds = ["figure7", "forest", "errors"]
    alone, every = (
        [one.name for one in draw_figures(store, kinds, study=study)] for study in ("components", "")
    )
    assert [name.split("_")[:2] for name in alone] == [[kind, "table3"] for kind in kinds]
    assert set(alone) & set(every) == {"errors_table3_quick_synthetic"}
    with pytest.raises(UserError, match="table1"):
        list(draw_figures(store, study="table4"))
