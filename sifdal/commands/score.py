"""`sifdal score`: average precision of a results file or a stored run."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.errors import UserError
from sifdal.commands.shared import Imports, Json, import_files, print_json, stdout

if TYPE_CHECKING:
    from bench.scoring.breakdown import Breakdown
    from bench.scoring.files.truth import Truth
    from bench.scoring.records import Predictions, Scores


def score(
    truth: Annotated[
        str, typer.Argument(help="A COCO file, a run's folder, a dataset SPEC, or DOTA's labelTxt folder.")
    ],
    predictions: Annotated[
        Path | None,
        typer.Argument(help="A COCO results file, or a folder of DOTA's. A run's folder has its own."),
    ] = None,
    protocol: Annotated[str, typer.Option(help="aerial, coco, voc, visdrone or dota.")] = "aerial",
    split: Annotated[
        str | None, typer.Option(help="For a SPEC: the split (flights by default), or all frames.")
    ] = None,
    detail: Annotated[bool, typer.Option("--breakdown", help="Add AP by class, size and altitude.")] = False,
    pycocotools: Annotated[
        bool, typer.Option("--pycocotools", help="Run coco on pycocotools itself.")
    ] = False,
    imports: Imports = None,
    as_json: Json = False,
) -> None:
    """Score detections against the truth."""
    from bench.scoring import protocols
    from bench.scoring.breakdown import breakdown

    import_files(imports)
    summary = protocols.PROTOCOLS[protocol].summary
    labelled, own_predictions = _truth(truth, split)
    path = predictions or own_predictions
    if path is None:
        raise UserError(f"Nothing to score against {truth}. Add a COCO results file after it.")
    labelled, found = _results(path.expanduser(), labelled)
    scores = protocols.score(labelled.frames, labelled.classes, found, protocol, pycocotools=pycocotools)
    parts = breakdown(labelled.frames, labelled.classes, found, protocol) if detail else None
    sizes = {"images": len(labelled.frames), "detections": len(found.scores)}
    if as_json:
        print_json(asdict(scores) | sizes | (asdict(parts) if parts else {}))
    else:
        stdout.print(f"Protocol {protocol}: {summary}{', on pycocotools' * pycocotools}", soft_wrap=True)
        stdout.print(f"{sizes['detections']:,} detections on {sizes['images']:,} images; scores in percent")
        _print_scores(scores, parts)


def _truth(source: str, split: str | None) -> tuple["Truth", Path | None]:
    """The truth, and the predictions that came with it if it is a run's."""
    from bench.data.formats import FORMATS
    from bench.scoring.files import PREDICTIONS_FILE, TRUTH_FILE
    from bench.scoring.files.dota import label_files, read_label_folder
    from bench.scoring.files.reading import read_truth

    path = Path(source).expanduser()
    is_run = (path / TRUTH_FILE).is_file()
    is_labels = not is_run and source not in FORMATS and bool(label_files(path))
    if is_run or is_labels or path.is_file() or (path.suffix.lower() == ".json" and "=" not in source):
        if split:
            raise UserError(f"All of {source} is scored, and --split is for a dataset SPEC. Leave it out.")
        if is_labels:
            return read_label_folder(path), None
        return (
            (read_truth(path / TRUTH_FILE), path / PREDICTIONS_FILE) if is_run else (read_truth(path), None)
        )
    if "=" not in source and len(path.parts) > 1:
        raise UserError(
            f"{source} is not a finished run: it holds no {TRUTH_FILE}. For a dataset, write FORMAT=PATH."
        )
    return _dataset_truth(source, split or "flights"), None


def _results(path: Path, truth: "Truth") -> tuple["Truth", "Predictions"]:
    """The detections, and the truth that they are held to: DOTA's Task2 goes by the labels' upright hulls."""
    from bench.scoring.files import PREDICTIONS_FILE
    from bench.scoring.files.dota import read_results, result_files
    from bench.scoring.files.reading import read_predictions

    if not (files := result_files(path)):
        if path.is_dir() and not (path / PREDICTIONS_FILE).exists():
            raise UserError(
                f"{path} holds neither {PREDICTIONS_FILE} nor files such as Task1_plane.txt. Check the folder."
            )
        return truth, read_predictions(path / PREDICTIONS_FILE if path.is_dir() else path, truth)
    found = read_results(files, truth)
    if found.corners is None:
        truth = replace(truth, frames=tuple(replace(frame, corners=None) for frame in truth.frames))
    return truth, found


def _dataset_truth(spec: str, split: str) -> "Truth":
    from bench.data.loading import load_dataset
    from bench.data.splits import split_dataset
    from bench.scoring.files.truth import Truth

    dataset = load_dataset(spec)
    return Truth.by_name(
        dataset.frames if split == "all" else split_dataset(dataset, split).test, dataset.classes
    )


def _print_scores(scores: "Scores", parts: "Breakdown | None") -> None:
    from rich.table import Column, Table
    from rich.text import Text

    headings = ["AP", "AP50", "AP75", *(["objects"] if parts else [])]
    table = Table("", *(Column(heading, justify="right") for heading in headings), box=None, pad_edge=False)
    table.add_row("all", *_percent(scores.ap, scores.ap50, scores.ap75))
    if parts is None:
        for name, ap50 in scores.ap50_by_class.items():
            table.add_row(Text(name), "", *_percent(ap50))
    for group in vars(parts).values() if parts else ():
        table.add_row()
        for name, part in group.items():
            table.add_row(Text(name), *_percent(part.ap, part.ap50, part.ap75), f"{part.objects:,}")
    stdout.print(table)
    for note in scores.notes:
        stdout.print(note, soft_wrap=True)


def _percent(*shares: float) -> list[str]:
    return [f"{100 * share:.2f}" for share in shares]
