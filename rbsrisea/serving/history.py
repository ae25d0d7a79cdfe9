"""Replay the log from an earlier snapshot: to give an answer again, or without some labels."""

import datetime as dt
import math
import re
from typing import Any, NamedTuple

from rbsrisea._base.params import is_number, require
from rbsrisea.serving.archive import Archive
from rbsrisea.serving.log.entries import as_dicts, decode
from rbsrisea.serving.prediction import Reproduced
from rbsrisea.serving.state import Entry, Follower

_VERSION = re.compile(r"([0-9a-f]{8})-(\d{1,18})")


def reproduce(archive: Archive, now: Follower, version: str, row: int) -> Reproduced:
    position = _position("version", version, now)
    earlier = [each for each in archive.in_reach(now.run) if each.position < position]
    if not earlier:
        raise ValueError(f"the log no longer reaches back to the version {version}")
    state = archive.load(earlier[-1].name)
    state.follow(position - 1)
    when, name, *arguments = decode(archive.log.read(position - 1, b"", 1)[0])
    if name not in ("predict", "predict_many"):
        raise ValueError(f"the version {version} is no answer's: that call was {name!r}")
    rows = arguments[0] if name == "predict_many" else arguments[:1]
    size = len(rows) if isinstance(rows, list) else rows.shape[0]
    require("row", row, row in range(size), f"from 0 to {size - 1}")
    if name == "predict_many":
        if row:
            state.apply(position, [when, name, rows[:row]])
        arguments = [as_dicts(rows[row : row + 1])[0], None, 1.0]
    answer = state.apply(position, [when, "predict", *arguments])
    try:
        explanation = state.service.explain(arguments[0], id=arguments[1])
    except ValueError:
        explanation = None
    return Reproduced(arguments[0], arguments[1], answer, explanation)


class Span(NamedTuple):
    """The entries that came within these times, and after one position up to another."""

    since: float = -math.inf
    until: float = math.inf
    after: float = -math.inf
    last: float = math.inf

    def has_begun(self, time: float, position: int) -> bool:
        return time >= self.since and position > self.after

    def holds(self, time: float, position: int) -> bool:
        return self.has_begun(time, position) and time <= self.until and position <= self.last


def read_span(since: Any, until: Any, now: Follower) -> Span:
    span = Span(last=now.position)
    for name, value, field in [("since", since, "after"), ("until", until, "last")]:
        if isinstance(value, str):
            span = span._replace(**{field: _position(name, value, now)})
        elif value is not None or name == "since":
            moment = value.timestamp() if isinstance(value, dt.datetime) else value
            require(name, value, is_number(moment) and moment == moment, "a datetime or a version")
            span = span._replace(**{name: float(moment)})
    if span.since > span.until or span.after > span.last:
        raise ValueError("since must come before until")
    return span


def _position(name: str, version: Any, now: Follower) -> int:
    found = _VERSION.fullmatch(version) if isinstance(version, str) else None
    if not found or found[1] != now.run or int(found[2]) > now.position:
        raise ValueError(f"{name} must be a version of this service's log, not {version!r:.60}")
    return int(found[2])


class _Widened(Exception):
    """The replay has reached an earlier rollback, whose labels must be dropped too."""


def without_labels(archive: Archive, run: str, spans: list[Span]) -> tuple[Follower, list[Span]]:
    """Give the state that the log would have led to, and all the spans that this leaves out."""

    def has_begun(time: float, position: int) -> bool:
        return any(span.has_begun(time, position) for span in spans)

    def revise(position: int, entry: Entry) -> Entry:
        when, name, *arguments = entry
        if name == "restore" and has_begun(when, position):
            if not arguments[1]:
                raise ValueError(f"the model was replaced at {_shown(when)}: since must be later")
            if earlier := {Span(*each) for each in arguments[1]} - set(spans):
                raise _Widened(*earlier)
            return [when, "mark"]
        if not any(span.holds(when, position) for span in spans):
            return entry
        if name == "replay":
            X, y, *others = arguments
            return [when, name, X, [None] * len(y), *others]
        return [when, "mark"] if name in ("label", "learn", "learn_many") else entry

    found, note = archive.in_reach(run), archive.note
    first = note and note.first
    clean = [
        each for each in found if each.name == first or not has_begun(each.time, each.position)
    ]
    if not clean:
        raise ValueError(f"the log reaches back only to {_shown(found[0].time)}")
    state = archive.load(clean[-1].name)
    state.revise = revise
    try:
        state.follow()
    except _Widened as widened:
        return without_labels(archive, run, [*spans, *widened.args])
    state.revise = None
    return state, spans


def _shown(time: float) -> str:
    return dt.datetime.fromtimestamp(time, dt.UTC).isoformat(" ", "seconds")
