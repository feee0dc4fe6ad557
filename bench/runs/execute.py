"""Carry out one run: train, detect, score, count, and store each."""

import csv
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from bench.cost import count_cost, measure_latency
from bench.data.leaks import measure_leak
from bench.data.records import Dataset, Frame
from bench.files import atomic
from bench.hardware import Hardware
from bench.inference import padded
from bench.runs.config import RunConfig
from bench.runs.progress import Meter
from bench.runs.provenance import describe
from bench.runs.store import Result, Run, Shape
from bench.scoring.files import PREDICTIONS_FILE, TRUTH_FILE
from bench.scoring.files.writing import write_predictions, write_truth
from bench.scoring.protocols import score
from bench.scoring.records import Predictions
from bench.tiling import Tiling, detect_in_tiles
from bench.training.checkpoints import checkpoints, save_tensors
from bench.training.loop import History, fit
from bench.training.setup import Material, detection_limit, make_trainer
from detectors.model import Model

CURVE_FRAMES = 64  # validation frames behind each point of the AP curve


def execute(config: RunConfig, dataset: Dataset, run: Run, meter: Meter, shared: bool = False) -> None:
    hardware = replace(Hardware.choose(config.settings.precision), shared=shared)
    material = Material.of(dataset, config.settings)
    trainer = make_trainer(config, material, hardware)
    levels, tiling = trainer.batches.levels, Tiling.of(config.settings)
    run.write("config.json", config)
    run.write(
        "shape.json", Shape(dataset.classes, levels.centres if levels else (), detection_limit(dataset))
    )
    if not checkpoints(run.folder):
        run.write(
            "provenance.json", describe(config, hardware.name, hardware.precision, torch.get_num_threads())
        )

    def validate(model: Model) -> dict[str, float]:
        frames = material.splits.val[:: -(-len(material.splits.val) // CURVE_FRAMES)]
        if not any(len(frame.labels) for frame in frames):
            return {}
        found, _ = predict(model, frames, material, hardware, tiling)
        scores = score(frames, dataset.classes, found, config.settings.protocol)
        return {"val_ap": scores.ap, "val_ap50": scores.ap50, "val_ap75": scores.ap75}

    meter.begin("training", trainer.schedule.iterations)
    history = fit(trainer, run.folder, validate, meter)
    updates = trainer.schedule.updates(trainer.iteration)
    conclude(trainer.average.model, history, updates, material, hardware, run, meter)
    for checkpoint in checkpoints(run.folder):
        checkpoint.unlink()


def predict(
    model: Model,
    frames: Sequence[Frame],
    material: Material,
    hardware: Hardware,
    tiling: Tiling,
    advance: Callable[[int], object] = lambda done: None,
) -> tuple[Predictions, float]:
    sizes, limit = [(frame.width, frame.height) for frame in frames], detection_limit(material.dataset)
    return detect_in_tiles(model, material.pictures(frames), sizes, limit, hardware, tiling, advance, limit)


def conclude(
    trained: Model,
    history: History,
    updates: int,
    material: Material,
    hardware: Hardware,
    run: Run,
    meter: Meter,
) -> None:
    """The last moving average is the run's model, so no checkpoint is chosen on any data."""
    started, settings, dataset = time.monotonic(), run.config.settings, material.dataset
    hardware.prefer(speed=False)  # too few batches follow to repay timing the algorithms
    digest = save_tensors(run.weights, trained.state_dict())
    write_curves(run, history)
    model, frames = trained.for_inference(), getattr(material.splits, settings.evaluate)
    meter.begin("scoring", len(frames))
    tiling = Tiling.of(settings)
    predictions, passes = predict(model, frames, material, hardware, tiling, meter.advance)
    write_truth(run.folder / TRUTH_FILE, frames, dataset.classes)
    write_predictions(run.folder / PREDICTIONS_FILE, predictions)

    tiles = Counter(tile.shape[:2] for picture in material.pictures(frames) for tile in tiling.cut(picture))
    (height, width), each = map(padded, tiles.most_common(1)[0][0]), tiles.total() / len(frames)
    looked_at = [padded(side) for side in model.detector.pass_size(height, width)]
    cost = count_cost(model, *looked_at)
    result = Result(
        scores=score(frames, dataset.classes, predictions, settings.protocol),
        updates=updates,
        parameters=cost.parameters,
        flops=cost.flops,
        frame_size=(width, height),
        passes=passes,
        latency_ms=None if hardware.shared else each * measure_latency(model, height, width, hardware.device),
        weights_sha256=digest,
        frames={part: len(own) for part, own in vars(material.splits).items()},
        notes=(*dataset.notes, measure_leak(dataset, material.splits).sentence(), *tiling_note(tiling, each)),
        seconds=history.seconds + time.monotonic() - started,
    )
    run.write("result.json", result)


def tiling_note(tiling: Tiling, each: float) -> list[str]:
    note = (
        f"Frames are scored in tiles of {tiling.tile} px that overlap by {tiling.overlap}, {each:.1f} a frame "
        "on average. A pass is over one tile, and latency is a tile's times that number."
    )
    return [note] if each > 1 else []


def write_curves(run: Run, history: History) -> None:
    columns = dict.fromkeys(name for row in history.rows for name in row)
    with atomic(run.curves) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(columns))
        writer.writeheader()
        writer.writerows(history.rows)
