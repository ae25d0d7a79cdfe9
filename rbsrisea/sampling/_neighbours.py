"""The nearest rows of many rows at once, by the ensemble's own search steps."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
lazy from scipy.spatial import KDTree

from rbsrisea._native.jit import inner, kernel
from rbsrisea.sampling._balance import MISSING_GAP, add_distances, clear, pick_nearest

ROWS_FOR_MEDIAN = 32
CACHE_LINE = 16  # floats
BLOCK = 64  # rows, as an integer has bits
TEAM, TILE = 4, 1536  # the sums of a team and four features, over a tile, fit the first cache
# A k-d tree beats a scan only where rows far outnumber the 2ᵈ orthants of their space.
ROWS_FOR_TREE = 20_000
ROWS_PER_ORTHANT = 200
SHARE_FOR_ALL = 0.6  # of the rows. For more, it is cheaper to measure every pair once.


def nearest_rows(X: np.ndarray, rows: np.ndarray, k: int) -> np.ndarray:
    """List the `k` other rows of `X` nearest to each of `rows`, by the values that it has."""
    missing = MISSING_GAP if np.isnan(X).any() else None
    if missing is None and len(X) > max(ROWS_FOR_TREE, ROWS_PER_ORTHANT << X.shape[1]):
        # The first row found is the row itself, or a copy that may as well swap places with it.
        return KDTree(X).query(X[rows], k + 1)[1][:, 1:]
    mutual = missing is None and len(rows) > SHARE_FOR_ALL * len(X)
    searched = np.arange(len(X)) if mutual else rows
    neighbours = np.zeros((len(searched), k), dtype=np.intp)
    _scan(_search_table(X), missing, searched, mutual, neighbours)
    return neighbours[rows] if mutual else neighbours


def centred(X: np.ndarray) -> np.ndarray:
    """Subtract a middling value from each column, so that large numbers keep their small gaps."""
    sample = np.sort(X[:: len(X) // ROWS_FOR_MEDIAN + 1], axis=0)
    middle = sample[np.count_nonzero(sample == sample, axis=0) // 2, np.arange(X.shape[1])]
    unseen = np.isnan(middle)
    middle[unseen] = np.fmax.reduce(X[:, unseen], axis=0)
    return X - middle


def _search_table(X: np.ndarray) -> np.ndarray:
    """Lay rows out by feature, in one unit in which a gap is as far as the farthest value."""
    X = centred(np.asarray(X, dtype=np.float64))
    X /= max(np.fmax.reduce(X, None, initial=0), -np.fmin.reduce(X, None, initial=0)) or 1
    # Lines that start and end on cache lines load fastest. The padding is infinitely far.
    length = len(X) + -len(X) % CACHE_LINE
    size = X.shape[1] * length
    memory = np.full(size + CACHE_LINE, np.inf, dtype=np.float32)
    table = memory[-memory.ctypes.data // memory.itemsize % CACHE_LINE :][:size].reshape(-1, length)
    table[:, : len(X)] = X.T
    return table


@kernel
def _scan(
    table: np.ndarray, missing: Any, rows: np.ndarray, mutual: bool, neighbours: np.ndarray
) -> None:
    """Find the neighbours of `rows`, several at once while a piece of the table is in cache.

    With `mutual`, `rows` are all rows. Each pair is then measured once, and updates both rows.
    """
    columns, counts = np.empty((TEAM, len(table)), np.intp), np.empty(TEAM, np.intp)
    distances = np.empty((TEAM, table.shape[1]), np.float32)
    ranked = np.full((neighbours.shape[1], len(rows)), np.inf, np.float32)
    for first in range(0, len(rows), TEAM):
        team = rows[first : first + TEAM]
        reach = min((first // BLOCK + 1) * BLOCK, table.shape[1]) if mutual else table.shape[1]
        for member in range(len(team)):
            counts[member] = _list_present(table, team[member], columns[member])
            clear(distances[member, :reach])
        _measure_team(table, missing, team, columns, counts, reach, distances)
        for member, row in enumerate(team):
            if mutual:
                _introduce(row, distances[member, :row], ranked, neighbours)
            else:
                pick_nearest(distances[member], row, 0, neighbours[first + member])


@inner
def _introduce(row: int, distances: np.ndarray, ranked: np.ndarray, neighbours: np.ndarray) -> None:
    """Update the neighbours of `row` and earlier rows. `ranked` has their neighbours' distances."""
    farthest = ranked[-1]
    for first in range(0, row, BLOCK):
        block, bounds = distances[first : first + BLOCK], farthest[first : first + BLOCK]
        bound, near = farthest[row], 0  # a bit for each row of the block
        for at in range(len(block)):
            near |= ((block[at] < bound) | (block[at] < bounds[at])) << at
        while near:
            at = trailing_zeros(near)  # type: ignore[call-arg]
            near &= near - 1
            if block[at] < farthest[row]:
                _insert(row, first + at, block[at], ranked, neighbours)
            if block[at] < bounds[at]:
                _insert(first + at, row, block[at], ranked, neighbours)


@inner
def _insert(
    row: int, other: int, distance: float, ranked: np.ndarray, neighbours: np.ndarray
) -> None:
    at = len(ranked) - 1
    while at > 0 and ranked[at - 1, row] > distance:
        ranked[at, row], neighbours[row, at] = ranked[at - 1, row], neighbours[row, at - 1]
        at -= 1
    ranked[at, row], neighbours[row, at] = distance, other


@inner
def _measure_team(
    table: np.ndarray,
    missing: Any,
    team: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    reach: int,
    distances: np.ndarray,
) -> None:
    for start in range(0, reach, TILE):
        for at in range(0, len(table), 4):
            for member in range(len(team)):
                some = columns[member, at : min(at + 4, counts[member])]
                sums = distances[member, start : min(start + TILE, reach)]
                add_distances(table, some, team[member], start, sums, missing)


@inner
def _list_present(table: np.ndarray, row: int, columns: np.ndarray) -> int:
    count = 0
    for column in range(len(table)):
        columns[count] = column
        count += table[column, row] == table[column, row]
    return count
