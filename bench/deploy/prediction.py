"""A finished run's detections on images that come without labels."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.data.images import read_image, shrunk
from bench.data.indexing.pictures import in_threads, read_header
from bench.data.readers.folder import scan
from bench.data.records import Frame, no_boxes
from bench.hardware import Hardware
from bench.runs.settings import Settings, validate
from bench.runs.store import Run
from bench.scoring.files.writing import coco_results
from bench.scoring.records import Predictions
from bench.tiling import Tiling, detect_in_tiles, in_groups
from detectors.errors import UserError

Source = Path | str

INDEX_FILE = "sifdal-images.json"  # it also marks a folder of our own drawings


@dataclass(frozen=True, eq=False)
class Found:
    """Detections in each frame's own pixels, best first. The frames have no objects."""

    frames: tuple[Frame, ...]
    classes: tuple[str, ...]
    predictions: Predictions
    passes: float  # through the network, on average

    def __iter__(self) -> Iterator[tuple[Frame, Predictions]]:
        ends = np.searchsorted(self.predictions.frame, range(len(self.frames) + 1))
        for frame, start, end in zip(self.frames, ends, ends[1:], strict=False):
            yield frame, self.predictions.take(np.arange(start, end))

    def coco_results(self) -> list[dict[str, object]]:
        """An image's id is its name: a number would silently match another image of a truth file."""
        return coco_results(self.predictions, [self.frames[place].name for place in self.predictions.frame])

    def coco_index(self) -> dict[str, object]:
        """The images and categories that the results refer to, as a COCO file without annotations."""
        return {
            "info": {},
            "images": [
                {"id": frame.name, "file_name": frame.name, "width": frame.width, "height": frame.height}
                for frame in self.frames
            ],
            "categories": [{"id": number, "name": name} for number, name in enumerate(self.classes, 1)],
            "annotations": [],
        }


def predict(
    run: Run | Source, images: Source | Iterable[Source], tile: int | None = None, overlap: int | None = None
) -> Found:
    """What a run detects in image files, and in folders of them at any depth. Nothing is written."""
    run = run if isinstance(run, Run) else Run.open(run)
    return detect_in(run, find_frames(images), with_tiles(run.config.settings, tile, overlap))


def with_tiles(settings: Settings, tile: int | None, overlap: int | None) -> Settings:
    """A run's settings with other tiles. Tiles that it never had are cut from images that are not shrunk."""
    size = 0 if tile and not settings.tile else settings.size
    tile = settings.tile if tile is None else tile
    if overlap and not tile:
        raise UserError("An overlap needs tiles, and there are none. Give a tile too, such as --tile 640.")
    overlap = min(settings.overlap, tile // 2) if overlap is None else overlap
    return validate(Settings, vars(settings) | {"size": size, "tile": tile, "overlap": overlap})


def find_frames(images: Source | Iterable[Source]) -> tuple[Frame, ...]:
    """Each image once, named by its path below the deepest folder that holds all of `images`."""
    sources = [images] if isinstance(images, Source) else list(images)
    if not sources:
        raise UserError("No images were given. Name a file or a folder.")
    # Links are not followed, so that an image keeps the name by which the user knows it.
    paths = [Path(os.path.abspath(Path(source).expanduser())) for source in sources]  # noqa: PTH100
    files = list(dict.fromkeys(file for path in paths for file in _images_at(path)))
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    headers = in_threads(read_header, files, "Checking images")
    return tuple(
        Frame(_name(file, root), file, *header.size, no_boxes(), np.zeros(0, np.int64))
        for file, header in zip(files, headers, strict=True)
    )


def _name(file: Path, root: str) -> str:
    """Bytes of a file's name that are not UTF-8 are spelled out, since JSON cannot hold them."""
    return os.fsencode(file.relative_to(root).as_posix()).decode(errors="backslashreplace")


def _images_at(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist. Name an image or a folder of images.")
    if not path.is_dir():
        return [path]
    folder = scan(path)
    drawn = tuple(
        index.removesuffix(INDEX_FILE) for index in folder.files if index.endswith(f"/{INDEX_FILE}")
    )
    if images := [path / image for image in folder.images if not image.startswith(drawn)]:
        return images
    raise UserError(f"{path} holds no JPEG, PNG, BMP, TIFF or WebP image. Check the folder.")


def detect_in(
    run: Run,
    frames: Sequence[Frame],
    settings: Settings,
    advance: Callable[[int], object] = lambda done: None,
) -> Found:
    """With the run's own settings, its test frames give its stored detections.

    The run's limit holds for each tile and not for the image, which may be far larger than any that it saw.
    """
    model, hardware = run.load_model().for_inference(), Hardware.choose(settings.precision)
    hardware.place(model)
    limit, tiling = run.shape.detection_limit, Tiling.of(settings)
    parts, passes = [], 0.0
    for places in in_groups([frame.width * frame.height for frame in frames]):
        some = [frames[place] for place in places]
        pictures = list(
            in_threads(
                lambda frame: shrunk(read_image(frame.image), settings.size), some, "Decoding", chunk=1
            )
        )
        sizes = [(frame.width, frame.height) for frame in some]
        part, mean = detect_in_tiles(model, pictures, sizes, limit, hardware, tiling, advance)
        parts.append(replace(part, frame=part.frame + places[0]))
        passes += mean * len(some)
    return Found(tuple(frames), run.shape.classes, Predictions.join(parts), passes / len(frames))
