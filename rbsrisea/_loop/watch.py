"""Compare a service's latest rows with its own past. This changes no answer, and keeps no row."""

import itertools
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from rbsrisea._loop.example import NO_CLASS, Example
from rbsrisea._loop.gauges import FADE, GAUGE, take_reading, widen
from rbsrisea._native.jit import inner
from rbsrisea._native.random import mix
from rbsrisea._native.struct import Struct, array, record, reference, roomy, scalar, scratch
from rbsrisea._schema import Schema
from rbsrisea._schema.cells import Reader
from rbsrisea._schema.rows import CLOCK

DIGEST = "\0digest"  # a feature by which the store tells a River model's rows apart
FIRST_ROW = 200  # earlier ones aren't watched, so that a model with few rows stays small
WINDOW = 320  # rows; a fault fills two windows within 1,000 rows
SAMPLED = 0.25  # the share of the rows whose cells are read
MAX_FEATURES = 1_000
MIN_VALUES = 16  # of a feature in a window, for a reading
N_BUCKETS = 32
N_MARKS = 4
WILD = 10.0  # standard deviations; a wilder value counts as this
# A feature's gauges: the share of rows that lack it, the mean logarithm of its size, its mean, and
# the share of its values that would have to change to give the past's mix.
MISSING, SIZE, LEVEL, MIX = range(4)
# How far outside its past range each may read. The level's is in standard deviations.
MISSING_MARGIN, SIZE_MARGIN, LEVEL_MARGIN, MIX_MARGIN = 0.25, math.log(4), 3.0, 0.45
SCORE_MARGIN = math.log(4)  # of the odds
SCORE_LASTING = 10  # windows; scores also move as the model learns, so a change is soon usual
# Labels have stopped after so many rows, and so many times their longest pause.
MIN_SILENCE, SILENCE = 900, 3.0
PAUSE_FADE = 0.01  # rows that the longest pause shrinks by at each row

SUMS = record(
    row="i8",  # the last that was counted, as a feature may have several cells
    n_present="f8",
    n_numbers="f8",
    total="f8",  # of their distances from the past's mean, …
    squares="f8",
    n_sizes="f8",  # … and of the logarithms of those that aren't 0
    sizes="f8",
)
PAST = record(
    mean="f8",
    variance="f8",
    last_mean="f8",  # of the window before, which joins the past once the next is sound too
    last_variance="f8",
    is_blank="i8",  # whether it was 0 or missing throughout the latest window
    n_numeric="i4",  # windows in the moments
    n_windows="i4",  # and in `shares`
)
MARK = record(n_strays="i8", n_expired="i8")


class Watch(Struct):
    n_rows: int = scalar()
    n_sampled: int = scalar()  # in the open window, as are the next four
    n_answered: int = scalar()
    first_proba: float = scalar(0.0)  # the sum for the class whose code is 0
    sums: np.ndarray = array(SUMS, "watched")
    counts: np.ndarray = array("u2", f"watched {N_BUCKETS}")  # of values, by their ranks or hashes

    past: np.ndarray = array(PAST, "watched")
    shares: np.ndarray = array("f4", f"watched {N_BUCKETS}")
    gauges: np.ndarray = array(GAUGE, "watched 4")
    score: np.ndarray = array(GAUGE, "1")  # the log-odds of the mean of `first_proba`
    marks: np.ndarray = array(MARK, str(N_MARKS))  # the counts at the ends of the last windows

    silence: int = scalar()  # rows since the last label
    heard_for: int = scalar(-1)  # rows from the first label to the last
    longest_pause: float = scalar(0.0)

    # Twice the place of each column's feature, plus 1 unless it holds a number; −1 if it has none.
    owners: np.ndarray = scratch("i2", "owned")
    id_owners: np.ndarray = scratch("i2", "owned_ids")
    ranks: np.ndarray = scratch("u2", "owned")  # each column's among those of its owner
    last_ranks: Any = reference()  # a dict, by owner
    n_indexed: int = scratch()  # of the schema's columns

    def index(self, schema: Schema, places: dict[Hashable, int]) -> None:
        """Give the schema's new features their `places`, in the order of their first columns."""
        n_known, n_columns = self.n_indexed if places else 0, len(schema)
        if (n_known, len(self.id_owners)) == (n_columns, 1 + len(schema.ids)) and places:
            return
        if n_columns > len(self.owners):
            room = (0, roomy(n_columns, len(self.owners)) - len(self.owners))
            self.update(owners=np.pad(self.owners, room), ranks=np.pad(self.ranks, room))
        if not n_known:
            self.last_ranks = {}
        n_places, owners, ranks, last = len(places), self.owners, self.ranks, self.last_ranks
        added = [*itertools.islice(reversed(schema.columns), n_columns - n_known)]
        for column, (name, part) in enumerate(reversed(added), n_known):
            if name not in (None, DIGEST) and len(places) < MAX_FEATURES:
                places.setdefault(name, len(places))
            is_own = name in places and not (type(part) is tuple and part[0] == "calendar")
            owners[column] = owner = 2 * places[name] + (part is not None) if is_own else -1
            ranks[column] = last[owner] = last.get(owner, -1) + 1
        if len(places) > n_places or len(self.id_owners) != 1 + len(schema.ids):
            self.grow({"watched": roomy(len(places), len(self.sums))})
            self.id_owners = np.array([-1, *(2 * places.get(name, -1) + 1 for name in schema.ids)])
        self.n_indexed = n_columns

    def forget(self, place: int | None) -> None:
        """Drop the open window, which may show a single row, and what one feature's values were."""
        self.sums[:] = self.counts[:] = self.n_sampled = 0
        if place is not None:
            self.past[place] = self.shares[place] = self.gauges[place, SIZE:] = 0


@inner
def knows(watch: Watch, reader: Reader) -> bool:
    n_ids = len(reader.spread) - reader.first_id
    return watch.n_indexed == reader.n_indexed and len(watch.id_owners) == n_ids


@inner
def note_label(watch: Watch) -> None:
    if watch.heard_for >= 0:
        pause = min(watch.silence, longest_silence(watch))  # so that an outage hides no later one
        watch.longest_pause = max(watch.longest_pause - PAUSE_FADE * watch.silence, pause)
    watch.heard_for = watch.heard_for + watch.silence if watch.heard_for >= 0 else 0
    watch.silence = 0


@inner
def longest_silence(watch: Watch) -> float:
    """The rows without a label that are still no cause for a warning."""
    if watch.heard_for < MIN_SILENCE:
        return np.inf
    return max(SILENCE * watch.longest_pause, MIN_SILENCE)


@inner
def note_row(watch: Watch, example: Example, now: float, n_strays: int, n_expired: int) -> None:
    watch.n_rows += 1
    watch.silence += 1
    if example.chosen != NO_CLASS:
        watch.n_answered += 1
        watch.first_proba += example.proba[0]
    # Steps of the golden ratio fall in with no rhythm of the rows.
    if (watch.n_rows * 40_503) & 0xFFFF < SAMPLED * 0x10000:
        _count_cells(watch, example)
    if watch.n_rows % WINDOW == 0:
        mark = watch.marks[watch.n_rows // WINDOW % N_MARKS]
        mark["n_strays"], mark["n_expired"] = n_strays, n_expired
        _close_window(watch, now)


@inner
def _count_cells(watch: Watch, example: Example) -> None:
    watch.n_sampled += 1
    words = example.values.view(np.uint64)
    for cell in range(example.size):
        column = example.columns[cell]
        owner = watch.owners[column] if column < CLOCK else watch.id_owners[column - CLOCK]
        if owner < 0 or watch.sums[owner // 2]["row"] == watch.n_rows:
            continue
        sums, past = watch.sums[owner // 2], watch.past[owner // 2]
        sums["row"] = watch.n_rows
        sums["n_present"] += 1
        is_category = owner % 2 == 1 and column < CLOCK
        bucket = np.uint64(watch.ranks[column]) if is_category else mix(words[cell])
        watch.counts[owner // 2, bucket % np.uint64(N_BUCKETS)] += 1
        if owner % 2 == 0:
            value = example.values[cell]
            gap = value - past["mean"]
            if gap * gap > WILD**2 * past["variance"] > 0:
                gap = math.copysign(WILD * math.sqrt(past["variance"]), gap)
            sums["n_numbers"] += 1
            sums["total"] += gap
            sums["squares"] += gap * gap
            if value:
                sums["n_sizes"] += 1
                sums["sizes"] += math.log(abs(value))


@inner
def _close_window(watch: Watch, now: float) -> None:
    if watch.n_answered >= WINDOW // 2:
        odds = (watch.first_proba + 0.5) / (max(watch.n_answered - watch.first_proba, 0.0) + 0.5)
        margin = SCORE_MARGIN + _doubt(watch.score[0])
        score = watch.score[0]
        take_reading(score, math.log(odds), margin, margin, now)
        if score["n_odd"] >= SCORE_LASTING:
            widen(score, score["latest"], 1.0)
    for place in range(len(watch.sums)):
        sums, gauge = watch.sums[place], watch.gauges[place, MISSING]
        if watch.n_sampled >= MIN_VALUES and (sums["n_present"] or gauge["n_past"]):
            missing = 1 - sums["n_present"] / watch.n_sampled
            take_reading(gauge, missing, np.inf, MISSING_MARGIN, now)
        is_blank = sums["n_present"] == sums["n_numbers"] and not sums["n_sizes"]
        watch.past[place]["is_blank"] = is_blank
        if sums["n_present"] >= MIN_VALUES:
            _read_mix(watch, place, now)
        if sums["n_numbers"] >= MIN_VALUES:
            _read_numbers(watch, place, now)
        sums["n_present"] = sums["n_numbers"] = sums["n_sizes"] = 0
        sums["total"] = sums["squares"] = sums["sizes"] = 0
        for bucket in range(N_BUCKETS):
            watch.counts[place, bucket] = 0
    watch.n_sampled, watch.n_answered, watch.first_proba = 0, 0, 0.0


@inner
def _doubt(gauge: np.void) -> float:
    """A short past has shown only a part of the range."""
    return (gauge["high"] - gauge["low"]) * 4 / (4 + gauge["n_past"])


@inner
def _read_mix(watch: Watch, place: int, now: float) -> None:
    gauge, past, shares = watch.gauges[place, MIX], watch.past[place], watch.shares[place]
    each, distance, commonest = 1 / watch.sums[place]["n_present"], 0.0, 0.0
    for bucket in range(N_BUCKETS):
        distance += abs(each * watch.counts[place, bucket] - shares[bucket]) / 2
        commonest = max(commonest, shares[bucket])
    if past["n_windows"]:
        # A feature that has hardly varied may be a slow one, such as the month.
        take_reading(gauge, distance, np.inf, MIX_MARGIN if commonest < 0.95 else np.inf, now)
        past["n_windows"] *= gauge["n_past"] > 0
    if not gauge["n_odd"]:
        past["n_windows"] = min(past["n_windows"] + 1, 1 / FADE)
        for bucket in range(N_BUCKETS):
            step = each * watch.counts[place, bucket] - shares[bucket]
            shares[bucket] += step / past["n_windows"]


@inner
def _read_numbers(watch: Watch, place: int, now: float) -> None:
    sums, past = watch.sums[place], watch.past[place]
    size, level = watch.gauges[place, SIZE], watch.gauges[place, LEVEL]
    was_odd = size["n_odd"] + level["n_odd"] > 0
    if sums["n_sizes"] >= MIN_VALUES:
        margin = SIZE_MARGIN + _doubt(size)
        take_reading(size, sums["sizes"] / sums["n_sizes"], margin, margin, now)
    gap, deviation = sums["total"] / sums["n_numbers"], math.sqrt(past["variance"])
    margin = LEVEL_MARGIN * deviation + level["high"] - level["low"] if deviation else np.inf
    mean, within = past["mean"] + gap, sums["squares"] / sums["n_numbers"] - gap * gap
    within *= within > 1e-12 * gap * gap  # or it is only rounding
    take_reading(level, mean, margin, margin, now)
    if not level["n_past"]:  # a new normal
        past["n_numeric"] = past["variance"] = 0
    elif not past["n_numeric"]:
        past["n_numeric"], past["mean"], past["variance"] = 1, mean, within
    elif not (was_odd or level["n_odd"] or size["n_odd"]):
        past["n_numeric"] = min(past["n_numeric"] + 1, 1 / FADE)
        rate, step = 1 / past["n_numeric"], past["last_mean"] - past["mean"]
        past["mean"] += rate * step
        past["variance"] = (1 - rate) * (past["variance"] + rate * step * step)
        past["variance"] += rate * past["last_variance"]
    past["last_mean"], past["last_variance"] = mean, within
