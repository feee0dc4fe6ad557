"""What became of each object and each detection of a stored run."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from hotcoco import primitives

from bench.data.records import Frame
from bench.runs.store import Run
from bench.scoring.files import PREDICTIONS_FILE
from bench.scoring.files.reading import read_run
from bench.scoring.geometry import xywh
from bench.scoring.matching import by_frame, match_dota
from bench.scoring.precision import mean_curve
from bench.scoring.protocols import PROTOCOLS, match
from bench.scoring.records import METRICS, Matches, Objects, Predictions
from detectors.errors import UserError

FOUND, TOUCHED = 0.5, 0.1  # of IoU, as in TIDE (Bolya et al., 2020)
NOBODY = -1

THRESHOLD_RULE = (
    "Each run keeps as many of its best detections as the frames hold objects, so that precision equals "
    "recall and no arm gains by scoring high or low."
)


class Fate(IntEnum):
    """Of a detection. The first that applies."""

    CORRECT = 0
    IGNORED = 1
    DUPLICATE = 2
    WRONG_CLASS = 3
    POOR_BOX = 4
    BOTH = 5
    BACKGROUND = 6


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of one frame."""

    frame: Frame  # without its difficult objects
    kept: Predictions  # best first
    fates: np.ndarray  # (detections,)
    took: np.ndarray  # (detections,) the object that each correct one found, or NOBODY
    taken_for: np.ndarray  # (objects,) the class of the detection on each, or NOBODY
    touched: np.ndarray  # (objects,) bool: some detection overlaps it at all

    @property
    def false(self) -> np.ndarray:
        return self.fates > Fate.IGNORED

    @property
    def missed(self) -> np.ndarray:
        return self.taken_for != self.frame.labels


@dataclass(frozen=True, eq=False)
class Judgement:
    """Of one run, at its own threshold."""

    matches: Matches
    threshold: float
    outcomes: list[Outcome]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """All that charts need of one run's predictions, small enough to keep for every run."""

    classes: tuple[str, ...]
    precision: dict[str, np.ndarray]  # at each of RECALLS, for ap50 and ap75
    objects: int
    fates: np.ndarray  # how many detections met each
    untouched: int  # objects
    confusion: np.ndarray


def diagnose(run: Run, protocol: str) -> Diagnosis:
    judged = judge_run(run, protocol)
    matches, outcomes = judged.matches, judged.outcomes
    return Diagnosis(
        classes=matches.classes,
        precision={metric: mean_curve(matches, METRICS[metric].start) for metric in ("ap50", "ap75")},
        objects=sum(len(outcome.frame.labels) for outcome in outcomes),
        fates=np.bincount(np.concatenate([outcome.fates for outcome in outcomes]), minlength=len(Fate)),
        untouched=sum(int((~outcome.touched).sum()) for outcome in outcomes),
        confusion=confusion(outcomes, len(matches.classes)),
    )


def judge_run(run: Run, protocol: str) -> Judgement:
    require_detections(run)
    truth, predictions = read_run(run.folder)
    matches = match(truth.frames, truth.classes, predictions, protocol)
    threshold, polygons = break_even(matches), on_polygons(protocol)
    return Judgement(
        matches, threshold, judge_frames(truth.frames, predictions, len(truth.classes), threshold, polygons)
    )


def require_detections(run: Run) -> None:
    """The message is the same for every run of a folder, so that it is given once."""
    if not (run.folder / PREDICTIONS_FILE).exists():
        raise UserError(
            f"It needs the runs' detections, and {run.folder.parent} has only their records, as from "
            "`sifdal report --records`. Use the folder that they were trained in."
        )


def on_polygons(protocol: str) -> bool:
    return PROTOCOLS[protocol].matcher is match_dota


def break_even(matches: Matches) -> float:
    """The score that as many counted detections reach as there are objects, or else the lowest."""
    scores = np.sort(matches.scores[matches.hit[0] | matches.miss[0]])[::-1][: matches.objects.sum()]
    return float(scores[-1]) if len(scores) else 1.0


def judge_frames(
    frames: Sequence[Frame], predictions: Predictions, classes: int, threshold: float, polygons: bool = False
) -> list[Outcome]:
    kept = predictions.take(predictions.scores >= threshold)
    rows = by_frame(kept.frame)
    return [
        judge_frame(frame, kept.take(rows.get(place, np.zeros(0, int))), classes, polygons)
        for place, frame in enumerate(frames)
    ]


def judge_frame(frame: Frame, found: Predictions, classes: int, polygons: bool = False) -> Outcome:
    """COCO's matching at an IoU of 0.5, and then the kind of each mistake."""
    kept = found.take(np.argsort(-found.scores, kind="stable"))
    listed = Objects.of([frame], classes)
    overlaps = (
        polygon_overlaps(kept, listed) if polygons else box_overlaps(kept.boxes, listed.boxes, listed.excused)
    )
    if frame.difficult is not None:
        frame = frame.keeping(~frame.difficult)
    alike = kept.labels[:, None] == listed.labels
    own, other = ((overlaps * mask)[:, ~listed.excused] for mask in (alike, ~alike))
    best_own, best_other = (part.max(axis=1, initial=0) for part in (own, other))

    taken_for = np.full(len(frame.labels), NOBODY)
    took = _claim(own, kept.labels, taken_for)
    ignored = ((overlaps * alike)[:, listed.excused] >= FOUND).any(axis=1)
    tests = [
        took != NOBODY,
        ignored,
        best_own >= FOUND,
        best_other >= FOUND,
        best_own >= TOUCHED,
        best_other >= TOUCHED,
    ]
    fates = np.select(tests, list(Fate)[:-1], Fate.BACKGROUND)
    _claim(other * (fates == Fate.WRONG_CLASS)[:, None], kept.labels, taken_for)
    return Outcome(frame, kept, fates, took, taken_for, (own + other >= TOUCHED).any(axis=0))


def box_overlaps(found: np.ndarray, true: np.ndarray, region: np.ndarray | None = None) -> np.ndarray:
    """The IoU of every pair or, with a `region`, the share of the found box that lies in it."""
    if not len(found) or not len(true):
        return np.zeros((len(found), len(true)))
    return primitives.bbox_iou(
        xywh(found), xywh(true), np.zeros(len(true), bool) if region is None else region
    )


def polygon_overlaps(found: Predictions, listed: Objects) -> np.ndarray:
    from bench.scoring.quadrilaterals import overlaps

    table = box_overlaps(found.boxes, listed.boxes)
    rows, columns = table.nonzero()
    table[rows, columns] = overlaps(
        found.quadrilaterals[rows], listed.quadrilaterals[columns], listed.region[columns]
    )
    return table


def _claim(overlaps: np.ndarray, labels: np.ndarray, taken_for: np.ndarray) -> np.ndarray:
    """In turn, each detection takes the free object that it overlaps most. Tells which, or NOBODY."""
    took = np.full(len(labels), NOBODY)
    for place in np.flatnonzero((overlaps >= FOUND).any(axis=1)):
        free = overlaps[place] * (taken_for == NOBODY)
        if free.max() >= FOUND:
            took[place] = free.argmax()
            taken_for[took[place]] = labels[place]
    return took


def confusion(outcomes: list[Outcome], classes: int) -> np.ndarray:
    """True classes by detected ones. The last column is objects left alone, the last row such detections."""
    table = np.zeros((classes + 1, classes + 1), np.int64)
    for outcome in outcomes:
        np.add.at(table, (outcome.frame.labels, outcome.taken_for), 1)
        np.add.at(table[-1], outcome.kept.labels[outcome.fates != Fate.IGNORED], 1)
    table[-1, :-1] -= table[:-1, :-1].sum(axis=0)
    return table
