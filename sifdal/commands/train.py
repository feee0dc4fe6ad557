"""`sifdal train`."""

from typing import Annotated

import typer

from sifdal.commands.shared import (
    DEFAULT_OUT,
    Board,
    Imports,
    Json,
    Keep,
    Out,
    Overrides,
    Profile,
    Retrain,
    import_files,
    print_json,
    stale_policy,
)


def train(
    detector: Annotated[str, typer.Option(metavar="D", help="See `sifdal list detectors`.")],
    variant: Annotated[str, typer.Option(metavar="V", help="See `sifdal list variants`.")] = "baseline",
    dataset: Annotated[str | None, typer.Option(metavar="SPEC", help="`synthetic` or FORMAT=PATH.")] = None,
    profile: Profile = "quick",
    seed: Annotated[int, typer.Option(metavar="N")] = 18,
    imports: Imports = None,
    overrides: Overrides = None,
    out: Out = DEFAULT_OUT,
    keep: Keep = False,
    retrain: Retrain = False,
    tensorboard: Board = False,
    as_json: Json = False,
) -> None:
    """Train and score one run, unless it is stored already."""
    from bench.runs.settings import parse_overrides
    from sifdal import api

    import_files(imports)
    settings, if_stale = parse_overrides(overrides or ()), stale_policy(keep, retrain)
    run = api.train(
        detector,
        variant,
        dataset,
        profile=profile,
        seed=seed,
        settings=settings,
        out=out,
        if_stale=if_stale,
        tensorboard=tensorboard,
    )
    if api.torchrun_rank():
        return
    scores, part = run.result.scores, run.config.settings.evaluate
    if as_json:
        figures = {"ap": scores.ap, "ap50": scores.ap50, "ap75": scores.ap75, "evaluated_on": part}
        print_json({"run": str(run.folder), **figures, "weights_sha256": run.result.weights_sha256})
    else:
        print(
            f"AP {scores.ap:.1%}, AP50 {scores.ap50:.1%}, AP75 {scores.ap75:.1%} on {part} ({scores.protocol} protocol)"
        )
        print(run.folder)
