"""What detections from a file are scored against."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from bench.data.records import Frame


@dataclass(frozen=True, eq=False)
class Truth:
    """Frames and classes, with the ids by which a results file refers to them."""

    classes: tuple[str, ...]
    frames: tuple[Frame, ...]
    image_ids: Mapping[str, int]  # an id, as text, to a place in `frames`
    category_ids: Mapping[str, int]
    advice: str = ""  # for a results file that uses other ids

    @classmethod
    def by_name(cls, frames: Sequence[Frame], classes: Sequence[str]) -> Self:
        """A dataset has no ids: an image goes by its name, or its file's name or stem if unique."""
        spellings = [
            {frame.image.name, frame.image.stem, frame.image.stem.lstrip("0") or "0"} for frame in frames
        ]
        uses = Counter(name for names in spellings for name in names)
        images = {name: place for place, names in enumerate(spellings) for name in names if uses[name] == 1}
        images |= {frame.name: place for place, frame in enumerate(frames)}
        categories = {str(label + 1): label for label in range(len(classes))}
        categories = {name: label for label, name in enumerate(classes)} | categories
        advice = (
            " A dataset's images go by name, and its classes by name or by number from 1. "
            "Check --split too, or score against the COCO file or the run that the ids come from."
        )
        return cls(tuple(classes), tuple(frames), images, categories, advice)
