"""What the commands do, for use from Python."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ablations.campaign import Campaign, Launcher
from ablations.evidence import Evidence
from ablations.planning import Options
from bench.console import plain_console
from bench.data.loading import load_dataset
from bench.launching.launch import IfStale, Job, launch, run_once, settle_stale
from bench.launching.parallel import launch_in_parallel
from bench.launching.slurm import launch_on_slurm, sbatch_parameters
from bench.runs.config import FIRST_SEED, configure, resolve_arm
from bench.runs.profiles import PROFILES
from bench.runs.progress import Display
from bench.runs.store import Run, Store
from detectors.errors import UserError
from reports.publish import write_document, write_report
from reports.studies.claims import summary_document
from reports.studies.document import audit_document, study_document
from reports.table import Document

console = plain_console(stderr=True)


def train(
    detector: str,
    variant: str = "baseline",
    dataset: str | None = None,
    *,
    profile: str = "quick",
    seed: int = FIRST_SEED,
    settings: Mapping[str, object] | None = None,
    out: Path | str = "results",
    if_stale: IfStale = "stop",
    tensorboard: bool = False,
) -> Run:
    """Train and score one run, unless it is stored already."""
    resolve_arm(detector, variant, profile, settings or {})
    data = load_dataset(dataset or PROFILES[profile].datasets[0])
    job, store = (
        Job(configure(detector, variant, data, profile, seed, settings or {}), data),
        Store(Path(out)),
    )
    display = Display(console, tensorboard)
    if torchrun_rank() is not None:
        from bench.launching.together import run_together

        return run_together(job, store, display, if_stale)
    settle_stale([job], store, if_stale)
    return run_once(job, store, display, job.label)


def torchrun_rank() -> int | None:
    return int(os.environ["RANK"]) if "TORCHELASTIC_RUN_ID" in os.environ else None


def reproduce(
    *studies: str | Path,
    profile: str = "quick",
    datasets: Sequence[str] = (),
    detectors: Sequence[str] = (),
    seeds: int | None = None,
    settings: Mapping[str, object] | None = None,
    out: Path | str = "results",
    if_stale: IfStale = "stop",
    tensorboard: bool = False,
    jobs: int = 1,
    slurm: Mapping[str, object] | None = None,
) -> list[Evidence]:
    """Train what the studies lack, and write their tables to `out`/report. Gives each study's evidence."""
    launcher = choose_launcher(jobs, slurm)
    options = Options(profile, datasets, detectors, seeds, settings or {})
    campaign = Campaign.of([str(study) for study in studies], options, Store(Path(out)))
    campaign.settle(if_stale)
    return conduct(campaign, tensorboard, launcher)[0]


def report(out: Path | str = "results", audit: bool = False, records: Path | str | None = None) -> Path:
    """Write the tables of every stored study, and give the path of the page."""
    return write_report(Store(Path(out)), audit, Path(records) if records else None)


def choose_launcher(jobs: int, slurm: Mapping[str, object] | None) -> Launcher:
    if torchrun_rank() is not None:
        raise UserError(
            "torchrun is for one run, with `train`. For a study, start one command with --jobs N."
        )
    if slurm is not None:
        limit = {"array_parallelism": jobs} if jobs > 1 else {}
        return partial(launch_on_slurm, parameters=sbatch_parameters(slurm) | limit)
    return partial(launch_in_parallel, at_once=jobs) if jobs > 1 else launch


def conduct(
    campaign: Campaign, tensorboard: bool, launcher: Launcher
) -> tuple[list[Evidence], list[Document]]:
    """Train and write the tables. Gives each study's evidence, and its document."""
    evidences = campaign.carry_out(Display(console, tensorboard), launcher)
    studies = [study_document(evidence) for evidence in evidences]
    others = [summary_document(evidences)] if len(evidences) > 1 else []
    others += [audit_document()] if any(one.audited for one in campaign.experiments) else []
    for document in (*studies, *others):
        write_document(document, campaign.store.root / "report")
    return evidences, studies
