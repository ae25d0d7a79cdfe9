"""Delimited text as cells. Arrow splits it, and every row keeps its line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rbsrisea.streams.files._dialect import Dialect
from rbsrisea.streams.files._input import Block, Fault
from rbsrisea.streams.files._quotes import Alike, Quotes

MAX_COLUMNS = 100_000


class Record(NamedTuple):
    line: int
    cells: list[str]


class Rows(NamedTuple):
    """Rows of one width: their lines in the file, and their cells without padding."""

    lines: np.ndarray
    cells: pa.Table

    def take(self, at: np.ndarray) -> "Rows":
        return Rows(self.lines[at], self.cells.take(at))

    def where(self, kept: np.ndarray) -> "Rows":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def filled(self, start: int = 0) -> np.ndarray:
        """Whether each row has text in some cell, from the column `start` on."""
        found = np.zeros(len(self.lines), bool)
        for column in self.cells.columns[start:]:
            if (found := found | (pc.binary_length(column).to_numpy() > 0)).all():
                break
        return found

    def records(self) -> list[Record]:
        cells = zip(*(column.to_pylist() for column in self.cells.columns), strict=True)
        return list(map(Record, self.lines.tolist(), map(list, cells)))


def split(blocks: Iterable[Block], dialect: Dialect) -> Iterator[list[Rows]]:
    """Each block's rows, in groups of one width. Empty lines are left out."""
    width = dialect.width
    for found in Quotes(dialect).sort(blocks):
        groups = [rows for alike in found for rows in _by_width(alike, dialect, width)]
        if groups := [rows for rows in groups if len(rows.lines)]:
            width = max(groups, key=lambda rows: len(rows.lines)).cells.num_columns
            yield groups


def _by_width(alike: Alike, dialect: Dialect, width: int) -> Iterator[Rows]:
    """The rows of the usual width, and then those that Arrow set aside."""
    usual, aside = _parse(alike, dialect, width)
    yield Rows(np.delete(alike.lines, [row.number - 1 for row in aside]), usual)
    by_width = defaultdict(list)
    for row in aside:
        by_width[row.actual_columns].append(row)
    for width, rows in by_width.items():
        text, at = "\n".join(row.text for row in rows), [row.number - 1 for row in rows]
        others = Alike(alike.quoting, text, alike.lines[at])
        yield Rows(others.lines, _parse(others, dialect, width)[0])


def _parse(alike: Alike, dialect: Dialect, width: int) -> tuple[pa.Table, list[Any]]:
    quoting, text, lines = alike
    if width > MAX_COLUMNS and len(lines):
        raise Fault(f"a row has {width:,} cells; the limit is {MAX_COLUMNS:,}", lines[0])
    aside: list[Any] = []

    def set_aside(row: Any) -> str:
        aside.append(row)
        return "skip"

    names = list(map(str, range(width)))
    if quoting == "escaped":  # Arrow would also drop the backslash of C:\new
        text = re.sub(rf"(\\[\\{dialect.quote}])|\\", lambda found: found[1] or r"\\", text)
    data = f"\n{text}".encode()  # so that Arrow takes no cell's start for a BOM
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            newlines_in_values=True,
            invalid_row_handler=set_aside,
            quote_char=quoting != "text" and dialect.quote,
            escape_char=quoting == "escaped" and "\\",
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    columns = table.columns
    if quoting == "text":
        columns = [_unquote(cells, dialect.quote) for cells in columns]
    return pa.table([pc.utf8_trim_whitespace(cells) for cells in columns], names), aside


def _unquote(cells: Any, q: str) -> Any:
    """Where stray quotes are text, the cells that are well quoted still lose theirs."""
    inner = pc.struct_field(pc.extract_regex(cells, f"^{q}(?P<text>(?:[^{q}]|{q}{q})*){q} *$"), 0)
    return pc.coalesce(pc.replace_substring(inner, 2 * q, q), cells)
