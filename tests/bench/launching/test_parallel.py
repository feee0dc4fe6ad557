import pytest
from rich.console import Console

from bench.launching.launch import Job
from bench.launching.parallel import launch_in_parallel, time_left
from bench.launching.seats import Seat, seats
from bench.runs.config import configure
from bench.runs.progress import Display
from bench.runs.store import Store
from detectors import registry
from detectors.catalog import DETECTORS
from tests.tiny import TINY, tiny_config

DYING = "import os\nfrom sifdal import detector\ndetector('dying')(lambda blueprint: os._exit(9))\n"


@pytest.fixture
def dying(tmp_path, monkeypatch):
    """A user's detector that takes its process down."""
    monkeypatch.setattr(DETECTORS, "_entries", {name: DETECTORS[name] for name in DETECTORS})
    monkeypatch.setattr(registry, "PLUGIN_PREFIX", "dying_plugin_")
    (tmp_path / "dying.py").write_text(DYING)
    registry.import_file(tmp_path / "dying.py")


def test_a_run_asked_for_twice_trains_once_and_a_dead_process_fails_only_its_own(
    few_flights, tmp_path, dying, capfd
):
    job, store = Job(tiny_config(few_flights), few_flights), Store(tmp_path)
    doomed = Job(configure("dying", "baseline", few_flights, "quick", 0, TINY), few_flights)
    failures = launch_in_parallel([job, job, doomed], store, Display(Console(quiet=True)), 2)
    assert list(failures) == [doomed.config.folder_name] and "died" in failures[doomed.config.folder_name]
    assert store.finished() == [store.run(job.config)]
    assert "another process is training it" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("running", "waiting", "left"),
    [([4], 0, 6), ([0, 4], 0, 10), ([0, 4], 1, 16), ([0, 4], 2, 20), ([0, 4], 3, 26), ([0, 25], 1, 10)],
)
def test_the_time_left_is_that_of_the_worker_that_ends_last(running, waiting, left):
    assert time_left(10, running, waiting) == left


def test_seats_divide_the_threads_and_deal_out_the_visible_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setattr("torch.get_num_threads", lambda: 8)
    monkeypatch.setenv("PATH", "")
    with seats(3) as shares:
        assert shares == [Seat(2, {"CUDA_VISIBLE_DEVICES": gpu}, gpu == "2") for gpu in "252"]


def test_a_shared_card_gets_a_private_mps_for_as_long_as_its_seats_last(monkeypatch, tmp_path):
    log, program = tmp_path / "log", tmp_path / "nvidia-cuda-mps-control"
    program.write_text(
        f'#!/bin/sh\n[ "$1" ] || read -r said\necho "$CUDA_VISIBLE_DEVICES $1$said" >> "{log}"\n'
    )
    program.chmod(0o700)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_MPS_PIPE_DIRECTORY", raising=False)
    with seats(3) as (first, second, third):
        assert first == third and "CUDA_MPS_PIPE_DIRECTORY" in first.environment
        assert second.environment == {"CUDA_VISIBLE_DEVICES": "5"}
        assert log.read_text() == "2 -d\n"
    assert log.read_text() == "2 -d\n2 quit -t 10\n"


def test_a_process_that_has_trained_other_runs_gives_the_same_weights(few_flights, tmp_path):
    jobs = [Job(tiny_config(few_flights, variant), few_flights) for variant in ("baseline", "sifdal")]
    used, fresh = Store(tmp_path / "used"), Store(tmp_path / "fresh")
    for store, own in ((used, jobs), (fresh, jobs[1:])):
        assert not launch_in_parallel(own, store, Display(Console(quiet=True)), 1)
    assert len({store.run(jobs[1].config).result.weights_sha256 for store in (used, fresh)}) == 1
