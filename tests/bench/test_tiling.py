"""Tiles and their merging, with a detector that reads the labels of whatever part of a frame it is shown."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench import tiling as tiling_module
from bench.data.loading import load_dataset
from bench.hardware import Hardware
from bench.scoring.files.reading import read_run
from bench.scoring.geometry import hull
from bench.scoring.protocols import score
from bench.tiling import Tiling, detect_in_tiles
from detectors.interface import Detections
from sifdal import api
from tests.bench.scoring.cases import CLASSES, detections, oriented_frame, turned
from tests.tiny import FEW_FLIGHTS, TINY

CPU = Hardware(torch.device("cpu"), bfloat16=False)


def coded(frame):
    """A picture whose pixels spell their own place."""
    y, x = np.mgrid[: frame.height, : frame.width]
    return np.dstack([x % 256, y % 256, x // 256 * 16 + y // 256]).astype(np.uint8)


class Oracle:
    """Finds every object in view. It is surer of the pieces that an edge cuts off than of whole objects."""

    def __init__(self, frame, oriented):
        self.frame, self.oriented, self.largest_batch = frame, oriented, 0

    def detect(self, images, limit):
        self.largest_batch = max(self.largest_batch, len(images))
        return [self.look(image) for image in images], len(images)

    def look(self, image):
        x, y, high = (image[:, 0, 0] * 255).round().tolist()
        origin = [x + high // 16 * 256, y + high % 16 * 256]
        points = self.frame.corners.reshape(-1, 4, 2) - origin
        whole = shapely.polygons(points)
        pieces = shapely.intersection(whole, shapely.box(0, 0, image.shape[2], image.shape[1]))
        share = shapely.area(pieces) / shapely.area(whole)
        for cut in np.flatnonzero((share > 0) & (share < 1 - 1e-9)):
            around = shapely.oriented_envelope if self.oriented else shapely.envelope
            points[cut] = shapely.get_coordinates(around(pieces[cut]))[:4]
        corners, seen = points.reshape(-1, 8).astype(np.float32), share > 0
        columns = (
            corners if self.oriented else hull(corners),
            (1 - share / 2).astype(np.float32),
            self.frame.labels,
        )
        return Detections(*(torch.from_numpy(column[seen]) for column in columns))


def tiled(frame, tiling, oriented=True, **options):
    sizes = [(frame.width, frame.height)]
    return detect_in_tiles(Oracle(frame, oriented), [coded(frame)], sizes, 999, CPU, tiling, **options)


def car_park(seed):
    random = np.random.default_rng(seed)
    centres = np.mgrid[30:480:45, 30:310:45].reshape(2, -1).T + random.uniform(-5, 5, (70, 2))
    corners = [turned(x, y, *random.uniform([12, 5, 0], [32, 14, 180])) for x, y in centres]
    return replace(oriented_frame(corners, random.integers(3, size=70)), width=490, height=333)


def test_tiles_start_where_dota_s_do():
    assert Tiling(1024, 200).starts(4000).tolist() == [0, 824, 1648, 2472, 2976]
    assert Tiling(1024, 200).starts(1848).tolist() == [0, 824]
    assert Tiling(1024, 200).starts(1024).tolist() == Tiling().starts(4000).tolist() == [0]


@given(st.integers(1, 500), st.integers(1, 500), st.integers(0, 32))
def test_equal_tiles_cover_any_picture(height, width, overlap):
    picture = np.zeros((height, width, 1), np.uint8)
    for tile in Tiling(64, overlap).cut(picture):
        assert tile.shape == (min(64, height), min(64, width), 1)
        tile += 1
    assert picture.all()


@pytest.mark.parametrize(("oriented", "protocol"), [(True, "dota"), (False, "aerial")])
@pytest.mark.parametrize("seed", range(3))
def test_labels_come_back_whole_and_once(seed, oriented, protocol):
    frame = car_park(seed)
    found, passes = tiled(frame, Tiling(128, 48), oriented)
    assert (len(found.scores), passes) == (70, 6 * 4)
    assert score([frame], CLASSES, found, protocol).ap == pytest.approx(1)


@pytest.mark.parametrize(("tile", "overlap"), [(512, 200), (256, 100), (192, 64)])
def test_the_real_dota_sample_scores_one(real_data, tile, overlap):
    dataset = load_dataset(f"dota={real_data / 'dota'}")
    (frame,) = dataset.frames
    found, passes = tiled(frame, Tiling(tile, overlap))
    assert passes > 1 and len(found.scores) == len(frame.labels) == 64
    assert score([frame], dataset.classes, found, "dota").ap == pytest.approx(1)


def test_two_tiles_that_disagree_about_a_centre_give_one_detection():
    # The seam is at 96. Each tile puts the first object on the other's side; the last two share one tile.
    boxes = [
        [88, 0, 108, 9],
        [86 - 64, 0, 104 - 64, 9],
        [86 - 64, 0, 104 - 64, 9],
        [0, 0, 10, 9],
        [1, 0, 11, 9],
    ]
    found = detections(boxes, labels=[0, 0, 1, 0, 0], frames=[0, 1, 1, 0, 0])
    merged = Tiling(128, 64).merge(found, 100, 192)
    assert merged.boxes[:, 0].tolist() == [88, 86, 0, 1] and merged.labels.tolist() == [0, 1, 0, 0]


def test_pictures_of_any_size_in_groups_shrunk_and_capped(monkeypatch):
    frame = car_park(0)
    picture, oracle = coded(frame), Oracle(frame, oriented=True)
    pictures, sizes = [picture, picture[:2, :2], picture], [(490, 333), (2, 2), (980, 666)]
    monkeypatch.setattr(tiling_module, "PIXELS_AT_ONCE", 490 * 333 + 1)
    monkeypatch.setattr("bench.inference.BATCH_PIXELS", {"cpu": 5 * 128**2})
    found, passes = detect_in_tiles(oracle, pictures, sizes, 999, CPU, Tiling(128, 48), most=50)
    assert found.frame.tolist() == [0] * 50 + [2] * 50 and passes == pytest.approx(49 / 3)
    assert np.array_equal(found.corners[50:], 2 * found.corners[:50]) and oracle.largest_batch == 5


def test_a_tiled_run_counts_its_tiles(tmp_path):
    run = api.train(
        "yolov7-tiny", "baseline", FEW_FLIGHTS, settings=TINY | {"tile": 128, "overlap": 32}, out=tmp_path
    )
    assert (run.result.frame_size, run.result.passes) == ((128, 128), 3 * 2)
    assert "tiles of 128 px that overlap by 32, 6.0 a frame" in run.result.notes[-1]
    assert np.bincount(read_run(run.folder)[1].frame).max() == run.shape.detection_limit
