"""The nearest rows of many rows at once, by the ensemble's own search steps."""

from typing import Any

import numpy as np

from rbsrisea._balance import MISSING_GAP, add_distances, clear, pick_nearest
from rbsrisea._jit import inner, kernel

ROWS_FOR_MEDIAN = 32
CACHE_LINE = 16  # floats
TEAM, TILE = 4, 1536  # the sums of a team and four features, over a tile, fit the first cache
# A k-d tree beats a scan only where rows far outnumber the 2ᵈ orthants of their space.
ROWS_FOR_TREE = 20_000
ROWS_PER_ORTHANT = 200


def nearest_rows(X: np.ndarray, rows: np.ndarray, k: int) -> np.ndarray:
    """List the `k` other rows of `X` nearest to each of `rows`, by the values that it has."""
    missing = MISSING_GAP if np.isnan(X).any() else None
    if missing is None and len(X) > max(ROWS_FOR_TREE, ROWS_PER_ORTHANT << X.shape[1]):
        from scipy.spatial import KDTree

        # The first row found is the row itself, or a copy that may as well swap places with it.
        return KDTree(X).query(X[rows], k + 1)[1][:, 1:]
    neighbours = np.zeros((len(rows), k), dtype=np.intp)
    _scan(_search_table(X), missing, rows, neighbours)
    return neighbours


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
def _scan(table: np.ndarray, missing: Any, rows: np.ndarray, neighbours: np.ndarray) -> None:
    """Find the neighbours of `rows`, several at once while a piece of the table is in cache."""
    columns, counts = np.empty((TEAM, len(table)), np.intp), np.empty(TEAM, np.intp)
    distances = np.empty((TEAM, table.shape[1]), np.float32)
    for first in range(0, len(rows), TEAM):
        team = rows[first : first + TEAM]
        for member in range(len(team)):
            counts[member] = _list_present(table, team[member], columns[member])
            clear(distances[member])
        _measure_team(table, missing, team, columns, counts, distances)
        for member in range(len(team)):
            pick_nearest(distances[member], team[member], 0, neighbours[first + member])


@inner
def _measure_team(
    table: np.ndarray,
    missing: Any,
    team: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    distances: np.ndarray,
) -> None:
    for start in range(0, table.shape[1], TILE):
        for at in range(0, len(table), 4):
            for member in range(len(team)):
                some = columns[member, at : min(at + 4, counts[member])]
                sums = distances[member, start : start + TILE]
                add_distances(table, some, team[member], start, sums, missing)


@inner
def _list_present(table: np.ndarray, row: int, columns: np.ndarray) -> int:
    count = 0
    for column in range(len(table)):
        columns[count] = column
        count += table[column, row] == table[column, row]
    return count
