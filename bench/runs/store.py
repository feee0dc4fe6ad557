"""A run's folder, and the folder of all runs. Reading them imports no torch."""

import json
import shutil
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.files import write_json, write_text
from bench.runs.config import RunConfig
from bench.runs.provenance import code_digest
from bench.runs.settings import validate
from bench.scoring.records import Scores
from detectors.catalog import DETECTORS, Blueprint
from detectors.errors import UserError

if TYPE_CHECKING:
    from detectors.model import Model

FORMAT = 1


def read_record(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, FileNotFoundError) as error:
        raise UserError(f"{path} cannot be read ({error}). Restore it from a copy.") from None
    if content.get("format", FORMAT) > FORMAT:
        raise UserError(
            f"{path} was written by a later release (format {content['format']}). Upgrade sifdal."
        )
    return content


def write_compact(path: Path, content: dict[str, Any]) -> None:
    record = {"format": FORMAT} | content
    write_text(path, json.dumps(record, ensure_ascii=False, allow_nan=False, separators=(",", ":")) + "\n")


@dataclass(frozen=True)
class Result:
    """What a finished run measured. It is written last, so its file marks the run as whole."""

    scores: Scores
    updates: int  # of the detector
    parameters: int
    flops: dict[str, int]  # by convention, for one pass over one frame
    frame_size: tuple[int, int]  # that frame's padded width and height
    passes: float  # through the network, on average over the scored frames
    latency_ms: float | None  # not measured on a card that other runs share
    seconds: float
    weights_sha256: str
    frames: dict[str, int]  # in each part of the split
    notes: tuple[str, ...]  # what a table has to say of the data and the split


@dataclass(frozen=True)
class Shape:
    """What the data decided about the model, so that it can be built again without the data."""

    classes: tuple[str, ...]
    level_altitudes: tuple[float, ...]  # each height level's centre: metres, or relative if from box sizes
    detection_limit: int


@dataclass(frozen=True)
class Invariance:
    """The share of held-out frames whose height level is read rightly from each source, from 0 to 1."""

    majority: float
    whole: float
    related: float
    invariant: float
    canonical_correlation: float


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def open(cls, folder: Path | str) -> "Run":
        """A finished run that a user names."""
        run = cls(Path(folder).expanduser())
        if not run.finished:
            raise UserError(f"{folder} is not a finished run. Give one of the folders under results/runs/.")
        return run

    @property
    def finished(self) -> bool:
        return (self.folder / "result.json").is_file()

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def curves(self) -> Path:
        return self.folder / "curves.csv"

    def summary_file(self, protocol: str) -> Path:
        return self.folder / f"summary-{protocol}.json"

    def require(self, *names: str) -> None:
        """A slim copy of a results folder has no weights, truth or predictions."""
        if absent := [name for name in names if not (self.folder / name).is_file()]:
            raise UserError(
                f"{self.folder} has no {' or '.join(absent)}; a copy made by `sifdal report --records` keeps "
                "only the small records. Use the folder that it was trained in, or train it in another --out."
            )

    @cached_property
    def config(self) -> RunConfig:
        return validate(RunConfig, read_record(self.folder / "config.json"))

    @cached_property
    def shape(self) -> Shape:
        return validate(Shape, read_record(self.folder / "shape.json"))

    @cached_property
    def result(self) -> Result:
        return validate(Result, read_record(self.folder / "result.json"))

    @property
    def invariance(self) -> Invariance | None:
        path = self.folder / "invariance.json"
        return validate(Invariance, read_record(path)) if path.exists() else None

    @property
    def provenance(self) -> dict[str, Any]:
        return read_record(self.folder / "provenance.json")

    @property
    def machine(self) -> str:
        """What it ran on, as far as that changes its rounding and its speed."""
        own = self.provenance["hardware"]
        return (
            f"{own['device']} in {own['precision']} with {own['threads']} thread{'s' * (own['threads'] > 1)}"
        )

    def made_by_other_code(self, config: RunConfig) -> bool:
        has_work = self.finished or any(self.folder.glob("checkpoint-*"))
        return has_work and self.provenance["code_digest"] != code_digest(config)

    def load_model(self) -> "Model":
        """The trained model with its training-only layers, in evaluation mode on the CPU."""
        self.require(self.weights.name)
        if self.config.detector not in DETECTORS:
            raise UserError(
                f"The detector {self.config.detector!r} is not built in. Name the file that registers it "
                "with --import FILE.py or, in Python, import it first."
            )
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        from detectors.model import build_model

        blueprint = Blueprint(len(self.shape.classes), self.config.settings.width)
        model = build_model(
            self.config.detector, self.config.method, blueprint, len(self.shape.level_altitudes)
        )
        try:
            model.load_state_dict(load_file(self.weights))
        except SafetensorError as error:
            raise UserError(
                f"{self.weights} cannot be read ({error}). Restore it, or use --retrain."
            ) from None
        return model.eval()

    def write(self, name: str, content: RunConfig | Shape | Result | Invariance | dict[str, object]) -> None:
        write_json(
            self.folder / name,
            {"format": FORMAT} | (content if isinstance(content, dict) else asdict(content)),
        )


@dataclass(frozen=True)
class Store:
    """The folder that `--out` names."""

    root: Path

    def run(self, config: RunConfig) -> Run:
        return Run(self.root / "runs" / config.folder_name)

    def finished(self) -> list[Run]:
        return [Run(path.parent) for path in sorted(self.root.glob("runs/*/result.json"))]

    def set_aside(self, run: Run) -> None:
        """Make room to train a run again, and keep what was there under superseded/."""
        shelf = self.root / "superseded" / run.folder.name
        shelf.mkdir(parents=True, exist_ok=True)
        shutil.move(run.folder, shelf / str(1 + len(list(shelf.iterdir()))))
