"""Encoded rows. Only the cells that are present are stored, so cost follows them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

CLOCK = 2**15  # the column of a row's time. Those after it hold ids; members see neither
_DENSE_CELLS = 2**20


def dense_block(width: int) -> int:
    """How many rows to lay out densely at a time, so that a large batch takes bounded memory."""
    return _DENSE_CELLS // max(width, 64)


class Rows(NamedTuple):
    """Row `i` holds the cells `starts[i]` to `starts[i + 1]`, in rising order of column."""

    starts: np.ndarray  # int64
    columns: np.ndarray  # int32
    values: np.ndarray  # float64

    @classmethod
    def from_dense(cls, X: np.ndarray) -> Rows:
        """Keep the cells that are not NaN."""
        present = ~np.isnan(X)
        starts = np.concatenate([[0], present.sum(axis=1).cumsum()])
        return cls(starts, present.nonzero()[1].astype(np.int32), X[present])

    @classmethod
    def join(cls, parts: Sequence[Rows]) -> Rows:
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        return cls(
            np.cumsum(lengths),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def width(self) -> int:
        """One more than the highest plain column in use."""
        return int(self.columns.max(initial=-1, where=self.columns < CLOCK)) + 1

    def cut(self, start: int, stop: int) -> Rows:
        """Copy a run of rows, so that keeping it doesn't keep a whole batch alive."""
        starts = self.starts[start : stop + 1]
        cells = slice(starts[0], starts[-1])
        return Rows(starts - starts[0], self.columns[cells].copy(), self.values[cells].copy())

    def pick(self, rows: np.ndarray) -> Rows:
        lengths = np.diff(self.starts)[rows]
        starts = np.concatenate([[0], lengths.cumsum()])
        cells = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Rows(starts, self.columns[cells], self.values[cells])

    def holding(self, column: int, value: float | None = None) -> np.ndarray:
        """Whether each row has this cell, or without a `value` any in this column."""
        cells = np.flatnonzero(self.columns == column)
        cells = cells if value is None else cells[self.values[cells] == value]
        return np.bincount(self.starts.searchsorted(cells, "right") - 1, minlength=self.size) > 0

    def dense(self, width: int) -> np.ndarray:
        """Lay out the first `width` columns, with NaN for the missing cells."""
        if len(self.values) == self.size * width and self.columns.max(initial=-1) == width - 1:
            return self.values.reshape(self.size, width).copy()
        table = np.full((self.size, width), np.nan)
        rows = np.repeat(np.arange(self.size), np.diff(self.starts))
        kept = self.columns < width
        table[rows[kept], self.columns[kept]] = self.values[kept]
        return table
