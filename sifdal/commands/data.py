"""`sifdal data`: look at a dataset, or fetch one."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from detectors.errors import UserError
from sifdal.commands.shared import DEFAULT_OUT, Imports, Json, Out, import_files, print_json, stderr, stdout

if TYPE_CHECKING:
    from bench.data.formats import Origin
    from bench.data.records import Dataset

app = typer.Typer(help="Look at a dataset, or fetch one.", no_args_is_help=True)

PARTS = ("train", "val", "test")


@app.command()
def inspect(
    spec: Annotated[str, typer.Argument(help="synthetic, FORMAT=PATH, or a name under $SIFDAL_DATA.")],
    out: Out = DEFAULT_OUT,
    pictures: Annotated[bool, typer.Option(help="Draw a contact sheet and size against altitude.")] = True,
    imports: Imports = None,
    as_json: Json = False,
) -> None:
    """Check a dataset, and show its counts, height levels, splits and leaks."""
    from bench.data.loading import load_dataset
    from bench.data.summary import summarise

    import_files(imports)
    dataset = load_dataset(spec)
    summary = summarise(dataset)
    summary["pictures"] = _draw(dataset, out / "report" / "datasets") if pictures else []
    if as_json:
        print_json(summary)
        return
    for section in (_print_counts, _print_levels, _print_splits):
        section(summary)
    _say("", *summary["notes"], *(f"Wrote {path}" for path in summary["pictures"]))


@app.command()
def download(
    name: Annotated[str, typer.Argument(help="A name from `sifdal list datasets`.")],
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default $SIFDAL_DATA/NAME, or else datasets/NAME.")
    ] = None,
    mirror: Annotated[str, typer.Option(metavar="URL", help="Fetch the same archives from here.")] = "",
    as_json: Json = False,
) -> None:
    """Fetch a dataset that has direct links. For any other, say how to get it."""
    from bench.data.indexing.spec import Spec

    spec = Spec(name.lower())
    if not (origin := spec.format.origin):
        raise UserError(
            f"There is nothing to download for {name}: it is built in, or a format for your data."
        )
    folder = (to or spec.path() or Path("datasets") / spec.home).expanduser()
    use = f"{spec.name}={folder}"
    stderr.print(f"{spec.format.title}: {origin.page}\nTerms: {origin.terms}", soft_wrap=True)
    images = _fetch(origin, folder, mirror, use) if origin.archives else None
    if as_json:
        print_json(
            {"spec": use, "images": images, "page": origin.page, "terms": origin.terms, "steps": origin.steps}
        )
    elif images is None:
        _say(f"It has no direct link. Open {origin.page}", origin.steps, f"Then: sifdal data inspect {use}")
    else:
        _say(f"{images:,} images are ready. Use them with --dataset {use}")


def _fetch(origin: "Origin", folder: Path, mirror: str, spec: str) -> int:
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from bench.data.download import download
    from bench.data.loading import load_dataset

    columns = ("{task.description}", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=stderr, transient=True) as bar:
        task = bar.add_task("Connecting", total=None)
        download(
            origin,
            folder,
            mirror,
            lambda name, done, total: bar.update(task, description=name, completed=done, total=total),
        )
    images = len(load_dataset(spec).frames)
    if origin.frames and images != origin.frames:
        raise UserError(
            f"{folder} holds {images:,} images, and the dataset was published with {origin.frames:,}. "
            f"The files are kept. Compare them with {origin.page}."
        )
    return images


def _draw(dataset: "Dataset", folder: Path) -> list[str]:
    from reports.datasets import contact_sheet, size_against_altitude

    prefix = f"{dataset.name}-{dataset.digest[:8]}"
    try:
        sheet = contact_sheet(dataset, folder / f"{prefix}-boxes.png")
        sizes = size_against_altitude(dataset, folder / f"{prefix}-sizes.png")
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another with --out.") from None
    return [str(path) for path in (sheet, sizes) if path]


def _print_counts(summary: Mapping[str, Any]) -> None:
    totals = ("images", "flights", "boxes", "ignore_regions", "empty_images")
    _say(f"{summary['dataset']}: " + ", ".join(f"{summary[key]:,} {key.replace('_', ' ')}" for key in totals))
    if summary["oriented"]:
        _say(f"The boxes are oriented, and {summary['difficult']:,} are marked as difficult.")
    dropped = "; ".join(f"{reason}: {count:,}" for reason, count in summary["dropped"].items())
    _say(f"Dropped: {dropped or 'nothing'}", "")
    _print_table(("class", "boxes"), ((name, f"{count:,}") for name, count in summary["classes"].items()))


def _print_levels(summary: Mapping[str, Any]) -> None:
    if not (span := summary["altitude_m"]):
        _say("", "No image has an altitude. For SIFDAL, add an altitudes.csv of image and altitude.")
        return
    _say(
        "",
        f"Altitude: {span['min']:.1f} to {span['max']:.1f} m, on {summary['images_with_altitude']:,} images",
    )
    if not summary["levels"]:
        _say("SIFDAL needs training frames from at least two altitudes.")
        return
    _say(f"Height levels: {len(summary['levels'])}, with a silhouette of {summary['silhouette']:.3f}")
    rows = (
        (
            str(number),
            f"{row['centre_m']:.1f}",
            f"{row['images']:,}",
            f"{row['boxes']:,}",
            f"{row['median_size_px'] or 0:.1f}",
        )
        for number, row in enumerate(summary["levels"])
    )
    _print_table(("level", "centre (m)", "images", "boxes", "median size (px)"), rows)


def _print_splits(summary: Mapping[str, Any]) -> None:
    from bench.data.leaks import CLOSE_SECONDS

    for how, split in summary["splits"].items():
        if "error" in split:
            _say("", f"split={how} cannot be made. {split['error']}")
            continue
        rows = [(key, *(f"{split[part][key]:,}" for part in PARTS)) for key in ("images", "flights")]
        rows += [
            (name, *(f"{split[part]['classes'][name]:,}" for part in PARTS)) for name in summary["classes"]
        ]
        _say("")
        _print_table((f"split={how}", *PARTS), rows)
        _say(split["leak"]["sentence"])
    if lists := summary["published_lists"]:
        close = f"{lists['close_in_time']:,} of {lists['test_frames']:,} test frames"
        _say("", f"In the published lists, {close} lie within {CLOSE_SECONDS} s of a training frame.")


def _print_table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        header[0], *(Column(name, justify="right") for name in header[1:]), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*map(Text, row))
    stdout.print(table)


def _say(*lines: str) -> None:
    stdout.print("\n".join(lines), soft_wrap=True)
