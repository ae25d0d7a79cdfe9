"""When labels arrive."""

import dataclasses
import math
from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np

from rbsrisea._base.params import is_number, require, require_int, require_share
from rbsrisea._base.spans import parse_span
from rbsrisea._loop.times import Duration, read_default, read_span, read_times, read_unit
from rbsrisea._schema.batches import column, dicts
from rbsrisea._schema.labels import read_labels
from rbsrisea._schema.values import (
    seconds,
)

Delay = float | Duration | str | Callable[[dict[Any, Any], Any], Any]


@dataclasses.dataclass(frozen=True)
class Arrival:
    """The options of `prequential` that say when each label becomes known."""

    delay: Any = 0  # a Delay; `by_rows` says when it is an int
    chunk: int = 1
    time: Hashable | None = None
    time_unit: Any = None
    label_time: Hashable | None = None
    delay_unit: float | Duration = 1
    label_share: float = 1
    seed: int = 0  # decides which labels are withheld
    default_label: Any = None
    default_after: Any = None
    hidden: Hashable | None = None  # a stream's own label times, which are never a feature

    @classmethod
    def of(cls, stream: Any, **options: Any) -> Self:
        """From `prequential`'s options. By default a stream's own clock and label times apply."""
        budget, fields = options.get("budget"), dataclasses.fields(cls)
        cooldown = _parsed(options.get("cooldown"))
        options = {field.name: options[field.name] for field in fields if field.name in options}
        if (own := getattr(stream, "label_time_column", None)) is None:
            return cls(**options)
        delay, unit = options.get("delay", 0), options.get("delay_unit", 1)
        if delay == 0 and options.get("label_time") is None:
            options["label_time"] = own
        spans = delay, unit, _parsed(options.get("default_after")), cooldown
        timed = delay == 0 or budget or any(isinstance(span, Duration) for span in spans)
        if timed and options.get("time") is None:  # otherwise a delay counts rows
            options["time"] = stream.time_column
        return cls(**options, hidden=own)

    def __post_init__(self) -> None:
        read_default(self.default_label, self.default_after)
        read_unit(self.time_unit)
        require_int("chunk", self.chunk, 1)
        require_share("label_share", self.label_share)
        require_int("seed", self.seed, 0)
        unit = _span(self.delay_unit)
        require("delay_unit", self.delay_unit, 0 < unit < math.inf, "a positive number or duration")
        if self.time is None and (self.has_durations or self.label_time is not None):
            raise ValueError("a delay in time needs time, the name of the clock's column")
        if self.label_time is not None and self.delay != 0:
            raise ValueError("give delay or label_time, not both")
        if self.by_rows:
            require_int("delay", self.delay, 0)
            require("delay_unit", self.delay_unit, unit == 1, "1 for a delay in rows")
        elif self._fixed:
            require("delay", self.delay, 0 <= _span(self.delay) < math.inf, "zero or more")

    @property
    def by_rows(self) -> bool:
        """Whether every label waits for the same number of rows."""
        return self.time is None and self._fixed

    @property
    def has_durations(self) -> bool:
        spans = self.delay, self.delay_unit, _parsed(self.default_after)
        return any(isinstance(span, Duration) for span in spans)

    @property
    def _fixed(self) -> bool:
        return not (isinstance(self.delay, str) or callable(self.delay))

    @property
    def columns(self) -> list[Hashable]:
        """The columns that say when. Of these, RBSRISEA sees the clock, and other models none."""
        waits = self.delay if isinstance(self.delay, str) else None
        named = dict.fromkeys([self.time, self.label_time, waits, self.hidden])
        return [name for name in named if name is not None]

    def read(self, X: Any, y: Any, unit: float | None) -> tuple[Any, Any]:
        """The waits and the times of a batch's labels, on a clock with this unit. NaN is never."""
        if self.label_time is not None:
            return 0.0, read_times(self.label_time, column(X, self.label_time), unit)
        if callable(self.delay):
            waits = np.fromiter(map(self.delay, dicts(X), read_labels(y), strict=False), object)
        else:
            waits = column(X, self.delay) if isinstance(self.delay, str) else np.array([self.delay])
        if unit is None and isinstance(next(iter(waits), None), Duration):
            raise ValueError("a delay in time needs a clock of dates, or time_unit")
        scale = read_span("delay_unit", self.delay_unit).on_clock(unit)
        return np.broadcast_to(read_times("delay", waits, unit, scale), len(y)), -math.inf

    def __str__(self) -> str:
        share = f", for a random {100 * self.label_share:g}% of the rows"
        after = _words(_parsed(self.default_after)) + " rows" * (self.time is None)
        default = f", or else {self.default_label!r} after {after}"
        return (
            self._timing()
            + share * (self.label_share < 1)
            + default * (self.default_label is not None)
        )

    def _timing(self) -> str:
        pace = "per row" if self.chunk == 1 else f"per chunk of {self.chunk:,} rows"
        if self.label_time is not None:
            return f"{pace}, at the time in {self.label_time}"
        if not self._fixed:
            source = self.delay if isinstance(self.delay, str) else "a function"
            return f"{pace}, as late as {source} says"
        if not self.delay:
            return pace
        if self.by_rows:
            return f"{pace}, {self.delay:,} rows late"
        return f"{pace}, {_words(self.delay)} late by {self.time}"


def _words(span: Any) -> str:
    return str(span).removesuffix(", 0:00:00")


def _parsed(span: Any) -> Any:
    return parse_span(span) if isinstance(span, str) else span


def _span(value: Any) -> float:
    if isinstance(value, Duration):
        return float(seconds(np.timedelta64(value)))
    return value if is_number(value) else math.nan
