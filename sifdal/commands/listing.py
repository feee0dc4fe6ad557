"""`sifdal list`."""

from typing import Annotated

import typer

from detectors.errors import unknown
from sifdal.commands.shared import Imports, Json, import_files, print_json


def list_names(
    kind: Annotated[str | None, typer.Argument(help="detectors, variants, datasets or studies.")] = None,
    imports: Imports = None,
    as_json: Json = False,
) -> None:
    """List what is registered."""
    import_files(imports)
    known = descriptions()
    if kind and kind not in known:
        raise unknown("kind", kind, known)
    shown = {kind: known[kind]} if kind else known
    if as_json:
        print_json({heading: list(names) for heading, names in shown.items()})
        return
    for heading, names in shown.items():
        print(f"{heading}:", *(f"  {name:<18}{text}" for name, text in names.items()), sep="\n")


def descriptions() -> dict[str, dict[str, str]]:
    from ablations.study import SPOKEN, built_in_studies, load_study
    from bench.data.formats import FORMATS
    from detectors.catalog import DETECTORS
    from detectors.variants import VARIANTS

    studies = {name: load_study(name).title for name in built_in_studies()}
    return {
        "detectors": {name: DETECTORS[name].title for name in DETECTORS},
        "variants": {name: (VARIANTS[name].__doc__ or "").partition("\n")[0] for name in VARIANTS},
        "datasets": {name: FORMATS[name].title for name in FORMATS},
        "studies": studies | {name: f"Another name for {table}" for name, table in SPOKEN.items()},
    }
