"""Get a model ready for a fair run."""

import contextlib
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from river.base import Base

from rbsrisea.evaluate.single import prequential

WARM_UP_ROWS = 400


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
    if hasattr(model, "test_then_train"):
        X = np.random.default_rng(0).random((WARM_UP_ROWS, 3))
        with contextlib.suppress(Exception):  # a model may need its own stream's features or labels
            prequential(model, (X, (X[:, 0] > 0.8).astype(int)))
