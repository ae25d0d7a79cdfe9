"""Read times, and take the labels, their times and the ids out of a table of past events."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw

from rbsrisea._base.params import require
from rbsrisea._loop.loop import Loop
from rbsrisea._schema.values import is_missing


def take_columns(X: Any, **columns: Any) -> tuple[Any, list[Any]]:
    """Return `X` without the columns that the arguments name, and each argument's values."""
    names = list(dict.fromkeys(each for each in columns.values() if isinstance(each, str)))
    if not names:
        return X, list(columns.values())
    if isinstance(X, list | tuple) and all(isinstance(x, Mapping) for x in X):
        present = {name for name in names if not X or any(name in x for x in X)}
        found = {name: [x.get(name) for x in X] for name in names}
        rest = [{name: x[name] for name in x if name not in found} for x in X]
    else:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        present = set(getattr(frame, "columns", ())) & set(names)
        found = {name: frame[name].to_native() for name in present}
        rest = frame.drop(*present).to_native() if present else X
    for option, name in columns.items():
        if isinstance(name, str) and name not in present:
            raise ValueError(f"{option} names the column {name!r}, which X doesn't have")
    return rest, [found[each] if isinstance(each, str) else each for each in columns.values()]


def read_now(loop: Loop, value: Any) -> float:
    """A time on the loop's clock. None is the present, for a clock that isn't in the rows."""
    if is_missing(value):
        require("time", value, not loop.has_clock, "the time that it is now")
        return loop.wall_time() if loop.wall_clock else float(loop.n_seen)
    if not (loop.has_clock or loop.wall_clock):
        raise ValueError("this service counts rows, not time: give it time=")
    return loop.read_time("time", value)
