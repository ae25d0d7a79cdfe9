"""Run one model for each key on Spark Structured Streaming, in Spark's own state store."""

import dataclasses
import datetime as dt
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from pyspark.sql import types

from rbsrisea import checkpoint
from rbsrisea._base.learner import ChunkLearner
from rbsrisea._base.params import require
from rbsrisea._loop.loop import Loop
from rbsrisea._schema.values import is_missing
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.serving import Service
from rbsrisea.serving.settings import Settings
from rbsrisea.spark import columns
from rbsrisea.spark.answers import Answer, answer_at_once, answer_in_time
from rbsrisea.spark.columns import INTEGERS, TIMES, listed, quoted

ADDED = ("prediction", "probabilities", "late", "error")
_LABEL_TYPES = ("boolean", "string", "float", "double", *INTEGERS)
_CLOCK_TYPES = ("float", "double", "decimal", *INTEGERS, *TIMES)


def predict_and_learn(
    rows: Any,
    key: str | Sequence[str],
    order: str,
    label: str,
    *,
    model: Any = None,
    features: Sequence[str] | None = None,
    keep: Sequence[str] = (),
    trusted: bool = False,
    id: str | None = None,
    time: str | None = None,
    time_unit: Any = None,
    label_time: str | None = None,
    default_label: Any = None,
    default_after: Any = None,
    cooldown: Any = None,
    cooldown_by: str | None = None,
    max_waiting: int = 10_000,
) -> Any:
    """Predict each row of a streaming DataFrame with its key's model, and then learn its label.

    Parameters
    ----------
    rows
        A streaming DataFrame.
    key
        The column, or columns, whose values each get a model.
    order
        The column by which a key's rows are sorted within each micro-batch. Nulls come last, and
        rows with equal values come in any order.
    label
        The column of labels. A row whose label is null is only predicted.
    model
        Each key starts from a copy of this, trained or not; `RBSRISEA(seed=0)` by default.
    features
        The columns to learn from; by default, all that no other parameter names.
    keep
        More columns to copy to the output, such as an id.
    trusted
        Whether Spark's state may hold pickles, which your own classifier or sampler needs.
    id
        The column by which a later row can bring this one's label, or correct it.
    time, time_unit, default_label, default_after, cooldown, cooldown_by, max_waiting
        As for `Service`, for each key. A duration or a budget needs `time`.
    label_time
        The column of times at which the labels become known, on the clock `time`. If it is null,
        the label never arrives.

    Returns
    -------
    A streaming DataFrame, for the output mode "append": the columns `key`, `order`, `label`, `id`
    and `keep`, then `prediction`, calibrated `probabilities`, `late` and `error`.
    """
    require("rows", rows, getattr(rows, "isStreaming", False), "a streaming DataFrame")
    model = RBSRISEA(seed=0) if model is None else model
    require("model", model, isinstance(model, ChunkLearner), "one of rbsrisea's stream models")
    template, schema = checkpoint.dumps(model), rows.schema
    keys, time = listed(key), model._schema.clock if time is None else time
    copied = list(dict.fromkeys([*keys, order, label, *_given(id), *listed(keep)]))
    others = [name for name in rows.columns if name not in [*copied, label_time]]
    features = others if features is None else listed(features)
    holds = bool(features) and not {label, label_time} & {*features, *_given(time)}
    features = list(dict.fromkeys([*features, *_given(time)]))
    kinds = columns.check_columns(schema, copied, [*features, *_given(id, label_time)], ADDED)
    require("features", features, holds, "other columns than the label and its time")
    require("label", label, kinds[label] in _LABEL_TYPES, "a column of bools, numbers or strings")
    if id is not None:
        require("id", id, kinds[id] in ("string", *INTEGERS), "a column of strings or integers")
    for option, name in {"time": time, "label_time": label_time}.items():
        require(
            option, name, not name or kinds[name] in _CLOCK_TYPES, "a column of times or numbers"
        )
    settings = Settings(time, default_label, default_after, max_waiting, time_unit=time_unit)
    settings = settings._replace(cooldown=cooldown, cooldown_by=cooldown_by)
    for option, name in {
        "cooldown_by": cooldown_by,
        "value": getattr(model, "value", None),
    }.items():
        require(option, name, name is None or name in features, "one of the features")
    _check_settings(checkpoint.loads(template, trusted), settings, label_time, kinds[label])

    # The keys' names and types are part of Spark's state, so they stay as they are.
    place = {name: at for at, name in enumerate(rows.columns)}
    read = dict.fromkeys([order, label, *features, *_given(id, label_time)])
    carried = rows.select(
        *(quoted(name).alias(f"c{place[name]}") for name in keys),
        *(columns.to_read(quoted(name), kinds[name]).alias(f"r{place[name]}") for name in read),
        *(columns.to_copy(quoted(n), schema[n].dataType).alias(f"k{place[n]}") for n in copied),
    )
    step = _Step(
        template,
        trusted,
        settings if _given(id, time, default_label, cooldown) else None,
        {name: (f"r{place[name]}", kinds[name]) for name in read},
        [f"k{place[name]}" for name in copied],
        features,
        *(order, label, id, label_time),
        rows.sparkSession.conf.get("spark.sql.session.timeZone"),
    )
    output, label_type = types.StructType(), schema[label].dataType
    for name in step.copied:
        output.add(name, carried.schema[name].dataType)
    added = [label_type, types.MapType(label_type, types.DoubleType()), "boolean", "string"]
    for name, kind in zip(ADDED, added, strict=True):
        output.add(name, kind)
    groups = carried.groupBy(*(f"c{place[name]}" for name in keys))
    with columns.any_pandas():
        answers = groups.applyInPandasWithState(
            step.run, output, "state binary", "append", "NoTimeout"
        )
    copies = (columns.from_copy(answers[f"k{place[n]}"], schema[n].dataType) for n in copied)
    return answers.select(*copies, *ADDED).toDF(*copied, *ADDED)


def _given(*options: Any) -> list[Any]:
    return [option for option in options if option is not None]


def _check_settings(model: Any, settings: Settings, label_time: str | None, kind: str) -> None:
    """Refuse now what would stop the executors."""
    loop, label = Loop(model), settings.default_label
    settings.apply(loop)
    if loop.wall_clock or (label_time and settings.time is None):
        raise ValueError("label_time, a duration and a budget each need time, the clock's column")
    fits = label is None or type(label) is _label_type(kind)
    require("default_label", label, fits, f"a {kind}, as the labels are")


def _label_type(kind: str) -> type:
    return {"boolean": bool, "string": str, "float": float, "double": float}.get(kind, int)


@dataclasses.dataclass(frozen=True)
class _Step:
    """What an executor does with one key's rows of one micro-batch."""

    template: bytes
    trusted: bool
    settings: Settings | None  # None where no row waits for its label
    read: dict[str, tuple[str, str]]  # each column's alias and kind
    copied: list[str]
    features: list[str]
    order: str
    label: str
    id: str | None
    label_time: str | None
    zone: str

    def run(self, key: Any, frames: Iterable[pd.DataFrame], state: Any) -> Iterator[pd.DataFrame]:
        if state.exists:
            learner, latest = checkpoint.loads(state.get[0], self.trusted)
        else:
            learner, latest = checkpoint.loads(self.template, self.trusted), None
        if self.settings and not isinstance(learner, Service):
            learner = Service(learner)
        frame = pd.concat(frames)
        rows = pd.DataFrame({n: columns.read(frame[a], kind) for n, (a, kind) in self.read.items()})
        rows = rows.sort_values(self.order, kind="stable")
        predictions, probabilities, errors = zip(*self._answer(learner, rows), strict=True)
        places, late = rows[self.order].dropna(), np.zeros(len(rows), bool)
        if places.dtype.kind == "M":
            places, latest = places.astype(np.int64), self._in_microseconds(latest)
        if len(places) and latest is not None:
            late[: len(places)] = places <= latest
        taken = [at for at in range(len(places)) if errors[at] is None and not late[at]]
        state.update((checkpoint.dumps((learner, places.iloc[taken[-1]] if taken else latest)),))
        added = zip(ADDED, (predictions, probabilities, late, errors), strict=True)
        copies = frame[self.copied].iloc[rows.index].reset_index(drop=True)
        yield copies.assign(**{name: pd.Series(each, dtype=object) for name, each in added})

    def _answer(self, learner: Any, rows: pd.DataFrame) -> list[Answer]:
        X, y = rows[self.features], _values(rows[self.label])
        if not isinstance(learner, Service):
            return answer_at_once(learner, X, y)
        learner._configure(self.settings or learner._settings)
        times = self.label_time and _values(rows[self.label_time])
        return answer_in_time(
            learner, X, y, _values(rows[self.id]) if self.id else None, times or None
        )

    def _in_microseconds(self, latest: Any) -> Any:
        """State from release 0.1.0 holds a date, or a time in the session's zone."""
        if not isinstance(latest, dt.date):
            return latest
        latest = pd.Timestamp(latest).as_unit("us")
        if self.read[self.order][1] == "timestamp" and latest.tz is None:
            latest = latest.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        return latest.asm8.astype(np.int64)


def _values(column: pd.Series) -> list[Any]:
    return [None if is_missing(value) else value for value in column.tolist()]
