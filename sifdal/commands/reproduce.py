"""`sifdal reproduce`."""

from dataclasses import asdict
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Annotated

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
    stderr,
    stdout,
)

if TYPE_CHECKING:
    from ablations.campaign import Campaign
    from ablations.evidence import Evidence
    from reports.table import Document


def reproduce(
    studies: Annotated[list[str], typer.Argument(metavar="STUDY...", help="A name, a FILE.toml, or `all`.")],
    profile: Profile = "quick",
    datasets: Annotated[
        list[str] | None,
        typer.Option("--dataset", metavar="SPEC", help="`synthetic` or FORMAT=PATH. Repeatable."),
    ] = None,
    detectors: Annotated[
        list[str] | None, typer.Option("--detector", metavar="D", help="Instead of the study's. Repeatable.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="How many seeds. A verdict needs 3.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, its time and its disk.")] = False,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Runs at once, over the GPUs or cores.")] = 1,
    slurm: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Submit to Slurm, with this option of sbatch. Repeatable."),
    ] = None,
    imports: Imports = None,
    overrides: Overrides = None,
    out: Out = DEFAULT_OUT,
    keep: Keep = False,
    retrain: Retrain = False,
    tensorboard: Board = False,
    as_json: Json = False,
) -> None:
    """Train what a study lacks, then write its tables and verdicts."""
    from ablations.campaign import Campaign
    from ablations.planning import Options
    from bench.runs.settings import parse_overrides
    from bench.runs.store import Store
    from sifdal.api import choose_launcher, conduct

    if_stale = stale_policy(keep, retrain)
    launcher = choose_launcher(jobs, dict(pair.partition("=")[::2] for pair in slurm) if slurm else None)
    import_files(imports)
    settings, files = parse_overrides(overrides or ()), [str(file) for file in imports or ()]
    options = Options(profile, datasets or (), detectors or (), seeds, settings, files)
    campaign = Campaign.of(studies, options, Store(out))
    campaign.settle("keep" if dry_run else if_stale)
    counts = {"runs": len(campaign.needed), "cached": len(campaign.jobs) - len(campaign.todo)}
    if dry_run:
        show_plan(campaign, counts, 1 if slurm else jobs, as_json)
        return
    evidences, documents = conduct(campaign, tensorboard, launcher)
    if as_json:
        rows = [row for evidence in evidences for row in json_rows(evidence)]
        print_json(
            counts | {"rows": rows, "claims": [claim for one in evidences for claim in json_claims(one)]}
        )
    for document in documents:
        show_tables(document, out, quiet=as_json)
    if any(evidence.missing for evidence in evidences):
        raise typer.Exit(1)


def show_plan(campaign: "Campaign", counts: dict[str, int], jobs: int, as_json: bool) -> None:
    from bench.launching.launch import estimates
    from bench.launching.seats import as_one_of
    from bench.runs.progress import duration

    console = stderr if as_json else stdout
    console.print(campaign.summary(), soft_wrap=True)
    seconds, size = 0.0, 0
    if campaign.todo:
        with as_one_of(min(jobs, len(campaign.todo))) as abreast:
            times, sizes = zip(*estimates(campaign.todo), strict=True)
        seconds, size = max(*times, sum(times) / abreast), sum(sizes)
        console.print(
            f"About {duration(seconds)} on this hardware, {abreast} at a time, and {size / 1e6:,.0f} MB of runs."
        )
    if as_json:
        print_json(counts | {"seconds": seconds, "bytes": size, "problems": campaign.problems})


def show_tables(document: "Document", out: Path, quiet: bool) -> None:
    from reports.render.terminal import show

    if not quiet:
        show(document, stdout)
    stderr.print(f"Wrote {out / 'report' / document.name}.md, .tex and .csv", soft_wrap=True)


def json_rows(evidence: "Evidence") -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for row in evidence.experiment.rows:
        for dataset in evidence.experiment.specs:
            scores = {metric: evidence.scores(row, dataset, metric) for metric in ("ap", "ap50", "ap75")}
            rows.append(
                {"study": evidence.experiment.study.name, "detector": row.detector, "variant": row.variant}
                | {"arm": row.arm, "dataset": dataset}
                | {metric: mean(values) if values else None for metric, values in scores.items()}
                | {"runs": [str(run.folder) for run in evidence.runs(row, dataset)]}
            )
    return rows


def json_claims(evidence: "Evidence") -> list[dict[str, object]]:
    return [
        {"study": evidence.experiment.study.name, "detector": claim.better.detector, "dataset": claim.dataset}
        | asdict(claim.finding)
        for claim in evidence.claims
    ]
