import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.scoring.files import reading
from bench.scoring.files.reading import read_predictions, read_run, read_truth
from bench.scoring.files.truth import Truth
from bench.scoring.protocols import PROTOCOLS, score
from detectors.errors import UserError
from tests.bench.scoring.cases import CLASSES, frame, pycocotools_stats, random_case, three, write_run

FIRST, SECOND = [0, 0, 10, 10], [20, 0, 10, 10]


def box(bbox, image=7, category=5, **more):
    return {"image_id": image, "category_id": category, "bbox": bbox} | more


TRUTH = {
    "info": {},
    "images": [{"id": 7, "file_name": "é.jpg"}, {"id": 0, "file_name": "b.jpg"}],
    "categories": [{"id": 9, "name": "bus"}, {"id": 5, "name": "car"}],
    "annotations": [box(FIRST, id=0), box(SECOND, id=1)],
}
PERFECT = [box(FIRST, score=0.9), box(SECOND, score=0.8)]


def score_files(folder, truth=TRUTH, results=PERFECT, protocol="aerial", encoding="utf-8"):
    for name, content in (("truth.json", truth), ("predictions.json", results)):
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        (folder / name).write_text(text, encoding=encoding)
    truth, found = read_run(folder)
    return score(truth.frames, truth.classes, found, protocol)


@given(st.integers(0, 10**6))
def test_a_run_reads_back_bit_for_bit(tmp_path_factory, seed):
    frames, found = random_case(seed, images=4, whole=False)
    frames.append(frame([[900.1, 1e-5, 3999.9, 0.3]], name='no telemetry "é".jpg'))
    folder = tmp_path_factory.mktemp("run")
    write_run(folder, frames, found)
    truth, read = read_run(folder)
    assert truth.classes == CLASSES
    for before, after in [(found, read), *zip(frames, truth.frames, strict=True)]:
        for name, column in vars(before).items():
            np.testing.assert_array_equal(getattr(after, name), column)
    for protocol in PROTOCOLS:
        assert score(truth.frames, CLASSES, read, protocol) == score(frames, CLASSES, found, protocol)


@pytest.mark.parametrize("protocol", ["aerial", "coco", "voc", "visdrone"])
def test_annotation_id_zero_counts(tmp_path, protocol):
    assert score_files(tmp_path, protocol=protocol).ap50_by_class == {"car": pytest.approx(1)}


def test_a_crowd_excuses_its_own_class_alone(tmp_path):
    crowd = [100, 100, 50, 50]
    listed = [box(FIRST), box(SECOND, category=9), box(crowd, iscrowd=1)]
    truth = TRUTH | {
        "annotations": [{"id": n, "area": 100, "iscrowd": 0} | b for n, b in enumerate(listed, 1)]
    }
    results = [
        box(crowd, score=0.9),
        box(crowd, category=9, score=0.9),
        *(b | {"score": 0.5} for b in listed[:2]),
    ]
    scores = score_files(tmp_path, truth, results, "coco")
    assert scores.ap50_by_class == pytest.approx({"car": 1, "bus": 0.5})
    assert three(scores) == pytest.approx(
        pycocotools_stats(tmp_path / "truth.json", tmp_path / "predictions.json")[:3]
    )


def test_a_files_numbers_are_not_rounded_to_float32(tmp_path):
    truth = TRUTH | {"annotations": [box([3000, 0, 10, 10])]}
    assert score_files(tmp_path, truth, [box([3000, 0, 20.00001, 10], score=1)]).ap50 == 0


@pytest.mark.parametrize("altitude", [None, float("nan"), "n/a"])
def test_an_unusable_altitude_is_no_altitude(tmp_path, altitude):
    assert score_files(tmp_path, TRUTH | {"images": [{"id": 7, "altitude": altitude}]}).ap == 1
    assert read_truth(tmp_path / "truth.json").frames[0].altitude is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    assert score_files(tmp_path, encoding=encoding).ap == pytest.approx(1)


def test_ids_as_text_or_floats_and_a_twin_category(tmp_path):
    truth = TRUTH | {"categories": [{"id": 0, "name": "car"}, {"id": 5, "name": "car"}]}
    results = [box(FIRST, "7", 5.0, score=0.9), box(SECOND, 7.0, "5", score=1)]
    assert score_files(tmp_path, truth, results).ap50_by_class == {"car (id 5)": pytest.approx(1)}


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([*PERFECT, box(FIRST, image=8, score=1)], r"predictions.json at \[2\]: the image_id 8 is not in"),
        ([box(FIRST, category=0, score=1)], r"category_id 0 is not in the truth .* 5, 9"),
        ([*PERFECT, box(FIRST, score=float("nan"))], r"at \[2\].score: .*finite"),
        ([box([0, 0, -1, 5], score=1)], r"at \[0\].bbox\[2\]"),
        ([box([0, 0, 1e300, 5], score=1)], r"at \[0\].bbox\[2\]"),
        ([box(FIRST)], r"at \[0\].score: Field required"),
        (TRUTH, "should be a COCO results file"),
        ('[{"image_id": 7,', "line 1 column 16"),
        ("", "Invalid JSON"),
    ],
)
def test_a_bad_results_file_is_named_with_the_place(tmp_path, results, message):
    with pytest.raises(UserError, match=message):
        score_files(tmp_path, results=results)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (PERFECT, "should be a COCO truth file"),
        (TRUTH | {"images": [{"id": 7}, {"id": 7}]}, "2 images have the id 7"),
        (TRUTH | {"annotations": [box(FIRST, image=3)]}, r"annotations\[0\]: the image_id 3"),
        ({"images": [], "categories": []}, "annotations: Field required"),
    ],
)
def test_a_bad_truth_file_is_named_with_the_place(tmp_path, truth, message):
    with pytest.raises(UserError, match=message):
        score_files(tmp_path, truth)


def test_missing_oversized_and_misencoded_files(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"Cannot read .*absent\.json"):
        read_truth(tmp_path / "absent.json")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        score_files(tmp_path, encoding="cp1252")
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 10)
    with pytest.raises(UserError, match="is larger than"):
        score_files(tmp_path)


def test_a_datasets_images_go_by_any_name_that_is_unambiguous(tmp_path):
    names = ("one/x.jpg", "two/x.jpg", "two/0042.jpg")
    truth = Truth.by_name(
        [replace(frame([], name=name), image=Path("/data", name)) for name in names], CLASSES
    )
    path = tmp_path / "results.json"
    ids = [("two/x.jpg", 1), ("0042.jpg", "boat"), ("0042", 2), (42, 3)]
    path.write_text(json.dumps([box(FIRST, *pair, score=1) for pair in ids]))
    found = read_predictions(path, truth)
    assert (found.frame.tolist(), found.labels.tolist()) == ([1, 2, 2, 2], [0, 2, 1, 2])
    path.write_text(json.dumps([box(FIRST, "x.jpg", 1, score=1)]))
    with pytest.raises(UserError, match="images go by name"):
        read_predictions(path, truth)
