"""Weight gradients that PyTorch's CPU kernels work out slowly, restated as operations that they do well."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


class WithOwnWeightGradient(torch.autograd.Function):
    """A dense convolution, or a depthwise one of stride 1. Its kernel is square and padded by half its side."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.bfloat16)  # under autocast only
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int, groups: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = {"stride": stride, "padding": weight.shape[2] // 2, "groups": groups}
        return F.conv2d(x, weight, **ctx.geometry)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (x, weight), (stride, padding, groups) = ctx.saved_tensors, ctx.geometry.values()
        of_x, _, _ = torch.ops.aten.convolution_backward(
            slope, x, weight, None, [stride], [padding], [1], False, [0], groups, [True, False, False]
        )
        side = weight.shape[2]
        return of_x, _dense(x, slope, side, stride) if groups == 1 else _depthwise(x, slope, side), None, None


def _dense(x: Tensor, slope: Tensor, side: int, stride: int) -> Tensor:
    """One matrix product of the slope with every window of the input."""
    windows = F.pad(x, [side // 2] * 4).unfold(2, side, stride).unfold(3, side, stride).movedim(1, -1)
    product = slope.movedim(1, -1).flatten(0, 2).T @ windows.flatten(3).flatten(0, 2)
    return product.unflatten(1, (side, side, -1)).movedim(-1, 1)


def _depthwise(x: Tensor, slope: Tensor, side: int) -> Tensor:
    """Each channel of each image is convolved with its own slope as the kernel."""
    maps, kernels = x.flatten(0, 1)[None], slope.flatten(0, 1)[:, None]
    return (
        F.conv2d(maps, kernels, padding=side // 2, groups=len(kernels)).view(len(x), -1, 1, side, side).sum(0)
    )
