"""`sifdal predict` and `sifdal export`: using a finished run."""

import re
from pathlib import Path
from typing import Annotated

import typer

from detectors.errors import UserError
from sifdal.commands.shared import DEFAULT_OUT, Imports, Json, import_files, print_json, stderr

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder under results/runs/.")]


def predict(
    run: RunFolder,
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGES...", help="Image files, or folders of them.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new folder is made in DIR/predictions/.")
    ] = DEFAULT_OUT,
    draw: Annotated[bool, typer.Option(help="Save a copy of each image with its boxes.")] = True,
    min_score: Annotated[float, typer.Option(metavar="S", help="The least score that is drawn.")] = 0.25,
    tile: Annotated[
        int | None,
        typer.Option(metavar="PX", help="Detect in tiles of this side; 0 for none. By default, the run's."),
    ] = None,
    overlap: Annotated[
        int | None, typer.Option(metavar="PX", help="By how much tiles overlap. By default, the run's.")
    ] = None,
    dota: Annotated[
        bool, typer.Option("--dota", help="Also write the files that DOTA's server takes.")
    ] = False,
    imports: Imports = None,
    as_json: Json = False,
) -> None:
    """Detect objects in images, and save COCO results and drawn boxes."""
    from bench.runs.store import Run

    if not 0 <= min_score <= 1:
        raise UserError(f"--min-score is {min_score}. Give a number from 0 to 1, such as 0.25.")
    stored = Run.open(run)
    import_files(imports)

    from bench.deploy.prediction import detect_in, find_frames, with_tiles
    from bench.deploy.saving import new_folder, save_drawings, save_results, save_submission
    from bench.runs.progress import metered
    from bench.scoring.files import PREDICTIONS_FILE
    from bench.scoring.files.dota import check_names

    settings = with_tiles(stored.config.settings, tile, overlap)
    frames = find_frames(images)
    if dota:
        check_names(frames, stored.shape.classes)
    parent = out.expanduser() / "predictions"
    parent.mkdir(parents=True, exist_ok=True)  # fails before the long part
    with metered(stderr, stored.config.detector) as meter:
        meter.begin("detecting", len(frames))
        found = detect_in(stored, frames, settings, meter.advance)
    folder = new_folder(parent)
    save_results(found, folder)
    if dota:
        save_submission(found, folder)
    if draw:
        save_drawings(found, folder / "drawn", min_score)

    scores = found.predictions.scores
    if as_json:
        paths = {"folder": str(folder), "predictions": str(folder / PREDICTIONS_FILE)}
        print_json(paths | {"images": len(frames), "detections": len(scores), "passes": found.passes})
    else:
        sure = (scores >= min_score).sum()
        print(f"Images: {len(frames):,}. Detections scoring {min_score} or more: {sure:,}.")
        print(folder)


def export(
    run: RunFolder,
    to: Annotated[Path | None, typer.Option(metavar="FILE.onnx", help="By default, RUN/model.onnx.")] = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="The input's size. By default, that of the scored frames."),
    ] = None,
    imports: Imports = None,
    as_json: Json = False,
) -> None:
    """Export a run to ONNX, and check it against onnxruntime."""
    sides = None if size is None else _sides(size)
    import_files(imports)

    from bench.deploy.export import export as export_run

    done = export_run(run, to, sides)
    if as_json:
        print_json(vars(done) | {"path": str(done.path)})
    else:
        width, height = done.size
        print(
            f"Input {width} x {height} px. onnxruntime agrees on {done.agreed} of {done.compared} detections."
        )
        print(done.path)


def _sides(size: str) -> tuple[int, int]:
    if found := re.fullmatch(r"(\d{1,9})(?:[x,](\d{1,9}))?", size.lower().replace(" ", "")):
        return int(found[1]), int(found[2] or found[1])
    raise UserError(f"--size is {size!r}. Give a width and a height, such as 640x512.")
