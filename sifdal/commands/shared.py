"""Options and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from bench.console import plain_console
from detectors.errors import UserError
from detectors.registry import import_file

stdout = plain_console()
stderr = plain_console(stderr=True)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder that holds runs/ and report/.")]
Profile = Annotated[str, typer.Option("--profile", metavar="P", help="quick, small or paper.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. Repeatable.")
]
Keep = Annotated[bool, typer.Option("--keep", help="Use stored runs that other training code made.")]
Retrain = Annotated[bool, typer.Option("--retrain", help="Train those runs again instead.")]
Board = Annotated[bool, typer.Option("--tensorboard", help="Write live curves into each run's folder.")]
Imports = Annotated[
    list[Path] | None,
    typer.Option(
        "--import",
        metavar="FILE.py",
        exists=True,
        dir_okay=False,
        help="Run this file first, to register your own detector, variant or format. Repeatable.",
    ),
]
DEFAULT_OUT = Path("results")


def import_files(files: list[Path] | None) -> None:
    for file in files or ():
        import_file(file)


def print_json(result: object) -> None:
    print(json.dumps(result, allow_nan=False))


def stale_policy(keep: bool, retrain: bool) -> Literal["stop", "keep", "retrain"]:
    if keep and retrain:
        raise UserError("--keep and --retrain contradict each other. Give one of them.")
    return "keep" if keep else "retrain" if retrain else "stop"
