"""Read COCO truth files and COCO results files.

Numbers are read as float64. Rounding another tool's boxes to float32 would move IoUs across a threshold: by
0.1 points of AP50 on real SeaDronesSee detections.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NotRequired

import numpy as np
from pydantic import Field, OnErrorOmit, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from bench.data.quadrilaterals import corners_of
from bench.data.records import Frame
from bench.files import uncollected
from bench.scoring.files import PREDICTIONS_FILE, TRUTH_FILE
from bench.scoring.files.truth import Truth
from bench.scoring.records import CrowdedFrame, Objects, Predictions
from detectors.errors import UserError

MAX_FILE_BYTES = 2**30

Id = int | str
Number = Annotated[float, Field(allow_inf_nan=False, ge=-1e30, le=1e30)]  # areas stay finite
Length = Annotated[Number, Field(ge=0)]
Quadrilateral = tuple[Number, Number, Number, Number, Number, Number, Number, Number]


class Boxed(TypedDict):
    image_id: Id
    category_id: Id
    bbox: tuple[Number, Number, Length, Length]
    # One polygon of four corners is an oriented box. Masks and other polygons are passed over.
    segmentation: NotRequired[OnErrorOmit[tuple[Quadrilateral]]]


class Result(Boxed):
    score: Number


class Annotation(Boxed):
    iscrowd: NotRequired[bool | None]
    difficult: NotRequired[OnErrorOmit[bool]]  # ours: this `iscrowd` box is one object, not a region


class Image(TypedDict):
    id: Id
    file_name: NotRequired[str]
    width: NotRequired[int]
    height: NotRequired[int]
    # Ours, not COCO's. Scores do not depend on them, so another tool's use of the names stops nothing.
    altitude: NotRequired[OnErrorOmit[Number]]
    flight: NotRequired[OnErrorOmit[Id]]


class Category(TypedDict):
    id: Id
    name: str


class TruthFile(TypedDict):
    images: list[Image]
    categories: list[Category]
    annotations: list[Annotation]


def read_truth(path: Path) -> Truth:
    """Frames and classes come in the order of their ids, which is how pycocotools breaks ties of score."""
    content = _read(path, TruthFile, "a COCO truth file, with images, categories and annotations")
    images, image_ids = _ordered(path, content["images"], "images")
    categories, category_ids = _ordered(path, content["categories"], "categories")
    classes = _distinct([category["name"] for category in categories], category_ids)
    names = _distinct([image.get("file_name", str(image["id"])) for image in images], image_ids)
    rows = content["annotations"]
    crowd, difficult = (
        np.array([bool(row.get(key)) for row in rows], bool) for key in ("iscrowd", "difficult")
    )
    objects = Objects(
        _places(path, rows, "image_id", image_ids, "annotations"),
        boxes := _boxes(rows),
        _places(path, rows, "category_id", category_ids, "annotations"),
        crowd & ~difficult,
        crowd & difficult,
        _corners(rows, boxes),
    )
    order = np.argsort(objects.frame, kind="stable")
    groups = np.split(order, np.searchsorted(objects.frame[order], range(len(images))))[1:]
    frames = tuple(
        _frame(name, image, objects.take(group), len(classes))
        for name, image, group in zip(names, images, groups, strict=True)
    )
    return Truth(classes, frames, image_ids, category_ids)


@uncollected()
def read_predictions(path: Path, truth: Truth) -> Predictions:
    rows = _read(path, list[Result], "a COCO results file, a list of image_id, category_id, bbox and score")
    return Predictions(
        _places(path, rows, "image_id", truth.image_ids, advice=truth.advice),
        boxes := _boxes(rows),
        np.array([row["score"] for row in rows], np.float64),
        _places(path, rows, "category_id", truth.category_ids, advice=truth.advice),
        _corners(rows, boxes),
    )


def read_run(folder: Path) -> tuple[Truth, Predictions]:
    """The test frames and detections that a stored run keeps."""
    truth = read_truth(folder / TRUTH_FILE)
    return truth, read_predictions(folder / PREDICTIONS_FILE, truth)


_adapter = cache(TypeAdapter)


def _bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{path} is larger than {MAX_FILE_BYTES >> 30} GiB. Keep fewer boxes per image.")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Give the path of a COCO file.") from error


def _read(path: Path, shape: Any, expected: str) -> Any:
    data = _bytes(path)
    try:
        return _adapter(shape).validate_json(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8 JSON.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
        value = f", not {fault['input']!r:.60}" if place and fault["type"] != "missing" else ""
        where = f"{path} at {place.lstrip('.')}" if place else path
        raise UserError(f"{where}: {fault['msg']}{value}. It should be {expected}.") from error


def _ordered(path: Path, entries: list[Any], kind: str) -> tuple[list[Any], dict[str, int]]:
    for shared, times in Counter(str(entry["id"]) for entry in entries).most_common(1):
        if times > 1:
            raise UserError(f"{path}: {times} {kind} have the id {shared}. Give each an id of its own.")
    entries = sorted(entries, key=lambda entry: (isinstance(entry["id"], str), entry["id"]))
    return entries, {str(entry["id"]): place for place, entry in enumerate(entries)}


def _distinct(names: list[str], ids: Mapping[str, int]) -> tuple[str, ...]:
    """COCO tells entries apart by id, so a name may repeat; exporters add an empty twin of a class."""
    uses = Counter(names)
    return tuple(
        name if uses[name] == 1 else f"{name} (id {key})" for name, key in zip(names, ids, strict=True)
    )


def _places(
    path: Path, rows: list[Any], key: str, ids: Mapping[str, int], section: str = "", advice: str = ""
) -> np.ndarray:
    places = np.array([ids.get(str(row[key]), -1) for row in rows], np.int64)
    if (unknown := np.flatnonzero(places < 0)).size:
        known = ", ".join(list(ids)[:8]) + (", and so on" if len(ids) > 8 else "")
        raise UserError(
            f"{path} at {section}[{unknown[0]}]: the {key} {rows[unknown[0]][key]!r} is not in the truth "
            f"({unknown.size:,} of {len(rows):,} boxes have an unknown one). "
            f"Use the truth's own: {known}.{advice}"
        )
    return places


def _boxes(rows: list[Any]) -> np.ndarray:
    boxes = np.array([row["bbox"] for row in rows], np.float64).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def _corners(rows: list[Any], boxes: np.ndarray) -> np.ndarray | None:
    """None if no row is oriented. Among oriented rows, one that is not has its box's corners."""
    oriented = [place for place, row in enumerate(rows) if "segmentation" in row]
    if not oriented:
        return None
    corners = corners_of(boxes)
    corners[oriented] = [rows[place]["segmentation"][0] for place in oriented]
    return corners


def _frame(name: str, image: Image, listed: Objects, classes: int) -> Frame:
    """A crowd box that is there for every class is an ignore region."""
    objects, crowds = listed.take(~listed.region), listed.take(listed.region)
    boxes = [tuple(box) for box in crowds.boxes.tolist()]
    crowded = defaultdict(set)
    for box, label in zip(boxes, crowds.labels.tolist(), strict=True):
        crowded[box].add(label)
    regions = [box for box, labels in crowded.items() if len(labels) == classes]
    crowds = crowds.take(np.array([len(crowded[box]) < classes for box in boxes], bool))
    flight = image.get("flight")
    return CrowdedFrame(
        name=name,
        image=Path(name),
        width=image.get("width", 0),
        height=image.get("height", 0),
        boxes=objects.boxes,
        labels=objects.labels,
        ignore=np.array(regions, np.float64).reshape(-1, 4),
        altitude=image.get("altitude"),
        flight=None if flight is None else str(flight),
        corners=objects.corners,
        difficult=objects.difficult if objects.difficult.any() else None,
        crowds=crowds.boxes,
        crowd_labels=crowds.labels,
    )
