import json
import shutil
from dataclasses import replace

import pandas
import pytest
import torch
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bench.launching.launch import launch, run_once, settle_stale
from bench.runs import execute, provenance
from bench.runs.progress import Display, Meter
from bench.runs.store import Run, Store
from bench.scoring.files.reading import read_run
from bench.scoring.protocols import score
from bench.training import loop
from bench.training.checkpoints import checkpoints, digest_of
from detectors.errors import UserError
from tests.tiny import tiny_config

QUIET = Display(Console(quiet=True))


@pytest.fixture
def copied(first, tmp_path):
    shutil.copytree(first.folder, tmp_path / "runs" / first.folder.name)
    return Store(tmp_path)


def test_a_run_opens_whole_without_its_data(first, job):
    run = Run.open(first.folder)
    truth, predictions = read_run(run.folder)
    assert run.config == job.config
    assert score(truth.frames, truth.classes, predictions) == run.result.scores
    assert digest_of(run.load_model().state_dict()) == run.result.weights_sha256
    assert run.result.updates == 6 and not checkpoints(run.folder)


def test_a_second_call_trains_nothing(job, copied, monkeypatch):
    monkeypatch.setattr(execute, "execute", lambda *arguments: pytest.fail("trained again"))
    assert run_once(job, copied, QUIET, "").finished


def test_an_interrupted_run_goes_on_to_the_same_weights_and_curves(job, first, tmp_path, monkeypatch):
    reached = []

    def reach(self, done, figures):
        reached.append(done)
        if len(reached) == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Meter, "reach", reach)
    with pytest.raises(KeyboardInterrupt):
        run_once(job, Store(tmp_path), QUIET, "")
    run = run_once(job, Store(tmp_path), QUIET, "")
    assert reached == list(range(1, 11))
    assert run.result.weights_sha256 == first.result.weights_sha256
    assert run.curves.read_text() == first.curves.read_text()


def test_tensorboard_gets_the_curves_and_changes_nothing(job, first, tmp_path):
    run = run_once(job, Store(tmp_path), replace(QUIET, tensorboard=True), "")
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload().Scalars("loss")
    assert [event.value for event in events] == pytest.approx(pandas.read_csv(run.curves)["loss"].tolist())
    assert run.result.weights_sha256 == first.result.weights_sha256


def test_a_run_by_other_code_is_neither_mixed_in_nor_thrown_away(job, copied):
    run = copied.run(job.config)
    run.write("provenance.json", run.provenance | {"code_digest": "other"})
    with pytest.raises(UserError, match=r"--keep.*--retrain"):
        settle_stale([job], copied, "stop")
    settle_stale([job], copied, "keep")
    assert run.finished
    settle_stale([job], copied, "retrain")
    assert not run.finished and Run(copied.root / "superseded" / run.folder.name / "1").finished


def test_comments_docstrings_and_layout_are_not_other_code(tmp_path):
    sources = [
        "def f(x):\n    return x + 1\n",
        '"""A."""\ndef f(x):\n  """B."""\n  return (x+1)  # C\n',
        "def f(x):\n    return x + 2\n",
    ]
    for number, source in enumerate(sources):
        (tmp_path / f"{number}.py").write_text(source)
    plain, commented, other = (provenance.outline(tmp_path / f"{number}.py")[0] for number in range(3))
    assert plain == commented != other


def test_the_code_digest_covers_the_detectors_own_code_and_no_others():
    files = {file.relative_to(provenance.ROOT).as_posix() for file in provenance.training_code("yolov7-l")}
    assert {
        "detectors/yolov7/assignment.py",
        "detectors/plugins/sifd.py",
        "bench/training/optimizers.py",
    } <= files
    assert not [file for file in files if file.startswith(("reports", "detectors/rtdetr", "detectors/czdet"))]


def test_a_later_format_is_refused_by_name(job, copied):
    path = copied.run(job.config).folder / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="later release"):
        _ = copied.run(job.config).result


@pytest.mark.parametrize(
    ("error", "remedy"),
    [(torch.OutOfMemoryError(), "--set accumulate="), (OSError(28, "No space left"), "disk is full")],
)
def test_a_lack_of_memory_or_disk_fails_the_run_with_its_remedy(job, tmp_path, monkeypatch, error, remedy):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(execute, "fit", fail)
    assert remedy in launch([job], Store(tmp_path), QUIET)[job.config.folder_name]


def test_the_id_follows_the_content_of_data_and_weights_not_their_paths(few_flights, tmp_path):
    for name, content in (("a", b"same"), ("b", b"same"), ("c", b"other")):
        (tmp_path / name).write_bytes(content)
    a, b, c = (tiny_config(few_flights, pretrained=str(tmp_path / name)).id for name in "abc")
    assert a == b != c
    assert tiny_config(few_flights).id != tiny_config(replace(few_flights, digest="edited")).id


def test_a_baseline_is_one_run_whatever_sifdals_weights(few_flights):
    assert tiny_config(few_flights, "baseline", lambda1=0.7).id == tiny_config(few_flights, "baseline").id
    assert tiny_config(few_flights, lambda1="0.3").id == tiny_config(few_flights).id
    assert tiny_config(few_flights, "split-only", lambda1=0.7).method.lambda1 == 0
