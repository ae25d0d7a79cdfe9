"""The steps of Random Balance and SMOTE, shared by the ensemble and the samplers."""

from typing import Any

import numpy as np

from rbsrisea._native.jit import fused, inner
from rbsrisea._native.random import below

SMALLEST_CLASS = 2
BLOCK = 64  # distances that are ruled out at once
MISSING_GAP = np.float32(1.0)  # the squared distance between a value and a missing one


@inner
def draw_sizes(total: int, sizes: np.ndarray, state: np.ndarray) -> None:
    """Fill `sizes` with a uniform composition of `total`, with at least two rows a class."""
    spare = total - SMALLEST_CLASS * len(sizes)
    # Stars and bars, placed one bar at a time by Floyd's sampling and kept sorted in `sizes`.
    bars = len(sizes) - 1
    for placed in range(bars):
        bar = below(state, spare + placed + 1)
        for other in range(placed):
            if sizes[other] == bar:
                bar = spare + placed
        at = placed
        while at > 0 and sizes[at - 1] > bar:
            sizes[at] = sizes[at - 1]
            at -= 1
        sizes[at] = bar
    sizes[bars] = spare + bars
    for label in range(bars, 0, -1):
        sizes[label] += SMALLEST_CLASS - sizes[label - 1] - 1
    sizes[0] += SMALLEST_CLASS


@fused
def add_square(total: float, gap: float, missing: Any) -> float:
    if missing is None:
        return total + gap * gap
    return total + (gap * gap if gap == gap else missing)


@inner
def add_distances(
    table: np.ndarray,
    columns: np.ndarray,
    row: int,
    start: int,
    distances: np.ndarray,
    missing: Any,
) -> None:
    """Add the squared gaps in `columns` between `row` and the rows from `start` on.

    A missing value adds `missing`. None, for a table that has none, is faster.
    """
    stop = start + len(distances)
    # Four features a pass, since storing the sums costs more than the arithmetic.
    fours = len(columns) - len(columns) % 4
    for at in range(0, fours, 4):
        a, b, c, d = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        own_a, line_a = table[a, row], table[a, start:stop]
        own_b, line_b = table[b, row], table[b, start:stop]
        own_c, line_c = table[c, row], table[c, start:stop]
        own_d, line_d = table[d, row], table[d, start:stop]
        for other in range(len(distances)):
            total = add_square(distances[other], line_a[other] - own_a, missing)
            total = add_square(total, line_b[other] - own_b, missing)
            total = add_square(total, line_c[other] - own_c, missing)
            distances[other] = add_square(total, line_d[other] - own_d, missing)
    for column in columns[fours:]:
        own, line = table[column, row], table[column, start:stop]
        for other in range(len(distances)):
            distances[other] = add_square(distances[other], line[other] - own, missing)


@inner
def clear(distances: np.ndarray) -> None:
    for at in range(len(distances)):
        distances[at] = 0


@inner
def any_below(values: np.ndarray, bound: float) -> bool:
    seen = False
    for at in range(len(values)):  # with no early exit, so that it vectorises
        seen |= values[at] < bound
    return seen


@inner
def find_neighbours(
    table: np.ndarray,
    columns: np.ndarray,
    row: int,
    start: int,
    distances: np.ndarray,
    found: np.ndarray,
) -> int:
    """Put the rows nearest to `row` in `found`, nearest first, and return how many there are.

    `table` holds floats, with a line per feature and NaN for gaps. Distances count `columns`, in
    which `row` has values. The rows searched begin at `start`, one for each place in `distances`.
    """
    clear(distances)
    add_distances(table, columns, row, start, distances, MISSING_GAP)
    return pick_nearest(distances, row, start, found)


@inner
def pick_nearest(distances: np.ndarray, row: int, start: int, found: np.ndarray) -> int:
    """Fill `found` from the distances to the rows from `start` on, leaving out `row`."""
    count = 0
    farthest = np.float32(np.inf)
    for first in range(0, len(distances), BLOCK):
        block = distances[first : first + BLOCK]
        if first and not any_below(block, farthest):
            continue
        for place in range(len(block)):
            if block[place] < farthest and start + first + place != row:
                count = min(count + 1, len(found))
                at = count - 1
                while at > 0 and distances[found[at - 1] - start] > block[place]:
                    found[at] = found[at - 1]
                    at -= 1
                found[at] = start + first + place
                if count == len(found):
                    farthest = distances[found[count - 1] - start]
    return count


@inner
def interpolate(value: float, neighbour: float, step: float) -> float:
    """Move `value` towards `neighbour`. If either is missing, `value` doesn't change."""
    return value + step * (neighbour - value) if neighbour == neighbour else value
