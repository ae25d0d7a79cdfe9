"""One cell of a comparison: a model on a stream under a seed."""

import contextlib
import dataclasses
import importlib.metadata
import inspect
import json
import os
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
from river.base import Base

from rbsrisea.evaluate.result import Result
from rbsrisea.evaluate.single import prequential

WARM_UP_ROWS = 400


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
            warm_up(model, self.stream, self.options)
            result = prequential(model, self.stream, **self.options)
        except Exception as error:
            return self.failed(error)
        size = _megabytes(result.model)
        names = {"model_name": self.model_name, "stream_name": self.stream_name}
        result = dataclasses.replace(result, model=None, **names)  # type: ignore[arg-type]
        return Run(self.model_name, self.stream_name, self.seed, result, size)

    def failed(self, error: Exception) -> Run:
        message = f"{type(error).__name__}: {error}"
        return Run(self.model_name, self.stream_name, self.seed, error=message)

    def file(self, folder: Path, rows_digest: str) -> Path | None:
        """Where the run is kept, under a name that changes with whatever decides its result."""
        try:
            model = self._seeded_model()
            names = self.model_name, self.stream_name, importlib.metadata.version("rbsrisea")
            key = joblib.hash((names, self.seed, model, rows_digest, self.options))
        except Exception:  # it has no stable identity, or is about to be reported as failing
            return None
        return folder / f"{key}.json"

    def _seeded_model(self) -> Any:
        if isinstance(self.model, type):
            return reseed(self.model(), self.seed)
        if hasattr(self.model, "learn_one"):
            return reseed(self.model, self.seed)
        return self.model(self.seed)


def reseed(model: Any, seed: int) -> Any:
    """Clone a River model with `seed` in it, and in every model nested in it."""
    if not isinstance(model, Base):
        return model
    if isinstance(steps := getattr(model, "steps", None), Mapping):
        return model.clone({name: reseed(step, seed) for name, step in steps.items()})
    names = inspect.signature(type(model)).parameters
    parts = {name: getattr(model, name, None) for name in names}
    changes = {name: reseed(part, seed) for name, part in parts.items() if isinstance(part, Base)}
    return model.clone(changes | ({"seed": seed} if "seed" in names else {}))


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
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def warm_up(model: Any, stream: Any, options: dict[str, Any]) -> None:
    """Load a compiled model's kernels, so that this isn't timed with its run."""
    if hasattr(model, "test_then_train"):
        # The first rows may lack labels or a class. The real run reports real faults.
        with contextlib.suppress(ValueError):
            prequential(model, stream, **options | {"limit": WARM_UP_ROWS})


def _megabytes(model: Any) -> float:
    try:
        return len(cloudpickle.dumps(model)) / 1e6
    except (pickle.PicklingError, TypeError, RecursionError):
        return float("nan")
