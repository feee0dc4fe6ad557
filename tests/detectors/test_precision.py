from dataclasses import dataclass
from typing import NamedTuple

import torch

from detectors.precision import in_float32, widened

CPU = torch.device("cpu")


class Pair(NamedTuple):
    offsets: object
    stride: int


@dataclass(frozen=True)
class Outputs:
    levels: dict
    labels: torch.Tensor


def test_a_users_box_arithmetic_keeps_single_pixels():
    def decode(raw, corner):
        return (corner + raw) @ torch.eye(2)

    offsets = torch.tensor([[1.0, 3.0]]).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        assert decode(offsets, 1200).tolist() == [[1200, 1200]]
        assert in_float32(decode, offsets, 1200, device=CPU).tolist() == [[1201, 1203]]


def test_nested_outputs_keep_their_form_and_their_gradient():
    half, labels = torch.ones(2).bfloat16().requires_grad_(), torch.tensor([4])
    wide, name = widened((Outputs({3: [Pair(half, 8)]}, labels), "name"))
    (pair,) = wide.levels[3]
    assert (pair.offsets.dtype, pair.stride, name) == (torch.float32, 8, "name") and wide.labels is labels
    (3 * pair.offsets).sum().backward()
    assert half.grad.tolist() == [3, 3]
