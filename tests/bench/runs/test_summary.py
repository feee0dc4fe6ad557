import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from bench.runs.store import Run, Store
from bench.runs.summary import lasting_digest, summarise
from bench.scoring.breakdown import breakdown
from bench.scoring.files.reading import read_run
from bench.scoring.protocols import match
from bench.scoring.resampling import draw_flights, resampled
from detectors.errors import UserError
from tests.fakes import fake_store


@pytest.fixture
def run(tmp_path):
    return fake_store(tmp_path, "table3", seeds=1).all_runs[0]


def test_it_holds_what_the_predictions_give(run):
    summary, (truth, predictions) = summarise(run), read_run(run.folder)
    matches, kept = match(truth.frames, truth.classes, predictions), summary.resampled["all"]
    for metric in ("ap", "ap50", "ap75"):
        assert kept.scores[metric] == pytest.approx(getattr(run.result.scores, metric))
        expected = resampled(matches, metric, draw_flights(matches))
        assert kept.on_draws(metric) == pytest.approx(expected, abs=1e-5)
    small = breakdown(truth.frames, truth.classes, predictions).by_size["small"]
    assert summary.by_size["small"].ap == pytest.approx(small.ap, abs=1e-6)
    assert summary.resampled["small"].scores["ap"] == small.ap
    assert sum(part.objects for part in summary.by_size_and_class["small"].values()) == small.objects


def test_once_stored_it_needs_no_predictions(run):
    first = summarise(run)
    (run.folder / "predictions.json").unlink()
    assert summarise(run) == first
    run.summary_file("aerial").unlink()
    with pytest.raises(UserError, match=r"has no predictions\.json"):
        summarise(run)


def test_a_run_copied_over_it_is_summed_up_again(run):
    summarise(run)
    (run.folder / "predictions.json").write_text("[]")
    run.write("result.json", replace(run.result, weights_sha256="other"))
    assert summarise(Run(run.folder)).resampled["all"].scores["ap"] == 0


def test_a_folder_that_cannot_be_written_to_still_gives_it(run, monkeypatch):
    def refuse(path, content):
        raise PermissionError(path)

    monkeypatch.setattr("bench.runs.summary.write_compact", refuse)
    assert summarise(run).by_size and not run.summary_file("aerial").exists()


def test_the_digest_of_a_truth_is_for_ever_and_tells_test_sets_apart(tmp_path):
    (run,) = Store(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "old")).finished()
    assert summarise(run).resampled["all"].truth == "93e408310dd40a70"
    truth = read_run(run.folder)[0]
    first, *rest = truth.frames
    changes = [{}, {"name": "x"}, {"flight": "x"}, {"boxes": first.boxes + 1}, {"labels": first.labels + 1}]
    others = [replace(truth, frames=(replace(first, **change), *rest)) for change in changes]
    assert len(set(map(lasting_digest, others))) == len(changes)
