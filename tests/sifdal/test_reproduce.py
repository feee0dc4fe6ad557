"""The main job and the manual's examples, run as a user would."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch import nn
from typer.testing import CliRunner

import sifdal
from ablations.campaign import Campaign
from ablations.planning import Options
from bench.data.splits import split_dataset
from bench.runs import execute
from bench.runs.store import Store
from sifdal.cli import app
from tests.tiny import FEW_FLIGHTS, TINY, TINY_FLAGS

EXAMPLES = re.findall(
    r"```\w+\n(.*?)```", (Path(__file__).parents[2] / "docs" / "extending.md").read_text(), re.DOTALL
)
SMALL = {"datasets": [FEW_FLIGHTS], "detectors": ["yolov7-tiny"], "settings": TINY}


def command(folder, *words, python=()):
    return subprocess.run(
        [sys.executable, *python, "-m", "sifdal", *words], cwd=folder, capture_output=True, text=True
    )


def answer(folder, *words):
    done = command(folder, *words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    return folder, answer(folder, "reproduce", "table1", *TINY_FLAGS)


def test_the_table_has_both_rows_in_every_format(first):
    folder, result = first
    assert (result["runs"], result["cached"]) == (2, 0)
    assert [(row["detector"], row["variant"]) for row in result["rows"]] == [
        ("yolov7-tiny", "baseline"),
        ("yolov7-tiny", "sifdal"),
    ]
    markdown = next(folder.glob("results/report/table1_*.md"))
    for suffix in (".md", ".tex", ".csv"):
        text = markdown.with_suffix(suffix).read_text()
        assert f"{100 * result['rows'][1]['ap50']:.2f}" in text


def test_a_second_call_trains_nothing_and_does_not_even_import_torch(first):
    folder, result = first
    done = command(folder, "reproduce", "table1", *TINY_FLAGS, "--json", python=["-X", "importtime"])
    assert json.loads(done.stdout) == result | {"cached": 2}
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


def test_a_cells_command_gives_the_same_weights_in_another_process_and_folder(first):
    folder, _ = first
    cell = json.loads(next(folder.glob("results/experiments/table1_*.json")).read_text())["cells"][1]
    again = answer(folder, *shlex.split(cell["command"])[1:], "--out", "elsewhere")
    assert again["run"] == str(Path("elsewhere") / cell["folder"])
    assert (
        again["weights_sha256"] == sifdal.Run.open(folder / "results" / cell["folder"]).result.weights_sha256
    )


def test_a_dry_run_estimates_what_is_missing_and_stores_nothing(first):
    folder, _ = first
    before = sorted(folder.rglob("*"))
    result = answer(folder, "reproduce", "location", *TINY_FLAGS, "--dry-run")
    assert (result["runs"], result["cached"]) == (4, 2) and result["seconds"] > 0 and result["bytes"] > 10**5
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "gpus", "threads", "seconds"),
    [
        ([], 0, 4, 160),
        (["--jobs=2"], 0, 2, 80),
        (["--jobs=9"], 0, 1, 70),  # no sooner than the longest run
        (["--jobs=4"], 1, 1, 160),
        (["--jobs=4"], 2, 1, 80),
        (["--jobs=2", "--slurm=time=60"], 0, 4, 160),
    ],
)
def test_a_dry_run_allows_for_runs_at_once(tmp_path, monkeypatch, options, gpus, threads, seconds):
    counts = [4]
    monkeypatch.setattr(torch, "get_num_threads", lambda: counts[-1])
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr("shutil.which", str)  # finds sbatch
    monkeypatch.setattr("bench.launching.launch.estimates", lambda jobs: [(70, 1), *[(30, 1)] * 3])
    words = ["reproduce", "location", *TINY_FLAGS, *options, "--dry-run", "--json", f"--out={tmp_path}"]
    assert json.loads(CliRunner().invoke(app, words).stdout)["seconds"] == seconds
    assert counts == [4, threads, 4]


def test_the_manuals_own_variant_gets_a_table_and_a_claim(first):
    folder, _ = first
    (folder / "idea.py").write_text(EXAMPLES[0])
    (folder / "idea.toml").write_text(EXAMPLES[1])
    result = answer(folder, *EXAMPLES[2].split()[1:], *TINY_FLAGS, "--seeds", "1")
    assert (result["runs"], result["cached"]) == (2, 1)
    assert [claim["name"] for claim in result["claims"]] == ["Two levels beat one"]
    assert sifdal.Run.open(folder / result["rows"][1]["runs"][0]).load_model().method.levels == (3, 4)


def test_the_manuals_loop_teaches_a_users_model_the_height_level():
    torch.manual_seed(0)
    levels = torch.arange(12) % 3
    images = 0.1 * torch.randn(12, 3, 4, 4) + torch.eye(3)[levels, :, None, None]
    names = {
        "torch": torch,
        "backbone": nn.Sequential(nn.Conv2d(3, 64, 1), nn.BatchNorm2d(64)),
        "head": nn.Conv2d(32, 3, 1),
        "detection_loss": nn.functional.mse_loss,
        "batches": [(images, images, levels)] * 160,
    }
    exec(EXAMPLES[3], names)
    assert torch.equal(names["sifd"].height_logits(names["pooled"]).argmax(1), levels)


def test_a_failed_run_marks_its_cell_and_leaves_the_others_whole(tmp_path, monkeypatch):
    def fit(trainer, *arguments, real=execute.fit):
        if trainer.config.variant == "sifd":
            raise sifdal.RunError("The loss is not finite.")
        return real(trainer, *arguments)

    monkeypatch.setattr(execute, "fit", fit)
    (evidence,) = sifdal.reproduce("components", out=tmp_path, **SMALL)
    assert [(cell.row.arm, cell.problem) for cell in evidence.missing] == [
        ("sifd", "The loss is not finite.")
    ]
    assert [0 <= run.invariance.related <= 1 for run in evidence.all_runs] == [True, True]
    assert "failed" in next(tmp_path.glob("report/table3_*.md")).read_text()


def test_a_missing_dataset_fails_its_own_cells_and_the_exit_status_says_so(first):
    done = command(first[0], "reproduce", "table1", *TINY_FLAGS, "--dataset", "hit-uav=absent", "--json")
    assert done.returncode == 1 and "absent does not exist" in done.stderr
    assert [row["ap50"] is None for row in json.loads(done.stdout)["rows"]] == [False, True, False, True]


def test_data_without_altitude_stops_sifdal_before_anything_trains(few_flights, tmp_path, monkeypatch):
    grounded = replace(
        few_flights, frames=tuple(replace(frame, altitude=None) for frame in few_flights.frames)
    )
    monkeypatch.setattr("ablations.planning.load_dataset", lambda spec: grounded)
    campaign = Campaign.of(["components"], Options(), Store(tmp_path))
    assert [job.config.variant for job in campaign.todo] == ["baseline"]
    assert "altitudes.csv" in campaign.summary()


def test_predictions_from_another_framework_are_arms_too(tmp_path, few_flights):
    perfect = [
        {
            "image_id": frame.name,
            "category_id": int(label) + 1,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "score": 1,
        }
        for frame in split_dataset(few_flights, "flights").test
        for (x1, y1, x2, y2), label in zip(frame.boxes.tolist(), frame.labels, strict=True)
    ]
    for name, rows in (("all", perfect), ("none", [])):
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    arms = "".join(f'[[arms]]\nname = "{name}"\npredictions = ["{name}.json"]\n' for name in ("all", "none"))
    (tmp_path / "theirs.toml").write_text(arms + '[[claims]]\nbetter = "all"\nworse = "none"\n')
    (evidence,) = sifdal.reproduce(tmp_path / "theirs.toml", datasets=[FEW_FLIGHTS], out=tmp_path)
    assert evidence.claims[0].finding.effect == pytest.approx(1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("reproduce tabel1", "Did you mean 'table1'"),
        ("reproduce table1 --profile smal", "Did you mean 'small'"),
        ("reproduce table1 --seeds 0", "--seeds"),
        ("reproduce table3 --dataset hit-uav=absent", "absent does not exist"),
        ("train --detector yolov7-l --set epoch=3", "Did you mean 'epochs'"),
        ("train --detector czdet --variant sifdal", "cannot split P3 of czdet"),
    ],
)
def test_a_mistake_exits_2_with_one_message(tmp_path, words, message):
    done = command(tmp_path, *words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and len(done.stderr.splitlines()) == 1


def test_list_names_every_kind(tmp_path):
    names = answer(tmp_path, "list")
    assert list(names) == ["detectors", "variants", "datasets", "studies"]
    assert {"table1", "location", "lambda-grid"} <= set(names["studies"])


@pytest.mark.parametrize("name", sifdal.__all__)
def test_every_public_name_resolves(name):
    assert getattr(sifdal, name).__module__.partition(".")[0] in ("bench", "detectors", "reports", "sifdal")
