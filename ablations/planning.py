"""From a study and the user's options to the runs that it needs."""

import hashlib
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from ablations.experiment import Cell, Experiment, Row
from ablations.imported import import_predictions
from ablations.study import MAX_SEEDS, Arm, Study
from bench.data.comparison import dataset_table, present_datasets
from bench.data.indexing.spec import parse_spec
from bench.data.loading import load_dataset
from bench.data.records import Dataset
from bench.launching.launch import Job
from bench.runs.config import FIRST_SEED, configure, file_name, resolve_arm
from bench.runs.profiles import PROFILES
from bench.runs.settings import Settings, merge, resolve
from bench.runs.store import Store
from detectors.errors import UserError
from detectors.variants import VARIANTS, Method, fits

SCORING_KEYS = ("protocol", "split", "evaluate", "classes")


@dataclass(frozen=True)
class Options:
    """What the user asks for. Whatever is left empty is the study's choice, or else the profile's."""

    profile: str = "quick"
    datasets: Sequence[str] = ()
    detectors: Sequence[str] = ()
    seeds: int | None = None
    overrides: Mapping[str, object] = field(default_factory=dict)
    imports: Sequence[str] = ()  # files that have been run, and that whatever repeats this needs too


@dataclass(frozen=True)
class Source:
    """A dataset as asked for. One that cannot be read stands as an empty one, so the other runs go on."""

    spec: str
    dataset: Dataset
    problem: str = ""


def open_source(spec: str) -> Source:
    name = parse_spec(spec).name
    try:
        return Source(spec, load_dataset(spec))
    except UserError as error:
        return Source(spec, Dataset(name, (), (), digest=spec), str(error))


def plan(
    study: Study, asked_as: str, options: Options, store: Store, source: Callable[[str], Source] = open_source
) -> tuple[Experiment, list[Job]]:
    """The experiment, and the jobs among its cells whose data is at hand."""
    count = study.seeds if options.seeds is None else options.seeds
    if not 1 <= count <= MAX_SEEDS:
        raise UserError(f"--seeds is how many seeds to run, from 1 to {MAX_SEEDS}.")
    study = replace(study, imports=(*study.imports, *options.imports))
    rows = dict(rows_of(study, options))
    sources = labelled([source(spec) for spec in specs_of(study, options)])
    cells: list[Cell] = []
    jobs: list[Job] = []
    for row, arm in rows.items():
        overrides = layered(study, arm, options)
        for label, data in sources.items():
            if arm.predictions:
                cells += imported_cells(row, arm, label, data, overrides, store)
                continue
            for seed in range(FIRST_SEED, FIRST_SEED + count):
                config = configure(row.detector, row.variant, data.dataset, options.profile, seed, overrides)
                words = ["train", "--detector", row.detector, "--variant", row.variant, "--seed", str(seed)]
                alone = Options(options.profile, [data.spec], overrides=overrides, imports=study.imports)
                command = spelled(words, alone, store)
                cells.append(Cell(row, label, seed, f"runs/{config.folder_name}", command, data.problem))
                jobs += [] if data.problem else [Job(config, data.dataset, arm.name, study.probes, data.spec)]
    experiment = Experiment(
        name=experiment_name(study, options, list(sources.values())),
        study=study,
        profile=options.profile,
        specs={label: data.spec for label, data in sources.items()},
        overrides={key: str(value) for key, value in options.overrides.items()},
        command=spelled(["reproduce", asked_as], options, store),
        cells=tuple(cells),
        dataset_rows=dataset_rows(sources) if study.compares_datasets else (),
    )
    require_comparable(experiment, {row: settings_of(row, arm, study, options) for row, arm in rows.items()})
    return experiment, jobs


def settings_of(row: Row, arm: Arm, study: Study, options: Options) -> Settings:
    if arm.predictions:
        return resolve(layered(study, arm, options))[0]
    return resolve_arm(row.detector, row.variant, options.profile, layered(study, arm, options))[0]


def require_comparable(experiment: Experiment, settings: Mapping[Row, Settings]) -> None:
    """A claim between arms that are scored differently could get no verdict, so say so before they train."""
    for claim in experiment.study.claims:
        for pair, key in product(experiment.pairs(claim), SCORING_KEYS):
            better, worse = (getattr(settings[row], key) for row in pair)
            if better != worse:
                raise UserError(
                    f"{experiment.study.name} claims {claim.words!r}, but one side has {key}={better} and the "
                    f"other {key}={worse}. Give both the same, in the study or with --set."
                )


def dataset_rows(sources: Mapping[str, Source]) -> tuple[tuple[str, ...], ...]:
    return tuple(dataset_table(present_datasets(one.spec for one in sources.values() if not one.problem))[1])


def specs_of(study: Study, options: Options) -> list[str]:
    papers = study.paper_datasets if options.profile == "paper" else ()
    return list(
        dict.fromkeys(options.datasets or study.datasets or papers or PROFILES[options.profile].datasets)
    )


def rows_of(study: Study, options: Options) -> Iterator[tuple[Row, Arm]]:
    """Every arm on every detector, with its settings checked before any data is read."""
    stand_ins = PROFILES[options.profile].stand_ins
    for wanted in options.detectors or study.detectors:
        detector = wanted if options.detectors else stand_ins.get(wanted, wanted)
        original = next((large for large, small in stand_ins.items() if small == detector), "")
        for arm in study.arms:
            if arm.variant and (not arm.optional or fits(VARIANTS[arm.variant](Method()), detector)):
                resolve_arm(detector, arm.variant, options.profile, layered(study, arm, options))
                yield Row(detector, arm.name, arm.variant, original), arm
    yield from ((Row("", arm.name, ""), arm) for arm in study.arms if arm.predictions)


def layered(study: Study, arm: Arm, options: Options) -> dict[str, object]:
    """The study's settings, then the user's, then the arm's: they are what tells one arm from another."""
    if fixed := sorted(arm.settings.keys() & options.overrides.keys()):
        raise UserError(f"{study.name} varies {fixed[0]} between its arms, so --set cannot change it.")
    return merge(study.settings, options.overrides, arm.settings)


def imported_cells(
    row: Row, arm: Arm, label: str, data: Source, overrides: Mapping[str, object], store: Store
) -> Iterator[Cell]:
    for seed, file in enumerate(arm.predictions, FIRST_SEED):
        folder = (
            "" if data.problem else import_predictions(Path(file), data.dataset, resolve(overrides)[0], store)
        )
        yield Cell(row, label, seed, folder, problem=data.problem)


def labelled(sources: list[Source]) -> dict[str, Source]:
    """By the format's name or, where two share a format, by their whole SPECs."""
    names = [source.dataset.name for source in sources]
    return {
        name if names.count(name) == 1 else one.spec: one for name, one in zip(names, sources, strict=True)
    }


def experiment_name(study: Study, options: Options, sources: list[Source]) -> str:
    """Differs whenever the table would, but for the number of seeds: more seeds replace fewer."""
    name = file_name("_".join([study.name, options.profile, *(source.dataset.name for source in sources)]))
    own_data = [source.dataset.digest for source in sources if "=" in source.spec]
    choices = [
        *options.detectors,
        *sorted(f"{key}={value}" for key, value in options.overrides.items()),
        *own_data,
    ]
    return f"{name}_{hashlib.sha256(repr(choices).encode()).hexdigest()[:6]}" if choices else name


def spelled(words: list[str], options: Options, store: Store) -> str:
    """The command line that asks for this, quoted for a shell."""
    flags = [("--import", file) for file in options.imports]
    flags += [("--profile", options.profile), *(("--dataset", spec) for spec in options.datasets)]
    flags += [("--detector", detector) for detector in options.detectors]
    flags += [("--seeds", str(options.seeds))] if options.seeds else []
    flags += [("--set", f"{key}={value}") for key, value in options.overrides.items()]
    flags += [("--out", str(store.root))] if store.root != Path("results") else []
    return shlex.join(["sifdal", *words, *(word for flag in flags for word in flag)])
