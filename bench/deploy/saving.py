"""Detections on disk: COCO results, DOTA's, and copies of the images with their boxes drawn."""

import itertools
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont
from pydantic_core import to_json

from bench.data.images import read_image
from bench.data.indexing.pictures import in_threads
from bench.data.records import Frame
from bench.deploy.prediction import INDEX_FILE, Found
from bench.files import atomic, write_json, write_text
from bench.scoring.files import PREDICTIONS_FILE
from bench.scoring.files.dota import write_results
from bench.scoring.records import Predictions

GOLDEN_ANGLE = 137.5  # degrees of hue between classes, which keeps any number of them apart


def new_folder(parent: Path) -> Path:
    """The first free numbered folder. Writing only there can overwrite nothing."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        with suppress(FileExistsError):
            (folder := parent / f"{number:03}").mkdir()
            break
    return folder


def save_results(found: Found, folder: Path) -> None:
    write_json(folder / INDEX_FILE, found.coco_index())
    write_text(folder / PREDICTIONS_FILE, to_json(found.coco_results()).decode())


def save_submission(found: Found, folder: Path) -> None:
    """DOTA's result files, and beside their folder the archive to upload."""
    task = write_results(folder, found.frames, found.classes, found.predictions)
    shutil.make_archive(str(task), "zip", task)


def save_drawings(found: Found, folder: Path, min_score: float) -> None:
    def save(job: tuple[Frame, Predictions]) -> None:
        frame, own = job
        name = frame.name if frame.name.lower().endswith((".jpg", ".jpeg")) else f"{frame.name}.jpg"
        picture = draw(read_image(frame.image), own.take(own.scores >= min_score), found.classes)
        with atomic(folder / name) as partial:
            picture.save(partial, "JPEG", quality=92, subsampling=0)

    list(in_threads(save, list(found), "Drawing", chunk=4))


def draw(pixels: np.ndarray, detections: Predictions, classes: Sequence[str]) -> Image.Image:
    """Boxes in their class's colour, the best on top. Captions have no backing to hide a neighbour."""
    picture = Image.fromarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)).copy())
    line = max(1, round(max(picture.size) / 800))
    canvas, font = ImageDraw.Draw(picture), ImageFont.load_default(10 * line)
    rows = zip(detections.quadrilaterals.tolist(), detections.scores, detections.labels, strict=True)
    for corners, score, label in reversed(list(rows)):
        colour = ImageColor.getrgb(f"hsv({(60 + GOLDEN_ANGLE * label) % 360}, 75%, 100%)")
        canvas.line(corners + corners[:2], colour, line)
        (top, left), bottom = min(zip(corners[1::2], corners[::2], strict=True)), max(corners[1::2])
        caption = f"{' '.join(classes[label].split())} {score:.2f}"
        x = max(0, min(left, picture.width - font.getlength(caption)))
        y = top - 12 * line if top >= 12 * line else bottom + line
        canvas.text((x, y), caption, colour, font, stroke_width=line, stroke_fill="black")
    return picture
