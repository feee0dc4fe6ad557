"""Several runs at once over the local GPUs or cores. Each process trains one run at a time."""

import gc
import multiprocessing
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from statistics import mean

from threadpoolctl import threadpool_limits

from bench.console import plain_console, show_log
from bench.launching.launch import Job, attempt
from bench.launching.seats import Seat, seats
from bench.runs.progress import Display, duration
from bench.runs.store import Store
from detectors.registry import import_file, imported_files

DIED = "Its process died, perhaps for lack of memory. Run the command again with fewer --jobs."


class Worker:
    """It stays for run after run, since loading torch and CUDA can take longer than a small run does."""

    def __init__(self, seat: Seat, store: Store, tensorboard: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self.seat, (self.pipe, far_end) = seat, context.Pipe()
        self.process = context.Process(
            target=work, args=(far_end, seat, store, imported_files(), tensorboard)
        )
        self.process.start()
        far_end.close()

    def begin(self, job: Job, label: str) -> None:
        self.began = time.monotonic()
        with suppress(ConnectionError):  # its death is noticed with its outcome
            self.pipe.send((job, label))

    @property
    def seconds(self) -> float:
        """Since its last run began."""
        return time.monotonic() - self.began

    def stop(self) -> None:
        self.pipe.close()
        self.process.terminate()
        self.process.join()


def launch_in_parallel(jobs: Sequence[Job], store: Store, display: Display, at_once: int) -> dict[str, str]:
    """Gives the cause of each failure by folder name. A process that dies fails its own run alone."""
    if not jobs:
        return {}
    waiting, failures = list(enumerate(jobs, 1)), {}
    busy: dict[Worker, Job] = {}
    taken: list[float] = []  # seconds, by each run that finished
    with seats(min(at_once, len(jobs))) as shares:
        idle = [Worker(seat, store, display.tensorboard) for seat in shares]
        try:
            while waiting or busy:
                while waiting and idle:
                    (number, job), worker = waiting.pop(0), idle.pop(0)
                    busy[worker] = job
                    worker.begin(job, f"[{number}/{len(jobs)}] {job.label}")
                if taken:
                    left = time_left(mean(taken), [worker.seconds for worker in busy], len(waiting))
                    display.say(f"{len(taken)} of {len(jobs)} done, about {duration(left)} left in all.")
                ready = wait([worker.pipe for worker in busy])
                for worker in [each for each in busy if each.pipe in ready]:
                    job = busy.pop(worker)
                    if cause := outcome(worker):
                        failures[job.config.folder_name] = cause
                        worker.stop()  # whatever it holds or has broken goes with it
                        idle += [Worker(worker.seat, store, display.tensorboard)] if waiting else []
                    else:
                        taken.append(worker.seconds)
                        idle.append(worker)
        finally:
            for worker in [*idle, *busy]:
                worker.stop()
    return failures


def time_left(usual: float, running: Sequence[float], waiting: int) -> float:
    """If every run takes `usual` seconds. `running` has the seconds so far of those under way."""
    free_in = sorted(max(0, usual - seconds) for seconds in running)
    rounds, last = divmod(len(running) + waiting - 1, len(running))
    return free_in[last] + rounds * usual


def outcome(worker: Worker) -> str:
    try:
        return worker.pipe.recv()
    except (EOFError, ConnectionError):
        return DIED


def work(pipe: Connection, seat: Seat, store: Store, imports: list[Path], tensorboard: bool) -> None:
    os.environ.update(seat.environment, OMP_NUM_THREADS=str(seat.threads))  # for libraries loaded later
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        import torch

        torch.set_num_threads(seat.threads)
        threadpool_limits(seat.threads)
        display = detached_display(imports, tensorboard)
        while True:
            job, label = pipe.recv()
            pipe.send(attempt(replace(job, shared=seat.shared), store, display, label))
            gc.collect()
            torch.cuda.empty_cache()


def detached_display(imports: list[Path], tensorboard: bool) -> Display:
    """Set up a process that was started for runs. It prints plain lines, as several bars would collide."""
    show_log()
    for file in imports:
        import_file(file)
    return Display(plain_console(stderr=True, force_terminal=False), tensorboard)
