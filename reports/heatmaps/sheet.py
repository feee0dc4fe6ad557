"""The heatmaps of one run on a user's own picture."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench.data.images import read_image, shrunk
from bench.data.records import Frame
from bench.deploy.prediction import find_frames
from bench.deploy.saving import new_folder
from bench.runs.store import Run
from detectors.model import Model
from reports.figures.outcomes import judge_run
from reports.figures.pictures import heat_scale, panels, show_heat, show_picture
from reports.figures.style import house_style, save, short
from reports.heatmaps.cams import Heat, Look

PANEL_INCHES, PANEL_PIXELS = 2.2, 1000
FEWEST_COLUMNS = 2  # of heatmaps, so that the title fits


def save_heatmaps(run: Run, images: Sequence[Path], parent: Path) -> Iterator[Path]:
    """A sheet for each image, as PNG and PDF in a new folder under `parent`. Gives each PNG as it comes."""
    frames, model = find_frames(images), run.load_model()
    threshold = judge_run(run, run.config.settings.protocol).threshold
    folder = new_folder(parent)
    for frame in frames:
        with house_style(frame.name):
            save(heatmap_sheet(run, model, threshold, frame), folder, frame.name)
        yield folder / f"{frame.name}.png"


def heatmap_sheet(run: Run, model: Model, threshold: float, frame: Frame) -> Figure:
    """Grad-CAM and EigenCAM on each level up to P5, and both halves of each level that the run splits."""
    original = read_image(frame.image)
    picture = shrunk(original, PANEL_PIXELS)
    look = Look(model, original, run.config.settings.size, (picture.shape[1], picture.shape[0]))
    limit = run.shape.detection_limit
    rows: list[dict[str, Heat]] = [
        {f"Grad-CAM, P{level}": look.grad_cam(level, threshold, limit) for level in look.levels},
        {f"EigenCAM, P{level}": look.eigen_cam(level) for level in look.levels},
    ]
    for level in run.config.method.levels:
        names = (f"EigenCAM, scale-{half} half of P{level}" for half in ("related", "invariant"))
        rows.append(dict(zip(names, look.halves(level), strict=True)))

    shape = float(np.clip(picture.shape[0] / picture.shape[1], 0.3, 1.5))
    columns = 1 + max(FEWEST_COLUMNS, *map(len, rows))
    figure, grid = panels(len(rows), columns, PANEL_INCHES * columns, shape, (0.5, 0.17 * len(rows) + 0.25))
    figure.set_layout_engine("compressed", w_pad=0.03, h_pad=0.05, wspace=0, hspace=0)
    show_picture(grid[0, 0], picture)
    grid[0, 0].set_title(short(frame.name))
    for row, heats in zip(grid, rows, strict=True):
        for axes, (title, heat) in zip(row[1:], heats.items(), strict=False):
            show_heat(axes, picture, heat)
            axes.set_title(title)
    for axes in grid.flat:
        axes.set_visible(bool(axes.images))
    heat_scale(figure, grid)
    figure.suptitle(f"{run.config.label}. Grad-CAM is aimed at detections scoring {threshold:.2g} or more.")
    return figure
