"""A bare model's ways in: for rows whose labels come with them, or never. They need no queue."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rbsrisea._loop import matching
from rbsrisea._loop.example import NO_CLASS
from rbsrisea._loop.steps import (
    ASK,
    DECLINED,
    DONE,
    EARLIER,
    NOW,
    TEND,
    UNFINISHED,
    Learner,
    Steps,
    fill_answer,
    set_weight,
    write_answer,
)
from rbsrisea._native.entry import Object, batch_entry, row_entry
from rbsrisea._native.jit import inner
from rbsrisea._schema import Rows
from rbsrisea._schema.cells import LEARNING, PREDICTING

Answers = tuple[np.ndarray, np.ndarray]
"""Probabilities with a column for each class code, and the chosen codes."""
Arrays = tuple[np.ndarray, ...]
_NO_ANSWERS = np.zeros((0, 0)), np.zeros(0, np.int64)


class Batch(NamedTuple):
    rows: Rows
    codes: np.ndarray
    weights: np.ndarray  # empty where all are 1


def predict_row(learner: Learner, x: Mapping[Any, Any], calibrated: bool) -> dict[Any, float]:
    answer: dict[Any, float] = {}
    steps, calibrated = learner.steps, bool(calibrated)
    status = _predict_row.compiled(steps, x, answer, calibrated) if type(x) is dict else DECLINED
    while status:
        learner.schema.read(x) if status == DECLINED else serve_kernel(learner, status)
        status = _predict_row.compiled(steps, None, answer, calibrated)
    return answer


def learn_row(learner: Learner, x: dict[Any, Any] | None, code: int, weight: float) -> bool:
    """Learn `x`, or else the row that the schema last read. False declines `x`."""
    while status := _learn_row.compiled(learner.steps, x, code, weight):
        if status == DECLINED:
            return False
        serve_kernel(learner, status)
        learner.steps.matcher.make_room(learner.n_seen * learner.follows_delay)
        if status == UNFINISHED:
            break
        x = None
    return True


def serve_kernel(learner: Learner, status: int, rows: Rows | None = None, row: int = 0) -> None:
    """Do what a kernel has stopped for."""
    learner.ask(rows, row) if status == ASK else learner.tend()


def predict_rows(learner: Learner, rows: Rows, calibrated: bool, moment: int) -> Answers:
    answers = _blank_answers(learner, rows.size)
    _run(learner, rows, _predict_rows, answers, bool(calibrated), moment)
    return answers


def learn_rows(learner: Learner, batch: Batch, calibrated: bool | None) -> Answers:
    """Answer each row before it is learned, unless `calibrated` is None."""
    answers = _NO_ANSWERS if calibrated is None else _blank_answers(learner, batch.rows.size)
    _run(learner, batch.rows, _learn_rows, answers, bool(calibrated), batch[1:])
    return answers


def _blank_answers(learner: Learner, size: int) -> Answers:
    return np.zeros((size, len(learner.labels))), np.zeros(size, np.int64)


def _run(learner: Learner, rows: Rows, kernel: Any, *arguments: Any) -> None:
    steps, cells, row = learner.steps, (rows.starts, rows.columns.view(np.uint32), rows.values), 0
    if len(steps.example.proba) < len(learner.labels):
        learner.tend()
    while True:
        status, row = kernel.compiled(steps, cells, *arguments, row)
        if status == DONE:
            return
        serve_kernel(learner, status, rows, row)


@row_entry
def _predict_row(steps: Steps, x: Object, answer: Object, calibrated: bool) -> int:
    if x and not steps.read(x, PREDICTING):
        return DECLINED
    if not steps.is_ready():
        return TEND
    reader = steps.reader
    columns, values = reader.columns[: reader.size], reader.values[: reader.size]
    if not steps.score(columns, values, float(steps.n_seen()), NOW):
        return ASK
    matching.note_prediction(steps.matcher, steps.example)
    fill_answer(steps, answer, calibrated)
    return DONE


@row_entry
def _learn_row(steps: Steps, x: Object, code: int, weight: float) -> int:
    if x and not steps.read(x, LEARNING):
        return DECLINED
    if not steps.is_ready() or code >= len(steps.example.proba):
        return TEND
    reader = steps.reader
    columns, values = reader.columns[: reader.size], reader.values[: reader.size]
    if not steps.score(columns, values, float(steps.n_seen()), EARLIER):
        return ASK
    is_measured = matching.match(steps.matcher, steps.example)
    learn_now(steps, code, weight, True, steps.example.time)
    if is_measured:
        steps.expect(matching.delay(steps.matcher))
    return DONE if steps.is_ready() else UNFINISHED


@inner
def learn_now(steps: Steps, code: int, weight: float, spends: bool, now: float) -> None:
    """Take the example that has just been scored through the other three steps."""
    set_weight(steps.example, weight)
    steps.observe(spends, now, 0.0)
    steps.hear(code, NO_CLASS)
    steps.learn(code, NO_CLASS)


@batch_entry
def _predict_rows(
    steps: Steps, cells: Arrays, answers: Answers, calibrated: bool, moment: int, first: int
) -> tuple[int, int]:
    """Go on from the row `first`. Return a status, and the row at which it stopped."""
    (starts, columns, values), (proba, chosen) = cells, answers
    for row in range(first, len(chosen)):
        own = slice(starts[row], starts[row + 1])
        if not steps.is_ready():
            return TEND, row
        if not steps.score(columns[own], values[own], float(steps.n_seen()), moment):
            return ASK, row
        write_answer(steps.example, proba[row], calibrated)
        chosen[row] = steps.example.chosen
    return DONE, len(chosen)


@batch_entry
def _learn_rows(
    steps: Steps, cells: Arrays, answers: Answers, calibrated: bool, labels: Arrays, first: int
) -> tuple[int, int]:
    (starts, columns, values), (proba, chosen), (codes, weights) = cells, answers, labels
    for row in range(first, len(codes)):
        own, time = slice(starts[row], starts[row + 1]), float(steps.n_seen())
        if not steps.is_ready():
            return TEND, row
        if len(chosen):
            if not steps.score(columns[own], values[own], time, NOW):
                return ASK, row
            write_answer(steps.example, proba[row], calibrated)
            chosen[row] = steps.example.chosen
        if not steps.score(columns[own], values[own], time, EARLIER):
            return ASK, row
        weight = weights[row] if len(weights) else 1.0
        learn_now(steps, codes[row], weight, True, steps.example.time)
    return DONE if steps.is_ready() else TEND, len(codes)
