"""A detector and a format from the user's own file, through every command."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bench.data.formats import FORMATS
from detectors.catalog import DETECTORS
from detectors.errors import UserError
from detectors.registry import PLUGIN_PREFIX
from sifdal.cli import app
from tests.tiny import FEW_FLIGHTS

OWN = ["--import", Path(__file__).with_name("own.py")]


def sifdal(*words):
    """As a new process would: it keeps nothing that a user's file registers."""
    with pytest.MonkeyPatch.context() as patch:
        for registry in (DETECTORS, FORMATS):
            patch.setattr(registry, "_entries", {name: registry[name] for name in registry})
        try:
            return CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
        finally:
            for name in [name for name in sys.modules if name.startswith(PLUGIN_PREFIX)]:
                del sys.modules[name]


def answer(*words):
    return json.loads(sifdal(*words).stdout)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """In bfloat16, as on a GPU, though the user's code knows nothing of it."""
    out = tmp_path_factory.mktemp("results")
    options = ["--detector=centres", "--dataset", FEW_FLIGHTS, "--set=precision=bfloat16", "--out", out]
    sifdal("reproduce", "table1", *options, *OWN)
    return out


@pytest.fixture
def run(out):
    return next(out.glob("runs/centres_sifdal_*"))


def test_the_stored_commands_name_the_file(out, run):
    experiment = json.loads(next(out.glob("experiments/*.json")).read_bytes())
    assert answer(*shlex.split(experiment["command"])[1:])["cached"] == 2
    assert answer(*shlex.split(experiment["cells"][1]["command"])[1:])["run"] == str(run)


def test_figures_show_the_levels_that_it_has(out):
    drawn = answer("figures", "--out", out, "--only=figure3", "--only=figure6", *OWN)
    assert len(drawn["figures"]) == 2 and not drawn["missing"]


def test_a_results_folder_never_has_its_python_run_unasked(out):
    (problem,) = answer("figures", "--out", out, "--only=figure3")["missing"].values()
    assert "--import FILE.py" in problem


def test_its_run_predicts_exports_and_gives_heatmaps(run, few_flights, tmp_path):
    image = few_flights.frames[0].image
    with pytest.raises(UserError, match=r"'centres' is not built in.*--import"):
        sifdal("predict", run, image, "--out", tmp_path)
    assert answer("predict", run, image, "--out", tmp_path, *OWN)["detections"] == 20
    assert Path(answer("heatmap", run, image, "--out", tmp_path, *OWN)["heatmaps"][0]).is_file()
    assert answer("export", run, "--to", tmp_path / "own.onnx", *OWN)["compared"] == 40


def test_it_is_listed_and_counted():
    assert "centres" in answer("list", *OWN)["detectors"]
    cost = answer("flops", "centres", "--classes", 2, "--size", 32, *OWN)
    assert cost["flops"] == 2 * 4 * 4 * (3 * 8 * 8 * 16 + 16 * 2)


def test_the_format_is_inspected_and_scored(few_flights, tmp_path):
    for frame in few_flights.frames[:2]:
        shutil.copy(frame.image, tmp_path)
    assert answer("data", "inspect", f"one-car={tmp_path}", "--no-pictures", *OWN)["boxes"] == 2
    found = {"image_id": few_flights.frames[0].image.name, "category_id": 1, "bbox": [10, 10, 40, 30]}
    (results := tmp_path / "found.json").write_text(json.dumps([found | {"score": 1}]))
    scores = answer("score", f"one-car={tmp_path}", results, "--split=all", "--protocol=voc", *OWN)
    assert scores["ap50"] == 0.5


def test_a_missing_file_is_named():
    result = sifdal("list", "--import", "absent.py")
    assert result.exit_code == 2 and "absent.py" in result.stderr
