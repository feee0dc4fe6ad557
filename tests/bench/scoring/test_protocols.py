import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.scoring.files.reading import read_predictions, read_truth
from bench.scoring.geometry import share_inside
from bench.scoring.precision import curve, mean_curve, value
from bench.scoring.protocols import PROTOCOLS, match, score
from bench.scoring.records import METRICS
from detectors.errors import UserError
from tests.bench.scoring.cases import (
    CLASSES,
    detections,
    frame,
    pycocotools_stats,
    random_case,
    row,
    three,
    write_run,
)

every_protocol = pytest.mark.parametrize("protocol", ["aerial", "coco", "voc", "visdrone"])
seeds = st.integers(0, 10**6)
CAR = ("car",)
FAR = [500, 500, 510, 510]


def exactly(expected):
    return pytest.approx(expected, abs=1e-12)


@given(seeds, st.booleans())
def test_random_cases_equal_pycocotools(tmp_path_factory, seed, whole):
    frames, found = random_case(seed, whole=whole)
    expected = pycocotools_stats(*write_run(tmp_path_factory.mktemp("run"), frames, found))[:3]
    assert three(score(frames, CLASSES, found, "coco")) == exactly(expected)
    assert three(score(frames, CLASSES, found, "aerial")) == exactly(expected)


def test_real_detections_equal_pycocotools(real_labels):
    folder = real_labels / "seadronessee"
    results = folder / "result_all_classes.json"
    truth = read_truth(folder / "instances_val.json")
    found = read_predictions(results, truth)
    assert len(found.scores) == 9458
    expected = pycocotools_stats(folder / "instances_val_iscrowd.json", results)[:3]
    assert three(score(truth.frames, truth.classes, found, "coco")) == exactly(expected)


def test_coco_can_run_on_pycocotools_itself():
    frames, found = random_case(1)
    assert three(score(frames, CLASSES, found, "coco", pycocotools=True)) == exactly(
        three(score(frames, CLASSES, found, "coco"))
    )
    assert score(frames, CLASSES, detections([]), "coco", pycocotools=True).ap == 0
    with pytest.raises(UserError, match="--protocol coco"):
        score(frames, CLASSES, found, "voc", pycocotools=True)


@every_protocol
@given(seed=seeds)
def test_matches_give_the_same_scores(protocol, seed):
    frames, found = random_case(seed, images=5)
    frames.append(frame([FAR], name="outside every region"))
    matches = match(frames, CLASSES, found, protocol)
    assert [value(matches, metric) for metric in METRICS] == exactly(
        three(score(frames, CLASSES, found, protocol))
    )


def test_only_coco_caps_a_dense_image_and_it_says_so():
    frames, found = [frame(row(200))], detections(row(200))
    aerial, coco = score(frames, CAR, found), score(frames, CAR, found, "coco")
    assert (aerial.protocol, aerial.ap, aerial.notes) == ("aerial", exactly(1), ())
    assert coco.ap == exactly(51 / 101) == score(frames, CAR, found, "coco", pycocotools=True).ap
    assert "best 100" in coco.notes[0]


def test_cocos_cap_is_for_each_class():
    labels = [0] * 100 + [1] * 100
    assert score(
        [frame(row(200), labels)], CLASSES, detections(row(200), labels=labels), "coco"
    ).ap == exactly(1)


@every_protocol
def test_detections_in_an_ignore_region_cost_nothing(protocol):
    frames = [frame(row(2), [0, 1], ignore=[[400, 400, 600, 600]])]
    found = detections([FAR, FAR, FAR, *row(2)], labels=[0, 0, 1, 0, 1])
    assert score(frames, CLASSES, found, protocol).ap == exactly(1)


@pytest.mark.parametrize(("protocol", "expected"), [("coco", 51 / 101), ("voc", 0.5), ("visdrone", 0.5)])
def test_one_of_two_boxes_found(protocol, expected):
    scores = score([frame(row(2))], CAR, detections(row(1)), protocol)
    assert (scores.protocol, scores.ap50) == (protocol, exactly(expected))


@every_protocol
def test_no_detections_score_zero(protocol):
    assert three(score([frame(row(2))], CAR, detections([]), protocol)) == [0, 0, 0]
    assert value(match([frame(row(2))], CAR, detections([]), protocol), "ap") == 0


@every_protocol
def test_a_class_without_objects_is_left_out_and_named(protocol):
    scores = score([frame(row(1), [2])], CLASSES, detections([FAR, *row(1)], labels=[1, 2]), protocol)
    assert scores.ap == exactly(1)
    assert scores.ap50_by_class == {"boat": exactly(1)}
    assert "car, bus" in scores.notes[0]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (detections(row(2), frames=[0, 7]), "Detection 1 is on image 7"),
        (detections(row(2), frames=[-1, 0]), "Detection 0 is on image -1"),
        (detections(row(2), labels=[0, 3]), "Detection 1 has class 3"),
        (detections(row(2), scores=[0.5, np.nan]), "Detection 1 has the score nan"),
        (detections([[0, 0, np.inf, 5]]), "not finite"),
        (detections([[9, 0, 3, 5]]), "corners are swapped"),
    ],
)
def test_a_bad_detection_is_named(found, message):
    with pytest.raises(UserError, match=message):
        score([frame(row(2))], CLASSES, found)


def test_nothing_to_find_and_unknown_protocols_are_errors():
    with pytest.raises(UserError, match="holds an object"):
        score([frame([])], CAR, detections(row(1)))
    with pytest.raises(UserError, match="Did you mean 'visdrone'"):
        PROTOCOLS["visdron"]


@every_protocol
def test_three_images_on_two_ranks_score_as_on_one(protocol):
    frames, found = random_case(3, images=3)
    gathered = found.take(np.argsort(found.frame % 2, kind="stable"))
    assert score(frames, CLASSES, gathered, protocol) == score(frames, CLASSES, found, protocol)
    with pytest.raises(UserError, match=r"'0\.jpg' is listed 2 times"):
        score([*frames, frames[0]], CLASSES, found, protocol)


def test_voc_by_hand():
    # Hit, false, false, hit, hit among four objects: the envelope of precision is 1, 3/5, 3/5.
    first, second, third, _ = boxes = row(4)
    found = detections([first, FAR, first, second, third])
    assert score([frame(boxes)], CAR, found, "voc").ap50 == exactly((1 + 0.6 + 0.6) / 4)
    matches = match([frame(boxes)], CAR, found, "voc")
    recall, precision = curve(matches, 0)
    assert (recall.tolist(), precision.tolist()) == ([0.25, 0.5, 0.75], [1, 0.6, 0.6])
    assert mean_curve(matches).tolist() == [1] * 26 + [0.6] * 50 + [0] * 25


def test_voc_gives_no_second_choice_where_coco_does():
    # The second detection overlaps the taken box by 9/11 and the free one by 8/12.
    frames = [frame([[0, 0, 10, 10], [3, 0, 13, 10]])]
    found = detections([[0, 0, 10, 10], [1, 0, 11, 10]])
    assert score(frames, CAR, found, "voc").ap50 == exactly(0.5)
    assert score(frames, CAR, found, "coco").ap50 == exactly(1)
    assert score(frames, CAR, found, "visdrone").ap50 == exactly(1)


@every_protocol
def test_ap_averages_ten_thresholds(protocol):
    # An IoU of 0.72 passes five of them.
    scores = score([frame([[0, 0, 100, 100]])], CAR, detections([[0, 0, 100, 72]]), protocol)
    assert three(scores) == exactly([0.5, 1, 0])


def test_visdrone_weights_a_class_by_the_images_that_hold_it():
    frames = [frame(row(2), [0, 1]), frame(row(1), name="b"), frame(row(1), name="c")]
    cars = detections(row(1) * 3, frames=[0, 1, 2])
    assert score(frames, CLASSES, cars, "visdrone").ap == exactly(3 / 4)
    assert score(frames, CLASSES, cars, "voc").ap == exactly(1 / 2)


def test_visdrone_drops_boxes_half_inside_the_union_of_regions():
    # Each region covers 30% of the box at 500, and of the one at 520.
    regions = [[500, 500, 530, 503], [500, 507, 530, 510]]
    frames = [frame([*row(1), FAR], ignore=regions)]
    found = detections([[520, 500, 530, 510], *row(1)])
    assert score(frames, CAR, found, "visdrone").ap == exactly(1)
    assert score(frames, CAR, found, "voc").ap == exactly(0.25)
    overlapping = [replace(frames[0], ignore=np.float32([regions[0]] * 2))]
    assert score(overlapping, CAR, found, "visdrone").ap == exactly(0.25)


def test_visdrone_keeps_500_detections_over_all_classes():
    boxes, labels = row(250) + row(250, 20) + row(100, 40), [0] * 400 + [1] * 200
    scores = score([frame(boxes, labels)], CLASSES[:2], detections(boxes, labels=labels), "visdrone")
    assert scores.ap50_by_class == {"car": exactly(1), "bus": exactly(0.5)}
    assert "cut 100" in scores.notes[0]


@given(seeds)
def test_share_inside_equals_counting_pixels(seed):
    random = np.random.default_rng(seed)
    corners = random.integers(0, 20, (9, 2))
    boxes = np.hstack([corners, corners + random.integers(1, 15, (9, 2))])
    covered = np.zeros((40, 40))
    for left, top, right, bottom in boxes[:4]:
        covered[top:bottom, left:right] = 1
    expected = [covered[top:bottom, left:right].mean() for left, top, right, bottom in boxes[4:]]
    assert share_inside(boxes[4:], boxes[:4]) == exactly(expected)


def test_scoring_and_statistics_import_no_torch():
    code = "import sys, ablations.statistics, bench.scoring.files.reading; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
