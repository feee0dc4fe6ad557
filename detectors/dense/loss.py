"""The focal loss (Lin et al., 2017) on every anchor, and box regression on those matched to an object."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from detectors.dense.anchors import encode_boxes, match
from detectors.interface import Targets

ALPHA = 0.25  # the weight of positives; background has the rest
POSITIVE_IOU = 0.5


class Raw(NamedTuple):
    logits: Tensor  # (batch, anchors, classes)
    offsets: Tensor  # (batch, anchors, 4)
    anchors: Tensor  # (anchors, 4)


@dataclass(frozen=True)
class DenseLoss:
    gamma: float  # how strongly easy anchors are muted
    background_below: float  # IoU. From here up to `POSITIVE_IOU` an anchor is ignored
    beta: float  # box errors below it are squared; 0 gives the L1 loss
    box_gain: float

    def __call__(self, raw: Raw, targets: Targets) -> dict[str, Tensor]:
        """Both terms are divided by the number of positive anchors in the batch."""
        positive, objects, ignored = match(raw.anchors, targets, self.background_below, POSITIVE_IOU)
        count = max(1, len(positive))
        wanted = encode_boxes(targets.boxes[objects], raw.anchors[positive % len(raw.anchors)])
        offsets = raw.offsets.flatten(0, 1)[positive]
        errors = F.smooth_l1_loss(offsets, wanted, reduction="none", beta=self.beta).sum(1)
        focal = self._focal(raw.logits.flatten(0, 1), positive, targets.labels[objects], ignored)
        return {
            "class": focal / count,
            "box": self.box_gain * (errors * targets.weights[objects]).sum() / count,
        }

    def _focal(self, logits: Tensor, positive: Tensor, labels: Tensor, ignored: Tensor) -> Tensor:
        """Nearly every logit is background, so the few others are picked out and no target map is made."""
        background = self._as_background(logits)
        counted = torch.ones_like(background, dtype=torch.bool)
        counted[ignored] = counted[positive, labels] = False
        objects = self._as_background(-logits[positive, labels])
        return (1 - ALPHA) * (background * counted).sum() + ALPHA * objects.sum()

    def _as_background(self, logits: Tensor) -> Tensor:
        """-p^gamma ln(1 - p), using ln p = logit + ln(1 - p)."""
        entropy = F.softplus(logits)
        return (self.gamma * (logits - entropy)).exp() * entropy
