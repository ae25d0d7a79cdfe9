"""The ways in for rows whose labels are at hand or never come. They need no queue."""

import numpy as np

from rbsrisea._loop.example import NO_CLASS
from rbsrisea._native import objects
from rbsrisea._native.entry import batch_entry, row_entry
from rbsrisea._native.jit import inner
from rbsrisea._schema.cells import LEARNING, PREDICTING, read_dict
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble._steps import hear, learn, needs_tending, observe, score, silence
from rbsrisea.ensemble.output._output import UNPLACED

# What an entry returns when Python must do something and then call it again: …
DECLINED = -2  # read the row by the schema
TEND = -3
ASK = -4  # get the votes of a user's estimators
# What it does with a row. A row that is taught spends no alert.
PREDICT, LEARN, TEACH = range(3)


@inner
def fill_answer(state: State, answer: int, proba: np.ndarray) -> None:
    for at in range(objects.dict_size(state.label_codes) * (state.example.n_classes > 0)):
        label = objects.list_item(state.classes, at)
        code = objects.as_int(objects.dict_item(state.label_codes, label))
        objects.set_float(answer, label, proba[code] if code < len(proba) else 0.0)


@inner
def _step(
    state: State,
    columns: np.ndarray,
    values: np.ndarray,
    task: int,
    code: int,
    weight: float,
    quiet: int,
) -> bool:
    lag = state.tracker.delay if task != PREDICT else 0
    if not score(state, columns, values, float(state.n_seen), quiet, lag):
        return False
    if task != PREDICT:
        observe(state, weight, task == LEARN)
        hear(state, code, NO_CLASS)
        learn(state, code, NO_CLASS)
    return True


@row_entry
def step_row(state: State, x: int, answer: int, task: int, code: int, weight: float) -> int:
    """Step on the dict at the address `x`, or without one on the row that the reader holds.

    A prediction goes in the dict at `answer`: calibrated if `code` is 1. After learning, return
    whether the model needs tending.
    """
    reader = state.reader
    if x and not read_dict(reader, x, PREDICTING if task == PREDICT else LEARNING):
        return DECLINED
    if needs_tending(state) or code >= len(state.ranks):
        return TEND
    columns, values = reader.columns[: reader.size], reader.values[: reader.size]
    if not _step(state, columns, values, task, code, weight, silence(state)):
        return ASK
    if answer:
        fill_answer(state, answer, state.example.proba if code else state.weighted)
    return needs_tending(state) if task != PREDICT else 0


@batch_entry
def step_rows(
    state: State,
    rows: tuple[np.ndarray, ...],
    labels: tuple[np.ndarray, ...],
    answers: tuple[np.ndarray, ...],
    task: int,
    calibrated: bool,
    settled: bool,
    row: int,
) -> int:
    """Step on the rows from `row` on, until Python is needed. Return how far it came."""
    (starts, columns, values), (codes, weights), (proba, chosen) = rows, labels, answers
    example = state.example
    while row < len(starts) - 1 and not needs_tending(state):
        cells, quiet = slice(starts[row], starts[row + 1]), UNPLACED if settled else silence(state)
        if len(chosen):
            if not score(state, columns[cells], values[cells], float(state.n_seen), quiet, 0):
                break
            write_answer(state, proba[row], calibrated)
            chosen[row] = example.chosen
        if task != PREDICT:
            weight = weights[row] if len(weights) else 1.0
            if not _step(state, columns[cells], values[cells], task, codes[row], weight, quiet):
                break
        row += 1
    return row


@inner
def write_answer(state: State, proba: np.ndarray, calibrated: bool) -> None:
    for code in range(len(proba)):
        proba[code] = state.example.proba[code] if calibrated else state.weighted[code]
