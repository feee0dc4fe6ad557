"""Write COCO truth and results files, which read back to exactly the same scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from bench.data.records import Frame
from bench.files import atomic, uncollected
from bench.scoring.geometry import xywh
from bench.scoring.matching import annotations
from bench.scoring.records import Objects, Predictions


def write_truth(path: Path, frames: Sequence[Frame], classes: Sequence[str]) -> None:
    """Images and categories count from 1. An ignore region becomes one `iscrowd` box for each class."""
    images = [
        {
            "id": number,
            "file_name": frame.name,
            "width": int(frame.width),
            "height": int(frame.height),
            "altitude": None if frame.altitude is None else float(frame.altitude),
            "flight": frame.flight,
        }
        for number, frame in enumerate(frames, 1)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    objects = Objects.of(frames, len(classes))
    boxes = _with_corners(annotations(objects, first_id=1), objects.corners)
    for place in np.flatnonzero(objects.difficult):
        boxes[place]["difficult"] = True
    _write(path, {"info": {}, "images": images, "categories": categories, "annotations": boxes})


@uncollected()
def write_predictions(path: Path, predictions: Predictions) -> None:
    """With the ids that `write_truth` gives to the same frames and classes."""
    _write(path, coco_results(predictions, (predictions.frame + 1).tolist()))


def coco_results(predictions: Predictions, image_ids: Sequence[int | str]) -> list[dict[str, object]]:
    """`image_ids` has one for each detection. Categories count from 1."""
    columns = (predictions.labels + 1, xywh(predictions.boxes), predictions.scores)
    rows = zip(image_ids, *(column.tolist() for column in columns), strict=True)
    results = [{"image_id": i, "category_id": c, "bbox": box, "score": s} for i, c, box, s in rows]
    return _with_corners(results, predictions.corners)


def _write(path: Path, content: object) -> None:
    with atomic(path) as partial:
        partial.write_bytes(to_json(content))


def _with_corners(rows: list[Any], corners: np.ndarray | None) -> list[Any]:
    if corners is None:
        return rows
    return [row | {"segmentation": [own]} for row, own in zip(rows, corners.tolist(), strict=True)]
