"""DOTA's result files and label folders."""

import numpy as np
import pytest

from bench.scoring.files.dota import check_names, read_label_folder, read_results, result_files, write_results
from bench.scoring.files.truth import Truth
from bench.scoring.protocols import score
from detectors.errors import UserError
from tests.bench.scoring.cases import CLASSES, detections, frame, oriented_case, oriented_detections

LINE = "P1 0.5 0 1 1 0 9 8 8 9"
TRUTH = Truth.by_name([frame([], name="val/P1.png")], ("small vehicle", "../ship"))


def read(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return read_results(result_files(folder), TRUTH)


def test_the_form_of_each_task(tmp_path):
    for found in (
        oriented_detections([0, 1, 1, 0, 9, 8, 8, 9.1], [0.7]),
        detections([[0, 1, 2, 3]], [0.7], [1]),
    ):
        write_results(tmp_path, TRUTH.frames, TRUTH.classes, found)
    assert {file.relative_to(tmp_path).as_posix(): file.read_text() for file in tmp_path.rglob("*.txt")} == {
        "Task1/Task1_small-vehicle.txt": "P1 0.7 0.0 1.0 1.0 0.0 9.0 8.0 8.0 9.1\n",
        "Task1/Task1_-ship.txt": "",
        "Task2/Task2_small-vehicle.txt": "",
        "Task2/Task2_-ship.txt": "P1 0.7 0.0 1.0 2.0 3.0\n",
    }


def test_labels_and_results_on_disk_score_as_the_development_kit_does(tmp_path):
    frames, found = oriented_case(0)
    for own in frames:
        rows = zip(own.corners.tolist(), own.labels, own.difficult, strict=True)
        lines = [
            f"{' '.join(map(str, corners))} {CLASSES[label]} {int(hard)}" for corners, label, hard in rows
        ]
        (tmp_path / own.name).with_suffix(".txt").write_text("\n".join(["gsd:0.1", *lines]))
    (tmp_path / "empty.txt").touch()
    truth = read_label_folder(tmp_path)
    written = read_results(result_files(write_results(tmp_path, frames, CLASSES, found)), truth)
    scores = score(truth.frames, truth.classes, written, "dota")
    # From voc_eval in DOTA_devkit's dota_evaluation_task1.py, on this case.
    assert [scores.ap50, scores.ap75] == pytest.approx([0.6769423321703631, 0.18226981351981353], abs=1e-12)


@pytest.mark.parametrize(
    "text",
    [f"\ufeff{LINE}\r\n\r\n", LINE.replace(" ", "\t"), LINE.replace(" ", ","), LINE.replace("P1", "P1.png")],
)
def test_results_as_people_save_them(tmp_path, text):
    found = read(tmp_path, {"task1_Small_Vehicle.TXT": text, "Task1_other.txt": "", "notes.txt": "a"})
    assert np.array_equal(found.corners, [[0, 1, 1, 0, 9, 8, 8, 9]])
    assert (found.scores.tolist(), found.labels.tolist(), found.boxes.tolist()) == (
        [0.5],
        [0],
        [[0, 0, 9, 9]],
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"Task1_small-vehicle.txt": f"{LINE}\n{LINE.replace('P1', 'P2')}"},
            "line 2: the image 'P2' is not in",
        ),
        ({"Task1_small-vehicle.txt": LINE.replace("0.5", "nan")}, "line 1: a value is not a finite"),
        ({"Task2_small-vehicle.txt": LINE}, "10 values, and should be: image score xmin"),
        ({"Task2_small-vehicle.txt": "P1 0.5 20 20 5 5"}, "ends before it starts"),
        ({"Task1_plane.txt": LINE}, "no class 'plane', only small vehicle"),
        ({"Task1_plane.txt": "", "Task2_plane.txt": ""}, "both Task1 and Task2"),
    ],
)
def test_bad_results_are_named_with_the_place(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, files)


def test_names_that_the_files_cannot_hold():
    with pytest.raises(UserError, match="'my photo': it holds a space"):
        check_names([frame([], name="my photo.jpg")], CLASSES)
    with pytest.raises(UserError, match="would share one"):
        check_names([], ["Small car", "small_car"])
