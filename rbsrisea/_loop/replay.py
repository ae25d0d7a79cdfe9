"""Take a whole table through a loop, as its rows would go one at a time."""

import math
from collections.abc import Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np

from rbsrisea._loop import entries, times
from rbsrisea._loop.example import NO_CLASS
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.prompt import Batch
from rbsrisea._loop.queue import ROWS
from rbsrisea._loop.steps import ASK, TEND, read_weights
from rbsrisea._loop.table import Table
from rbsrisea._schema import Rows, batches
from rbsrisea._schema.labels import read_labels, refuse_sorted
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.values import is_missing

N_SAMPLED = 51  # times of a table, that tell its clock's unit


class Context(NamedTuple):
    """Where a table stands in a longer stream."""

    n_before: int = 0
    before: float = -math.inf  # the steady time of the row before it
    following: np.ndarray = np.zeros(0)  # the times of the next rows; infinity after the last


ALONE = Context()


class Timed(NamedTuple):
    batch: Batch
    times: np.ndarray
    steady: np.ndarray


def replay(
    loop: Loop,
    X: Any,
    y: Any,
    *,
    waits: Any = 0.0,
    label_times: Any = -math.inf,
    w: Any = None,
    ids: Sequence[Any] | None = None,
    every: int = 1,
    context: Context = ALONE,
) -> Table:
    """Serve a table's rows in turn, and give each label at its time, or after its wait.

    Both are numbers on the clock. A label that is missing, or has NaN for either, never comes.
    Labels are given only before `every` so many rows. Without `y` and `ids`, rows are anonymous.
    """
    labels = None if y is None else read_labels(y)
    keys = np.array([*map(loop.queue.hasher.key, ids or ())], np.int64)
    if len(distinct := np.unique(keys)) < len(keys):
        raise ValueError(f"the {len(keys):,} rows have only {len(distinct):,} different ids")
    _check_length(X, {"y": labels, "ids": ids, "label times": label_times})
    new = loop.labels.find_new(_given(labels or []))
    groups = () if loop.cooldown_by is None else batches.column(X, loop.cooldown_by)
    group_keys = np.fromiter(map(loop.group_key, groups), np.int64)
    timed = _encode(loop, X, labels, new, w, context, waits, label_times)
    timed.batch.codes[np.isnan(waits + label_times)] = NO_CLASS
    options = {"keys": keys, "groups": group_keys, "every": every, "n_before": context.n_before}
    return _serve(loop, timed, waits, label_times, rows_wait=not (y is ids is None), **options)


def replay_batch(loop: Loop, batch: Batch, delay: int, calibrated: bool) -> Table:
    """For rows that are encoded, with labels that come after so many more rows."""
    timed = Timed(batch, *_read_clock(loop, batch.rows, ALONE))
    return _serve(loop, timed, delay, -math.inf, rows_wait=True, calibrated=calibrated)


def teach(loop: Loop, X: Any, y: Any, w: Any = None) -> None:
    """Learn rows whose labels are at hand, and note how they were predicted."""
    labels = read_labels(y)
    _check_length(X, {"y": labels})
    new = loop.labels.find_new(labels)
    if not loop.n_learned:
        refuse_sorted(labels)
    timed = _encode(loop, X, labels, new, w, ALONE, 0.0, -math.inf)
    _run(loop, entries.teach_rows, timed.batch, times=timed.times)


def find_unit(loop: Loop, X: Any) -> None:
    """Settle the clock's unit by a table's first times, unless that has been done."""
    if loop.queue.lacks_unit:
        shown = (each for each in batches.column(X, loop.schema.clock) if not is_missing(each))
        loop.find_unit([*islice(shown, N_SAMPLED)])


def _check_length(X: Any, columns: dict[str, Any]) -> None:
    size = batches.length(X)
    for name, column in columns.items():
        if hasattr(column, "__len__") and len(column) != size:
            raise ValueError(f"X has {size:,} rows, but there are {len(column):,} in {name}")


def _given(labels: list[Any]) -> list[Any]:
    try:
        return [label for label in dict.fromkeys(labels) if not is_missing(label)]
    except TypeError as error:
        raise ValueError(f"a label must be a bool, an int or a string ({error})") from None


def _encode(
    loop: Loop,
    X: Any,
    labels: list[Any] | None,
    new: list[Any],
    w: Any,
    context: Context,
    waits: Any,
    label_times: Any,
) -> Timed:
    """Check a whole table before any of it is taken in."""
    learner, size, found = loop.learner, batches.length(X), []
    weights = read_weights(w, size, learner.takes_weights, learner.title)
    find_unit(loop, X)

    def check(rows: Rows) -> None:
        shown, steady = _read_clock(loop, rows, context)
        if (labels is not None or context is not ALONE) and steady is not shown:
            wait = np.median(np.nan_to_num(np.maximum(np.maximum(waits, 0), label_times - shown)))
            times.check_order(loop.schema.clock, shown, steady, float(wait), loop.unit)
        found.extend([shown, steady])

    rows = learner.encode(X, labels is not None, check)
    loop.labels.add(new)
    codes = map(loop.labels.codes.get, labels or repeat(None), repeat(NO_CLASS))
    return Timed(Batch(rows, np.fromiter(codes, np.int64, size), weights), *found)


def _read_clock(loop: Loop, rows: Rows, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time, and the time that the table has reached at it."""
    if not (loop.has_clock and rows.size):
        shown = np.arange(rows.size) + float(loop.n_seen)
        shown = np.full(rows.size, loop.wall_time()) if loop.wall_clock else shown
        return shown, shown
    name, clock, shown = loop.schema.clock, loop.queue.clock, np.full(rows.size, np.nan)
    cells = np.flatnonzero(rows.columns == CLOCK)
    timed = slice(None) if len(cells) == rows.size else rows.starts.searchsorted(cells, "right") - 1
    shown[timed] = rows.values[cells]
    shown = times.fill_gaps(name, shown, context.n_before, clock.latest)
    usual = clock.latest if clock.n_rows else float(np.median(shown))
    times.check_range(name, shown, usual, loop.unit)
    return shown, times.steady_times(shown, context.before, context.following)


def _serve(loop: Loop, timed: Timed, waits: Any, label_times: Any, **options: Any) -> Table:
    size, by_rows = len(timed.times), loop.queue.source == ROWS
    return _run(
        loop,
        entries.serve_rows,
        timed.batch,
        times=timed.times,
        steady=timed.steady,
        waits=np.full(size, np.maximum(waits, 0) + by_rows, float),  # the row itself is no wait
        label_times=np.full(size, label_times, float),
        end=float(loop.n_seen + size) if by_rows else -math.inf,
        proba=np.zeros((size, len(loop.labels))),
        chosen=np.zeros(size, np.int64),
        n_turns=np.zeros(size, np.int64),
        **options,
    )


def _run(loop: Loop, kernel: Any, batch: Batch, **fields: Any) -> Table:
    starts, columns, values = batch.rows
    cells = {"starts": starts, "columns": columns.view(np.uint32), "values": values}
    table = Table(None, **cells, codes=batch.codes, weights=batch.weights, **fields)
    queue, steps, ask, labels = loop.queue, loop.steps, loop.learner.ask, loop.labels.codes
    n_classes = len(labels)
    loop.serve_kernel(TEND)
    while status := kernel.compiled(queue, steps, table):
        if status != ASK:
            loop.serve_kernel(status)
            continue
        ask(batch.rows, table.row, loop.next_rows)
        if loop.cooldown.length:  # the model's positive class may have changed
            loop.make_room()
        if len(labels) > n_classes:  # a model may answer with a label of its own
            table.proba = np.pad(table.proba, [(0, 0), (0, len(labels) - n_classes)])
            n_classes = len(labels)
    loop.serve_kernel(TEND)
    return table
