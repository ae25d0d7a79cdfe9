"""Take any kind of stream as rows, or as batches."""

import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from rbsrisea._schema.batches import cut, dicts, named, pick
from rbsrisea._schema.labels import read_labels
lazy from rbsrisea import streams

Row = tuple[dict[Any, Any], Any, dict[str, Any]]  # x, y and River's keyword arguments
Batch = tuple[Any, Any]
Keyed = tuple[Any, Any, list[dict[str, Any]] | None]  # and the keywords, if the stream is of rows
BATCH_ROWS = 10_000
BATCH_CELLS = 1_000_000  # a narrow table's batches are longer
HEAD_ROWS = 4_000
_ENDINGS = re.compile(
    r"(?<=.)(\.([ct]sv|tab|txt|data?|(nd)?jsonl?|arff|keel|(lib)?svm|parquet|pq))?"
    r"(\.(tar|t?gz|bz2|xz|zst|lz4|zip))*$",
    re.IGNORECASE,
)


class Feed:
    """The first `limit` rows of a stream of `(x, y)`, or of a pair `(X, y)`."""

    def __init__(self, stream: Any, limit: int | None) -> None:
        self.limit = limit
        self.name = stream_name(stream)
        self.pair = _read_pair(*stream) if is_pair(stream) else None
        self.stream = stream
        self._head_rows: list[Row] = []
        self._head_batches: list[Batch] = []
        if isinstance(stream, str | Mapping) or _is_table(stream) or not _iterable(stream):
            raise TypeError(
                f"stream must yield (x, y) or be a pair (X, y), not a {type(stream).__name__}; "
                "open a file with rbsrisea.streams.read"
            )
        if limit is None and _endless(stream):
            raise ValueError(f"{self.name} never ends: set limit to a number of rows")

    def rows(self) -> Iterator[Row]:
        """Yield each row as a dict of its own, which may be kept and changed."""
        rows, self._head_rows = self._rows(), []
        for row in map(_read_row, itertools.islice(rows, self.limit)):
            if len(self._head_rows) < HEAD_ROWS:
                self._head_rows.append(row)
            yield row

    def batches(self) -> Iterator[Keyed]:
        left, self._head_batches = self.limit or sys.maxsize, []
        room = HEAD_ROWS
        for X, y, keywords in self._batches():
            if len(y) > left:
                X, y = cut(X, 0, left), y[:left]
            if room > 0:
                self._head_batches.append((cut(X, 0, room), y[:room]))
            yield X, y, keywords
            left, room = left - len(y), room - len(y)
            if not left:
                return

    def row_batches(self) -> Iterator[Keyed]:
        rows = self.rows()
        while batch := list(itertools.islice(rows, BATCH_ROWS // 10)):
            X, y, keywords = map(list, zip(*batch, strict=True))
            yield X, y, keywords

    def head(self) -> list[Batch]:
        """The first rows that were read, without reading the stream again."""
        if not self._head_rows:
            return self._head_batches
        return [([x for x, _, _ in self._head_rows], [y for _, y, _ in self._head_rows])]

    def hold(self) -> None:
        """Keep in memory a stream that can be read only once, so that it can be read again."""
        if read_once(self.stream):
            self.stream = [row if row[2] else row[:2] for row in self.rows()]

    def count(self) -> int:
        """The number of rows, which may take a reading of the stream."""
        self.hold()
        known = len(self.pair[1]) if self.pair else getattr(self.stream, "n_samples", None)
        if known is None or not (self.pair or hasattr(self.stream, "stretches")):
            tables = hasattr(self.stream, "batches")
            known = (
                sum(len(y) for _, y, _ in self.batches()) if tables else sum(1 for _ in self.rows())
            )
        return min(known, self.limit or known)

    def _rows(self) -> Iterable[Any]:
        if hasattr(self.stream, "label_time_column"):  # which only its tables have
            return (row for batch in self.stream.batches() for row in _pair_rows(*batch))
        return self.stream if self.pair is None else _pair_rows(*self.pair)

    def _batches(self) -> Iterator[Keyed]:
        if self.pair is not None:
            yield from ((X, y, None) for X, y in _pair_batches(*self.pair))
        elif hasattr(self.stream, "batches"):
            names = getattr(self.stream, "feature_names", None)
            for X, y in self.stream.batches():
                if y is None:
                    raise ValueError(f"{self.name} has no labels to score against")
                # With the names of the stream's dicts, so that the trained model takes either.
                yield named(X, names) if names and isinstance(X, np.ndarray) else X, y, None
        else:
            yield from self.row_batches()


def open_stream(name: str | os.PathLike[str], seed: int | None = None, **reading: Any) -> Any:
    """Open a data file, a `.toml` recipe, or a bundled recipe. `reading` concerns files only."""
    is_bundled = str(name) in streams.recipes() and not os.path.isfile(name)
    if not (is_bundled or str(name).lower().endswith(".toml")):
        return streams.read(name, **reading)
    return streams.recipe(name, seed)


def stream_name(stream: Any) -> str:
    """What reports call a stream. A file goes by its name without the endings of its format."""
    name = str(getattr(stream, "name", None) or _kind(stream))
    return _ENDINGS.sub("", name) if hasattr(stream, "summary") else name


def is_pair(stream: Any) -> bool:
    """Tell `(X, y)` from a stream of two rows."""
    if not isinstance(stream, tuple | list) or len(stream) != 2:
        return False
    return _is_table(stream[0]) or (isinstance(stream, tuple) and isinstance(stream[0], list))


def read_once(stream: Any) -> bool:
    """Whether it is an iterator, or reads standard input or a pipe."""
    return isinstance(stream, Iterator) or not getattr(stream, "repeatable", True)


def labelled_rows(X: Any, y: np.ndarray) -> Batch:
    """The rows of a file's batch that have a label."""
    rows = np.flatnonzero(np.not_equal(y, None))  # type: ignore[call-overload]
    return (X, y) if len(rows) == len(y) else (pick(X, rows), y[rows])


def _read_row(row: Any) -> Row:
    try:
        x, y, keywords = row if len(row) == 3 else (*row, {})
        return dict(x.items()), y, {**keywords}
    except AttributeError, TypeError, ValueError:
        expected = "(dict, label) or (dict, label, kwargs)"
        raise ValueError(f"a row must be {expected}, not {row!r:.60}") from None


def _read_pair(X: Any, y: Any) -> Batch:
    if isinstance(kind := getattr(y, "dtype", None), np.dtype) and kind.kind in "biu":
        y = np.asarray(y)
    if not isinstance(y, np.ndarray) or y.ndim != 1:
        y = read_labels(y)
    if hasattr(X, "tocsr"):
        X = X.tocsr()
    elif isinstance(X, list) and X and not isinstance(X[0], Mapping):
        X = np.array(X, dtype=object)
    shape = getattr(X, "shape", (len(y), 0) if not isinstance(X, list) else (len(X), 0))
    if len(shape) != 2 or shape[0] != len(y):
        raise ValueError(f"X must have a row for each of {len(y):,} labels, not the shape {shape}")
    return X, y


def _pair_batches(X: Any, y: Any) -> Iterator[Batch]:
    size = max(BATCH_ROWS, BATCH_CELLS // (X.shape[1] + 10) if _is_table(X) else 0)
    for start in range(0, len(y), size):
        yield cut(X, start, start + size), y[start : start + size]


def _pair_rows(X: Any, y: Any) -> Iterator[tuple[Any, Any]]:
    for part, labels in _pair_batches(X, y):
        yield from zip(dicts(part), read_labels(labels), strict=True)


def _is_table(X: Any) -> bool:
    return hasattr(X, "shape")


def _iterable(stream: Any) -> bool:
    return hasattr(stream, "__iter__")


def _endless(stream: Any) -> bool:
    synthetic = any(base.__name__ == "SyntheticDataset" for base in type(stream).__mro__)
    return synthetic and stream.n_samples is None


def _kind(stream: Any) -> str:
    return "stream" if isinstance(stream, list | tuple | Iterator) else type(stream).__name__
