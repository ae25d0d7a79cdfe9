"""Files as streams."""

import codecs
import contextlib
import dataclasses
import io
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rbsrisea._base.params import require, require_int
from rbsrisea.streams.files._batches import (
    BATCH_SIZE,
    Batch,
    SparseRows,
    ahead,
    join,
    omitted,
    rebatch,
)
from rbsrisea.streams.files._formats import FORMATS, open_reader
from rbsrisea.streams.files._input import Fault, ReadError, shown
from rbsrisea.streams.files._options import MISSING, TYPES, Options, find
from rbsrisea.streams.files._times import keep_offsets, to_python
from rbsrisea.streams.files.summary import Summary
from rbsrisea.streams.generators.generator import MAX_CLASSES

MAX_SPREAD_CELLS = 200_000_000


def read(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    labelled: bool = True,
    categories: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    missing: Sequence[str] = MISSING,
    format: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
) -> Source:
    """Open CSV, TSV, Parquet, JSON, ARFF, KEEL or libsvm, compressed or not, as a stream.

    Parameters
    ----------
    path
        A file, a folder of Parquet parts, or "-" for standard input.
    target
        The column of labels, in any letter case. The default is the last column that isn't
        dropped, or a KEEL file's `@outputs`.
    drop
        Columns to leave out.
    labelled
        False reads features only. A `target` is then left out, if the file has it.
    categories
        Columns to keep as text, whatever they hold.
    types
        Maps names to "number", "category" or "time", for the columns that the file may have.
        They match in any letter case, and take this spelling. A cell that doesn't fit is missing,
        and counted in `summary.unfit`. With `labelled=False`, a column that isn't named here
        becomes text if a cell doesn't fit.
    missing
        The words that mean a missing cell in CSV and JSON Lines, besides an empty cell. By default
        they are `?`, `NA`, `N/A`, `n/a`, `#N/A`, `<NA>`, `NaN`, `nan`, `NULL`, `null` and `\\N`.
    format, delimiter, header, decimal, date_format
        Found from the file unless given. `decimal` is "." or ",", and `date_format` is a
        `strptime` pattern.
    encoding
        The text encoding. It is never guessed.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("orders.csv").write_text("price;country;Fraud\\n9,5;FR;no\\n?;DE;yes\\n")
    >>> list(read("orders.csv", target="fraud"))
    [({'price': 9.5, 'country': 'FR'}, 'no'), ({'price': None, 'country': 'DE'}, 'yes')]
    """
    require("target", target, isinstance(target, str | None), "a column's name")
    require("format", format, format in (None, *FORMATS), f"one of {', '.join(FORMATS)}")
    require("decimal", decimal, decimal in (None, ".", ","), '"." or ","')
    types = {str(name): kind for name, kind in (types or {}).items()}
    for name, kind in types.items():
        require(f"types[{name!r}]", kind, kind in TYPES, f"one of {', '.join(TYPES)}")
    if delimiter is not None:
        single = len(delimiter) == 1 and delimiter.isascii() and delimiter not in '"\r\n\0'
        require("delimiter", delimiter, single, "one ASCII character")
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise ValueError(f"encoding must name a text encoding, not {encoding!r}") from None
    options = Options(
        target=target,
        labelled=labelled,
        drop=_words(drop),
        categories=_words(categories),
        missing=("", *_words(missing)),
        format=format,
        encoding=codecs.lookup(encoding).name,
        delimiter=delimiter,
        header=header,
        decimal=decimal,
        date_format=date_format,
        types=types,
    )
    return Source(os.fspath(path), options)


class Source:
    """A file that `read` has opened. Iterate it for `(x, y)`, as often as you like.

    Standard input and pipes can be iterated once. `summary` describes the latest pass.
    """

    def __init__(self, path: str, options: Options) -> None:
        self.path, self._options = path, options
        self.name = "standard input" if path == "-" else os.path.basename(os.path.abspath(path))
        self.target: str | None = None
        self.summary = Summary()
        self.progress: float | None = None  # the share of the file that is read, where known
        self.repeatable = path != "-" and (os.path.isfile(path) or os.path.isdir(path))
        blocks = self._pass()
        first = next(blocks)  # so that the faults of the first rows are raised at once
        self._first_names = _names(first[0])
        self._only_pass = None if self.repeatable else itertools.chain([first], blocks)
        if self.repeatable:
            self.progress = 0.0

    def __repr__(self) -> str:
        return f"Source({self.path!r}, target={self.target!r})"

    def __iter__(self) -> Iterator[tuple[dict[str, Any], Any]]:
        for X, y in self._cut(256):
            try:
                rows = X if isinstance(X, list) else _dicts(X)
            except (OverflowError, ValueError) as error:
                raise ReadError(f"{self.name}: a time is out of range ({error})") from None
            yield from zip(rows, [None] * len(rows) if y is None else y.tolist(), strict=True)

    def batches(self, size: int = BATCH_SIZE) -> Iterator[Batch]:
        """Yield `(X, y)` for `size` rows at a time, while a thread parses the next.

        X is an Arrow table, or a list of dicts for JSON Lines and the sparse formats.
        A pipe's batches may be smaller, so that the rows that have come don't wait for more.
        """
        require_int("size", size, 1)
        if not self.repeatable:  # a thread that waits on a pipe could not be interrupted
            return self._cut(size)
        if size < BATCH_SIZE:
            return rebatch(ahead(self._blocks()), size)
        return ahead(rebatch(self._blocks(), size))

    def arrays(self) -> Batch:
        """The whole file as one batch."""
        return join(list(self._blocks()))

    def table(self) -> Batch:
        """The whole file as one Arrow table, with the zeros that a sparse format leaves out."""
        X, y = self.arrays()
        if isinstance(X, pa.Table):
            return X, y
        fills = omitted(X)
        if (n_cells := len(X) * len(fills)) > MAX_SPREAD_CELLS:
            raise ReadError(
                f"{self.name} would make a table of {n_cells:,} cells; "
                f"the limit for sparse formats is {MAX_SPREAD_CELLS:,}"
            )
        try:
            return pa.table({n: keep_offsets([x.get(n, fills[n]) for x in X]) for n in fills}), y
        except (pa.ArrowException, OverflowError) as error:
            raise ReadError(f"{self.name} doesn't fit in one table ({error})") from None

    def column(self, name: str) -> str:
        """The file's spelling of a feature's name, which may be given in any letter case."""
        try:
            found = find(name, [*self._first_names, *filter(None, [self.target])])
        except Fault as fault:
            raise ReadError(f"{self.name}: {fault}") from None
        if found == self.target:
            raise ReadError(f"{self.name}: {shown(found)} is the target; name another as target")
        return found

    def _cut(self, size: int) -> Iterator[Batch]:
        """Batches of at most `size` rows, each from one block."""
        return (batch for block in self._blocks() for batch in rebatch([block], size))

    def _blocks(self) -> Iterator[Batch]:
        if self.repeatable:
            return self._pass()
        if self._only_pass is None:
            raise ReadError(f"{self.name} can be read only once; save it to a file first")
        blocks, self._only_pass = self._only_pass, None
        return blocks

    def _pass(self) -> Iterator[Batch]:
        self.summary = summary = Summary()
        options = dataclasses.replace(self._options, unfit=summary.unfit)
        try:
            with contextlib.ExitStack() as stack:
                reader, source = open_reader(self.path, options, stack)
                self.target = reader.selection.target
                zeros = getattr(reader, "zeros", None)
                zeros = zeros and _respell([zeros], options)[0]
                for rows in filter(len, reader):
                    X, y = (
                        (rows, None) if self.target is None else _split(rows, self.target, summary)
                    )
                    X = _respell(X, options) if options.types else X
                    if zeros is not None and isinstance(X, list):
                        X = SparseRows(X, zeros)
                    summary.add(X)
                    self.progress = source.progress
                    yield X, y
            if not summary.rows:
                raise Fault("the file has no rows")
        except Fault as fault:
            name = self.name if self.path == "-" else self.path
            line = f", line {fault.line}" if fault.line else ""
            raise ReadError(f"{name}{line}: {fault}".replace("\n", " ")) from None


def _split(rows: Any, target: str, summary: Summary) -> Batch:
    """Take the labels out of `rows`, and count them."""
    if isinstance(rows, pa.Table):
        X, labels = rows.drop_columns([target]), rows[target].combine_chunks()
    else:
        try:
            X, labels = rows, pa.array([row.pop(target, None) for row in rows])
        except (pa.ArrowException, OverflowError) as error:
            raise Fault(f"the target {shown(target)} holds unusable labels ({error})") from None
    if pa.types.is_floating(labels.type):
        labels = pc.if_else(pc.is_nan(labels), None, labels)
        with contextlib.suppress(pa.ArrowInvalid):
            labels = labels.cast(pa.int64())
    counts = labels.drop_null().value_counts().to_pylist() if labels.type != pa.null() else []
    summary.classes.update({entry["values"]: entry["counts"] for entry in counts})
    summary.unlabelled += labels.null_count
    if len(summary.classes) > MAX_CLASSES:
        raise Fault(
            f"the target {shown(target)} doesn't look like classes: "
            f"it has {len(summary.classes):,} values in the first {summary.rows + len(X):,} rows, "
            f"and the limit is {MAX_CLASSES}; set target to the column of labels"
        )
    if labels.null_count:
        return X, np.array(labels.to_pylist(), dtype=object)
    return X, labels.to_numpy(zero_copy_only=False)


def _respell(X: Any, options: Options) -> Any:
    """Name the columns as `types` does, unless another column has that very name."""
    names = dict.fromkeys(_names(X))
    renamed = {name: new for name in names if (new := options.spelling(name)) != name}
    if not renamed:
        return X
    if isinstance(X, list):  # each row may spell a key in its own way
        return [{k if renamed.get(k, k) in x else renamed[k]: v for k, v in x.items()} for x in X]
    first = {new: name for name, new in reversed(renamed.items()) if new not in names}
    return X.rename_columns({name: new for new, name in first.items()})


def _dicts(X: pa.Table) -> list[dict[str, Any]]:
    names, rows = X.column_names, zip(*map(to_python, X.columns), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _names(X: Any) -> list[str]:
    return X.column_names if isinstance(X, pa.Table) else [*{n: None for x in X for n in x}]


def _words(words: Sequence[str]) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(map(str, words))
