"""YOLOv7's box, objectness and class terms."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from detectors.interface import Targets
from detectors.yolov7.anchors import STRIDES, decode_boxes
from detectors.yolov7.assignment import NO_IMAGE, Candidates, constant, propose, select
from detectors.yolov7.overlap import complete_iou

LEVEL_WEIGHTS = (4.0, 1.0, 0.4)


@dataclass(frozen=True)
class Slots:
    """The raw outputs of all levels as one table, ordered by level, image, row, column and anchor."""

    values: Tensor  # (slots, 5 + classes) float32
    images: int
    grids: Tensor  # (3, 2) columns and rows
    counts: list[int]  # slots on each level

    @classmethod
    def of(cls, raw: list[Tensor]) -> "Slots":
        levels = [x.permute(0, 2, 3, 1).reshape(-1, x.shape[1] // 3) for x in raw]
        grids = constant(tuple((x.shape[3], x.shape[2]) for x in raw), raw[0].device)
        return cls(torch.cat(levels), len(raw[0]), grids, [len(level) for level in levels])

    def place(self, found: Candidates) -> Tensor:
        """Each candidate's row. The unused ones get some row too."""
        start = constant((0, self.counts[0], self.counts[0] + self.counts[1]), self.grids.device)[found.level]
        (columns, rows), (column, row) = self.grids[found.level].unbind(1), found.cell.unbind(1)
        return (start + ((found.image * rows + row) * columns + column) * 3 + found.anchor) % len(self.values)


@dataclass(frozen=True)
class Assignment:
    """One entry for each candidate. All but the first field mean something only where it is a positive."""

    positive: Tensor
    slot: Tensor
    level: Tensor
    owner: Tensor  # the object that it is trained to find
    boxes: Tensor
    class_logits: Tensor


def assign(slots: Slots, anchors: Tensor, targets: Targets, top_k: int | None) -> Assignment:
    """With `top_k` None there is no SimOTA: every candidate is a positive of the object that proposed it."""
    found = propose(targets, slots.images, anchors, slots.grids)
    slot = slots.place(found)
    # index_select, unlike indexing, adds up the gradients of a repeated slot in a fixed order.
    values = slots.values.index_select(0, slot)
    strides = constant(STRIDES, slot.device)[found.level]
    boxes = decode_boxes(values[:, :4], found.cell, anchors[found.level, found.anchor], strides)
    if top_k and len(slot):
        positive, owner = select(boxes, values[:, 4:], found.image, targets, top_k)
    else:
        positive, owner = found.image != NO_IMAGE, found.proposer
    return Assignment(positive, slot, found.level, owner, boxes, values[:, 5:])


def loss_terms(raw: list[Tensor], anchors: Tensor, targets: Targets, top_k: int | None) -> dict[str, Tensor]:
    """The terms before their gains. Each is a mean within a level, summed over the levels."""
    slots = Slots.of(raw)
    chosen = assign(slots, anchors, targets, top_k)
    counted = chosen.positive.float()
    share = counted / counted.new_zeros(3).index_add_(0, chosen.level, counted).clamp(min=1)[chosen.level]

    wanted = targets.boxes[chosen.owner]
    # The others stand in as their targets, since a box of no size would give 0 x NaN as its gradient.
    fit = complete_iou(chosen.boxes.where(chosen.positive[:, None], wanted), wanted)
    classes = torch.zeros_like(chosen.class_logits).scatter_(1, targets.labels[chosen.owner, None], 1.0)
    confusion = F.binary_cross_entropy_with_logits(chosen.class_logits, classes, reduction="none")

    logits = slots.values[:, 4]
    quality = torch.zeros_like(logits).scatter_reduce_(0, chosen.slot, fit.detach() * counted, "amax")
    doubt = F.binary_cross_entropy_with_logits(logits, quality, reduction="none").split(slots.counts)
    return {
        "box": ((1 - fit) * targets.weights[chosen.owner] * share).sum(),
        "objectness": torch.stack([w * x.mean() for w, x in zip(LEVEL_WEIGHTS, doubt, strict=True)]).sum(),
        "class": (confusion.mean(1) * share).sum(),
    }
