"""Small scoring cases, and pycocotools run on files as its own documentation does."""

import contextlib
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from bench.data.quadrilaterals import turned_rectangle
from bench.data.records import Frame
from bench.scoring.files.writing import write_predictions, write_truth
from bench.scoring.geometry import hull
from bench.scoring.records import Predictions

CLASSES = ("car", "bus", "boat")


def frame(boxes, labels=None, ignore=(), name="a.jpg", **telemetry):
    boxes, ignore = (np.array(part, np.float32).reshape(-1, 4) for part in (boxes, ignore))
    labels = np.array([0] * len(boxes) if labels is None else labels, np.int64)
    return Frame(name, Path(name), 4000, 4000, boxes, labels, ignore, **telemetry)


def detections(boxes, scores=None, labels=None, frames=None):
    """Unless told otherwise: in frame 0, of class 0, and with falling scores."""
    count = len(boxes)
    return Predictions(
        np.array([0] * count if frames is None else frames, np.int64),
        np.array(boxes, np.float32).reshape(-1, 4),
        np.array(np.linspace(0.9, 0.1, count) if scores is None else scores, np.float32),
        np.array([0] * count if labels is None else labels, np.int64),
    )


def turned(x, y, width, height, degrees):
    return np.array(turned_rectangle(x, y, width, height, np.radians(degrees)))


def oriented_frame(corners, labels=None, **more):
    corners = np.array(corners, np.float32).reshape(-1, 8)
    return frame(hull(corners), labels, corners=corners, **more)


def oriented_detections(corners, *more, **named):
    corners = np.array(corners, np.float32).reshape(-1, 8)
    return replace(detections(hull(corners), *more, **named), corners=corners)


def oriented_case(seed, images=6, most=25):
    """Crowded, uneven quadrilaterals, a fifth of them difficult, with near misses and duplicates."""
    random = np.random.default_rng(seed)
    frames, parts = [], []
    for place in range(images):
        count = random.integers(3, most)
        shapes = random.uniform([50, 50, 15, 8, 0], [150, 150, 60, 25, 360], (count, 5))
        true = np.array([turned(*shape) for shape in shapes]) + random.uniform(-1.5, 1.5, (count, 8))
        labels, difficult = random.integers(len(CLASSES), size=count), random.random(count) < 0.2
        frames.append(
            oriented_frame(true, labels, name=f"{place}.png", difficult=difficult, flight=f"f{place // 2}")
        )
        seen = random.integers(count, size=2 * count)
        near = [turned(*shape) for shape in shapes[seen] + random.normal(0, [2, 2, 3, 1, 6], (len(seen), 5))]
        parts.append(oriented_detections(near, random.random(len(seen)), labels[seen], [place] * len(seen)))
    return frames, Predictions.join(parts)


def row(count, top=0):
    """Boxes of 10 x 10 side by side."""
    return [[15 * place, top, 15 * place + 10, top + 10] for place in range(count)]


def random_case(seed, images=8, whole=True):
    """Crowded frames with ignore regions and empty frames. Whole numbers bring ties of IoU and of score."""
    random = np.random.default_rng(seed)

    def boxes(count):
        corners = random.uniform(0, 120, (count, 2))
        sizes = np.exp(random.uniform(1.5, 5, (count, 1))) * random.uniform(0.7, 1.3, (count, 2))
        return np.hstack([corners, corners + sizes]).round(0 if whole else 5)

    frames, parts = [], []
    for place in range(images):
        true = boxes(random.integers(place == 0, 12))
        labels = random.integers(len(CLASSES), size=len(true))
        telemetry = {"altitude": 20.5 + 10 * (place // 2), "flight": f"f{place // 2}"}
        frames.append(frame(true, labels, boxes(random.integers(3)), f"{place}.jpg", **telemetry))
        seen = random.integers(len(true) or 1, size=2 * len(true))
        near = true[seen] + random.uniform(-1.5, 1.5, (len(seen), 4)).round(0 if whole else 5)
        near[:, 2:] = np.maximum(near[:, 2:], near[:, :2])
        found = np.vstack([near, boxes(4)])
        called = np.append(labels[seen], random.integers(len(CLASSES), size=4))
        parts.append(
            (found, random.random(len(found)).round(1 if whole else 7), called, [place] * len(found))
        )
    return frames, detections(*map(np.concatenate, zip(*parts, strict=True)))


def write_run(folder, frames, predictions, classes=CLASSES):
    write_truth(folder / "truth.json", frames, classes)
    write_predictions(folder / "predictions.json", predictions)
    return folder / "truth.json", folder / "predictions.json"


def pycocotools_stats(truth_file, results_file):
    """AP, AP50, AP75, then AP on small, medium and large objects."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(truth_file))
        evaluation = COCOeval(truth, truth.loadRes(str(results_file)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[:6].tolist()


def three(scores):
    return [scores.ap, scores.ap50, scores.ap75]
