"""After an alert, keep the next ones quiet for a while: of all rows, or of the same machine's."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from rbsrisea._base.params import is_number
from rbsrisea._loop.example import NO_CLASS, Example
from rbsrisea._loop.times import Span, read_span
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, record, scalar, scratch
from rbsrisea._schema.values import read_value, spell

MAX_GROUPS = 2**20  # that are quiet at once; past that, those with the oldest alerts are let go
NO_GROUP, ALL_ROWS = 0, 1  # the keys of a row that lacks its group, and of the only group
RAREST = -2  # as the positive class, where none is named
ALERT = record(key="i8", time="f8")
NO_COOLDOWN = Span(0.0, False)


def read_cooldown(cooldown: Any, by: Any) -> Span:
    if by is not None and (cooldown is None or not isinstance(by, Hashable)):
        raise ValueError("cooldown_by must be the name of one feature, and needs a cooldown")
    is_off = cooldown is None or (is_number(cooldown) and cooldown == 0)
    return NO_COOLDOWN if is_off else read_span("cooldown", cooldown)


def group_of(name: Hashable, value: Any) -> str | None:
    """The group that a feature's value stands for. 7, 7.0 and "7" are one."""
    meant = read_value(name, value)
    return spell(meant) if isinstance(meant, int | float) else meant and str(meant)


class Cooldown(Struct):
    """A hash table, with linear probing, of each group's latest alert. Times are the rows' own."""

    length: float = scalar(0.0)  # on the clock; 0 keeps nothing quiet
    alerts: np.ndarray = array(ALERT, "groups")
    n_groups: int = scalar()
    n_quiet: int = scalar()  # alerts, in all
    counts: np.ndarray = array("i8", "2 codes")  # of the labels, and of the model's own answers
    positive: int = scratch(fill=RAREST)
    group: int = scratch(fill=ALL_ROWS)  # the key of the row that is being served

    def make_room(self, n_classes: int, now: float) -> None:
        self.grow({"codes": max(n_classes, self.counts.shape[1])})
        if self.length and 2 * self.n_groups >= len(self.alerts):
            self.keep(self.alerts["time"] > now - self.length)

    def keep(self, kept: np.ndarray) -> None:
        """Build the table anew from some of its places."""
        alerts = self.alerts[kept & (self.alerts["key"] != NO_GROUP)]
        alerts = alerts[alerts["time"].argsort(kind="stable")][-MAX_GROUPS:]
        table = np.zeros(2 ** math.ceil(math.log2(3 * len(alerts) + 16)), ALERT)
        _fill(table, alerts)
        self.update(alerts=table, n_groups=len(alerts))


@inner
def has_room(cooldown: Cooldown, example: Example) -> bool:
    fits = cooldown.counts.shape[1] >= len(example.proba)
    return not cooldown.length or (fits and 2 * cooldown.n_groups < len(cooldown.alerts))


@inner
def _place(alerts: np.ndarray, key: int) -> int:
    place = key % len(alerts)
    while alerts[place]["key"] != key and alerts[place]["key"] != NO_GROUP:
        place = (place + 1) % len(alerts)
    return place


@entry
def _fill(table: np.ndarray, alerts: np.ndarray) -> None:
    for at in range(len(alerts)):
        table[_place(table, alerts[at]["key"])] = alerts[at]


@inner
def note_label(cooldown: Cooldown, code: int) -> None:
    if cooldown.length and code != NO_CLASS:
        cooldown.counts[0, code] += 1


@inner
def _positive(cooldown: Cooldown) -> int:
    """The named class, or the rarest label. Until two labels have come, the rarest answer."""
    if cooldown.positive != RAREST:
        return cooldown.positive
    for line in range(2):
        counts, rarest, n_classes = cooldown.counts[line], NO_CLASS, 0
        for code in range(len(counts)):
            if counts[code]:
                rarest = code if not n_classes or counts[code] <= counts[rarest] else rarest
                n_classes += 1
        if n_classes > 1:
            return rarest
    return NO_CLASS


@inner
def _runner_up(cooldown: Cooldown, example: Example) -> int:
    """The likeliest class but the chosen one, of those that are known to exist."""
    found, most = example.chosen, -1.0
    for code in range(len(example.proba)):
        proba = example.proba[code]
        is_known = proba > 0 or cooldown.counts[0, code] + cooldown.counts[1, code] > 0
        if code != example.chosen and is_known and proba > most:
            found, most = code, proba
    return found


@inner
def apply(cooldown: Cooldown, example: Example, time: float) -> bool:
    """Take an alert back if its group is quiet, or else note it. Return whether it is quiet."""
    if not cooldown.length or example.chosen == NO_CLASS or cooldown.group == NO_GROUP:
        return False
    cooldown.counts[1, example.chosen] += 1
    last = cooldown.alerts[_place(cooldown.alerts, cooldown.group)]
    # Either way, so that an alert with a wrong date can't silence the rows before that date.
    is_quiet = last["key"] != NO_GROUP and abs(time - last["time"]) < cooldown.length
    if example.chosen == _positive(cooldown):
        if is_quiet:
            example.chosen = _runner_up(cooldown, example)
            cooldown.n_quiet += 1
        else:
            cooldown.n_groups += last["key"] == NO_GROUP
            last["key"], last["time"] = cooldown.group, time
    return is_quiet
