"""Get a model ready for a fair run."""

import contextlib
import inspect
from collections.abc import Mapping
from typing import Any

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


def warm_up(model: Any, stream: Any, options: dict[str, Any]) -> None:
    """Load a compiled model's kernels, so that this isn't timed with its run."""
    if hasattr(model, "test_then_train"):
        # The first rows may lack labels or a class. The real run reports real faults.
        options = options | {"limit": WARM_UP_ROWS}
        with contextlib.suppress(ValueError):
            prequential(model, stream, **options)
