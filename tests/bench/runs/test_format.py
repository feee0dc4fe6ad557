"""Format 1 has to open in every later release. Never edit format1/ or these digests: add a migration instead."""

import hashlib
import shutil
from pathlib import Path

import pytest

from ablations.experiment import stored_experiments
from bench.runs.store import Store
from bench.scoring.files.reading import read_run
from bench.scoring.protocols import score
from detectors.catalog import Blueprint
from detectors.model import build_model
from detectors.variants import VARIANTS, Method
from reports.publish import write_report
from tests.tiny import tiny_trainer

STORE = Store(Path(__file__).parent / "format1")
LAYOUTS = {
    ("czdet", "baseline"): "efda53f1f178",
    ("efficientdet-d2", "sifdal"): "0bd573766962",
    ("retinanet-r50", "sifdal"): "b88b00be7307",
    ("rtdetr-r50", "baseline"): "4985264fc21e",
    ("rtdetr-l", "baseline"): "fe34e62e6c59",
    ("yolov7-l", "sifdal"): "3420a56bcf8a",
    ("yolov7-tiny", "sifdal"): "da0645a9625a",
    ("yolov7-tiny", "sifdal-conv"): "1441386b2009",
    ("yolov7-tiny", "sifdal-release"): "246671b16bdd",
}


def layout(state):
    return hashlib.sha256(
        repr(sorted((name, tuple(t.shape)) for name, t in state.items())).encode()
    ).hexdigest()[:12]


def test_a_stored_run_keeps_its_id_and_its_scores():
    (run,) = STORE.finished()
    truth, predictions = read_run(run.folder)
    assert run.config.folder_name == run.folder.name
    assert score(truth.frames, truth.classes, predictions) == run.result.scores
    assert run.shape.classes == truth.classes


def test_a_stored_experiment_still_gives_its_report(tmp_path):
    copy = Store(shutil.copytree(STORE.root, tmp_path / "results"))
    (experiment,) = stored_experiments(copy)
    assert experiment.cells[0].run(copy).finished
    assert f"{100 * copy.finished()[0].result.scores.ap50:.2f}" in write_report(copy).read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(("detector", "variant"), LAYOUTS)
def test_stored_weights_still_fit_their_networks(detector, variant):
    model = build_model(detector, VARIANTS[variant](Method()), Blueprint(4, width=0.25), 3)
    assert layout(model.state_dict()) == LAYOUTS[detector, variant]


def test_stored_checkpoints_still_fit_the_trainer(few_flights):
    trainer = tiny_trainer(few_flights)
    for _ in range(3):
        trainer.step()
    assert layout(trainer.state()) == "1c367b515808"
