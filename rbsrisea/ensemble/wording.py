"""Trace columns and signals back to the user's features, and put them in words."""

import datetime as dt
import enum
import functools
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from rbsrisea._base.params import is_number
from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import Example
from rbsrisea._loop.times import FIRST_DATE, LAST_DATE
from rbsrisea._schema import Schema, text
from rbsrisea._schema.kinds import string_of
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.values import is_missing, meaning
from rbsrisea.ensemble import _history, found
from rbsrisea.ensemble.ensemble import Ensemble
from rbsrisea.ensemble.members.family import FIRST_SIGNAL
from rbsrisea.ensemble.standing import Standing, show_number

STREAM = object()  # in the place of a feature, for the whole stream's recent labels
UNNAMED = object()  # in the place of a value that is stored only as its hash
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SPANS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
N_WORDS = 3
LONGEST = 40  # characters of a value

Aspect = tuple[Any, ...]  # what about a feature counted: a word of these, and its details


class Wording:
    """For the example in hand, which is the row `x`, and the class with the given rank."""

    def __init__(self, ensemble: Ensemble, x: Mapping[Any, Any], rank: int) -> None:
        self.state, self.x, self.rank = ensemble.state, x, rank
        self.schema, history = ensemble.schema, ensemble.state.history
        self.keys = list(ensemble.schema.columns)
        self.id_names = [self.schema.clock, *self.schema.ids]  # by column − CLOCK
        self.names = ensemble.labels.names
        self.label = self.names[self.state.codes[rank]]
        self.is_positive = (
            self.state.codes[rank] == ensemble.threshold.code and history.n_classes == 2
        )
        self.signals: dict[int, tuple[Any, Aspect]] = {}
        for (feature, label, kind), place in _placed(history.places):
            aspect = ("labels",) if label or kind == _history.SINCE_RARE else ("visits", kind)
            self.signals[place] = self.id_names[feature] if feature else STREAM, aspect
        for (feature,), place in _placed(history.code_places):
            self.signals[place] = self.id_names[feature], ("value",)
        for (feature, norm), place in _placed(history.norm_places):
            name, part = self.keys[history.norm_columns[norm]]
            self.signals[place] = name, ("norm", feature, norm) if part is None else ("part", part)
        for at, own in enumerate(history.derived):
            name, other = found.operands(self.schema, own)
            self.signals[int(own["place"])] = name, ("found", at, other)

    def sum_up(self, sources: list[int], shares: list[float]) -> tuple[dict, dict[Any, str]]:
        """Give each feature's contribution, and the words for the aspect that made most of it."""
        aspects: dict[Any, dict[Aspect, float]] = {}
        for source, share in zip(sources, shares, strict=True):
            if share:
                name, aspect = self._trace(source)
                own = aspects.setdefault(name, {})
                own[aspect] = own.get(aspect, 0.0) + share
        contributions = {name: sum(own.values()) for name, own in aspects.items()}
        aspects.pop(STREAM, None)
        for name in self.x:
            if name in self.schema.places:
                contributions.setdefault(name, 0.0)
                aspects.setdefault(name, {("value",): 0.0})
        reasons = {}
        for name, own in aspects.items():
            ordered = sorted(own, key=own.__getitem__, reverse=contributions[name] > 0)
            reasons[name] = self._describe(name, ordered)
        return contributions, reasons

    def feature(self, source: int) -> Any:
        return self._trace(source)[0]

    def _trace(self, source: int) -> tuple[Any, Aspect]:
        if source >= FIRST_SIGNAL:
            return self.signals[source - FIRST_SIGNAL]
        if source >= CLOCK:
            return self.id_names[source - CLOCK], ("labels",)
        name, part = self.keys[source]
        if name is None and part is not None:
            return "other features", ("shared",)
        return name, ("part", part) if isinstance(part, tuple) else ("value",)

    def _describe(self, name: Hashable, aspects: list[Aspect]) -> str:
        (kind, *details), value = aspects[0], self.x.get(name)
        if kind == "shared":
            return "features that share a column"
        if is_missing(value):
            return f"{name} is missing"
        shown = self._named(name)
        if kind == "part" and details[0][0] == "word" and value is not UNNAMED:
            # By the row's own words, since one may be stored as its digest.
            own = {self.schema.word_key(name, w)[1]: w for w in text.words(str(meaning(value)))}
            words = [
                own[each[1]][:LONGEST] for each in aspects if each[0] == "part" and each[1] in own
            ]
            return f"{name}: {', '.join(map(repr, words[:N_WORDS]))}" if words else shown
        if kind == "part" and details[0][0] == "calendar":
            return f"{name}: {self._calendar(name, details[0])}"
        if kind == "found":
            feature = self.state.history.derived[details[0]]
            label = self.names[self.state.codes[feature["label"]]]
            signal, partner = self._signal(feature["place"]), self._named(details[1])
            return f"{shown}: {found.remark(feature, signal, partner, label)}"
        if kind == "norm":
            other, history = self.id_names[details[0]], self.state.history
            number = float(self.state.tracker.dense[history.norm_columns[details[1]]])
            distance = self._signal(history.norm_places[*details])
            mean = math.copysign(math.log1p(abs(number)), number) - distance
            usual = math.copysign(math.expm1(abs(mean)), mean)
            scale = self.state.tracker.scaler.columns["scale"][history.norm_columns[details[1]]]
            usual = 0.0 if 0 < abs(usual) * scale < 1e-4 else usual  # a mean that has faded away
            whose = self._named(other) if details[0] else "the stream lately"
            if not math.isnan(usual):
                return f"{shown}, where {whose} has about {show_number(usual, 4)}"
        if kind in ("value", "norm", "part") or self.schema.is_text(name):
            return self._beside_others(name)
        return f"{shown}: {self._history(self.schema.ids[name] - CLOCK, *details)}"

    @functools.cached_property
    def standing(self) -> Standing:
        return Standing(self.state)

    def _named(self, name: Hashable) -> str:
        """A feature with its value. An id's digits aren't grouped."""
        value: Any = self.x.get(name)
        if value is UNNAMED:
            return f"its {name}"
        is_plain = is_number(value) and self.schema.is_number(name) and name not in self.schema.ids
        return f"{name} {show_number(float(value)) if is_plain else _show(value)}"

    def _beside_others(self, name: Hashable) -> str:
        """Say how a value compares with those of the other rows."""
        schema, beside = self.schema, ""
        if (name, None) in schema.columns and self._has(name, None):
            column = schema.columns[name, None]
            beside = self.standing.of_number(column, self.state.tracker.dense[column])
            if schema.has_calendar(name):
                beside = beside.replace("higher", "later").replace("lower", "earlier")
                beside *= not beside.startswith("where")
        elif name in schema.ids and not schema.is_number(name):
            category = self._category(name)
            if category is None:
                return f"{self._named(name)}: {self._history(schema.ids[name] - CLOCK)}"
            beside = self.standing.of_presence(category)
        return f"{self._named(name)}, {beside}" if beside else self._named(name)

    def _category(self, name: Hashable) -> int | None:
        """The column of the row's own category, if it has one."""
        example = self.state.example
        own = (at for at in example.columns[: example.n_plain].tolist() if self.keys[at][0] == name)
        return next((at for at in own if isinstance(self.keys[at][1], str)), None)

    def _has(self, name: Hashable, part: Any) -> bool:
        return not math.isnan(self.state.tracker.dense[self.schema.columns[name, part]])

    def _calendar(self, name: Hashable, part: tuple[str, str]) -> str:
        if not self._has(name, part):
            return "no time" if self.x[name] is UNNAMED else _show(self.x[name])
        value = self.state.tracker.dense[self.schema.columns[name, part]]
        if part[1] == "hour":
            return f"at {int(value):02}:{int(value % 1 * 60):02}"
        if part[1] == "weekday":
            return f"on a {WEEKDAYS[int(value)]}"
        return f"around {dt.date(2000, int(value) + 1, 1):%B}"

    def _span(self, length: float) -> str:
        if self.schema.clock not in self.x:
            return f"{length:,.0f} rows"
        if self.schema.clock_unit is None:
            return f"{length:,.4g}"
        seconds = length * self.schema.clock_unit
        name, size = next(
            (n, size) for n, size in SPANS.items() if seconds >= 2 * size or size == 1
        )
        return f"{seconds / size:,.0f} {name}"

    def _entity(self, feature: int) -> int:
        example = self.state.example
        cells = np.flatnonzero(example.columns[example.n_plain : example.size] == CLOCK + feature)
        return int(self.state.history.found[cells[0]]) if len(cells) else -1

    def _signal(self, place: int) -> float:
        """As the row had it when it was scored. The history may have counted the row since."""
        example = self.state.example
        return float(example.signals[place]) if 0 <= place < example.n_signals else math.nan

    def _history(self, feature: int, kind: int | None = None) -> str:
        history, at = self.state.history, self._entity(feature)
        places = history.places[feature, 0]
        if at < 0 or self._signal(places[_history.HABIT]) == 0:
            return "not seen before"
        if kind == _history.SINCE_SEEN:
            return f"last seen {self._span(self._signal(places[kind]))} ago"
        if kind is not None:
            span = TUNING.burst_span if kind == _history.BURST else TUNING.habit_span
            return f"about {self._signal(places[kind]):,.0f} of the last {span:,.0f} rows"
        counts = history.counts[at, :, _history.LONG]  # old labels have faded from these
        own, total = round(float(counts[self.rank])), round(float(counts.sum()))
        which = "positive" if self.is_positive else repr(self.label)
        return f"{own:,} of its last {total:,} labels {which}" if total else "no labels yet"


def stored_values(schema: Schema, example: Example) -> dict[Any, Any]:
    """As much of a row as its cells tell. Of a text, that is its words in no order."""
    keys, id_names = list(schema.columns), [schema.clock, *schema.ids]
    columns, values = (each[: example.size].tolist() for each in (example.columns, example.values))
    x: dict[Any, Any] = {}
    categories: dict[Any, str] = {}
    for column, value in zip(columns, values, strict=True):
        if column >= CLOCK:
            x.setdefault(id_names[column - CLOCK], value if column == CLOCK else UNNAMED)
            continue
        (name, part), string = keys[column], string_of(keys[column])
        if part is None:
            x[name] = _as_date(value) if schema.has_calendar(name) else value
        elif string and not string.startswith("\0"):  # or else it is a digest, or was erased
            x[name] = f"{x[name]} {string}" if name in x else string
            categories |= {name: part} if isinstance(part, str) else {}
        elif name is not None and name not in schema.ids and not schema.is_clock(name):
            x.setdefault(name, UNNAMED)
    return x | categories


def _as_date(seconds: float) -> Any:
    is_date = FIRST_DATE <= seconds < LAST_DATE
    return f"{dt.datetime.fromtimestamp(seconds, dt.UTC):%Y-%m-%d %H:%M}" if is_date else seconds


def _placed(places: np.ndarray) -> Any:
    found = np.nonzero(places >= 0)
    return zip(
        zip(*(each.tolist() for each in found), strict=True), places[found].tolist(), strict=True
    )


def _show(value: Any) -> str:
    value = meaning(value) if isinstance(value, enum.Enum) else value
    is_float = isinstance(value, float | np.floating)
    shown = f"{value:.6g}" if is_float else " ".join(str(value).split())
    return shown if len(shown) <= LONGEST else shown[: LONGEST - 1] + "…"
