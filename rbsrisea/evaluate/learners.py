"""Take a model of any library as a River classifier, and describe it."""

import inspect
import numbers
from collections.abc import Mapping
from typing import Any

lazy from sklearn.base import clone

from rbsrisea.baselines import PartialFit, Retrained
from rbsrisea.baselines.adapters import Adapter
from rbsrisea.evaluate.feed import Feed


def is_model(model: Any) -> bool:
    methods = ("learn_one", "partial_fit", "fit")
    return not isinstance(model, type) and any(hasattr(model, name) for name in methods)


def as_learner(model: Any) -> Any:
    """A learner with `partial_fit` is updated by it. One with only `fit` is retrained."""
    if not is_model(model):
        raise TypeError(
            f"model must be a River or scikit-learn classifier, not {model!r:.80}"
            + "; give its class to rbsrisea.baselines.CapyMOA" * ("capymoa" in str(type(model)))
        )
    if hasattr(model, "learn_one"):
        return model
    return PartialFit(model) if hasattr(model, "partial_fit") else Retrained(model)


def declare(model: Any, feed: Feed, hidden: list[Any]) -> None:
    """Read the stream ahead for a learner that must be told its classes and columns first."""
    if isinstance(model, Adapter) and model.header is None:
        feed.hold()
        model.declare((row[:2] for row in feed.rows()), skip=hidden)


def with_parameters(model: Any, changes: dict[str, Any]) -> Any:
    """A fresh copy of a River or scikit-learn model, with some parameters changed.

    A pipeline passes other names than its own to its last step, and a wrapper to its estimator.
    """
    if hasattr(model, "set_params"):
        return clone(model).set_params(**changes)
    known = model._get_params()
    own = {name: value for name, value in changes.items() if name in known}
    if rest := {name: value for name, value in changes.items() if name not in known}:
        if isinstance(steps := getattr(model, "steps", None), Mapping):
            last = [*steps][-1]
            own[last] = with_parameters(steps[last], rest)
        elif isinstance(model, PartialFit | Retrained):
            own["estimator"] = with_parameters(model.estimator, rest)
        else:
            raise ValueError(f"{model} has no parameter {next(iter(rest))!r}")
    return model.clone(own)


def title(model: Any) -> str:
    return str(model) if hasattr(model, "clone") else type(model).__name__


def parameters(model: Any) -> dict[str, Any]:
    """A model's class and parameters, nested models' too, as plain data."""
    if isinstance(steps := getattr(model, "steps", None), Mapping):
        found = dict(steps)
    elif hasattr(model, "get_params"):
        found = model.get_params(deep=False)
    else:
        names = inspect.signature(type(model).__init__).parameters
        found = {name: getattr(model, name) for name in names if hasattr(model, name)}
    return {"class": type(model).__name__} | {name: plain(found[name]) for name in found}


def plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if not isinstance(value, type) and (hasattr(value, "clone") or hasattr(value, "get_params")):
        return parameters(value)
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return getattr(value, "__qualname__", None) or f"{value!r:.200}"
