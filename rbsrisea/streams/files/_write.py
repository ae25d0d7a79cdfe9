"""Streams as files."""

import contextlib
import json
import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
lazy from pyarrow.parquet import ParquetWriter

from rbsrisea.streams.files import _formulas, _packing
from rbsrisea.streams.files._batches import Batch, omitted
from rbsrisea.streams.files._formats import format_of
from rbsrisea.streams.files._times import keep_offsets

FORMATS = ("csv", "tsv", "parquet", "jsonl")


def write(
    batches: Iterable[Batch],
    path: str | os.PathLike[str],
    target: str = "label",
    *,
    format: str | None = None,
) -> int:
    """Write `(X, y)` batches in the format of the suffix, and return the number of rows.

    The suffix is .csv, .tsv, .parquet or .jsonl, which .gz, .bz2, .xz, .zst or .lz4 may follow.
    In CSV and TSV, text that a spreadsheet would run gets an apostrophe, which `read` takes off.
    A failure leaves no partial file. "-" is standard output, as CSV unless `format` is set.
    X is an array, a frame or a list of dicts; y may be None.

    >>> from rbsrisea.streams import recipe
    >>> write(recipe("demo").batches(), "demo.csv.gz")
    12000
    """
    path = os.fspath(path)
    format = format or ("csv" if path == "-" else format_of(path))
    if format not in FORMATS:
        raise ValueError(f"{path}: the format, or the suffix, must be one of {', '.join(FORMATS)}")
    suffix, rows = Path(path).suffix.lower(), 0
    if suffix in _packing.SUFFIXES and suffix not in _packing.WRITERS:
        raise ValueError(f"{path}: the compression must be one of {', '.join(_packing.WRITERS)}")
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdout.buffer if path == "-" else stack.enter_context(_atomic(path))
        if suffix in _packing.WRITERS:
            file = stack.enter_context(_packing.WRITERS[suffix](file))
        writer = None
        for X, y in batches:
            table = _table(X, y, target)
            writer = writer or _Writer(file, format, table.schema, stack)
            try:
                writer.write(table)
            except pa.ArrowException as error:
                raise ValueError(
                    f"{path}: the rows from {rows + 1:,} on don't fit: {error}"
                ) from None
            rows += len(table)
            if path == "-":
                file.flush()
        if writer is None:
            raise ValueError(f"{path}: there are no rows to write")
    return rows


class _Writer:
    def __init__(self, file: Any, format: str, schema: pa.Schema, stack: contextlib.ExitStack):
        self._file, self._format, self._schema = file, format, schema
        self._header = True
        if format == "parquet":
            self._parquet = stack.enter_context(ParquetWriter(file, schema))

    def write(self, table: pa.Table) -> None:
        if self._format == "jsonl":
            lines = (json.dumps(row, default=str, allow_nan=False) for row in table.to_pylist())
            self._file.write("".join(f"{line}\n" for line in lines).encode())
        elif self._format == "parquet":
            self._parquet.write_table(self._align(table).cast(self._schema))
        else:
            delimiter = "\t" if self._format == "tsv" else ","
            options = pyarrow.csv.WriteOptions(include_header=self._header, delimiter=delimiter)
            pyarrow.csv.write_csv(_as_text(self._align(table)), self._file, options)
            self._header = False

    def _align(self, table: pa.Table) -> pa.Table:
        """Give a table the columns of the first, in their order."""
        present, names = set(table.column_names), self._schema.names
        if new := present.difference(names):
            raise pa.ArrowInvalid(f"the column {min(new)!r} is new; only JSON Lines allows that")
        return pa.table({n: table[n] if n in present else pa.nulls(len(table)) for n in names})


def _as_text(table: pa.Table) -> pa.Table:
    """Keep a spreadsheet from running any name or cell."""
    columns = [
        _formulas.escape(column.cast(pa.string())) if "string" in str(column.type) else column
        for column in table.columns
    ]
    names = _formulas.escape(pa.array(table.column_names, pa.string()))
    return pa.table(columns, names=names.to_pylist())


def _table(X: Any, y: Any, target: str) -> pa.Table:
    if isinstance(X, np.ndarray):
        columns = {f"x{at}": column for at, column in enumerate(X.T)}
    elif isinstance(X, list):
        columns = {
            str(n): keep_offsets([x.get(n, fill) for x in X]) for n, fill in omitted(X).items()
        }
    elif hasattr(X, "iloc"):
        columns = {str(name): column for name, column in X.items()}
    else:
        frame = pa.table(X)
        columns = dict(zip(frame.column_names, frame.columns, strict=True))
    if y is not None:
        if target in columns:
            raise ValueError(f"the target {target!r} is also the name of a feature")
        columns[target] = y
    return pa.table({name: _column(values) for name, values in columns.items()})


def _column(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray) and not pa.types.is_floating(values.type):
        return values.cast(pa.string()) if values.type == pa.string_view() else values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_numpy(zero_copy_only=False)
    return pa.array(values, from_pandas=True)  # NaN becomes a missing cell


@contextlib.contextmanager
def _atomic(path: str) -> Iterator[Any]:
    final = Path(path).resolve()
    if final.exists() and not final.is_file():
        raise ValueError(f"{path} is not a regular file")
    partial = final.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    try:
        with file:
            if final.exists():
                partial.chmod(final.stat().st_mode)
            yield file
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
