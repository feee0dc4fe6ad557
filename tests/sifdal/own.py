"""A user's file: a detector of centres that has P3 alone, and a format."""

import torch
import torch.nn.functional as F
from torch import nn

from sifdal import FORMATS, Detections, Detector, Format, Reading, Sample, detector, objects

STRIDE, WIDTH = 8, 16


class Centres(Detector):
    def __init__(self, classes):
        super().__init__()
        self.channels = {3: WIDTH}
        self.body = nn.Sequential(nn.Conv2d(3, WIDTH, STRIDE, STRIDE), nn.BatchNorm2d(WIDTH), nn.ReLU())
        self.head = nn.Conv2d(WIDTH, classes, 1)

    def pyramid(self, images, top=None):
        return {3: self.body(images)}

    def heads(self, pyramid, targets=None):
        return self.head(pyramid[3])

    def select_channels(self, level, keep):
        self.head.weight = nn.Parameter(self.head.weight[:, keep].clone())

    def loss(self, raw, targets):
        x, y = ((targets.boxes[:, :2] + targets.boxes[:, 2:]) / 2 / STRIDE).long().T
        wanted = torch.zeros_like(raw)
        wanted[targets.image, targets.labels, y, x] = 1
        return {"class": F.binary_cross_entropy_with_logits(raw, wanted)}

    def decode(self, raw, limit):
        rows, columns = raw.shape[2:]
        scores, places = raw.sigmoid().flatten(1).topk(20)
        corners = STRIDE * torch.stack([places % columns, places // columns % rows], 2).float()
        boxes = torch.cat([corners, corners + STRIDE], 2)
        return list(map(Detections, boxes, scores, places // (rows * columns)))


@detector("centres", title="Centres", levels=(3,), quick={"width": 1, "steps": 4, "ascent": 1})
def centres(blueprint):
    return Centres(blueprint.classes)


def read(folder):
    rows = objects([[0, 10, 10, 50, 40]])
    return Reading(("car",), [Sample(image, "labels.db", rows, altitude=30.0) for image in folder.images])


FORMATS.add("one-car", Format("One car", read))
