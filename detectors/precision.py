"""The step from a network's mixed precision to the float32 of losses and boxes."""

import copy
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

T = TypeVar("T")
HALVES = (torch.bfloat16, torch.float16)


def in_float32(stage: Callable[..., T], raw: Any, *more: Any, device: torch.device) -> T:
    """Call `stage` outside autocast, on `raw` widened. In bfloat16, a coordinate past 512 moves in steps of 4 px."""
    with torch.autocast(device.type, enabled=False):
        return stage(widened(raw), *more)


def widened(raw: Any) -> Any:
    """With 16-bit tensors as float32, however they are nested in tuples, lists, dicts and dataclasses."""

    def widen(leaf: Any) -> Any:
        if is_dataclass(leaf) and not isinstance(leaf, type):
            leaf = copy.copy(leaf)
            for field in fields(leaf):
                object.__setattr__(leaf, field.name, widened(getattr(leaf, field.name)))  # it may be frozen
        return leaf.float() if isinstance(leaf, Tensor) and leaf.dtype in HALVES else leaf

    return tree_map(widen, raw)
