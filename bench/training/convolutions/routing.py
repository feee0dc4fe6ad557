"""Which convolution takes which route. The limits are where each began to pay on an AVX2 processor."""

from functools import partial

from torch import Tensor, nn

from bench.training.convolutions.weight_gradients import WithOwnWeightGradient
from bench.training.convolutions.winograd import Winograd
from detectors.precision import in_float32

WINOGRAD_CHANNELS, WINOGRAD_SIDE, WINOGRAD_PIXELS = 64, 8, 1024
PRODUCT_CHANNELS = 128


class Routed(nn.Conv2d):
    """Evaluation stays a plain convolution, which operation counters and ONNX can read."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.suits_winograd(x):
            y = Winograd.apply(x, self.weight)
        elif self.training and (self.groups > 1 or self.out_channels >= PRODUCT_CHANNELS):
            y = WithOwnWeightGradient.apply(x, self.weight, self.stride[0], self.groups)
        else:
            return super().forward(x)
        return y if self.bias is None else y.add_(self.bias[:, None, None])

    def suits_winograd(self, x: Tensor) -> bool:
        batch, _, height, width = x.shape
        return (
            self.stride == (1, 1)
            and min(self.weight.shape[:2]) >= WINOGRAD_CHANNELS
            and min(height, width) >= WINOGRAD_SIDE
            and batch * height * width >= WINOGRAD_PIXELS
        )


def route_convolutions(model: nn.Module, bfloat16: bool = False) -> None:
    """Change how `model` trains its dense 3 x 3 and its depthwise layers. Its state dict stays as it is.

    In bfloat16, PyTorch's dense kernels are quick, and its strided depthwise ones slower than in float32.
    """
    for layer in model.modules():
        if not isinstance(layer, nn.Conv2d) or not layer.weight.requires_grad:
            continue
        if bfloat16 and layer.groups == 1:
            continue
        if type(layer) is nn.Conv2d and _has_route(layer):
            layer.__class__ = Routed
        elif bfloat16 and layer.groups == layer.in_channels and layer.stride != (1, 1):
            layer.forward = partial(in_float32, layer.forward, device=layer.weight.device)  # type: ignore[method-assign]


def _has_route(layer: nn.Conv2d) -> bool:
    if layer.dilation != (1, 1) or layer.padding_mode != "zeros":
        return False
    shape = layer.kernel_size, layer.padding, layer.stride
    if layer.groups == 1:
        return shape in [((3, 3), (1, 1), (1, 1)), ((3, 3), (1, 1), (2, 2))]
    return layer.groups == layer.in_channels == layer.out_channels and shape == ((5, 5), (2, 2), (1, 1))
