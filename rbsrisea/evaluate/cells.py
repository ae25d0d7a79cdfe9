"""One cell of a comparison: a model on a stream under a seed."""

import dataclasses
import json
import os
import pickle
from pathlib import Path
from typing import Any

import cloudpickle
from river.base import Base

import rbsrisea
from rbsrisea.evaluate.identity import identify
from rbsrisea.evaluate.learners import as_learner, is_model, parameters, plain, with_parameters
from rbsrisea.evaluate.prepare import reseed, warm_up
from rbsrisea.evaluate.result import Result
from rbsrisea.evaluate.single import prequential
from rbsrisea.evaluate.tuning import Tuning


@dataclasses.dataclass
class Run:
    """A cell's outcome: a result and the trained model's size, or the error that stopped it."""

    model: str
    stream: str
    seed: int
    result: Result | None = None
    megabytes: float = float("nan")
    error: str | None = None
    tuned: dict[str, Any] | None = None  # the settings that tuning chose

    def __str__(self) -> str:
        return f"{self.model} on {self.stream}, seed {self.seed}: {self.error or 'finished'}"


@dataclasses.dataclass
class Cell:
    model_name: str
    stream_name: str
    seed: int
    model: Any
    stream: Any
    options: dict[str, Any]
    tuning: Tuning | None = None

    def run(self) -> Run:
        try:
            model = seeded_model(self.model, self.seed)
            options: dict[str, Any] = self.options | {"seed": self.seed}
            given = parameters(model)
            warm_up(model)
            if tuned := self.tuning and self.tuning.choose(model, self.stream, options):
                model = with_parameters(model, tuned)
            result = prequential(model, self.stream, **options)
        except Exception as error:
            return self.failed(error)
        result.parameters = given  # `tuned` says what was changed
        size = _megabytes(result.model)
        result.model, result.metrics = None, {}
        result.model_name, result.stream_name = self.model_name, self.stream_name
        return Run(self.model_name, self.stream_name, self.seed, result, size, tuned=plain(tuned))

    def failed(self, error: Exception) -> Run:
        message = f"{type(error).__name__}: {error}"
        return Run(self.model_name, self.stream_name, self.seed, error=message)

    def file(self, folder: Path, rows_digest: str) -> Path | None:
        """Where the run is kept, under a name that changes with whatever decides its result."""
        try:
            model = seeded_model(self.model, self.seed)
            if isinstance(model, Base):  # it will be cloned, so its state plays no part
                model = type(model), str(model), model._get_params()
            names = self.model_name, self.stream_name, rbsrisea.__version__
            key = identify((names, self.seed, model, rows_digest, self.options, self.tuning))
        except Exception:  # it has no stable identity, or is about to be reported as failing
            return None
        return folder / f"{key}.json"


def seeded_model(model: Any, seed: int) -> Any:
    """From a classifier, its class, or a function of the seed."""
    if isinstance(model, type):
        return reseed(as_learner(model()), seed)
    return reseed(as_learner(model), seed) if is_model(model) else as_learner(model(seed))


def save(run: Run, path: Path) -> None:
    if run.result is not None:
        draft = path.with_suffix(f".{os.getpid()}.tmp")
        draft.write_text(json.dumps(vars(run) | {"result": run.result.to_dict()}, default=str))
        draft.replace(path)


def load(path: Path) -> Run | None:
    """Read a finished run. A missing or damaged one is simply run again."""
    try:
        data = json.loads(path.read_text())
        return Run(**data | {"result": Result.from_dict(data["result"])})
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None


def _megabytes(model: Any) -> float:
    try:
        return len(cloudpickle.dumps(model)) / 1e6
    except pickle.PicklingError, TypeError, RecursionError:
        return float("nan")
