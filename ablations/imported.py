"""Predictions from another framework, kept in the same form as a run's so that they compare alike."""

import hashlib
from pathlib import Path

from bench.data.records import Dataset
from bench.runs.config import usable_splits
from bench.runs.settings import Settings
from bench.runs.store import Store
from bench.scoring.files import PREDICTIONS_FILE, TRUTH_FILE
from bench.scoring.files.reading import read_predictions
from bench.scoring.files.truth import Truth
from bench.scoring.files.writing import write_predictions, write_truth
from detectors.errors import UserError


def import_predictions(file: Path, dataset: Dataset, settings: Settings, store: Store) -> str:
    """Check a COCO results file against the frames that the study scores, and give its folder in the store."""
    if not file.is_file():
        raise UserError(f"{file} does not exist. Paths in a study start from the study file's folder.")
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256")
    digest.update(f"{dataset.digest} {settings.split} {settings.evaluate}{settings.classes}".encode())
    name = f"imported/{digest.hexdigest()[:12]}"
    if not (store.root / name / PREDICTIONS_FILE).exists():
        frames = getattr(usable_splits(dataset, settings), settings.evaluate)
        predictions = read_predictions(file, Truth.by_name(frames, dataset.classes))
        write_truth(store.root / name / TRUTH_FILE, frames, dataset.classes)
        write_predictions(store.root / name / PREDICTIONS_FILE, predictions)
    return name
