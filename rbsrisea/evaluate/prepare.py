"""Get a model ready for a fair run."""

import contextlib
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from river.base import Base
from river.compose import TransformerUnion

from rbsrisea._base.learner import ChunkLearner
from rbsrisea.baselines import NoChange
from rbsrisea.evaluate.single import prequential

WARM_UP_STRETCHES = (600, 600, 400)
_warm: set[type] = set()


def reseed(model: Any, seed: int) -> Any:
    """Clone a River model with `seed` in it, and in every model nested in it."""
    if not isinstance(model, Base):
        return model
    if isinstance(steps := getattr(model, "steps", None), Mapping):
        return model.clone({name: reseed(step, seed) for name, step in steps.items()})
    if isinstance(model, TransformerUnion):
        return model.clone({name: reseed(step, seed) for name, step in model.transformers.items()})
    names = inspect.signature(type(model)).parameters
    changes: dict[str, Any] = {"seed": seed} if "seed" in names else {}
    for name in names:
        part = getattr(model, name, None)
        if isinstance(part, Base):
            changes[name] = reseed(part, seed)
        elif isinstance(part, list | tuple) and any(isinstance(each, Base) for each in part):
            # Members of one kind would all be the same under one seed.
            seeds = np.random.default_rng(seed).integers(2**31, size=len(part)).tolist()
            changes[name] = list(map(reseed, part, seeds, strict=False))
        elif isinstance(part, dict) and any(isinstance(each, Base) for each in part.values()):
            changes[name] = {key: reseed(each, seed) for key, each in part.items()}
    return model.clone(changes)


def warm_up(model: Any) -> None:
    """Compile or load a model's kernels, on a clone, so that this isn't timed with its run."""
    if type(model) not in _warm:
        is_ours = isinstance(model, ChunkLearner)  # all others share one loop
        X = np.random.default_rng(0).random((sum(WARM_UP_STRETCHES), 3))
        deciding = np.repeat([0, 1, 0], WARM_UP_STRETCHES)  # a concept is found, and one recalled
        with contextlib.suppress(Exception):  # a model may need its own stream's features or labels
            y = (np.choose(deciding, X.T) > 0.8).astype(int)
            timed = np.column_stack([X, np.arange(len(y))])
            prequential(model if is_ours else NoChange(), (timed, y), time=3, delay=5)
            _warm.add(type(model))
