"""A machine divided among processes: its cores in equal shares, and its GPUs in turn."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

MPS = "nvidia-cuda-mps-control"
MPS_PIPES = "CUDA_MPS_PIPE_DIRECTORY"
VISIBLE = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Seat:
    threads: int
    environment: dict[str, str]
    shared: bool  # its GPU is another seat's too


@contextmanager
def seats(count: int) -> Iterator[list[Seat]]:
    import torch

    visible = os.environ.get(VISIBLE, ",".join(map(str, range(torch.cuda.device_count())))).split(",")
    gpus = [visible[place % len(visible)] for place in range(count)]
    environments = {gpu: {VISIBLE: gpu} for gpu in gpus}
    shared = {gpu for gpu in gpus if gpu and gpus.count(gpu) > 1}
    with ExitStack() as stack:
        for gpu in shared:
            if shutil.which(MPS) and MPS_PIPES not in os.environ:
                environments[gpu] = stack.enter_context(multi_process_service(gpu))
        yield [Seat(threads_each(count), environments[gpu], gpu in shared) for gpu in gpus]


def threads_each(count: int) -> int:
    import torch

    return max(1, torch.get_num_threads() // count)


@contextmanager
def as_one_of(count: int) -> Iterator[int]:
    """Work with one seat's threads. Gives how many of the seats have a GPU, or else a core, to themselves."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(threads_each(count))
    try:
        yield min(count, torch.cuda.device_count() or threads)
    finally:
        torch.set_num_threads(threads)


@contextmanager
def multi_process_service(gpu: str) -> Iterator[dict[str, str]]:
    """A private NVIDIA MPS, and its clients' environment. Without one, processes take a card in turns."""
    with TemporaryDirectory() as folder:
        own = {MPS_PIPES: folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        environment = os.environ | own | {VISIBLE: gpu}
        if subprocess.run([MPS, "-d"], env=environment, check=False).returncode:
            yield {VISIBLE: gpu}
            return
        try:
            yield own | {VISIBLE: "0"}  # of the service's one card
        finally:
            subprocess.run([MPS], input=b"quit -t 10\n", env=environment, check=False)
