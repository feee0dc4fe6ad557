"""Stored runs made without training, whose detections are the truth with seeded mistakes."""

import zlib
from dataclasses import replace

import numpy as np

from ablations.evidence import Evidence
from ablations.planning import Options, Source, plan
from ablations.study import load_study
from bench.data.records import Dataset, Frame
from bench.files import write_text
from bench.runs.config import departures
from bench.runs.provenance import code_digest
from bench.runs.store import Invariance, Result, Shape, Store
from bench.scoring.files.writing import write_predictions, write_truth
from bench.scoring.protocols import score
from bench.scoring.records import Predictions


def fake_frames(folder, classes):
    random, frames = np.random.default_rng(0), []
    for place in range(48):
        corners, altitude = random.uniform(0, 140, (8, 2)).round(), 30.0 + 5 * (place // 4)
        boxes = np.hstack([corners, corners + (random.uniform(500, 1400, (8, 2)) / altitude).round()])
        labels, name = random.integers(len(classes), size=8), f"{place}.png"
        frame = Frame(name, folder / name, 256, 192, boxes.astype(np.float32), labels)
        frames.append(replace(frame, altitude=altitude, flight=f"flight {place // 4}"))
    return tuple(frames)


def fake_predictions(frames, recall, random):
    frame = np.repeat(np.arange(len(frames)), [len(one.labels) for one in frames])
    boxes, labels = (np.concatenate([getattr(one, name) for one in frames]) for name in ("boxes", "labels"))
    wrong = random.random(len(frame)) > recall
    boxes = (boxes + random.normal(0, 0.7, boxes.shape) + 25 * wrong[:, None]).round(2).astype(np.float32)
    scores = (random.uniform(0.3, 1, len(frame)) - 0.25 * wrong).round(4).astype(np.float32)
    return Predictions(frame, boxes, scores, labels)


def fake_run(run, config, data, recall):
    arm = repr((config.detector, departures(config.method)))
    random = np.random.default_rng([config.seed, zlib.crc32(arm.encode())])
    predictions = fake_predictions(data.frames, recall, random)
    write_truth(run.folder / "truth.json", data.frames, data.classes)
    write_predictions(run.folder / "predictions.json", predictions)
    hardware = {"device": "CPU", "precision": "float32", "threads": 2, "cores": 2, "system": "Linux"}
    run.write("config.json", config)
    run.write("shape.json", Shape(data.classes, (40.0, 70.0) if config.method.levels else (), 300))
    run.write(
        "provenance.json",
        {"code_digest": code_digest(config), "commit": None, "versions": {}, "hardware": hardware},
    )
    run.write("invariance.json", Invariance(0.5, *random.uniform(0.5, 1, 4).round(3).tolist()))
    curves = ["step,updates,loss,detection,height,height_accuracy,correlation,adversary_correlation,val_ap50"]
    for step in range(10, 410, 10):
        fall = np.exp(-step / 120) + random.normal(0, 0.01)
        sifd = f"{fall + 0.3},{0.9 - fall / 2},{0.05 + fall / 3}" if config.method.levels else ",,"
        ascent = 0.1 + fall / 2 if config.method.adversarial else ""
        curves.append(
            f"{step},{step},{0.3 + fall},{0.1 + fall},{sifd},{ascent},{'' if step % 100 else recall - fall}"
        )
    write_text(run.curves, "\n".join(curves) + "\n")
    flops = 10**7 * len(config.detector) * (19 if config.method.levels else 20)
    result = Result(
        score(data.frames, data.classes, predictions), 400, 600_000, {"standard": flops, "paper": flops + 10**7},
        (256, 192), 1.0, flops / 1e8, 60.0, "0" * 64, {"train": 96, "val": 12, "test": 48}, (),
    )  # fmt: skip
    run.write("result.json", result)


def fake_store(
    folder, study="table1", seeds=3, classes=("car", "person"), dataset="synthetic", gain=0.15, **options
):
    """A stored experiment in which the variant `sifdal` finds `gain` more of the objects than the others."""
    data = Dataset(dataset.partition("=")[0], tuple(classes), fake_frames(folder, classes), "fake")
    store, options = Store(folder), Options(datasets=[dataset], seeds=seeds, **options)
    experiment, jobs = plan(load_study(study), str(study), options, store, lambda spec: Source(spec, data))
    for job in jobs:
        if not store.run(job.config).finished:
            fake_run(store.run(job.config), job.config, data, 0.7 + gain * (job.config.variant == "sifdal"))
    experiment.save(store)
    return Evidence(experiment, store)
