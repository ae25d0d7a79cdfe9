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
from rbsrisea.evaluate.learners import as_learner, is_model
from rbsrisea.evaluate.prepare import reseed, warm_up
from rbsrisea.evaluate.result import Result
from rbsrisea.evaluate.single import prequential


@dataclasses.dataclass
class Run:
    """A cell's outcome: a result and the trained model's size, or the error that stopped it."""

    model: str
    stream: str
    seed: int
    result: Result | None = None
    megabytes: float = float("nan")
    error: str | None = None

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

    def run(self) -> Run:
        try:
            model = self._seeded_model()
            warm_up(model)
            result = prequential(model, self.stream, seed=self.seed, **self.options)
        except Exception as error:
            return self.failed(error)
        size = _megabytes(result.model)
        result.model, result.metrics = None, {}
        result.model_name, result.stream_name = self.model_name, self.stream_name
        return Run(self.model_name, self.stream_name, self.seed, result, size)

    def failed(self, error: Exception) -> Run:
        message = f"{type(error).__name__}: {error}"
        return Run(self.model_name, self.stream_name, self.seed, error=message)

    def file(self, folder: Path, rows_digest: str) -> Path | None:
        """Where the run is kept, under a name that changes with whatever decides its result."""
        try:
            model = self._seeded_model()
            if isinstance(model, Base):  # it will be cloned, so its state plays no part
                model = type(model), str(model), model._get_params()
            names = self.model_name, self.stream_name, rbsrisea.__version__
            key = identify((names, self.seed, model, rows_digest, self.options))
        except Exception:  # it has no stable identity, or is about to be reported as failing
            return None
        return folder / f"{key}.json"

    def _seeded_model(self) -> Any:
        if isinstance(self.model, type):
            return reseed(as_learner(self.model()), self.seed)
        if is_model(self.model):
            return reseed(as_learner(self.model), self.seed)
        return self.model(self.seed)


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
