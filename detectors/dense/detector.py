"""What RetinaNet and EfficientDet share behind the detector interface: all but their layers and constants."""

import copy
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms

from detectors.backbones import BACKBONE_LEVELS, PYRAMID_LEVELS, Backbone
from detectors.dense.anchors import PER_CELL, Anchors, decode_boxes
from detectors.dense.loss import DenseLoss, Raw
from detectors.interface import SCORE_THRESHOLD, Detections, Detector, Pyramid, Targets

CLASS_PRIOR = 0.01
PRIOR_LOGIT = math.log(CLASS_PRIOR / (1 - CLASS_PRIOR))
NMS_IOU = 0.5
CANDIDATES_PER_DETECTION = 10


class Separable(nn.Sequential):
    """A 3 x 3 convolution of each channel alone, then a 1 x 1 convolution across them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
        self.pointwise = nn.Conv2d(inputs, outputs, 1)


class Head(nn.Module):
    """A tower of convolutions and an output layer, shared by all levels. Only the norms are a level's own."""

    def __init__(
        self,
        tower: Sequence[nn.Module],
        norm: Callable[[], nn.Module],
        activation: nn.Module,
        output: nn.Module,
    ) -> None:
        super().__init__()
        self.tower = nn.ModuleList(tower)
        self.norms = nn.ModuleDict({f"p{n}": nn.ModuleList(norm() for _ in tower) for n in PYRAMID_LEVELS})
        self.activation = activation
        self.output = output
        self.entries = nn.ModuleDict()  # first convolutions, for the levels whose maps are split

    def forward(self, pyramid: Pyramid) -> Tensor:
        """(batch, anchors, outputs for each anchor)."""
        maps = [self._on_level(f"p{level}", pyramid[level]) for level in PYRAMID_LEVELS]
        cells = torch.cat([x.permute(0, 2, 3, 1).flatten(1, 2) for x in maps], 1)
        return cells.unflatten(2, (PER_CELL, -1)).flatten(1, 2)

    def _on_level(self, level: str, x: Tensor) -> Tensor:
        first, *rest = self.tower
        layers = [self.entries[level] if level in self.entries else first, *rest]  # noqa: SIM401
        for layer, norm in zip(layers, self.norms[level].children(), strict=True):
            x = self.activation(norm(layer(x)))
        return self.output(x)

    def select_channels(self, level: int, keep: slice) -> None:
        """Give `level` its own copy of the first convolution, since other levels still read whole maps."""
        self.entries[f"p{level}"] = entry = copy.deepcopy(self.tower[0])
        for conv in entry.modules():
            if isinstance(conv, nn.Conv2d):
                _keep_inputs(conv, keep)


def _keep_inputs(conv: nn.Conv2d, keep: slice) -> None:
    depthwise = conv.groups > 1
    conv.weight = nn.Parameter((conv.weight[keep] if depthwise else conv.weight[:, keep]).detach().clone())
    conv.in_channels = len(range(conv.in_channels)[keep])
    if depthwise:
        conv.out_channels = conv.groups = conv.in_channels


class DenseDetector(Detector):
    backbone: Backbone
    neck: nn.Module  # (the backbone's maps, top) -> the pyramid
    class_head: Head
    box_head: Head

    def __init__(self, width: int, anchors: Anchors, criterion: DenseLoss) -> None:
        super().__init__()
        self.channels = dict.fromkeys(BACKBONE_LEVELS, width)
        self.anchors = anchors
        self.criterion = criterion

    def pyramid(self, images: Tensor, top: int | None = None) -> Pyramid:
        return self.neck(self.backbone(images), top)

    def heads(self, pyramid: Pyramid, targets: Targets | None = None) -> Raw:
        return Raw(self.class_head(pyramid), self.box_head(pyramid), self.anchors(pyramid))

    def select_channels(self, level: int, keep: slice) -> None:
        self.class_head.select_channels(level, keep)
        self.box_head.select_channels(level, keep)

    def loss(self, raw: Raw, targets: Targets) -> dict[str, Tensor]:
        return self.criterion(raw, targets)

    def decode(self, raw: Raw, limit: int) -> list[Detections]:
        logits = raw.logits.flatten(1)
        best = logits.topk(min(CANDIDATES_PER_DETECTION * limit, logits.shape[1]))
        detections = []
        for offsets, scores, places in zip(raw.offsets, best.values.sigmoid(), best.indices, strict=True):
            likely = scores > SCORE_THRESHOLD
            anchor, labels = places[likely] // raw.logits.shape[2], places[likely] % raw.logits.shape[2]
            boxes = decode_boxes(offsets[anchor], raw.anchors[anchor])
            kept = batched_nms(boxes, scores[likely], labels, NMS_IOU)[:limit]
            detections.append(Detections(boxes[kept], scores[likely][kept], labels[kept]))
        return detections
