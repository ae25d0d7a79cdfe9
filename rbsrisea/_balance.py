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
def find_neighbours(
    table: np.ndarray,
    columns: np.ndarray,
    row: int,
    start: int,
    distances: np.ndarray,
    found: np.ndarray,
) -> int:
    """Put the rows nearest to `row` in `found`, nearest first, and return how many there are.

    `table` is float32, with a line per feature and NaN for gaps. Distances count `columns`, in
    which `row` has values. The rows searched begin at `start`, one for each place in `distances`.
    """
    for other in range(len(distances)):
        distances[other] = 0
    for column in columns:
        value = table[column, row]
        values = table[column, start : start + len(distances)]
        for other in range(len(distances)):
            gap = (values[other] - value) * (values[other] - value)
            distances[other] += gap if gap == gap else MISSING_GAP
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
