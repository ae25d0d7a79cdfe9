"""The steps of Random Balance and SMOTE, shared by the ensemble and the samplers."""

import numpy as np

from rbsrisea._jit import inner
from rbsrisea._random import below

SMALLEST_CLASS = 2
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


@inner
def squared_gap(value: float, other: float) -> float:
    gap = (other - value) * (other - value)
    return gap if gap == gap else MISSING_GAP  # type: ignore[return-value]


@inner
def measure(
    table: np.ndarray, columns: np.ndarray, row: int, start: int, distances: np.ndarray
) -> None:
    """Fill `distances` with the squared distances from `row` to the rows from `start` on."""
    stop = start + len(distances)
    for other in range(len(distances)):
        distances[other] = 0
    # Four features a pass, since storing the sums costs more than the arithmetic.
    fours = len(columns) - len(columns) % 4
    for at in range(0, fours, 4):
        a, b, c, d = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        own_a, line_a = table[a, row], table[a, start:stop]
        own_b, line_b = table[b, row], table[b, start:stop]
        own_c, line_c = table[c, row], table[c, start:stop]
        own_d, line_d = table[d, row], table[d, start:stop]
        for other in range(len(distances)):
            total = distances[other] + squared_gap(own_a, line_a[other])
            total += squared_gap(own_b, line_b[other])
            total += squared_gap(own_c, line_c[other])
            distances[other] = total + squared_gap(own_d, line_d[other])
    for column in columns[fours:]:
        own, line = table[column, row], table[column, start:stop]
        for other in range(len(distances)):
            distances[other] += squared_gap(own, line[other])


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
    measure(table, columns, row, start, distances)
    count = 0
    farthest = np.float32(np.inf)
    for other in range(len(distances)):
        if distances[other] < farthest and start + other != row:
            count = min(count + 1, len(found))
            at = count - 1
            while at > 0 and distances[found[at - 1] - start] > distances[other]:
                found[at] = found[at - 1]
                at -= 1
            found[at] = start + other
            if count == len(found):
                farthest = distances[found[count - 1] - start]
    return count


@inner
def interpolate(value: float, neighbour: float, step: float) -> float:
    """Move `value` towards `neighbour`. A gap stays a gap, and draws nothing towards it."""
    return value + step * (neighbour - value) if neighbour == neighbour else value
