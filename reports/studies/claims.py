"""Claims with their effects, intervals and verdicts: for one study, and for all on one page."""

from collections.abc import Sequence

from ablations.evidence import Evidence, Judged
from ablations.experiment import Experiment
from reports.studies.wording import ABSENT, METRIC_NAMES, dataset_title, detector_title, signed
from reports.table import Column, Document, Entry, Table

COLUMNS = (
    *(Column(header, numeric=False) for header in ("Claim", "Detector", "Data", "Metric")),
    Column("Effect"),
    Column("95% interval"),
    Column("Verdict", numeric=False),
    Column("Gain", "Published", published=True),
    Column("In interval", "Published", numeric=False, published=True),
)


def claims_table(evidence: Evidence, key: str = "claims", title: str = "Claims") -> Table:
    claims = evidence.claims
    width = len(COLUMNS) if any(claim.published is not None for claim in claims) else -2
    rows = tuple(claim_row(evidence, claim)[:width] for claim in claims)
    return Table(key, title, COLUMNS[:width], rows, tuple(dict.fromkeys(claim_notes(evidence))))


def claim_row(evidence: Evidence, claim: Judged) -> tuple[Entry, ...]:
    finding = claim.finding
    cells = [
        cell
        for row in (claim.better, claim.worse)
        for cell in evidence.experiment.cells_of(row, claim.dataset)
    ]
    runs = tuple(cell.folder for cell in cells if evidence.finished(cell))
    return (
        Entry(claim.text),
        Entry(detector_title(claim.better.detector)),
        Entry(dataset_title(claim.dataset)),
        Entry(METRIC_NAMES[finding.metric]),
        Entry(signed(finding.effect), runs=runs, commands=(evidence.experiment.command,)),
        Entry(" to ".join(map(signed, finding.interval)) if finding.interval else ABSENT),
        Entry(str(finding.verdict), bold=finding.verdict in ("supported", "contradicted")),
        Entry(signed(claim.published)),
        Entry({True: "yes", False: "no", None: ABSENT}[finding.published_inside]),
    )


def claim_notes(evidence: Evidence) -> list[str]:
    count = len(evidence.claims)
    correction = f", with Holm's correction for these {count} claims" if count > 1 else ""
    notes = [
        "Effects are in points of AP, paired by seed. Intervals cover both the seeds and the choice of test "
        f"flights{correction}."
    ]
    if not all(map(evidence.speaks_for_paper, evidence.claims)):
        notes.append(
            f"This is evidence on this data under the {evidence.experiment.profile} profile. Only the paper's "
            "datasets, detectors and profile give a verdict on the paper's own claims."
        )
    remarks = [claim.finding.note for claim in evidence.claims]
    for remark in remarks:
        if remark:
            rows = ", ".join(str(n) for n, other in enumerate(remarks, 1) if other == remark)
            everywhere = len(set(remarks)) == 1
            notes.append(remark if everywhere else f"Row {rows}: {remark}")
    if len(evidence.experiment.seeds) < 3 and not all(
        claim.finding.flights_dominate for claim in evidence.claims
    ):
        notes.append("Add --seeds 5 for verdicts; stored runs are not trained again.")
    return notes


def summary_document(evidences: Sequence[Evidence]) -> Document:
    tables = (
        claims_table(one, one.experiment.name, long_title(one.experiment)) for one in evidences if one.claims
    )
    return Document("verdicts", "Verdicts", "sifdal report", tuple(tables))


def long_title(experiment: Experiment) -> str:
    choices = [f"{experiment.profile} profile", *map(dataset_title, experiment.specs)]
    choices += [f"{key}={value}" for key, value in experiment.overrides.items()]
    return f"{experiment.study.title} ({', '.join(choices)})"
