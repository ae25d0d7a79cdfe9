"""Cutting blocks of rows into batches of the size asked for."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

Batch = tuple[Any, Any]  # (X, y): an array, a Table or a list of dicts, and an array or None
BATCH_SIZE = 10_000


def rebatch(blocks: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Yield batches of exactly `size` rows, and then the rest."""
    held: list[Batch] = []
    room = size
    for X, y in blocks:
        start = 0
        while start < len(X):
            stop = min(start + room, len(X))
            held.append((X[start:stop], None if y is None else y[start:stop]))
            room -= stop - start
            start = stop
            if room == 0:
                yield join(held)
                held, room = [], size
    if held:
        yield join(held)


def join(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    Xs, ys = zip(*batches, strict=True)
    y = None if ys[0] is None else np.concatenate(ys)
    if isinstance(Xs[0], pa.Table):
        return pa.concat_tables(Xs, promote_options="permissive"), y
    if isinstance(Xs[0], list):
        return [row for X in Xs for row in X], y
    return np.concatenate(Xs), y
