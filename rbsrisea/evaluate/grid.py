"""Run models × streams × seeds."""

import dataclasses
import hashlib
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from rbsrisea._base.params import is_number, require, require_int
from rbsrisea.evaluate import cells
from rbsrisea.evaluate.arrival import Arrival
from rbsrisea.evaluate.cells import Cell, Run
from rbsrisea.evaluate.comparison import Comparison
from rbsrisea.evaluate.feed import Feed, is_pair, open_stream
from rbsrisea.evaluate.learners import as_learner, is_model, title
from rbsrisea.evaluate.measures import COSTS, MEASURES, RECOGNITION
from rbsrisea.evaluate.names import by_name
from rbsrisea.evaluate.scoring import Scoring
from rbsrisea.evaluate.tuning import Tuning, candidates
lazy from rbsrisea.baselines import UCB, LearnNIE
lazy from rbsrisea.ensemble import RBSRISEA
lazy from rbsrisea.original import OriginalRBSRISEA

MAX_SEEDS = 10_000
BY_STREAM = (
    *("delay", "delay_unit", "chunk", "time", "time_unit", "label_time"),
    *("default_label", "default_after", "positive", "concepts"),
)


def compare(
    models: Any = None,
    streams: Any = None,
    *,
    seeds: int | Iterable[int] = 10,
    tune: float = 0,
    trials: int = 10,
    tune_metric: str = "gmean",
    grids: Mapping[str, Mapping[str, Iterable[Any]]] | None = None,
    n_jobs: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Comparison:
    """Run every model on every stream under every seed, and test the differences.

    Parameters
    ----------
    models
        A list, or a dict by name, of classifiers or of functions from a seed to one.
        By default `RBSRISEA`, `OriginalRBSRISEA`, `LearnNIE` and `UCB`.
    streams
        A stream, or a list or dict of them: what `prequential` takes, file paths, recipe names.
    seeds
        How many seeds (1, 2 …), or which. Each seeds the models and the generators.
    tune
        The first part of each stream, on which each model's parameters are chosen: a number of
        rows, or a share below 1. That part is not scored. 0 leaves the models as they are.
    trials, tune_metric
        How many settings each model may try, its own among them, and the score that chooses.
    grids
        For a model's name, the values to try for each parameter. The package's own models and
        River's trees and forest have a grid by default.
    n_jobs
        joblib's count of workers; -1 uses every core.
    cache
        A folder that keeps finished runs, so that a second call goes on where the first stopped.
    progress
        Called with the number of runs done, and their total.
    options
        Passed on to `prequential`. `threshold_rule` gives all models the same rule for their
        decisions. `delay` and the other options for late labels, `positive` and `concepts` may
        each be a dict by the streams' names.

    Examples
    --------
    >>> from river import datasets, dummy, naive_bayes
    >>> models = [naive_bayes.GaussianNB(), dummy.NoChangeClassifier()]
    >>> compare(models, datasets.Phishing(), seeds=1).ranks().to_dict()
    {'GaussianNB': 1.0, 'NoChangeClassifier': 2.0}
    """
    models, seeds = _read_models(models), _read_seeds(seeds)
    streams = _read_streams(streams, options.get("limit"))
    by_stream = _options_by_stream(options, streams)
    timings = {name: _check_options(by_stream[name], stream) for name, stream in streams.items()}
    labels = "; ".join(f"{timing} for {name}" for name, timing in timings.items())
    labels = next(iter(timings.values())) if len(set(timings.values())) == 1 else labels
    tuning = _read_tuning(models, tune, trials, tune_metric, grids)
    grid = []
    for name, stream in streams.items():
        own, tunings = by_stream[name], {}
        if tuning:
            n_rows, own["warm_up"] = _first_part(tune, own, Feed(stream, own.get("limit")), name)
            tunings = {m: Tuning(c, n_rows, tune_metric) for m, c in tuning["candidates"].items()}
        for seed in seeds:
            seeded = stream.with_seed(seed) if hasattr(stream, "with_seed") else stream
            grid += [Cell(m, name, seed, models[m], seeded, own, tunings.get(m)) for m in models]
    files = {} if cache is None else _files(grid, Path(cache))
    runs = {at: run for at, file in files.items() if (run := cells.load(file))}
    if progress:
        progress(len(runs), len(grid))
    for at, run in _run({at: cell for at, cell in enumerate(grid) if at not in runs}, n_jobs):
        runs[at] = run
        if at in files:
            cells.save(run, files[at])
        if progress:
            progress(len(runs), len(grid))
    return Comparison([runs[at] for at in range(len(grid))], labels, tuning=tuning)


def default_models() -> list[Any]:
    return [RBSRISEA(), OriginalRBSRISEA(), LearnNIE(), UCB()]


def _check_options(options: dict[str, Any], stream: Any) -> str:
    """Refuse now what would fail every run. Returns how labels come, in words."""
    arrival, scoring = (
        {
            field.name: options[field.name]
            for field in dataclasses.fields(kind)
            if field.name in options
        }
        for kind in (Arrival, Scoring)
    )
    for name in options.keys() - {*arrival, *scoring, "concepts", "limit"} | options.keys() & {
        "seed",
        "hidden",
    }:
        raise TypeError(f"compare() has no option {name!r}")
    require_int("limit", options.get("limit"), 1, optional=True)
    timing = Arrival.of(stream, **options)
    Scoring(**scoring).check_clock(timing.time)
    return str(timing)


def _run(waiting: dict[int, Cell], n_jobs: int | None) -> Iterator[tuple[int, Run]]:
    """Yield runs as they finish."""
    left = dict(waiting)
    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    try:
        for at, run in parallel(joblib.delayed(_numbered)(*item) for item in waiting.items()):
            del left[at]
            yield at, run
    except (BrokenExecutor, pickle.PicklingError) as error:
        # A worker died, or a cell can't be sent. Running the rest singly shows which it was.
        for at, cell in left.items():
            yield from [(at, cell.failed(error))] if len(left) == 1 else _run({at: cell}, n_jobs)


def _numbered(at: int, cell: Cell) -> tuple[int, Run]:
    return at, cell.run()


def _files(grid: list[Cell], folder: Path) -> dict[int, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    files, stream, digest = {}, None, None
    for at, cell in enumerate(grid):
        if cell.stream is not stream:
            stream, digest = cell.stream, _digest(cell.stream, cell.options.get("limit"))
        if digest and (file := cell.file(folder, digest)):
            files[at] = file
    return files


def _digest(stream: Any, limit: int | None) -> str | None:
    """Fingerprint a stream by its rows, so that an edited file is never taken for the old one."""
    digest = hashlib.sha256()
    try:
        for row in Feed(stream, limit).rows():
            digest.update(pickle.dumps(row))
    except Exception:  # its cells will report why it can't be read
        return None
    return digest.hexdigest()


def _read_seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        require_int("seeds", seeds, 1, MAX_SEEDS)
        return list(range(1, seeds + 1))
    seeds = [seed.item() if isinstance(seed, np.generic) else seed for seed in seeds]
    for seed in seeds:
        require_int("a seed", seed, 0)
    require("seeds", seeds, 0 < len(seeds) == len(set(seeds)), "one or more distinct integers")
    return seeds


def _read_models(models: Any) -> dict[str, Any]:
    models = default_models() if models is None else models
    if is_model(models) or callable(models):
        models = [models]
    if not isinstance(models, Mapping):
        models = by_name((_name(m), m) for m in models)
    require("models", models, len(models) > 0, "one or more classifiers")
    for model in models.values():
        usable = is_model(model) or callable(model)
        require("a model", model, usable, "a classifier, or a function from a seed to one")
    return {str(name): model for name, model in models.items()}


def _name(model: Any) -> str:
    return title(as_learner(model)) if is_model(model) else getattr(model, "__name__", title(model))


def _read_streams(streams: Any, limit: int | None) -> dict[str, Any]:
    require("streams", streams, streams is not None, "one or more streams")
    if isinstance(streams, Mapping):
        feeds = {str(name): _open(stream, limit) for name, stream in streams.items()}
    else:
        several = isinstance(streams, list | tuple) and not is_pair(streams)
        if not several or (streams and _is_row(streams[0])):
            streams = [streams]
        feeds = by_name((feed.name, feed) for feed in (_open(each, limit) for each in streams))
    require("streams", streams, len(feeds) > 0, "one or more streams")
    for feed in feeds.values():
        feed.hold()
    return {name: feed.stream for name, feed in feeds.items()}


def _options_by_stream(options: dict[str, Any], streams: dict[str, Any]) -> dict[str, Any]:
    """A stream that an option's dict leaves out has that option's default."""
    found = {name: dict(options) for name in streams}
    for option in BY_STREAM:
        given = options.get(option)
        if isinstance(given, Mapping) and any(isinstance(key, str) for key in given):
            for name in given:
                require(f"a key of {option}", name, name in found, f"one of {', '.join(found)}")
            for name, own in found.items():
                del own[option]
                own |= {option: given[name]} if name in given else {}
    return found


def _read_tuning(
    models: dict[str, Any], tune: Any, trials: int, metric: str, grids: Any
) -> dict[str, Any] | None:
    usable = is_number(tune) and tune >= 0 and (isinstance(tune, int | np.integer) or tune < 1)
    require("tune", tune, usable, "a number of rows, or a share below 1")
    require_int("trials", trials, 2)
    is_score = isinstance(metric, str) and metric in MEASURES.keys() - {*COSTS, *RECOGNITION}
    require("tune_metric", metric, is_score, "a score, such as gmean or average_precision")
    require("grids", grids, isinstance(grids, Mapping | None), "a dict by the models' names")
    if not tune:
        if grids:
            raise ValueError("grids needs tune, the part of each stream to tune on")
        return None
    grids = grids or {}
    for name in grids:
        require("a key of grids", name, name in models, f"one of {', '.join(models)}")
    tried = {m: candidates(cells.seeded_model(models[m], 1), grids.get(m), trials) for m in models}
    return {"part": np.array(tune).item(), "trials": trials, "metric": metric, "candidates": tried}


def _first_part(tune: float, options: dict[str, Any], feed: Feed, name: str) -> tuple[int, int]:
    """The rows to tune on, and the rows to leave unscored, which include those."""
    total, parts = feed.count(), (tune, options.get("warm_up", 0))
    n_rows, warm_up = (int(part * total if part < 1 else part) for part in parts)
    if not 2 <= n_rows < total:
        raise ValueError(f"tune takes {n_rows:,} of the {total:,} rows of {name}")
    return n_rows, max(n_rows, warm_up)


def _open(stream: Any, limit: int | None) -> Feed:
    return Feed(open_stream(stream) if isinstance(stream, str | os.PathLike) else stream, limit)


def _is_row(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) > 0 and isinstance(entry[0], Mapping)
