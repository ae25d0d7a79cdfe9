"""Get a model ready for a fair run."""

import contextlib
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from river.base import Base

from rbsrisea.evaluate.single import prequential

WARM_UP_STRETCHES = (600, 600, 400)
_warm: set[type] = set()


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


def warm_up(model: Any) -> None:
    """Compile or load a model's kernels, on a clone, so that this isn't timed with its run."""
    if hasattr(model, "test_then_train") and type(model) not in _warm:
        X = np.random.default_rng(0).random((sum(WARM_UP_STRETCHES), 3))
        deciding = np.repeat([0, 1, 0], WARM_UP_STRETCHES)  # a concept is found, and one recalled
        with contextlib.suppress(Exception):  # a model may need its own stream's features or labels
            prequential(model, (X, (np.choose(deciding, X.T) > 0.8).astype(int)))
            _warm.add(type(model))
