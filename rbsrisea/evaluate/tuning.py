"""Choose a model's parameters on the first part of a stream, with the same effort for each."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from river.base import Base

from rbsrisea._base.params import require
from rbsrisea._loop.river import final_step
from rbsrisea.evaluate.learners import parameters, with_parameters
from rbsrisea.evaluate.measures import heading
from rbsrisea.evaluate.single import prequential

MAX_SETTINGS = 1_000
Settings = dict[str, Any]

_CHUNKS = {"chunk_size": [50, 100, 200, 400]}
_BAGGING = {"decay": [0.9, 0.99, 0.999], "n_models": [5, 10, 20, 30]}
_SPLITS = {"grace_period": [25, 50, 100, 200], "delta": [1e-7, 1e-4, 1e-2]}
GRIDS: dict[str, dict[str, Any]] = {
    "RBSRISEA": _CHUNKS | {"memory": [400, 1_600, 6_400]},
    "OriginalRBSRISEA": _CHUNKS | {"beta": [0.2, 0.3, 0.5], "n_models": [5, 10, 20]},
    "LearnNIE": _CHUNKS | {"error": ["wavg", "gm", "fm"], "horizon": [3, 10]},
    "LearnNSE": _CHUNKS | {"horizon": [1, 3, 10]},
    "LearnCDS": _CHUNKS | {"ratio": [0.5, 1.0], "horizon": [3, 10]},
    "UCB": _CHUNKS | {"ratio": [0.4, 1.0], "max_stored": [25, 50, 200]},
    "SEA": _CHUNKS | {"n_models": [5, 10, 25]},
    "SERA": _CHUNKS | {"ratio": [0.25, 0.5, 1.0]},
    "REA": _CHUNKS | {"ratio": [0.25, 0.5, 1.0]},
    "OOB": _BAGGING,
    "UOB": _BAGGING,
    "Retrained": {"every": [100, 250, 1_000], "window": [500, 2_000, 8_000, None]},
    "ARFClassifier": {"grace_period": [25, 50, 100], "lambda_value": [1, 6], "n_models": [10, 30]},
    "HoeffdingTreeClassifier": _SPLITS,
    "HoeffdingAdaptiveTreeClassifier": _SPLITS,
}


def combinations(grid: Any) -> list[Settings]:
    usable = isinstance(grid, Mapping) and all(map(_is_list, grid.values()))
    require("grid", grid, usable, "a dict from parameters to lists of values")
    found = list(itertools.islice(itertools.product(*grid.values()), MAX_SETTINGS + 1))
    require("grid", grid, 0 < len(found) <= MAX_SETTINGS, "1 to 1,000 combinations")
    return [dict(zip(grid, values, strict=True)) for values in found]


def candidates(model: Any, grid: Any, trials: int) -> list[Settings]:
    """The model as it was given, and then random settings of the grid, the same in every run."""
    if not isinstance(model, Base):  # its parameters can't be read or set
        require("a grid", grid, not grid, "for a River or scikit-learn model")
        return [{}]
    grid = GRIDS.get(type(final_step(model)).__name__, {}) if grid is None else grid
    each, given = combinations(grid), parameters(model)
    drawn = (each[at] for at in np.random.default_rng(0).permutation(len(each)))
    others = (own for own in drawn if parameters(with_parameters(model, own)) != given)
    return [{}, *itertools.islice(others, trials - 1)]


@dataclasses.dataclass(frozen=True)
class Tuning:
    """Each candidate runs on the first `n_rows` rows, and is judged on their second half."""

    candidates: list[Settings]
    n_rows: int
    metric: str

    def choose(self, model: Any, stream: Any, options: dict[str, Any]) -> Settings:
        """The best settings. Of equals, and if no score is defined, the first."""
        if len(self.candidates) == 1:
            return {}
        options = options | {"limit": self.n_rows, "warm_up": self.n_rows // 2}
        merits = []
        for settings in self.candidates:
            result = prequential(with_parameters(model, settings), stream, **options)
            if self.metric not in result.measures:
                raise ValueError(f"can't tune for {self.metric}: this run has no such measure")
            merits.append(result.measures[self.metric] * result.direction(self.metric))
        return self.candidates[int(np.nan_to_num(merits, nan=-math.inf).argmax())]


def describe_tuning(tuning: dict[str, Any] | None) -> str:
    """A `Comparison.tuning` in words. It names the models that had fewer trials than the rest."""
    if not tuning:
        return "none"
    trials, part = tuning["trials"], tuning["part"]
    first = f"{100 * part:g}%" if part < 1 else f"{part:,} rows"
    counts = {name: len(own) for name, own in tuning["candidates"].items() if len(own) < trials}
    fewer = ", ".join(f"{name} ({count})" for name, count in counts.items())
    return (
        f"{trials} trials for each model, chosen by {heading(tuning['metric'])} on the first "
        f"{first} of each stream, which is not scored"
    ) + f"; fewer trials for {fewer}" * bool(fewer)


def _is_list(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str)
