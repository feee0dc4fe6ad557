"""The dota protocol, and corners and difficult objects under the others."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.scoring import matching
from bench.scoring.breakdown import breakdown
from bench.scoring.files.reading import read_run
from bench.scoring.precision import value
from bench.scoring.protocols import PROTOCOLS, match, score
from bench.scoring.quadrilaterals import overlaps
from bench.scoring.resampling import draw_flights, resampled
from detectors.errors import UserError
from tests.bench.scoring.cases import (
    CLASSES,
    detections,
    frame,
    oriented_case,
    oriented_detections,
    oriented_frame,
    pycocotools_stats,
    row,
    three,
    turned,
    write_run,
)

CAR = ("car",)
SQUARE = [0, 0, 4, 0, 4, 4, 0, 4]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (turned(0, 0, 10, 5, 31), turned(0, 0, 8, 5, 31), 0.8),  # collinear edges
        (turned(0, 0, 2, 2, 0), turned(0, 0, 2, 2, 45), 2**-0.5),  # they share an octagon
        (turned(0, 0, 10, 2, 45), turned(0, 0, 10, 2, -45), 4 / 36),  # a cross, with one hull
        (SQUARE, [4, 4, 4, 0, 0, 0, 0, 4], 1),  # from another start, the other way round
        (SQUARE, [0, 0, 4, 0, 3, 4, 1, 4], 12 / 16),  # a trapezium
        (SQUARE, [0, 0, 4, 0, 1, 1, 0, 4], 4 / 16),  # a dart
        (SQUARE, [0, 0, 4, 0, 0, 4, 4, 4], 1),  # corners out of order
        (SQUARE, [4, 0, 8, 0, 8, 4, 4, 4], 0),  # a shared edge
        ([0, 0, 1, 1, 2, 2, 3, 3], [0, 0, 1, 1, 2, 2, 3, 3], 0),  # no area
    ],
)
def test_polygon_iou_by_hand(one, other, expected):
    pair = np.array([one, other], float)
    assert overlaps(pair, pair[::-1], np.zeros(2, bool)) == pytest.approx([expected] * 2, abs=1e-12)


@given(st.floats(0, 360), st.floats(0, 4000))
def test_collinear_edges_at_any_angle_and_place(degrees, at):
    long, short = (turned(at, at, width, 5, degrees)[None] for width in (10, 8))
    assert overlaps(long, short, np.zeros(1, bool)) == pytest.approx([0.8], abs=1e-6)


def test_eleven_points_by_hand():
    # Hit, false, false, hit, hit among four: precision is 1 at recalls 0 to 0.2, and 3/5 at 0.3 to 0.7.
    first, second, third, _ = true = [turned(30 * place, 20, 20, 6, 31) for place in range(1, 5)]
    found = oriented_detections([first, turned(30, 20, 20, 6, 121), first, second, third])
    scores = score([oriented_frame(true)], CAR, found, "dota")
    assert (scores.ap50, scores.notes) == (pytest.approx((3 + 5 * 0.6) / 11), ())


def test_an_iou_of_exactly_a_half_is_a_miss_under_dota_alone():
    frames, found = [frame([[0, 0, 10, 10]])], detections([[0, 0, 10, 5]])
    assert [score(frames, CAR, found, protocol).ap50 for protocol in ("dota", "voc")] == [0, 1]


def test_each_protocol_says_when_it_changes_a_shape():
    frames, crossed = [oriented_frame(turned(9, 9, 10, 2, 45))], oriented_detections(turned(9, 9, 10, 2, -45))
    hulls, polygons = (score(frames, CAR, crossed, protocol) for protocol in ("aerial", "dota"))
    assert (hulls.ap, polygons.ap) == (1, 0)
    assert "labels and detections are oriented, and are scored by their upright hulls" in hulls.notes[0]
    upright = score(frames, CAR, detections(frames[0].boxes), "dota")
    assert (upright.ap, upright.notes) == (0, ("The detections are upright, and are scored as rectangles.",))


@pytest.mark.parametrize("protocol", list(PROTOCOLS))
def test_a_difficult_object_may_be_missed_or_found_twice(protocol):
    frames = [frame(row(3), difficult=np.array([True, True, False]))]
    assert score(frames, CAR, detections(row(1) * 2 + row(3)[2:]), protocol).ap == pytest.approx(1)


def test_an_ignore_region_excuses_by_the_polygon_s_share():
    car, inside, outside = turned(9, 9, 8, 4, 10), turned(105, 120, 30, 4, 45), turned(95, 120, 30, 4, 45)
    frames = [oriented_frame(car, ignore=[100, 100, 200, 200])]
    assert score(frames, CAR, oriented_detections([inside, car]), "dota").ap50 == 1
    assert score(frames, CAR, oriented_detections([outside, car]), "dota").ap50 == 0.5


def test_no_detections_and_corners_that_are_not_finite():
    frames, found = [oriented_frame(SQUARE)], oriented_detections(SQUARE)
    assert three(score(frames, CAR, oriented_detections([]), "dota")) == [0, 0, 0]
    with pytest.raises(UserError, match="Detection 0 has the corners"):
        score(frames, CAR, replace(found, corners=found.corners * np.nan), "dota")


def test_a_large_frame_is_matched_in_parts_to_the_same_result(monkeypatch):
    frames, found = oriented_case(0)
    whole = score(frames, CLASSES, found, "dota")
    monkeypatch.setattr(matching, "PAIRS_AT_ONCE", 100)
    assert score(frames, CLASSES, found, "dota") == whole


def test_an_oriented_run_reads_back_and_pycocotools_agrees_on_its_hulls(tmp_path):
    frames, found = oriented_case(1)
    paths = write_run(tmp_path, frames, found)
    truth, read = read_run(tmp_path)
    assert np.array_equal(read.corners, found.corners)
    for protocol in PROTOCOLS:
        assert score(truth.frames, CLASSES, read, protocol) == score(frames, CLASSES, found, protocol)
    assert three(score(frames, CLASSES, found, "coco")) == pytest.approx(pycocotools_stats(*paths)[:3])
    assert (
        value(match(truth.frames, CLASSES, read, "dota"), "ap50")
        == score(frames, CLASSES, found, "dota").ap50
    )


def test_masks_and_other_polygons_are_not_corners(tmp_path):
    truth, _ = write_run(tmp_path, [frame(row(4))], detections(row(4)))
    content = json.loads(truth.read_text())
    shapes = [[], [[0, 0, 5, 0, 5, 5]], [SQUARE, SQUARE], {"counts": "ab", "size": [9, 9]}]
    for annotation, shape in zip(content["annotations"], shapes, strict=True):
        annotation["segmentation"] = shape
    truth.write_text(json.dumps(content))
    assert read_run(tmp_path)[0].frames[0].corners is None


def test_resampling_and_breakdowns_follow_the_protocol():
    frames, found = oriented_case(4)
    matches, scores = match(frames, CLASSES, found, "dota"), score(frames, CLASSES, found, "dota")
    # The recall steps are floats, as in the development kit. These counts never land on one.
    assert (matches.objects.sum(axis=0) % 5).all()
    once = np.ones_like(draw_flights(matches)[:, :1])
    assert resampled(matches, "ap50", once) == pytest.approx([scores.ap50], abs=1e-6)
    parts = breakdown(frames, CLASSES, found, "dota").by_class
    assert {name: part.ap50 for name, part in parts.items()} == pytest.approx(scores.ap50_by_class)
    assert sum(part.objects for part in parts.values()) == sum((~own.difficult).sum() for own in frames)
