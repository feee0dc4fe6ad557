"""How rows and figures are written, alike in every table."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean, stdev

from ablations.evidence import Evidence
from ablations.experiment import Row
from bench.data.formats import FORMATS
from detectors.catalog import DETECTORS
from reports.table import Column, Entry

ROW_COLUMNS = (Column("Detector", numeric=False), Column("Variant", numeric=False))
METRIC_NAMES = {"ap": "AP", "ap50": "AP50", "ap75": "AP75"}
ABSENT = "-"
TIMES = "\N{MULTIPLICATION SIGN}"


def detector_title(name: str) -> str:
    """A stored experiment may name a user's detector that is not registered now."""
    return DETECTORS[name].title if name in DETECTORS else name or "imported"


def dataset_title(name: str) -> str:
    return FORMATS[name].title if name in FORMATS else name


def row_heads(evidence: Evidence, row: Row) -> tuple[Entry, Entry]:
    """A narrow network never passes for the published one: its width is part of its name."""
    widths = {
        run.config.settings.width for data in evidence.experiment.specs for run in evidence.runs(row, data)
    }
    narrow = f" {TIMES}{widths.pop():g}" if widths - {1.0} else ""
    return Entry(detector_title(row.detector) + narrow), Entry(row.arm)


def over_seeds(values: Sequence[float], scale: float = 100, digits: int = 2) -> Entry:
    if not values:
        return Entry(ABSENT)
    spread = f"{stdev(values) * scale:.{digits}f}" if len(values) > 1 else ""
    return Entry(f"{mean(values) * scale:.{digits}f}", spread)


def linked(entry: Entry, evidence: Evidence, row: Row, dataset: str) -> Entry:
    """The entry with the runs behind it, and the commands that make them again."""
    cells = evidence.experiment.cells_of(row, dataset)
    runs = tuple(cell.folder for cell in cells if evidence.finished(cell))
    return replace(entry, runs=runs, commands=tuple(cell.command for cell in cells if cell.command))


def signed(share: float | None) -> str:
    return ABSENT if share is None else f"{100 * share:+.2f}"


def machines(evidence: Evidence) -> str:
    return "; ".join(sorted({run.machine for run in evidence.all_runs}))
