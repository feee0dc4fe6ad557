"""Grad-CAM and EigenCAM on the pyramid of any detector."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from pytorch_grad_cam import EigenCAM, GradCAMElementWise
from torch import Tensor, nn

from bench.data.images import shrunk
from bench.inference import as_input
from detectors.interface import Pyramid
from detectors.model import Model

COARSEST = 5  # above it, a whole frame is a few cells

Heat = np.ndarray
"""float32 (height, width) from 0 to 1, with a value for each pixel of the original picture."""


class Look:
    """One pass of a model over one uint8 (H, W, C) picture, shrunk to `longest` as in the model's run.

    Heat comes at the picture's own size, or at the width and height in `size`.
    """

    def __init__(
        self, model: Model, picture: np.ndarray, longest: int, size: tuple[int, int] | None = None
    ) -> None:
        self.model = model.eval()
        self.size = size or (picture.shape[1], picture.shape[0])
        self.seen = shrunk(picture, longest)

    @cached_property
    @torch.no_grad()
    def pyramid(self) -> Pyramid:
        return self.model.detector.pyramid(as_input([self.seen], torch.device("cpu")))

    @property
    def levels(self) -> list[int]:
        """Those of the pyramid that are worth drawing."""
        return sorted(level for level in self.pyramid if level <= COARSEST)

    def cells(self, level: int) -> Tensor:
        """The map of a level, without the cells that hold padding alone."""
        rows, columns = (math.ceil(side / 2**level) for side in self.seen.shape[:2])
        return self.pyramid[level][..., :rows, :columns]

    def grad_cam(self, level: int, threshold: float, limit: int) -> Heat:
        """What raises the scores of the detections that reach `threshold`. Blank if none reads this level.

        Each cell keeps its own gradient. Averaged over the map, as for a classifier, a few small objects'
        gradients cancel, and RetinaNet and CZDet light up on the background.
        """

        def confidence(cells: Tensor) -> Tensor:
            whole = self.pyramid[level].clone()
            whole[..., : cells.shape[2], : cells.shape[3]] = cells
            detector = self.model.detector
            raw = detector.heads(self.model.head_inputs(self.pyramid | {level: whole}))
            scores = detector.decode(raw, limit)[0].scores
            # As logits, or the surest detections would have the least gradient.
            logits = scores[scores >= threshold].logit(eps=1e-7)
            # The zero keeps a level that no detection reads in the graph: grad-cam needs a gradient.
            return logits.sum()[None] + 0 * cells.sum()

        return self._heat(GradCAMElementWise, Readout(confidence), self.cells(level), level)

    def eigen_cam(self, level: int) -> Heat:
        return self._eigen_cam(self.cells(level), level)

    @torch.no_grad()
    def halves(self, level: int) -> tuple[Heat, Heat]:
        """EigenCAM of the scale-related and the scale-invariant half, Eq. 1.

        Grad-CAM cannot compare them: the half that the head does not read has no gradient.
        """
        related, invariant = dict(self.model.attached())[level].split(self.cells(level))
        return self._eigen_cam(related, level), self._eigen_cam(invariant, level)

    def _eigen_cam(self, cells: Tensor, level: int) -> Heat:
        return self._heat(ThinEigenCAM, Readout(lambda cells: cells), cells, level)

    def _heat(self, method: type, readout: "Readout", cells: Tensor, level: int) -> Heat:
        # grad-cam stretches its result over its input. With the map as input, it stays one value a cell.
        with torch.enable_grad():
            cam = method(readout, [readout.tap])
            heat = cam(cells.clone().requires_grad_(), [lambda output: output])[0]
        height, width = (side / 2**level for side in self.seen.shape[:2])
        stretched = Image.fromarray(heat).resize(self.size, Image.Resampling.BILINEAR, (0, 0, width, height))
        return np.asarray(stretched)


class Readout(nn.Module):
    """What grad-cam takes for a model: one tensor out, a layer to hook, and a parameter on the device."""

    def __init__(self, read: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.read = read
        self.tap = nn.Identity()
        self.unused = nn.Parameter(torch.zeros(()))

    def forward(self, cells: Tensor) -> Tensor:
        return self.read(self.tap(cells))


class ThinEigenCAM(EigenCAM):
    """grad-cam's own makes a cells x cells matrix, 830 MB for P3 of 1280 x 720, and has no fixed sign."""

    def get_cam_image(
        self, _input: Tensor, _layer: object, _targets: object, maps: np.ndarray, *_: object
    ) -> np.ndarray:
        cells = maps[0].reshape(maps.shape[1], -1).T.astype(np.float64)
        cells -= cells.mean(axis=0)
        projection = cells @ np.linalg.eigh(cells.T @ cells).eigenvectors[:, -1]
        # The side that reaches further from the mean is the hot one.
        return (projection * np.sign(projection.max() + projection.min() or 1)).reshape(1, *maps.shape[2:])
