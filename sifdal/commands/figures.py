"""`sifdal figures` and `sifdal heatmap`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from sifdal.commands.shared import DEFAULT_OUT, Imports, Json, Out, import_files, print_json, stderr


def figures(
    out: Out = DEFAULT_OUT,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="One kind, such as figure6 or forest. Repeatable."),
    ] = None,
    study: Annotated[str, typer.Option(metavar="NAME", help="Draw from this study's runs alone.")] = "",
    datasets: Annotated[
        list[str] | None,
        typer.Option(
            "--dataset",
            metavar="SPEC",
            help="Data that no experiment records, or that has moved. Repeatable.",
        ),
    ] = None,
    imports: Imports = None,
    as_json: Json = False,
) -> None:
    """Draw the papers' figures and more from finished runs, as PDF and PNG."""
    from bench.runs.store import Store
    from reports.figures.gallery import FOLDER, draw_figures

    import_files(imports)
    gc.set_threshold(200_000)  # at the usual 700, an eighth of the time goes to looking for garbage
    store, drawn, missing = Store(out), [], {}
    for notice in draw_figures(store, only or (), datasets or (), study):
        if notice.problem:
            missing[notice.name] = notice.problem
        else:
            drawn.append(notice.name)
            stderr.print(f"Drew {notice.name}", soft_wrap=True)
    for problem in dict.fromkeys(missing.values()):
        names = ", ".join(name for name in missing if missing[name] == problem)
        stderr.print(f"Missing {names}\n  {problem}", soft_wrap=True)
    if as_json:
        print_json({"folder": str(store.root / FOLDER), "figures": drawn, "missing": missing})
    elif drawn:
        print(store.root / FOLDER)
    if not drawn:
        raise typer.Exit(2)


def heatmap(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder under results/runs/.")],
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new folder is made in DIR/heatmaps/.")
    ] = DEFAULT_OUT,
    imports: Imports = None,
    as_json: Json = False,
) -> None:
    """Show where a run's detector looks in your own pictures."""
    from bench.runs.store import Run

    stored = Run.open(run)
    import_files(imports)

    from reports.heatmaps.sheet import save_heatmaps

    written = save_heatmaps(stored, images, out.expanduser() / "heatmaps")
    if as_json:
        print_json({"heatmaps": [str(path) for path in written]})
    else:
        for path in written:
            print(path)
