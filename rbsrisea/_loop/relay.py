"""The steps of a model that runs in Python. Kernels pass its answers on, and collect its lessons.

So the loop is compiled once for all such models, and those that can work on many rows at once do.
"""

import abc

import numpy as np

from rbsrisea._loop.example import NO_CLASS, Example, take_cells
from rbsrisea._loop.steps import Learner
from rbsrisea._native.struct import Struct, link, record, scratch
from rbsrisea._schema import Rows
from rbsrisea._schema.rows import CLOCK

LESSON = record(serial="i8", code="i8", weight="f8", delay="i8")


class Relay(Struct):
    example: Example = link(Example, saved=False)
    n_seen: int = scratch()
    delay: int = scratch()
    first: int = scratch()  # the serial of the first answer
    n_answers: int = scratch()
    proba: np.ndarray = scratch("f8", "answers classes")
    chosen: np.ndarray = scratch("i8", "answers")
    n_lessons: int = scratch()
    max_lessons: int = scratch(fill=1)  # after which the answers may be out of date
    lessons: np.ndarray = scratch(LESSON, "lessons")
    starts: np.ndarray = scratch("i8", "starts")
    columns: np.ndarray = scratch("i4", "cells")
    values: np.ndarray = scratch("f8", "cells")


class Relayed(Learner):
    """A correction is learned as one more row, since these models can't take a label back."""

    def connect(self, n_seen: int, delay: int = 0, **kernels: object) -> None:
        self.relay = relay = Relay(n_seen=n_seen, delay=delay)
        self.make_room(1, 0)
        self.steps = self.make_steps(relay.example, relay, **_STEPS | kernels)

    @property
    def n_seen(self) -> int:
        return self.relay.n_seen

    @abc.abstractmethod
    def teach(self, lessons: np.ndarray) -> None:
        """Hand the model some lessons. `lesson_rows` gives their cells."""

    def lesson_rows(self, n_rows: int) -> Rows:
        relay = self.relay
        return Rows(relay.starts, relay.columns, relay.values).cut(0, n_rows)

    def tend(self) -> None:
        relay = self.relay
        relay.n_answers, relay.max_lessons = 0, 1
        self.catch_up()
        self.make_room(1, 0)

    def catch_up(self) -> None:
        relay = self.relay
        if n_lessons := relay.n_lessons:
            relay.n_lessons = 0
            self.teach(relay.lessons[:n_lessons])

    def make_room(self, n_lessons: int, n_cells: int) -> None:
        """There are no lessons when this is called."""
        relay, example = self.relay, self.relay.example
        spread, n_classes = len(self.schema.reader.spread), max(len(self.labels), 2)
        if (spread, n_classes) != (len(example.columns), len(example.proba)):
            relay.grow({"spread": spread, "classes": n_classes})
        if n_lessons > len(relay.lessons) or n_cells + spread > len(relay.values):
            n_lessons = max(n_lessons, len(relay.lessons))
            relay.grow({"lessons": n_lessons, "starts": n_lessons + 1, "cells": n_cells + spread})


def _is_ready(relay: Relay) -> bool:
    example = relay.example
    fits = relay.starts[relay.n_lessons] + len(example.columns) <= len(relay.values)
    return fits and relay.n_lessons < relay.max_lessons


def _n_seen(relay: Relay) -> int:
    return relay.n_seen


def _score(relay: Relay, columns: np.ndarray, values: np.ndarray, time: float, moment: int) -> bool:
    example, at = relay.example, relay.n_seen - relay.first
    if not 0 <= at < relay.n_answers:
        return False
    take_cells(example, columns, values)
    example.serial, example.time, example.chosen = relay.n_seen, time, relay.chosen[at]
    for code in range(len(example.proba)):
        known = code < relay.proba.shape[1]
        example.proba[code] = example.weighted[code] = relay.proba[at, code] if known else 0.0
    return True


def _observe(relay: Relay, spends: bool, now: float, lead: float) -> None:
    relay.n_seen += 1


def _hear(relay: Relay, code: int, before: int) -> None:
    """These models take a label only in its turn."""


def _learn(relay: Relay, code: int, before: int) -> bool:
    if code != NO_CLASS:
        example, lesson, end = (
            relay.example,
            relay.lessons[relay.n_lessons],
            relay.starts[relay.n_lessons],
        )
        lesson["serial"], lesson["code"], lesson["weight"] = example.serial, code, example.weight
        lesson["delay"] = relay.delay
        for cell in range(example.size):
            if example.columns[cell] < CLOCK:
                relay.columns[end], relay.values[end] = example.columns[cell], example.values[cell]
                end += 1
        relay.n_lessons += 1
        relay.starts[relay.n_lessons] = end
    return True


def _impute(relay: Relay) -> None:
    """These models learn only from labels."""


def _expect(relay: Relay, delay: int) -> None:
    relay.delay = delay


_STEPS: dict[str, object] = {
    "is_ready": _is_ready,
    "n_seen": _n_seen,
    "score": _score,
    "observe": _observe,
    "hear": _hear,
    "learn": _learn,
    "impute": _impute,
    "expect": _expect,
}
