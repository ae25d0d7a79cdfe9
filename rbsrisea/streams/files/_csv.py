"""CSV, TSV and other delimited text."""

import itertools
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rbsrisea.streams.files import _dialect, _formulas
from rbsrisea.streams.files._cells import NUMBER, NUMERIC, Column, decimal_mark, without
from rbsrisea.streams.files._header import ROW_NAMES, split_header, total_fault
from rbsrisea.streams.files._input import Block, Fault
from rbsrisea.streams.files._options import Options
from rbsrisea.streams.files._records import Lines, Record
from rbsrisea.streams.files._standard import standardise


class Rows(NamedTuple):
    lines: np.ndarray
    cells: pa.Table

    def record(self, at: int) -> Record:
        cells = (column[at].as_py() for column in self.cells.columns)
        return Record(self.lines[at], ["" if cell is None else str(cell).strip() for cell in cells])


class CsvReader:
    def __init__(self, blocks: Iterator[Block], options: Options) -> None:
        first = next(blocks)
        self._options = options
        self._dialect = dialect = _dialect.detect(
            first.text, options.delimiter, options.format == "tsv"
        )
        quoted = first.text.rstrip().rpartition("\n")[2].startswith('"')
        names, above = split_header(iter(Lines(first, dialect)), options, quoted)
        self._names = _formulas.unescape(pa.array(names)).to_pylist()
        self.selection = options.select(self._names)
        if names[0] == ROW_NAMES and ROW_NAMES not in self.selection.categories:
            self.selection = self.selection._replace(dropped=self.selection.dropped | {ROW_NAMES})
        kept = [name for name in self._names if name not in self.selection.dropped]
        if not kept:
            raise Fault("every column is dropped")
        # Without labels, a row of empty cells counts, so that answers line up with the rows.
        keep_gaps = len(names) > 1 and not options.labelled
        body = itertools.chain([first.after(above)], blocks)
        self._texts = standardise(body, dialect, len(names), keep_gaps)
        self._columns: dict[str, Column] = {}
        self._decimal = "."
        self._first = self._parse(*next(self._texts))
        categories = self.selection.categories
        self._decimal = options.decimal or decimal_mark(
            [self._clean(self._first.cells[name]) for name in kept if name not in categories],
            dialect.delimiter,
        )
        self._columns = {name: Column(name, options, self._decimal) for name in kept}
        for name in categories.intersection(kept):
            self._columns[name].as_text()

    def __iter__(self) -> Iterator[pa.Table]:
        recent: deque[Rows] = deque(maxlen=2)
        for rows in itertools.chain([self._first], itertools.starmap(self._parse, self._texts)):
            if len(rows.lines):
                recent.append(rows)
                yield self._convert(rows)
        if sum(len(rows.lines) for rows in recent) > 3:
            self._check_last_row(recent)

    def _parse(self, data: bytes, lines: np.ndarray) -> Rows:
        """Arrow reads the columns of numbers, and leaves one as text if some cell isn't plain."""
        missing = self._options.missing
        numeric = {name for name, column in self._columns.items() if column.type in NUMERIC}
        if any(re.match(NUMBER, word) for word in missing):  # Arrow would miss it after a space
            numeric.clear()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(b"\n" + data),  # so that Arrow takes no cell's start for a BOM
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 2, column_names=self._names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.delimiter,
                quote_char=self._dialect.quote,
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: pa.string() for name in self._names if name not in numeric},
                null_values=missing,
                true_values=[],  # or one "true" would make flags of a column of 0 and 1
                false_values=[],
                decimal_point=self._decimal,
                check_utf8=False,
            ),
        )
        return Rows(lines, table)

    def _clean(self, cells: Any) -> Any:
        if cells.type in NUMERIC:
            return cells
        texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        return without(_formulas.unescape(texts), self._options.missing)

    def _convert(self, rows: Rows) -> pa.Table:
        columns = self._columns.items()
        try:
            return pa.table(
                {n: c.convert(self._clean(rows.cells[n]), rows.lines) for n, c in columns}
            )
        except Fault as fault:
            found = map(rows.record, np.flatnonzero(rows.lines == fault.line).tolist())
            raise next(map(total_fault, found), None) or fault from None

    def _check_last_row(self, recent: deque[Rows]) -> None:
        """Look for a last row of totals, which the columns' types alone would not reveal."""
        records = map(recent[-1].record, reversed(range(len(recent[-1].lines))))
        last = next((record for record in records if any(record.cells)), None)
        if last and (fault := total_fault(last)):
            at = next(at for at, cell in enumerate(last.cells) if cell)
            column = [str(cell).strip() for rows in recent for cell in rows.cells[at].to_pylist()]
            is_category = self._names[at] in {*self.selection.categories, self.selection.target}
            if column.count(last.cells[at]) == 1 and not is_category:
                raise fault
