"""The processes that share one run under torchrun. Each takes its share of every batch."""

import atexit
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")

PATIENCE = timedelta(days=1)  # the others wait while the first scores, or waits for a lock


@dataclass(frozen=True)
class Ranks:
    """Alone, every method here does nothing."""

    own: int = 0
    count: int = 1

    @classmethod
    def join(cls) -> "Ranks":
        if not dist.is_torchelastic_launched():
            return cls()
        if not dist.is_initialized():
            if torch.cuda.is_available():
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
            dist.init_process_group(
                "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=PATIENCE
            )
            atexit.register(dist.destroy_process_group)  # or gloo's threads may abort a finished run
        return cls(dist.get_rank(), dist.get_world_size())

    @property
    def first(self) -> bool:
        """The one that writes the run's files."""
        return self.own == 0

    def rows(self, batch: int) -> slice:
        return slice(batch * self.own // self.count, batch * (self.own + 1) // self.count)

    def from_first(self, value: T) -> T:
        """What the first one has. The others wait for it."""
        box = [value]
        if self.count > 1:
            dist.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]

    def gather(self, rows: Tensor) -> Tensor:
        """Everyone's rows. Each rank must go on to take the same loss on them."""
        return rows if self.count == 1 else Gather.apply(rows, self)

    def average(self, tensors: Iterable[Tensor]) -> None:
        """In place, and in one message."""
        if self.count > 1:
            tensors = list(tensors)
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.count
            dist.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([one.numel() for one in tensors]), strict=True):
                tensor.copy_(mean.view_as(tensor))


class Gather(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, ranks: Ranks) -> Tensor:
        context.ranks = ranks
        everyone = [torch.empty_like(rows) for _ in range(ranks.count)]
        dist.all_gather(everyone, rows.contiguous())
        return torch.cat(everyone)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None]:
        """Gradients are averaged over the ranks, and this loss is to count once."""
        return context.ranks.count * slope[context.ranks.rows(len(slope))], None
