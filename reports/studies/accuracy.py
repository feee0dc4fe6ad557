"""A study's main table: what was measured, and beside it what the paper prints."""

from collections.abc import Iterator
from statistics import mean

from ablations.evidence import Evidence
from ablations.experiment import Row
from ablations.published import published
from bench.runs.config import departures
from bench.runs.profiles import PROFILES
from bench.scoring.protocols import PROTOCOLS
from reports.studies.wording import (
    ABSENT,
    METRIC_NAMES,
    ROW_COLUMNS,
    TIMES,
    dataset_title,
    detector_title,
    linked,
    machines,
    over_seeds,
    row_heads,
)
from reports.table import Column, Entry, Table

PAPER_DATASETS = ("au-air", "syndrone", "state-air")
SELECTION_KEYS = ("classes", "train_size", "other_sizes")
Filled = tuple[Column, list[Entry]]


def accuracy_table(evidence: Evidence) -> Table:
    filled = [*measured_columns(evidence), *published_columns(evidence)]
    rows = (
        (*row_heads(evidence, row), *(entries[place] for _, entries in filled))
        for place, row in enumerate(evidence.experiment.rows)
    )
    columns = (*ROW_COLUMNS, *(column for column, _ in filled))
    return Table(
        "", evidence.experiment.study.title, columns, tuple(rows), tuple(dict.fromkeys(notes(evidence)))
    )


def measured_columns(evidence: Evidence) -> Iterator[Filled]:
    rows = evidence.experiment.rows
    for dataset in evidence.experiment.specs:
        group = f"Measured: {dataset_title(dataset)}"
        for metric, header in METRIC_NAMES.items():
            yield Column(header, group), [score_entry(evidence, row, dataset, metric) for row in rows]
        runs = [evidence.runs(row, dataset) for row in rows]
        costs = [[run.result.flops["standard"] for run in own] for own in runs]
        yield Column("GFLOPs", group), [over_seeds(own[:1], 1e-9, 3) for own in costs]
        passes = [[run.result.passes for run in own] for own in runs]
        if any(own and mean(own) != 1 for own in passes):
            yield Column("Passes", group), [over_seeds(own, 1) for own in passes]
        yield Column("Updates", group), [Entry(str(own[0].result.updates) if own else ABSENT) for own in runs]


def score_entry(evidence: Evidence, row: Row, dataset: str, metric: str) -> Entry:
    cells = evidence.experiment.cells_of(row, dataset)
    if scores := evidence.scores(row, dataset, metric):
        entry = over_seeds(scores)
    else:
        entry = Entry("failed" if any(cell.problem for cell in cells) else "not run")
    return linked(entry, evidence, row, dataset)


def published_columns(evidence: Evidence) -> Iterator[Filled]:
    table = published(evidence.experiment.study.paper_table)
    found = {
        dataset: [table.get((dataset, row.study_detector, row.variant)) for row in evidence.experiment.rows]
        for dataset in PAPER_DATASETS
    }
    for dataset, figures in found.items():
        for metric in ("ap50", "ap75") if any(figures) else ():
            column = Column(METRIC_NAMES[metric], f"Published: {dataset_title(dataset)}", published=True)
            yield column, [Entry(getattr(one, metric, ABSENT)) for one in figures]
    if any(one and one.gflops for one in found["state-air"]):
        yield (
            Column("GFLOPs", "Published", published=True),
            [Entry(one.gflops if one else ABSENT) for one in found["state-air"]],
        )


def notes(evidence: Evidence) -> Iterator[str]:
    experiment, seeds = evidence.experiment, evidence.experiment.seeds
    changed = ", ".join(f"{key}={value}" for key, value in experiment.overrides.items())
    profile = f"Profile: {experiment.profile} ({PROFILES[experiment.profile].summary})"
    yield f"{profile}, with {changed}." if changed else f"{profile}."
    over = (
        f"mean and standard deviation over seeds {seeds[0]} to {seeds[-1]}"
        if len(seeds) > 1
        else f"seed {seeds[0]}"
    )
    yield " ".join([f"AP is in percent, {over}.", *protocol_notes(evidence)])
    for dataset in experiment.specs:
        yield from data_notes(evidence, dataset)
    yield (
        "GFLOPs are twice the multiply-accumulates of one pass over one frame (the standard convention). "
        f"Updates are the detector's. {TIMES} gives the width of a narrowed network."
    )
    if evidence.all_runs:
        yield f"Trained on: {machines(evidence)}."
    versions = {(run.config.detector, run.provenance["code_digest"]) for run in evidence.all_runs}
    if len(versions) > len(dict(versions)):
        yield "Runs of one detector were made by different versions of the training code."
    yield from published_notes(evidence)
    for cell in evidence.missing:
        yield (
            f"Failed: {cell.problem}"
            if cell.problem
            else f"Some runs are missing. Make them with: {experiment.command}"
        )


def protocol_notes(evidence: Evidence) -> Iterator[str]:
    rows: dict[str, list[str]] = {}
    for row in evidence.experiment.rows:
        for protocol in sorted(evidence.protocols(row)):
            rows.setdefault(protocol, []).append(f"{detector_title(row.detector)} {row.arm}")
    for protocol, names in rows.items():
        whose = f" of {'; '.join(names)}" if len(rows) > 1 else ""
        yield f"Protocol{whose}: {protocol} ({PROTOCOLS[protocol].summary})."
    if len(rows) > 1:
        yield "Figures under different protocols cannot be compared."


def data_notes(evidence: Evidence, dataset: str) -> Iterator[str]:
    for run in (run for row in evidence.experiment.rows for run in evidence.runs(row, dataset)):
        settings, frames = run.config.settings, run.result.frames
        choices = [f"{key}={value}" for key, value in departures(settings).items() if key in SELECTION_KEYS]
        yield " ".join(
            [
                f"Data: {', '.join([dataset_title(dataset), *choices])}, split={settings.split} "
                f"({frames['train']:,} training, "
                f"{frames['val']:,} validation and {frames['test']:,} test frames), scored on {settings.evaluate}.",
                *run.result.notes,
            ]
        )
        yield from (f"{dataset_title(dataset)}: {note}" for note in run.result.scores.notes)


def published_notes(evidence: Evidence) -> Iterator[str]:
    table = published(evidence.experiment.study.paper_table)
    for row in evidence.experiment.rows:
        for one in filter(
            None, (table.get((data, row.study_detector, row.variant)) for data in PAPER_DATASETS)
        ):
            yield (
                "Published figures are the paper's (arXiv 2405.15465), from full-size models on its own data, "
                "in its own conventions. They were not measured here."
            )
            if one.gflops:
                yield "The paper's GFLOPs are for one pass, and its rows use different numbers of classes."
            if row.stands_for:
                yield f"Those beside {detector_title(row.detector)} are {detector_title(row.stands_for)}'s."
            if one.source != "paper":
                yield f"Those for {row.variant} on {dataset_title(one.dataset)} come from the {one.source}."
