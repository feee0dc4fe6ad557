"""Every route, held to PyTorch's own convolution in float64."""

import copy

import pytest
import torch
from torch import nn

from bench.training.convolutions import winograd
from bench.training.convolutions.routing import route_convolutions

WINOGRAD, OWN, PLAIN = "WinogradBackward", "WithOwnWeightGradientBackward", "ConvolutionBackward0"


def route_and_results(layer, x):
    x = x.clone().requires_grad_()
    y = layer(x)
    route = y.grad_fn.next_functions[0][0] if y.grad_fn.name() == "AddBackward0" else y.grad_fn
    slope = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y.dtype)
    return route.name(), [y, *torch.autograd.grad(y, [x, *layer.parameters()], slope)]


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize(
    ("shape", "outputs", "kernel", "options", "route"),
    [
        ((3, 64, 16, 24), 72, 3, {}, WINOGRAD),
        ((3, 72, 17, 22), 64, 3, {"bias": False}, WINOGRAD),
        ((1, 64, 31, 36), 64, 3, {}, WINOGRAD),
        ((2, 8, 3, 5), 128, 3, {}, OWN),
        ((2, 8, 7, 10), 128, 3, {"stride": 2}, OWN),
        ((0, 8, 7, 7), 128, 3, {}, OWN),
        ((3, 24, 9, 12), 24, 5, {"groups": 24}, OWN),
        ((1, 24, 1, 2), 24, 5, {"groups": 24, "bias": False}, OWN),
        ((2, 8, 6, 6), 8, 3, {}, PLAIN),
        ((2, 8, 6, 6), 128, 3, {"dilation": 2}, PLAIN),
        ((2, 8, 6, 6), 128, 3, {"padding_mode": "reflect"}, PLAIN),
        ((2, 8, 6, 6), 128, 3, {"stride": (1, 2)}, PLAIN),
        ((2, 8, 6, 6), 16, 5, {"groups": 8}, PLAIN),
        ((2, 8, 6, 6), 8, 5, {"groups": 8, "stride": 2}, PLAIN),
    ],
)
def test_outputs_and_gradients_are_pytorch_s(shape, outputs, kernel, options, route, layout, monkeypatch):
    monkeypatch.setattr(winograd, "VALUES_AT_ONCE", 40_000)  # two images, then the third
    torch.manual_seed(0)
    layer = nn.Conv2d(shape[1], outputs, kernel, padding=kernel // 2, **options).to(memory_format=layout)
    x = torch.randn(shape).contiguous(memory_format=layout)
    _, expected = route_and_results(copy.deepcopy(layer).double(), x.double())
    route_convolutions(layer)
    taken, results = route_and_results(layer, x)
    assert taken == route
    for result, exact in zip(results, expected, strict=True):
        assert result.shape == exact.shape
        assert (result - exact).norm() <= 1e-5 * exact.norm()


@pytest.mark.parametrize("given", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    ("options", "route", "dtype"),
    [
        ({"kernel_size": 5, "padding": 2, "groups": 128}, OWN, torch.bfloat16),
        ({"kernel_size": 5, "stride": 2, "groups": 128}, PLAIN, torch.float32),
        ({"kernel_size": 3, "padding": 1}, PLAIN, torch.bfloat16),
    ],
)
def test_in_bfloat16_only_depthwise_layers_change_route(options, route, dtype, given):
    torch.manual_seed(0)
    layer, x = nn.Conv2d(128, 128, **options), torch.randn(3, 128, 9, 12).to(given)
    _, expected = route_and_results(copy.deepcopy(layer).double(), x.double())
    route_convolutions(layer, bfloat16=True)
    with torch.autocast("cpu", torch.bfloat16):
        taken, results = route_and_results(layer, x)
    assert (taken, results[0].dtype) == (route, dtype)
    for result, exact in zip(results, expected, strict=True):
        assert (result - exact).norm() <= 1e-2 * exact.norm()


def test_evaluation_is_unchanged_to_the_bit():
    layer, x = nn.Conv2d(64, 128, 3, padding=1).eval(), torch.randn(1, 64, 32, 32)
    expected = layer(x)
    route_convolutions(layer)
    assert torch.equal(layer(x), expected)
