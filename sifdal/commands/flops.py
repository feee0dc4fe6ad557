"""`sifdal flops`: the size and operation count of a full-size detector."""

from typing import Annotated

import typer

from detectors.catalog import DETECTORS, Blueprint
from detectors.errors import UserError, unknown
from detectors.variants import VARIANTS, Method, check_fit
from sifdal.commands.shared import Imports, Json, import_files, print_json, stdout

LARGEST_SIDE = 4096
MOST_CLASSES = 5000
MOST_PIXELS_TIMES_CLASSES = 80 * LARGEST_SIDE**2  # the raw outputs then take about 1 GB


def flops(
    detector: Annotated[str, typer.Argument(metavar="DETECTOR", help="See `sifdal list detectors`.")],
    variant: Annotated[str, typer.Option(metavar="V", help="See `sifdal list variants`.")] = "baseline",
    classes: Annotated[int, typer.Option(metavar="N", help="The number of object classes.")] = 80,
    size: Annotated[
        int | None, typer.Option(metavar="PX", help="The input's side. By default, the detector's usual one.")
    ] = None,
    convention: Annotated[str, typer.Option(metavar="standard|paper", help="What is counted.")] = "standard",
    imports: Imports = None,
    json: Json = False,
) -> None:
    """Count a detector's parameters, and the FLOPs of one pass over a square image."""
    import_files(imports)
    entry, method = DETECTORS[detector], VARIANTS[variant](Method())
    side = entry.side if size is None else size
    check_fit(method, detector)

    from bench.cost import CONVENTIONS, count_cost
    from detectors.model import build_model

    if convention not in CONVENTIONS:
        raise unknown("convention", convention, CONVENTIONS)
    _check_size(side, classes)
    model = build_model(detector, method, Blueprint(classes)).for_inference()
    cost = count_cost(model, side, side)
    if json:
        asked = {"detector": detector, "variant": variant, "classes": classes, "size": side}
        counts = {"convention": convention, "parameters": cost.parameters, "flops": cost.flops[convention]}
        print_json(asked | counts)
        return
    each = "" if model.detector.single_stage else " a pass"
    stdout.print(f"{entry.title}, {variant}, {side} x {side} px, {classes} classes")
    stdout.print(f"Parameters  {cost.parameters:,}")
    stdout.print(f"FLOPs       {cost.flops[convention] / 1e9:.3f} G{each} ({convention} convention)")


def _check_size(side: int, classes: int) -> None:
    from detectors.interface import SIDE_MULTIPLE

    if side % SIDE_MULTIPLE or not 0 < side <= LARGEST_SIDE:
        raise UserError(
            f"--size is {side}. Give a multiple of {SIDE_MULTIPLE} up to {LARGEST_SIDE}, such as 640."
        )
    most = min(MOST_CLASSES, MOST_PIXELS_TIMES_CLASSES // side**2)
    if not 0 < classes <= most:
        raise UserError(f"--classes is {classes}. At {side} px, give a number from 1 to {most}.")
