"""Apply the changed parameters of the model that is passed at a restart, or refuse them."""

import inspect
from typing import Any

from rbsrisea.ensemble import RBSRISEA


def apply_parameters(saved: Any, passed: Any) -> bool:
    """A parameter that `passed` leaves out stays as it was saved. A new seed is ignored.

    Return whether anything has changed.
    """
    if type(saved) is not type(passed):
        raise ValueError(
            f"the checkpoint holds a {type(saved).__name__}, not a {type(passed).__name__}: "
            "pass no model to go on with it, or open another path"
        )
    if not hasattr(passed, "_get_params"):
        return False
    old, new = saved._get_params(), passed._get_params()
    defaults = {
        name: each.default for name, each in inspect.signature(type(passed)).parameters.items()
    }
    given = getattr(passed, "_given", ())
    changes = {
        name: value
        for name, value in new.items()
        if name != "seed"
        and (name in given or _text(value) != _text(defaults.get(name)))
        and _text(value) != _text(old.get(name))
    }
    # Classes may be declared later, as long as those that were learned are among them.
    declares = isinstance(saved, RBSRISEA) and {*saved.classes} <= {*(changes.get("classes") or ())}
    classes = changes.pop("classes", None) if declares else None
    if fixed := [name for name in changes if name not in passed._mutable_attributes]:
        raise ValueError(
            f"{fixed[0]} is {old.get(fixed[0])!r:.60} in the checkpoint, and can't change to "
            f"{new[fixed[0]]!r:.60} once a model has learned: leave it out, or open another path"
        )
    if classes is not None:
        saved._labels.declare(classes)
    for name in changes:
        setattr(saved, name, getattr(passed, name))
    return bool(changes or classes)


def _text(value: Any) -> str:
    """Equal for equal settings, nested models' too."""
    if isinstance(value, dict):
        return repr({key: _text(each) for key, each in value.items()})
    if isinstance(value, list | tuple):
        return repr(sorted(map(_text, value)))
    is_plain = type(value).__repr__ is not object.__repr__ and not inspect.isroutine(value)
    return repr(value) if is_plain else getattr(value, "__qualname__", type(value).__qualname__)
