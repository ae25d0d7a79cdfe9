"""Erase one entity's rows and history."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from rbsrisea._base.params import require
from rbsrisea._loop.loop import Loop
from rbsrisea._native.entry import entry
from rbsrisea._schema import Rows, Schema
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.values import is_missing
from rbsrisea.ensemble import _history
from rbsrisea.ensemble.ensemble import Ensemble
from rbsrisea.ensemble.members._boosted import COLUMN

_erase_entity = entry(_history.erase)
Cell = tuple[int, float]


def find_cells(schema: Schema, feature: Hashable, value: Any) -> list[Cell]:
    """The cells by which a row with this value can be told: its id's hash, or its own column."""
    require("feature", feature, feature in schema.places, "one of the model's features")
    require("value", value, not is_missing(value), "a value of that feature")
    schema.read({feature: value})
    row = schema.last_row()
    shared = {
        c for (name, part), c in schema.columns.items() if name != feature or type(part) is tuple
    }
    cells = list(zip(row.columns.tolist(), row.values.tolist(), strict=True))
    return [cell for cell in cells if cell[0] not in shared]


def matcher(cells: list[Cell]) -> Callable[[Rows], np.ndarray]:
    """A column may hold other values too, so it decides only for rows stored without a hash."""
    hashes = [cell for cell in cells if cell[0] > CLOCK]

    def matches(rows: Rows) -> np.ndarray:
        found = np.any([np.zeros(rows.size, bool), *(rows.holding(*c) for c in cells)], axis=0)
        for column, number in hashes:
            found = np.where(rows.holding(column), rows.holding(column, number), found)
        return found

    return matches


def forget(ensemble: Ensemble, loops: list[Loop], feature: Hashable, value: Any) -> int:
    """Return the number of stored rows that were erased. One row may have been stored twice."""
    schema, state = ensemble.schema, ensemble.state
    require(
        "feature", feature, feature in schema.ids or feature not in schema.texts, "no free text"
    )
    cells = find_cells(schema, feature, value)
    matches, chunk = matcher(cells), state.tracker.chunk
    if matches(chunk.read(0, chunk.size)[0]).any():
        ensemble.edit(ensemble.close_chunk)  # which moves its rows to where they can be erased

    def erase() -> int:
        n_rows = ensemble.pool.erase(matches) + sum(loop.erase(matches) for loop in loops)
        for column, number in cells:
            n_rows += _erase_sampled(ensemble, column, number)
            if column > CLOCK:
                for at in np.flatnonzero(state.history.entities["key"] == int(number)).tolist():
                    _erase_entity(state.history, at)
        schema.unname(feature, value)
        return n_rows

    return ensemble.edit(erase)


def _erase_sampled(ensemble: Ensemble, column: int, number: float) -> int:
    boosted, sample = ensemble.state.boosted, ensemble.state.boosted.sample
    if column > CLOCK:
        found = sample.ids[: sample.size, column - CLOCK] == int(number) % 2**32
    else:
        own = np.flatnonzero(
            (boosted.sources["kind"] == COLUMN) & (boosted.sources["at"] == column)
        )
        found = (sample.table[: sample.size, own] == np.float32(number)).any(axis=1)
    rows = np.flatnonzero(found)
    sample.table[rows] = np.nan
    for each in (sample.ids, sample.labels, sample.weights, sample.rarities):
        each[rows] = 0
    for each in (sample.bins, sample.margins, sample.leaves):
        each[:, rows] = 0
    heap = sample.heap[: sample.size]
    heap["priority"][found[heap["place"]]] = -np.inf
    heap[:] = heap[heap["priority"].argsort(kind="stable")]
    return len(rows)
