"""Figures 3 and 6: where the features of the pyramid, and of its two halves, are strong."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from bench.data.images import read_image
from bench.data.records import Frame
from reports.figures import pictures
from reports.figures.lineups import Arm, Lineup, distinct, listing
from reports.figures.outcomes import THRESHOLD_RULE
from reports.figures.sources import Drawn, Plan, Sources
from reports.figures.style import SKY, WIDE, over_seeds
from reports.heatmaps.focus import share_by_chance, share_on_objects

if TYPE_CHECKING:
    from detectors.model import Model

LEVEL = 3  # the one that the paper splits
MEASURED_FRAMES, MEASURED_SEEDS = 24, 3

Heats = dict[str, np.ndarray]  # by the title of their column


def figure3(sources: Sources) -> Plan:
    plain = distinct(replace(family, arms=family.arms[:1]).first_seed() for family in sources.families)
    return {one.name: partial(pyramid_heat, sources, one) for one in plain}


def figure6(sources: Sources) -> Plan:
    split = (family for family in sources.families if family.arms[-1].config.method.levels)
    return {family.name: partial(halves_heat, sources, with_baseline(family)) for family in split}


def with_baseline(family: Lineup) -> Lineup:
    """The fullest method, after the baseline if there is one, with the seeds that are measured."""
    arms = [arm for arm in family.arms if arm.name == "baseline" or arm == family.arms[-1]]
    return replace(
        family,
        arms=tuple(replace(a, runs=a.runs[:MEASURED_SEEDS], seeds=a.seeds[:MEASURED_SEEDS]) for a in arms),
    )


def pyramid_heat(sources: Sources, lineup: Lineup) -> Drawn:
    (run,) = lineup.arms[0].runs
    samples = pictures.pick(sources.frames(run), 3)

    from reports.heatmaps.cams import Look

    model = run.load_model()
    aim = sources.judge_run(run, lineup.arms[0].protocol).threshold, run.shape.detection_limit
    looks = (Look(model, sample.picture, run.config.settings.size) for sample in samples)
    rows = [
        {f"P{level}, stride {2**level}": look.grad_cam(level, *aim) for level in look.levels}
        for look in looks
    ]
    return heat_grid(samples, rows, ["True boxes", *rows[0]]), (
        f"Element-wise Grad-CAM on the levels of the pyramid ({lineup.labels[0]}), aimed at the summed logits of the "
        f"frame's detections. A level has no heat where it raises none of them. {lineup.setting} "
        f"{THRESHOLD_RULE} {pictures.rule(samples)}"
    )


def halves_heat(sources: Sources, lineup: Lineup) -> Drawn:
    frames = sources.frames(lineup.arms[0].runs[0])
    samples, ranked = pictures.pick(frames, 3), pictures.by_altitude(frames)
    measured = [
        ranked[place] for place in np.unique(np.linspace(0, len(ranked) - 1, MEASURED_FRAMES).astype(int))
    ]
    shown = lineup.first_seed()
    rows: list[Heats] = [{} for _ in samples]
    shares: dict[str, list[float]] = {}
    for arm, first in zip(lineup.arms, shown.arms, strict=True):
        for run in arm.runs:
            model = run.load_model()
            for title, share in focus(model, arm, measured).items():
                shares.setdefault(title, []).append(share)
            if run in first.runs:
                rows = [
                    row | eigen_cams(model, arm, sample.picture)
                    for row, sample in zip(rows, samples, strict=True)
                ]
    chance = f"{np.mean([share_by_chance(frame) for frame in measured]):.1%}"
    numbers = {title: percent(values) for title, values in shares.items()}
    beside = ", beside the baseline's whole map" if len(lineup.arms) > 1 else ""
    titles = [
        f"True boxes\n{chance} of the area",
        *(f"{title}\n{number} in boxes" for title, number in numbers.items()),
    ]
    return heat_grid(samples, rows, titles), (
        f"The two halves of P{LEVEL} under {lineup.labels[-1]}{beside}, by EigenCAM, which needs no gradient "
        f"and so treats all alike. The share of the heat inside true boxes is the mean over {len(measured)} "
        "whole frames, evenly spaced by altitude, with its standard deviation where there are several "
        f"seeds: {'; '.join(f'{t}, {n}' for t, n in numbers.items())}. Evenly spread heat would give "
        f"{chance}. {lineup.setting} The maps are of seed "
        f"{listing(str(arm.seeds[0]) for arm in shown.arms)}. {pictures.rule(samples)}"
    )


def eigen_cams(model: "Model", arm: Arm, picture: np.ndarray) -> Heats:
    from reports.heatmaps.cams import Look

    look = Look(model, picture, arm.config.settings.size)
    if not arm.config.method.levels:
        return {arm.label: look.eigen_cam(LEVEL)}
    return dict(zip(("Scale-related", "Scale-invariant"), look.halves(LEVEL), strict=True))


def focus(model: "Model", arm: Arm, frames: Sequence[Frame]) -> dict[str, float]:
    """The share of each map's heat on the objects, as the mean over frames."""
    shares: dict[str, list[float]] = {}
    for frame in frames:
        for title, heat in eigen_cams(model, arm, read_image(frame.image)).items():
            shares.setdefault(title, []).append(share_on_objects(heat, frame))
    return {title: float(np.nanmean(own)) for title, own in shares.items()}


def percent(shares: list[float]) -> str:
    mean, spread = over_seeds(shares)
    return f"{100 * mean:.1f} ± {spread:.1%}" if len(shares) > 1 else f"{mean:.1%}"


def heat_grid(samples: Sequence[pictures.Sample], rows: Sequence[Heats], titles: list[str]) -> Figure:
    """A row for each sample: the frame with its true boxes, then its heatmaps."""
    width = (WIDE - 0.45) * min(1, len(titles) / 4)
    margin = 0.16 + 0.13 * titles[0].count("\n")
    figure, grid = pictures.panels(
        len(samples), len(titles), width, pictures.shape_of(samples), (0.45, margin)
    )
    for (first, *others), sample, heats in zip(grid, samples, rows, strict=True):
        pictures.show_picture(first, sample.picture, sample.window)
        pictures.draw_boxes(first, sample.frame.quadrilaterals, SKY, width=0.6)
        first.set_ylabel(sample.title)
        for axes, heat in zip(others, heats.values(), strict=True):
            pictures.show_heat(axes, sample.picture, heat, sample.window)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, fontsize=7)
    pictures.heat_scale(figure, grid)
    return figure
