"""DOTA's own files: results as its evaluation server takes them, and a folder of labels as the truth."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.data.formats import BOX, CORNERS, DIFFICULT, Sample
from bench.data.published.dota import read_labels
from bench.data.readers.text import numbers, read_cells, some
from bench.data.records import Frame
from bench.files import write_text
from bench.scoring.files.truth import Truth
from bench.scoring.geometry import hull
from bench.scoring.records import Predictions
from detectors.errors import UserError

# Each class has a file, such as Task1_plane.txt, with one such line for each detection.
LINES = {"1": "image score x1 y1 x2 y2 x3 y3 x4 y4", "2": "image score xmin ymin xmax ymax"}
RESULT_FILE = re.compile(r"task([12])_(.+)\.txt", re.IGNORECASE)


def check_names(frames: Sequence[Frame], classes: Sequence[str]) -> None:
    """Result files know an image by its file's stem, which must be one word, and a class by its file."""
    for stem, times in Counter(Path(frame.name).stem for frame in frames).items():
        if times > 1 or re.search(r'[\s,;"]', stem):
            fault = f"{times} images have it" if times > 1 else "it holds a space or a separator"
            raise UserError(f"DOTA's result files cannot use the name {stem!r}: {fault}. Rename the files.")
    _class_files(classes)


def write_results(
    parent: Path, frames: Sequence[Frame], classes: Sequence[str], predictions: Predictions
) -> Path:
    """Into a folder Task1 for oriented boxes, or Task2 for upright ones. Every class gets a file."""
    check_names(frames, classes)
    folder = parent / ("Task2" if predictions.corners is None else "Task1")
    stems = [Path(frame.name).stem for frame in frames]
    for label, name in enumerate(classes):
        own = predictions.take(predictions.labels == label)
        table = np.column_stack([own.scores, own.boxes if own.corners is None else own.corners])
        lines = (
            f"{stems[place]} {' '.join(map(str, row))}\n" for place, row in zip(own.frame, table, strict=True)
        )
        write_text(folder / f"{folder.name}_{_spelled(name)}.txt", "".join(lines))
    return folder


def result_files(path: Path) -> list[Path]:
    """Those in a folder, or the one that `path` names."""
    return [
        file
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
        if RESULT_FILE.fullmatch(file.name)
    ]


def read_results(files: Sequence[Path], truth: Truth) -> Predictions:
    """A class without a file has no detections."""
    named = {file: RESULT_FILE.findall(file.name)[0] for file in files}
    if len({task for task, _ in named.values()}) > 1:
        raise UserError(
            f"{files[0].parent} holds both Task1 and Task2 files. Put each task in a folder of its own."
        )
    images, labels = Truth.by_name(truth.frames, truth.classes).image_ids, _class_files(truth.classes)
    parts = []
    for file, (task, name) in named.items():
        rows = read_cells(file, partial(_detection, line=LINES[task], images=images))
        label = labels.get(_spelled(name).casefold(), -1)
        if rows and label < 0:
            raise UserError(
                f"{file}: the truth has no class {name!r}, only {some(list(truth.classes), 20)}. "
                "Rename or remove the file."
            )
        parts.append(_predictions(np.array(rows).reshape(-1, len(LINES[task].split())), label))
    return Predictions.join(parts)


def label_files(folder: Path) -> list[str]:
    """Empty if it has subfolders: that is a dataset's root, whose text files are lists and notes."""
    entries = sorted(folder.glob("[!.]*"))
    if any(entry.is_dir() for entry in entries):
        return []
    return [entry.name for entry in entries if entry.suffix.lower() == ".txt"]


def read_label_folder(folder: Path) -> Truth:
    """The labels as they stand, as the development kit takes them. No image is needed."""
    reading = read_labels(folder, label_files(folder))
    return Truth.by_name([_frame(sample) for sample in reading.samples], reading.classes)


def _frame(sample: Sample) -> Frame:
    rows = sample.objects.reshape(-1, DIFFICULT + 1)
    frame = Frame(sample.image, Path(sample.source), 0, 0, rows[:, BOX], rows[:, 0].astype(np.int64))
    return replace(frame, corners=rows[:, CORNERS], difficult=rows[:, DIFFICULT] > 0)


def _detection(cells: list[str], line: str, images: Mapping[str, int]) -> list[float]:
    if len(cells) != len(line.split()):
        raise ValueError(f"it has {len(cells)} values, and should be: {line}")
    if (image := cells[0].strip()) not in images:
        raise ValueError(f"the image {image!r:.60} is not in the truth, which has {some(sorted(images), 3)}")
    score, *shape = numbers(cells[1:])
    if len(shape) == 4 and (shape[2] < shape[0] or shape[3] < shape[1]):
        raise ValueError(f"the box ends before it starts, and should be: {line}")
    return [images[image], score, *shape]


def _predictions(table: np.ndarray, label: int) -> Predictions:
    frame, scores, shapes = table[:, 0].astype(np.int64), table[:, 1], table[:, 2:]
    corners = shapes if shapes.shape[1] == 8 else None
    return Predictions(frame, hull(shapes), scores, np.full(len(table), label), corners)


def _spelled(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name)


def _class_files(classes: Sequence[str]) -> dict[str, int]:
    labels: dict[str, int] = {}
    for label, name in enumerate(classes):
        if (twin := labels.setdefault(_spelled(name).casefold(), label)) != label:
            raise UserError(
                f"The classes {classes[twin]!r} and {name!r} would share one of DOTA's result files. "
                "Use a COCO results file."
            )
    return labels
