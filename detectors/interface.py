"""The one interface between a detector and everything else.

Images are float32 RGB from 0 to 1, shaped (batch, 3, height, width), with sides that are multiples of 32.
Boxes are float32 (x1, y1, x2, y2) in pixels of those images, and classes count from 0.
An oriented detector's boxes have eight columns instead: the x and y of four corners, in order around the object.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from detectors.errors import UserError
from detectors.precision import in_float32

SIDE_MULTIPLE = 32
SCORE_THRESHOLD = 0.001

Pyramid = dict[int, Tensor]
"""Feature maps by level: level n has a stride of 2**n."""


@dataclass(frozen=True)
class Targets:
    """All objects of a batch in one flat list, so that memory follows the objects present."""

    boxes: Tensor  # (objects, 4)
    labels: Tensor  # (objects,) int64
    image: Tensor  # (objects,) int64, ascending: each object's place in the batch
    weights: Tensor  # (objects,) float32: scales each object's box regression loss; ones change nothing

    @property
    def tensors(self) -> list[Tensor]:
        return [self.boxes, self.labels, self.image, self.weights]

    def mapped(self, change: Callable[[Tensor], Tensor]) -> Self:
        boxes, labels, image, weights = map(change, self.tensors)
        return replace(self, boxes=boxes, labels=labels, image=image, weights=weights)

    def to(self, device: torch.device) -> Self:
        return self.mapped(lambda tensor: tensor.to(device, non_blocking=True))

    def per_image(self, batch: int) -> list["Targets"]:
        counts = torch.bincount(self.image, minlength=batch).tolist()
        return [Targets(*own) for own in zip(*(t.split(counts) for t in self.tensors), strict=True)]


@dataclass(frozen=True)
class PaddedTargets(Targets):
    """Targets in one of a few sizes. The padding comes last, and its `image` lies past the end of the batch."""

    crowd: int  # no image has more objects

    @classmethod
    def of(cls, targets: Targets, batch: int) -> Self:
        def size(count: int, least: int) -> int:
            return max(least, 1 << (count - 1).bit_length())

        spare = size(len(targets.labels), 64) - len(targets.labels)
        return cls(
            torch.cat([targets.boxes, torch.tensor([0.0, 0.0, 1.0, 1.0]).expand(spare, 4)]),
            F.pad(targets.labels, (0, spare)),
            F.pad(targets.image, (0, spare), value=batch),
            F.pad(targets.weights, (0, spare)),
            size(int(torch.bincount(targets.image, minlength=1).max()), 8),
        )


class Detections(NamedTuple):
    """What was found in one image, best first."""

    boxes: Tensor  # (detections, 4)
    scores: Tensor  # (detections,) float32
    labels: Tensor  # (detections,) int64


@dataclass(frozen=True)
class View:
    """A training image: a window of a frame, magnified by `scale`. Coordinates are the frame's."""

    window: tuple[float, float, float, float]
    boxes: np.ndarray
    labels: np.ndarray
    scale: float = 1.0


class Detector(nn.Module, ABC):
    """Images -> `pyramid` -> `heads` -> `loss` or `decode`.

    `pyramid` and `heads` may run under autocast. `loss` and `decode` never do, and get `raw` in float32.
    Randomness comes from torch's global generator alone, and all state is in the state dict.
    """

    single_stage: ClassVar[bool] = True
    oriented: ClassVar[bool] = False

    fixed_shapes: ClassVar[bool] = False
    """Given `PaddedTargets`, training never waits for the host, and no shape depends on a tensor's values.

    A GPU then replays small steps as CUDA graphs, and compiles `pyramid` and `heads` for long runs.
    """

    channels: dict[int, int]
    """The width of each pyramid level that a plug-in may attach to. Empty if there is none."""

    @abstractmethod
    def pyramid(self, images: Tensor, top: int | None = None) -> Pyramid:
        """The maps that the heads read. With `top`, levels above it may be left uncomputed."""

    @abstractmethod
    def heads(self, pyramid: Pyramid, targets: Targets | None = None) -> Any:
        """Raw outputs. Training passes `targets`, for heads that sample proposals or denoise queries."""

    @abstractmethod
    def loss(self, raw: Any, targets: Targets) -> dict[str, Tensor]:
        """Named scalar terms with their gains applied. Their sum is the loss, as a mean over the batch."""

    @abstractmethod
    def decode(self, raw: Any, limit: int) -> list[Detections]:
        """At most `limit` detections an image, scoring above `SCORE_THRESHOLD`. Boxes are not clipped."""

    def select_channels(self, level: int, keep: slice) -> None:
        """From now on the heads read a narrower map at `level`. They keep their weights for `keep`."""
        raise UserError(f"{type(self).__name__} has no head that reads P{level} on its own.")

    def views(self, frame: View) -> list[View]:
        """The training images that a whole frame gives."""
        return [frame]

    def pass_size(self, height: int, width: int) -> tuple[int, int]:
        """The height and width at which `detect` looks at a whole image, before padding."""
        return height, width

    def forward(self, images: Tensor) -> Any:
        return self.heads(self.pyramid(images))

    def detect(self, images: Tensor, limit: int) -> tuple[list[Detections], int]:
        """The whole of inference. Also gives the number of passes through the network, over all images."""
        return in_float32(self.decode, self(images), limit, device=images.device), len(images)
