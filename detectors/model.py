"""A detector with a method attached: what a run trains, stores and scores."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from detectors.catalog import DETECTORS, Blueprint
from detectors.errors import unknown
from detectors.interface import Detections, Detector, Pyramid, Targets
from detectors.plugins.sifd import Figures, Pooled, Sifd, mean_over_levels
from detectors.precision import in_float32
from detectors.variants import Method, check_fit


class Model(nn.Module):
    def __init__(self, detector: Detector, method: Method, height_levels: int) -> None:
        super().__init__()
        self.detector = detector
        self.method = method
        self.plugins = nn.ModuleList(
            Sifd(detector.channels[level], height_levels, method) for level in method.levels
        )
        if method.splitter == "channels" and method.head_reads != "both":
            for level, plugin in self.attached():
                start = 0 if method.head_reads == "related" else plugin.width
                detector.select_channels(level, slice(start, start + plugin.width))

    def attached(self) -> list[tuple[int, Sifd]]:
        return list(zip(self.method.levels, self.plugins, strict=True))  # type: ignore[arg-type]

    def forward(self, images: Tensor) -> Any:
        return self.detector.heads(self.head_inputs(self.detector.pyramid(images)))

    def head_inputs(self, pyramid: Pyramid) -> Pyramid:
        return pyramid | {level: plugin(pyramid[level]) for level, plugin in self.attached()}

    def detect(self, images: Tensor, limit: int) -> tuple[list[Detections], int]:
        """The detections in each image, and the number of passes through the network that they took."""
        if not self.plugins:
            return self.detector.detect(images, limit)
        return in_float32(self.detector.decode, self(images), limit, device=images.device), len(images)

    def pooled(self, images: Tensor) -> list[Pooled]:
        """The pooled halves on each split level. Nothing past the split is computed."""
        pyramid = self.detector.pyramid(images, top=max(self.method.levels))
        return [plugin.disentangle(pyramid[level])[1] for level, plugin in self.attached()]

    def loss(
        self,
        images: Tensor,
        targets: Targets,
        levels: Tensor,
        gains: Mapping[str, float] | None = None,
        gather: Callable[[list[Pooled]], list[Pooled]] = list,
    ) -> tuple[Tensor, Figures]:
        """Eq. 7, and the figures to plot: its terms, of which SIFD's are given before their weights.

        Where `images` are a share of a batch, `gather` adds the other shares' halves, and `levels` are the batch's.
        """
        total, figures, pooled = self.detection_loss(images, targets, gains or {})
        if pooled:
            added, more = self.sifd_loss(gather(pooled), levels)
            total, figures = total + added, figures | more
        return total, figures | {"loss": total.detach()}

    def detection_loss(
        self, images: Tensor, targets: Targets, gains: Mapping[str, float]
    ) -> tuple[Tensor, Figures, list[Pooled]]:
        """`gains` multiply the detector's own terms, by name. Also gives the halves that `sifd_loss` reads."""
        pyramid, pooled = self.detector.pyramid(images), []
        for level, plugin in self.attached():
            pyramid[level], halves = plugin.disentangle(pyramid[level])
            pooled.append(halves)
        raw = self.detector.heads(pyramid, targets)
        terms = in_float32(self.detector.loss, raw, targets, device=images.device)
        for term, gain in gains.items():
            if term not in terms:
                raise unknown("term in gains:", term, terms)
            terms[term] = gain * terms[term]
        total = torch.stack(list(terms.values())).sum()
        return total, {name: term.detach() for name, term in (terms | {"detection": total}).items()}, pooled

    def sifd_loss(self, pooled: list[Pooled], levels: Tensor) -> tuple[Tensor, Figures]:
        """The weighted height loss and correlation, as a mean over the split levels."""
        pairs = zip(self.attached(), pooled, strict=True)
        losses, each = zip(*(plugin.loss_and_figures(own, levels) for (_, plugin), own in pairs), strict=True)
        return mean_over_levels(losses), {
            name: mean_over_levels([one[name] for one in each]) for name in each[0]
        }

    def for_inference(self) -> "Model":
        """A copy in evaluation mode, without the height layers and projections."""
        model = copy.deepcopy(self).eval()
        for _, plugin in model.attached():
            plugin.strip()
        return model


def build_model(detector: str, method: Method, blueprint: Blueprint, height_levels: int = 2) -> Model:
    """The plain detector is made first, so that arms with one seed share weights wherever their layers agree."""
    check_fit(method, detector)
    return Model(DETECTORS[detector].build(blueprint), method, height_levels)
