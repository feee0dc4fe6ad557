"""Accuracy against altitude, object size, cost and recall."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bench.runs.summary import Summary
from bench.scoring.breakdown import SIZES, Part
from bench.scoring.precision import RECALLS
from reports.figures.keys import keys_of, pens_of
from reports.figures.lineups import Arm, Lineup, comparisons, distinct, listing
from reports.figures.outcomes import Diagnosis
from reports.figures.sources import Drawn, Plan, Sources
from reports.figures.style import (
    COLUMN,
    WIDE,
    Pen,
    band,
    chart,
    legend_below,
    over_seeds,
    plain_log,
)
from reports.studies.wording import TIMES

MOST_IN_COLUMN = 5  # arms
SIZE_NAMES = dict(zip(SIZES, ("up to 16", "up to 32", "32 to 96", "over 96"), strict=True))


def each_comparison(draw: Callable[[Sources, Lineup], Drawn], sources: Sources) -> Plan:
    return {one.name: partial(draw, sources, one) for one in comparisons(sources.lineups)}


def width_for(lineup: Lineup) -> float:
    return COLUMN if len(lineup.arms) <= MOST_IN_COLUMN else WIDE


def diagnoses(sources: Sources, lineup: Lineup) -> list[list[Diagnosis]]:
    """By arm, then by seed."""
    return [[sources.diagnose(run, arm.protocol) for run in arm.runs] for arm in lineup.arms]


def summaries(sources: Sources, arm: Arm) -> list[Summary]:
    return [sources.summarise(run, arm.protocol) for run in arm.runs]


def ground(sources: Sources, arm: Arm) -> tuple[str, str]:
    """The same for arms that were scored alike on the same frames."""
    return arm.protocol, sources.summarise(arm.runs[0], arm.protocol).resampled["all"].truth


def scoring_note(sources: Sources, lineup: Lineup) -> str:
    protocols, truths = zip(*(ground(sources, arm) for arm in lineup.arms), strict=True)
    apart = " The arms were not all scored on the same frames." * (len(set(truths)) > 1)
    return f"{lineup.setting} Scored under the {listing(protocols)} protocol.{apart}"


def altitude_and_size(sources: Sources, lineup: Lineup) -> Drawn:
    found = [summaries(sources, arm) for arm in lineup.arms]
    sizes = [[{SIZE_NAMES[name]: part for name, part in one.by_size.items()} for one in own] for own in found]
    altitudes = [
        [{span.removesuffix(" m"): part for span, part in one.by_altitude.items()} for one in own]
        for own in found
    ]
    spans = sorted(
        {span for own in altitudes for span in own[0]}, key=lambda span: (float(span.split()[0]), span)
    )
    figure, grid = chart(width_for(lineup), 1.7 * (1 + bool(spans)), 1 + bool(spans))
    if spans:
        by_part(grid[0], altitudes, spans, pens_of(lineup))
        grid[0].set_xlabel("Altitude (m)")
    by_part(
        grid[-1],
        sizes,
        [name for name in SIZE_NAMES.values() if any(name in own[0] for own in sizes)],
        pens_of(lineup),
    )
    grid[-1].set_xlabel("Object size: root of box area (px)")
    legend_below(figure, keys_of(lineup))
    return figure, (
        f"AP50 by {'thirds of the frames by altitude, and by ' * bool(spans)}object size: means over seeds "
        f"with one standard deviation, on n objects. {scoring_note(sources, lineup)}"
    )


def by_part(axes: Axes, arms: list[list[dict[str, Part]]], names: Sequence[str], styles: list[Pen]) -> None:
    """The arms stand a little apart, so that their error bars do not hide each other."""
    shifts = min(0.06, 0.4 / len(arms)) * (np.arange(len(arms)) - (len(arms) - 1) / 2)
    for seeds, pen, shift in zip(arms, styles, shifts, strict=True):
        own = [name for name in names if name in seeds[0]]
        mean, spread = over_seeds([[100 * parts[name].ap50 for name in own] for parts in seeds])
        axes.errorbar([names.index(name) + shift for name in own], mean, spread, elinewidth=0.7, **pen)
    counts = [{seeds[0][name].objects for seeds in arms if name in seeds[0]} for name in names]
    if len(names) > 4:
        labels = [name.replace(" to ", "\nto ") for name in names]
    else:
        labels = [
            f"{name}\nn = {min(own):,}" if len(own) == 1 else name
            for name, own in zip(names, counts, strict=True)
        ]
    axes.set_xticks(range(len(names)), labels)
    low, high = axes.get_ylim()
    axes.set(xlim=(-0.45, len(names) - 0.55), ylabel="AP50 (%)", ylim=(max(low, -2), min(high, 102)))
    axes.grid(axis="y")


def precision_recall(sources: Sources, lineup: Lineup) -> Drawn:
    found = diagnoses(sources, lineup)
    figure, grid = chart(width := width_for(lineup), 0.55 * width, 1, 2, sharey=True)
    for axes, (metric, overlap) in zip(grid, {"ap50": 0.5, "ap75": 0.75}.items(), strict=True):
        for own, pen in zip(found, pens_of(lineup), strict=True):
            band(axes, RECALLS, [one.precision[metric] for one in own], **pen | {"marker": ""})
        axes.set(title=f"IoU ≥ {overlap}", xlabel="Recall", xlim=(0, 1), ylim=(0, 1.02))
        axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "", "0.5", "", "1"])
        axes.grid()
    grid[0].set_ylabel("Precision")
    legend_below(figure, keys_of(lineup, marker=""))
    return figure, (
        "Interpolated precision against recall, as the mean over classes. Lines are means over seeds and "
        f"bands one standard deviation. {scoring_note(sources, lineup)}"
    )


def cost(sources: Sources) -> Plan:
    """Imported predictions have no cost, and a lone point compares nothing."""
    lineups = (one.trained for one in distinct(sources.lineups))
    varied = (one for one in lineups if len({arm.runs[0].result.flops["standard"] for arm in one.arms}) > 1)
    return {one.name: partial(accuracy_and_cost, one) for one in varied}


def accuracy_and_cost(lineup: Lineup) -> Drawn:
    machines = {run.machine for arm in lineup.arms for run in arm.runs}
    shared = any(run.result.latency_ms is None for arm in lineup.arms for run in arm.runs)
    timed = len(machines) == 1 and not shared
    figure, grid = chart(COLUMN, 1.9, 1, 1 + timed, sharey=True)
    for arm, pen in zip(lineup.arms, pens_of(lineup), strict=True):
        results = [run.result for run in arm.runs]
        mean, spread = over_seeds([100 * result.scores.ap50 for result in results])
        gflops = np.mean([result.flops["standard"] * result.passes / 1e9 for result in results])
        latency = np.median([result.latency_ms or 0 for result in results])
        for axes, x in zip(grid, (gflops, latency), strict=False):
            axes.errorbar(x, mean, spread, elinewidth=0.7, markersize=4.5, **pen | {"linestyle": ""})
    for axes, label in zip(grid, ("GFLOPs a frame", "Latency (ms)"), strict=False):
        axes.set(xlabel=label, xmargin=0.12, ymargin=0.1)
        axes.grid()
        if axes.dataLim.x1 > 8 * axes.dataLim.x0:
            axes.set_xscale("log")
            plain_log(axes.xaxis)
        else:
            axes.set_xlim(0, 1.12 * axes.dataLim.x1)
            axes.locator_params("x", nbins=4)
    grid[0].set_ylabel("AP50 (%)")
    legend_below(figure, keys_of(lineup, linestyle=""))
    sizes = listing(f" {TIMES} ".join(map(str, arm.runs[0].result.frame_size)) for arm in lineup.arms)
    timing = (
        f"Latency is the median over seeds, on {min(machines)}."
        if timed
        else f"Latency is left out: the runs {'shared a GPU' if shared else 'were timed on different hardware'}."
    )
    return figure, (
        "AP50, as the mean over seeds with one standard deviation, against the cost of inference. FLOPs "
        f"follow the standard convention at {sizes} px, times the mean number of passes. {timing} "
        f"{lineup.setting}"
    )
