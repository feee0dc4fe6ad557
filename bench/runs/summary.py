"""A few kilobytes from which every table follows, so that a run's truth and predictions need not be kept."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from bench.runs.settings import validate
from bench.runs.store import Run, read_record, write_compact
from bench.scoring.breakdown import Part, by_altitude, by_class, match_sizes, parts
from bench.scoring.files import PREDICTIONS_FILE, TRUTH_FILE
from bench.scoring.files.reading import read_run
from bench.scoring.files.truth import Truth
from bench.scoring.protocols import match
from bench.scoring.resampling import Resampled


@dataclass(frozen=True)
class Summary:
    """A size, class or altitude band without an object is absent."""

    weights_sha256: str  # of the run that it sums up: copying one folder onto another can replace the run
    resampled: dict[str, Resampled]  # on `all` objects, and on the `small` ones
    by_size: dict[str, Part]
    by_size_and_class: dict[str, dict[str, Part]]
    by_altitude: dict[str, Part]


def summarise(run: Run, protocol: str = "") -> Summary:
    """The stored summary, or else a new one. Imported predictions have no config, and need a `protocol`."""
    protocol = protocol or run.result.scores.protocol
    path, weights = run.summary_file(protocol), run.result.weights_sha256 if run.finished else ""
    if path.exists() and (stored := validate(Summary, read_record(path))).weights_sha256 == weights:
        return stored
    summary = measure(run, protocol, weights)
    with suppress(OSError):  # a folder that cannot be written to still reports
        write_compact(path, asdict(summary))
    return summary


def measure(run: Run, protocol: str, weights: str) -> Summary:
    run.require(TRUTH_FILE, PREDICTIONS_FILE)
    truth, predictions = read_run(run.folder)
    matches = match(truth.frames, truth.classes, predictions, protocol)
    sized = match_sizes(truth.frames, truth.classes, predictions, protocol)
    claimable = {"all": matches} | {size: own for size, own in sized.items() if size == "small"}
    digest = lasting_digest(truth)
    return Summary(
        weights_sha256=weights,
        resampled={objects: Resampled.of(replace(own, truth=digest)) for objects, own in claimable.items()},
        by_size=rounded(parts(sized)),
        by_size_and_class={size: rounded(by_class(own)) for size, own in sized.items()},
        by_altitude=rounded(by_altitude(matches, truth.frames)),
    )


def lasting_digest(truth: Truth) -> str:
    """Stored summaries are paired by it, so it has to stay the same in every later release."""
    digest = hashlib.sha256(ascii(truth.classes).encode())
    for frame in truth.frames:
        columns = (frame.boxes, frame.labels, frame.ignore, frame.corners, frame.difficult)
        given = [column.tolist() if column is not None and column.any() else None for column in columns]
        digest.update(ascii((frame.name, frame.flight, given)).encode())
    return digest.hexdigest()[:16]


def rounded(found: dict[str, Part]) -> dict[str, Part]:
    return {name: Part(*(round(figure, 6) for figure in vars(one).values())) for name, one in found.items()}
