"""Kernels that check a batch's cells and put them in column order."""

import numpy as np

from rbsrisea._jit import kernel
from rbsrisea.schema.values import LARGEST


@kernel
def survey(starts: np.ndarray, places: np.ndarray, values: np.ndarray, first: np.ndarray) -> int:
    """Note each key's first row with a value. Return the first unusable cell, or −1."""
    for key in range(len(first)):
        first[key] = -1
    for row in range(len(starts) - 1):
        for cell in range(starts[row], starts[row + 1]):
            if abs(values[cell]) > LARGEST:
                return cell
            if first[places[cell]] < 0 and values[cell] == values[cell]:
                first[places[cell]] = row
    return -1


@kernel
def arrange(starts: np.ndarray, places: np.ndarray, values: np.ndarray, columns: np.ndarray) -> int:
    """In place, turn keys into columns, drop gaps and unknown keys, and sort each row.

    Of cells that share a hashed column, the largest stays. Returns the number of cells left.
    """
    kept = 0
    begin = 0
    for row in range(len(starts) - 1):
        first = kept
        for cell in range(begin, starts[row + 1]):
            column, value = columns[places[cell]], values[cell]
            if column < 0 or value != value:
                continue
            at = kept
            while at > first and places[at - 1] > column:
                at -= 1
            if at > first and places[at - 1] == column:
                values[at - 1] = max(values[at - 1], value)
                continue
            for later in range(kept, at, -1):
                places[later], values[later] = places[later - 1], values[later - 1]
            places[at], values[at] = column, value
            kept += 1
        begin = starts[row + 1]
        starts[row + 1] = kept
    return kept
