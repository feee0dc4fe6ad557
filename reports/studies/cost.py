"""What each row costs at inference, and the audit of the paper's FLOPs."""

from collections.abc import Sequence
from statistics import mean

from ablations.evidence import Evidence
from ablations.flops_audit import audit
from reports.studies.wording import (
    ROW_COLUMNS,
    dataset_title,
    detector_title,
    linked,
    machines,
    over_seeds,
    row_heads,
)
from reports.table import Column, Entry, Table


def cost_table(evidence: Evidence) -> Table:
    headers = ("Parameters (M)", "GFLOPs", "GFLOPs as in the paper", "Passes", "Latency (ms)")
    columns = (
        *ROW_COLUMNS,
        Column("Data", numeric=False),
        Column("Input", numeric=False),
        *map(Column, headers),
    )
    rows = []
    for dataset in evidence.experiment.specs:
        for row in evidence.experiment.rows:
            if results := [run.result for run in evidence.runs(row, dataset)]:
                first = results[0]
                latencies = [result.latency_ms for result in results if result.latency_ms is not None]
                figures = (
                    Entry(dataset_title(dataset)),
                    Entry("{} x {}".format(*first.frame_size)),
                    linked(over_seeds([first.parameters], 1e-6, 3), evidence, row, dataset),
                    *(over_seeds([first.flops[convention]], 1e-9, 3) for convention in ("standard", "paper")),
                    over_seeds([mean(result.passes for result in results)], 1),
                    over_seeds(latencies, 1, 1) if latencies else Entry("not timed"),
                )
                rows.append((*row_heads(evidence, row), *figures))
    notes = (
        "Counted at each dataset's own number of classes, for one pass, without the layers that only training "
        "uses. The paper's convention adds norms and upsampling. Passes is the mean over the scored frames.",
        f"Latency is the median for one frame of noise, decoding included, on: {machines(evidence)}.",
    )
    shared = any(run.result.latency_ms is None for run in evidence.all_runs)
    return Table(
        "cost", "Cost", columns, tuple(rows), notes + ("A run that shared its GPU was not timed.",) * shared
    )


def audit_tables() -> tuple[Table, Table]:
    found = audit()
    figures = [
        (
            detector_title(one.detector),
            one.variant,
            one.network,
            f"{one.counted / 1e9:.3f}",
            "yes" if one.matches else "no known network",
            f"{one.printed:.3f}",
        )
        for one in found.figures
    ]
    notes = (
        "GFLOPs in the paper's convention. A match shows which network was counted, not which was trained.",
        *(
            f"{detector_title(one.detector)}, {one.variant}: {one.remark}"
            for one in found.figures
            if one.remark
        ),
    )
    printed = Column("GFLOPs", "Published", published=True)
    columns = (
        *ROW_COLUMNS,
        Column("Network counted", numeric=False),
        Column("GFLOPs"),
        Column("Matches", numeric=False),
        printed,
    )
    savings = [
        (
            detector_title(one.detector),
            f"{one.counted / 1e9:.3f}",
            f"{100 * one.share:.1f}",
            f"{one.printed:.3f}",
        )
        for one in found.savings
    ]
    return (
        Table("audit", "The paper's FLOPs, counted again", columns, entries(figures), notes),
        Table(
            "saving",
            "What the split saves, like for like",
            (ROW_COLUMNS[0], Column("GFLOPs"), Column("Percent"), printed),
            entries(savings),
            ("Both networks at 80 classes, in the paper's convention.",),
        ),
    )


def entries(rows: Sequence[tuple[str, ...]]) -> tuple[tuple[Entry, ...], ...]:
    return tuple(tuple(map(Entry, row)) for row in rows)
