"""What a store has to draw: its experiments and lone runs, and the data that they were made from."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from matplotlib.figure import Figure

from ablations.evidence import Evidence
from ablations.experiment import Experiment, stored_experiments
from ablations.study import SPOKEN
from bench.data.comparison import present_datasets
from bench.data.formats import FORMATS
from bench.data.loading import load_dataset
from bench.data.records import Dataset, Frame
from bench.runs.store import Run, Store
from bench.runs.summary import summarise
from bench.scoring.files import TRUTH_FILE
from bench.scoring.files.reading import read_truth
from detectors.errors import UserError, unknown
from reports.figures.lineups import SIFDAL_FAMILY, Lineup, families, of_experiment, of_lone_runs
from reports.figures.outcomes import diagnose, judge_run, require_detections

Drawn = tuple[Figure, str]
"""A figure and its caption."""

Plan = dict[str, Callable[[], Drawn]]
"""By name, what draws each figure of one kind. It raises a UserError that says what it lacks."""


def experiments_of(store: Store, study: str) -> list[Experiment]:
    stored = stored_experiments(store)
    chosen = [one for one in stored if study in ("", one.study.name)]
    if study and not stored:
        raise UserError(f"{store.root} holds no study. Give --out the folder of `sifdal reproduce`.")
    if study and not chosen:
        raise unknown(f"study in {store.root}:", study, dict.fromkeys(one.study.name for one in stored))
    return chosen


class Sources:
    """`specs` are datasets that the user names, beside those that the experiments record.

    With a `study`, there are only its experiments.
    """

    def __init__(self, store: Store, specs: Sequence[str] = (), study: str = "") -> None:
        self.store, self.study = store, SPOKEN.get(study, study)
        self.evidence = [Evidence(experiment, store) for experiment in experiments_of(store, self.study)]
        self.given = {spec: load_dataset(spec) for spec in specs}
        # Experiments share runs, and figures too.
        self.summarise, self.diagnose, self.judge_run = cache(summarise), cache(diagnose), cache(judge_run)

    @cached_property
    def lone_runs(self) -> list[Run]:
        planned = {cell.run(self.store) for one in self.evidence for cell in one.experiment.cells}
        return [] if self.study else [run for run in self.store.finished() if run not in planned]

    @cached_property
    def lineups(self) -> list[Lineup]:
        """One for each experiment and dataset, then those of the runs that belong to no experiment."""
        found = [of_experiment(one, dataset) for one in self.evidence for dataset in one.experiment.specs]
        return [one for one in (*found, *of_lone_runs(self.lone_runs)) if one.arms]

    @cached_property
    def families(self) -> list[Lineup]:
        return families(self.lineups, SIFDAL_FAMILY)

    @cached_property
    def by_spec(self) -> dict[str, Dataset | None]:
        """None for one that cannot be read. A lone run records no SPEC, so its dataset's name is tried."""
        recorded = [spec for one in self.evidence for spec in one.experiment.specs.values()]
        found: dict[str, Dataset | None] = dict(self.given)
        for spec in dict.fromkeys((*recorded, *(run.config.dataset for run in self.lone_runs))):
            try:
                found[spec] = found.get(spec) or load_dataset(spec)
            except UserError:
                found[spec] = None
        return found

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        """Those that can be read, by digest. Table 2 brings those under $SIFDAL_DATA, as in its rows."""
        compared = any(one.experiment.study.compares_datasets for one in self.evidence)
        found = (*self.by_spec.values(), *(present_datasets() if compared else ()))
        return {dataset.digest: dataset for dataset in found if dataset}

    @property
    def unreadable(self) -> list[str]:
        """The SPECs for which the user has named nothing in their place."""
        names = {dataset.name for dataset in self.datasets.values()}
        return [
            spec for spec, found in self.by_spec.items() if not found and spec.partition("=")[0] not in names
        ]

    def data(self, run: Run) -> Dataset:
        config = run.config
        if config.data_digest not in self.datasets:
            raise UserError(
                f"It needs {config.dataset}, unchanged since the runs were trained. "
                + self.how_to_name(config.dataset)
            )
        return self.datasets[config.data_digest]

    def frames(self, run: Run) -> list[Frame]:
        """Those that a run was scored on, in the order of its predictions, with their images."""
        require_detections(run)
        images = {frame.name: frame.image for frame in self.data(run).frames}
        return [
            replace(frame, image=images[frame.name]) for frame in read_truth(run.folder / TRUTH_FILE).frames
        ]

    def how_to_name(self, dataset: str) -> str:
        spec = "SPEC" if dataset in FORMATS and FORMATS[dataset].generate else f"{dataset}=PATH"
        return f"Name it: {self.command('figures', '--dataset', spec)}"

    def command(self, *words: str) -> str:
        out = ["--out", str(self.store.root)] if self.store.root != Path("results") else []
        return shlex.join(["sifdal", *words, *out])
