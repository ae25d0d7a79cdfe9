"""CSV, TSV and other delimited text."""

import itertools
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rbsrisea.streams.files import _dialect, _formulas, _rows
from rbsrisea.streams.files._cells import NUMBER, Column, decimal_mark, without
from rbsrisea.streams.files._header import ROW_NAMES, split_header, total_fault
from rbsrisea.streams.files._input import Block, Fault
from rbsrisea.streams.files._options import Options
from rbsrisea.streams.files._rows import Rows


class CsvReader:
    def __init__(self, blocks: Iterator[Block], options: Options) -> None:
        first = next(blocks)
        self._options = options
        self._marks_gaps_by_number = any(re.match(NUMBER, word) for word in options.missing)
        dialect = _dialect.detect(first.text, options.delimiter, options.format == "tsv")
        self._blocks = _rows.split(itertools.chain([first], blocks), dialect)
        groups = next(self._blocks, [])
        quoted = first.text.rstrip().rpartition("\n")[2].startswith('"')
        names, above = split_header(groups, options, quoted)
        self._names = _formulas.unescape(pa.array(names)).to_pylist()
        self.selection = options.select(self._names)
        if names[0] == ROW_NAMES and ROW_NAMES not in self.selection.categories:
            self.selection = self.selection._replace(dropped=self.selection.dropped | {ROW_NAMES})
        self._first = self._merge([rows.where(rows.lines > above) for rows in groups])
        cells, categories = self._kept(self._first), self.selection.categories
        if not cells:
            raise Fault("every column is dropped")
        decimal = options.decimal or decimal_mark(
            (self._clean(cells[name]) for name in cells if name not in categories),
            dialect.delimiter,
        )
        self._columns = {name: Column(name, options, decimal) for name in cells}
        for name in categories & cells.keys():
            self._columns[name].as_text()

    def __iter__(self) -> Iterator[pa.Table]:
        recent: deque[Rows] = deque(maxlen=2)
        for rows in itertools.chain([self._first], map(self._merge, self._blocks)):
            if len(rows.lines):
                recent.append(rows)
                yield self._convert(rows)
        if recent:
            self._check_last_row(pa.concat_tables(rows.cells for rows in recent), recent[-1])

    def _merge(self, groups: list[Rows]) -> Rows:
        """The rows in their order, with one cell for each name."""
        width, fitting, misfits = len(self._names), [], []
        for rows in groups:
            short = rows.cells.num_columns < width
            # Without labels, a row of empty cells counts, so that answers line up with the rows.
            if short or width == 1 or self._options.labelled:
                rows = rows.where(rows.filled())
            if len(bad := np.flatnonzero(rows.filled(0 if short else width))):
                misfits += rows.take(bad[:1]).records()
            elif not short:
                fitting.append(Rows(rows.lines, rows.cells.select(range(width))))
        if row := min(misfits, default=None):
            cause = f"expected {width:,} cells, and found {len(row.cells):,}"
            raise total_fault(row) or Fault(cause, row.line)
        if not fitting:
            return Rows(np.arange(0), pa.table(dict.fromkeys(self._names, pa.array([], "string"))))
        lines, tables = zip(*fitting, strict=True)
        merged = Rows(np.concatenate(lines), pa.concat_tables(tables))
        return merged if len(fitting) == 1 else merged.take(merged.lines.argsort())

    def _kept(self, rows: Rows) -> dict[str, Any]:
        named = zip(self._names, rows.cells.columns, strict=True)
        return {name: cells for name, cells in named if name not in self.selection.dropped}

    def _clean(self, cells: Any) -> Any:
        return without(_formulas.unescape(cells), self._options.missing)

    def _convert(self, rows: Rows) -> pa.Table:
        def convert(column: Column, cells: Any) -> Any:
            numbers = None if self._marks_gaps_by_number else column.plain_numbers(cells)
            return column.convert(self._clean(cells), rows.lines) if numbers is None else numbers

        try:
            return pa.table({n: convert(self._columns[n], c) for n, c in self._kept(rows).items()})
        except Fault as fault:
            totals = map(total_fault, rows.where(rows.lines == fault.line).records())
            raise next(totals, None) or fault from None

    def _check_last_row(self, recent: pa.Table, rows: Rows) -> None:
        """Under a column of categories, a last row of totals fits every type."""
        for last in rows.take(np.flatnonzero(rows.filled())[-1:]).records():
            at = next(at for at, cell in enumerate(last.cells) if cell)
            is_category = self._names[at] in {*self.selection.categories, self.selection.target}
            is_new = recent[at].to_pylist().count(last.cells[at]) == 1
            if len(recent) > 3 and is_new and not is_category and (fault := total_fault(last)):
                raise fault
