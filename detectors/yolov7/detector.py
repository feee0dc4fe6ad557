"""YOLOv7 behind the detector interface."""

import math

import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms

from detectors.catalog import Blueprint
from detectors.interface import SCORE_THRESHOLD, Detections, Detector, Pyramid, Targets
from detectors.yolov7.anchors import COCO_ANCHORS, STRIDES, decode_boxes, fit_anchors
from detectors.yolov7.initialisation import start_near_linear
from detectors.yolov7.loss import loss_terms
from detectors.yolov7.networks import Network

TOP_K = 20
NMS_IOU = 0.5
CANDIDATES_PER_DETECTION = 10


class Yolov7(Detector):
    """Raw outputs are one (batch, 3 x (5 + classes), rows, columns) tensor each for P3, P4 and P5."""

    fixed_shapes = True
    anchors: Tensor

    def __init__(self, network: Network, blueprint: Blueprint) -> None:
        super().__init__()
        self.classes = blueprint.classes
        self.network = network
        self.channels = network.channels
        self.outputs = nn.ModuleList(
            output_layer(channels, self.classes, stride)
            for channels, stride in zip(network.tower_channels, STRIDES, strict=True)
        )
        self.register_buffer("anchors", torch.tensor(COCO_ANCHORS, dtype=torch.float32))
        if blueprint.pretrained:
            from detectors.weights.yolov7 import load_yolov7

            load_yolov7(self, blueprint.pretrained)
        else:
            start_near_linear(network)
        if blueprint.box_sizes is not None:
            self.anchors = fit_anchors(blueprint.box_sizes)

    def pyramid(self, images: Tensor, top: int | None = None) -> Pyramid:
        return self.network(images, top)

    def heads(self, pyramid: Pyramid, targets: Targets | None = None) -> list[Tensor]:
        return [self.outputs[i](self.network.towers[i](pyramid[3 + i])) for i in range(3)]

    def select_channels(self, level: int, keep: slice) -> None:
        for conv in self.network.towers[level - 3].modules():
            if isinstance(conv, nn.Conv2d):
                conv.weight = nn.Parameter(conv.weight.detach()[:, keep].clone())
                conv.in_channels = conv.weight.shape[1]

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        area = raw[0].shape[2] * raw[0].shape[3] * STRIDES[0] ** 2
        gains = {"box": 0.05, "objectness": area / 640**2, "class": 0.5 * self.classes / 80}
        terms = loss_terms(raw, self.anchors, targets, TOP_K)
        return {name: gains[name] * term for name, term in terms.items()}

    def decode(self, raw: list[Tensor], limit: int) -> list[Detections]:
        fields = 5 + self.classes
        slots = torch.cat([x.permute(0, 2, 3, 1).reshape(len(x), -1, fields) for x in raw], 1)
        layout = [self.layout(level, *x.shape[2:]) for level, x in enumerate(raw)]
        cells, anchors, strides = (torch.cat(part) for part in zip(*layout, strict=True))
        scores = slots[..., 4:5].sigmoid() * slots[..., 5:].sigmoid()
        best = scores.flatten(1).topk(min(CANDIDATES_PER_DETECTION * limit, scores[0].numel()))
        slot, labels = best.indices // self.classes, best.indices % self.classes
        offsets = slots[..., :4].gather(1, slot[..., None].expand(-1, -1, 4))
        boxes = decode_boxes(offsets, cells[slot], anchors[slot], strides[slot])
        counts, detections = (
            (best.values > SCORE_THRESHOLD).sum(1).cpu(),
            [],
        )  # a list would be fixed by an export
        for count, *own in zip(counts, boxes, best.values, labels, strict=True):
            kept = batched_nms(*(column[:count] for column in own), NMS_IOU)[:limit]
            detections.append(Detections(*(column[kept] for column in own)))
        return detections

    def layout(self, level: int, rows: int, columns: int) -> tuple[Tensor, Tensor, Tensor]:
        """The cell, anchor and stride of every slot of one image on a level."""
        slot = torch.arange(rows * columns * 3, device=self.anchors.device)
        cells = torch.stack([slot // 3 % columns, slot // 3 // columns], 1)
        return cells, self.anchors[level, slot % 3], torch.full_like(slot, STRIDES[level])


def output_layer(channels: int, classes: int, stride: int) -> nn.Conv2d:
    """Its biases start at the prior of about eight objects in a 640 px image."""
    layer = nn.Conv2d(channels, 3 * (5 + classes), 1)
    assert layer.bias is not None
    layer.weight.detach().mul_(0.1)
    bias = layer.bias.detach().view(3, -1)
    bias[:, 4] += math.log(8 / (640 / stride) ** 2)
    bias[:, 5:] += math.log(0.6 / (classes - 0.99))
    return layer
