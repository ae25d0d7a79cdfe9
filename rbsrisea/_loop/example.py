"""A row as it was on arrival. Working any of it out again when its label comes would leak."""

import numpy as np

from rbsrisea._native.jit import inner
from rbsrisea._native.random import mix
from rbsrisea._native.struct import Struct, scratch
from rbsrisea._schema.cells import CALENDAR, Reader
from rbsrisea._schema.rows import CLOCK

NO_CLASS = -1
N_CALENDAR = len(CALENDAR)


class Example(Struct):
    """The current example: the row that is being answered or learned."""

    serial: int = scratch(fill=-1)  # how many rows the model had seen before it
    time: float = scratch(fill=0.0)  # in seconds, where the clock's unit is known
    weight: float = scratch(fill=1.0)
    digest: int = scratch()
    size: int = scratch()
    n_plain: int = scratch()  # the cells before its clock and ids
    columns: np.ndarray = scratch("u4", "spread")
    values: np.ndarray = scratch("f8", "spread")
    n_signals: int = scratch()
    signals: np.ndarray = scratch("f4", "signals")  # its entities' history
    n_classes: int = scratch()  # that had been learned
    inputs: np.ndarray = scratch("f4", "inputs classes")  # of the blend
    leader: int = scratch(fill=-1)  # the keys of the concepts that labels and inputs pointed to
    vote: int = scratch(fill=-1)
    proba: np.ndarray = scratch("f8", "classes")  # calibrated, by the labels' codes
    weighted: np.ndarray = scratch("f8", "classes")  # the same, reweighted so that `chosen` leads
    chosen: int = scratch(fill=NO_CLASS)
    is_restored: int = scratch()  # whether its inputs are those of an earlier prediction
    is_imputed: int = scratch()  # whether it was learned with a soft label when it was overdue, …
    place: int = scratch()  # … and where the model may have put it then
    nth: int = scratch()  # how many rows had got that answer, itself included
    value: float = scratch(fill=np.nan)  # what is at stake, for a model that is told so
    base_score: float = scratch(fill=np.nan)  # another model's probability, likewise
    is_quiet: int = scratch()  # while it is observed: whether a cooldown rules an alert out


@inner
def take_cells(example: Example, columns: np.ndarray, values: np.ndarray) -> None:
    n_plain = 0
    for cell in range(len(columns)):
        example.columns[cell], example.values[cell] = columns[cell], values[cell]
        n_plain += columns[cell] < CLOCK
    example.size, example.n_plain = len(columns), n_plain


@inner
def has_cells(example: Example, columns: np.ndarray, values: np.ndarray) -> bool:
    same = len(columns) == example.size
    if same:
        for cell in range(len(columns)):
            same &= (example.columns[cell] == columns[cell]) & (
                example.values[cell] == values[cell]
            )
    return same


@inner
def number_in(example: Example, column: int, otherwise: float) -> float:
    """The example's cell in a column, which is −1 for a feature that has none."""
    for cell in range(example.n_plain * (column >= 0)):
        if example.columns[cell] == column:
            return example.values[cell]
    return otherwise if column >= 0 else np.nan


@inner
def time_of(columns: np.ndarray, values: np.ndarray, unit: float, otherwise: float) -> float:
    """The clock among a row's cells, times `unit`."""
    cell = len(columns) - 1
    while cell >= 0 and columns[cell] > CLOCK:
        cell -= 1
    return values[cell] * unit if cell >= 0 and columns[cell] == CLOCK else otherwise


@inner
def digest_of(reader: Reader, columns: np.ndarray, values: np.ndarray) -> int:
    """A hash of a row's cells. It leaves out the time, since a retry may be stamped anew."""
    total, calendar, words = np.uint64(0), reader.clock_calendar, values.view(np.uint64)
    for cell in range(len(columns)):
        column = columns[cell]
        if column != CLOCK and not 0 <= calendar <= column < calendar + N_CALENDAR:
            total += mix(words[cell] + np.uint64(0x9E3779B97F4A7C15) * np.uint64(column + 1))
    return int(np.int64(total >> np.uint64(1)))
