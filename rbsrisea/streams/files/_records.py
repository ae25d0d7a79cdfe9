"""The cells of one row in any dialect, read by the csv module."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rbsrisea.streams.files._dialect import Dialect
from rbsrisea.streams.files._input import Block, Fault, shown


class Record(NamedTuple):
    line: int
    cells: list[str]


class OpenQuote(Fault):
    """The lines end inside quotes, which the next block may close."""


class Lines:
    """A block's lines. A row may start at any of them."""

    def __init__(self, block: Block, dialect: Dialect, is_last: bool = False) -> None:
        self.texts = block.text.removesuffix("\n").split("\n")
        self._first, self._dialect, self._is_last = block.line, dialect, is_last

    def __iter__(self) -> Iterator[Record]:
        """The whole rows that have text in some cell."""
        at = 0
        while at < len(self.texts):
            try:
                record, at = self.read(at)
            except OpenQuote:
                if at == 0:
                    raise
                return
            if any(record.cells):
                yield record

    def read(self, at: int) -> tuple[Record, int]:
        """The row that starts at a line, and where the next one starts."""
        line, text, alone = self._first + at, self.texts[at], self._stands_alone(at)
        span, errors = range(at, at + 1 if alone else len(self.texts)), []
        for escape in None, "\\":
            try:
                cells, n_lines = self._parse(span, escape)
            except csv.Error as error:
                errors.append(str(error))
                continue
            if not alone or len(cells) == self._dialect.width:
                return Record(line, [cell.strip() for cell in cells]), at + n_lines
        # The quotes are stray, as in "Heroes" live. They are text, unless they hold a delimiter.
        cells = [cell.strip() for cell in text.split(self._dialect.delimiter)]
        if alone or not any(cell.rfind(self._dialect.quote) == 0 for cell in cells):
            return Record(line, list(map(self._dialect.unquote, cells))), at + 1
        if "unexpected end of data" in errors:
            raise OpenQuote("a quote is never closed", line)
        if "limit" in errors[0]:
            raise Fault(
                f"a quote is never closed within {csv.field_size_limit():,} characters", line
            )
        raise Fault(
            f"the quotes in {shown(text)} don't close where their cells end; put a cell that holds "
            "a quote in quotes, and write its own quote twice",
            line,
        )

    def _parse(self, span: range, escape: str | None) -> tuple[list[str], int]:
        d, q, _ = self._dialect
        form: Any = dict(delimiter=d, quotechar=q, escapechar=escape, skipinitialspace=True)
        texts: Iterator[str] = (self.texts[at] + "\n" for at in span)
        if escape:  # the backslash of C:\new escapes nothing
            texts = (re.sub(rf"\\(\\|(?!{q}))", r"\\\\", text) for text in texts)
        if q in self.texts[span[0]]:
            # Only a strict reader sees that a quote would swallow rows, but it allows no padding.
            texts, checked = itertools.tee(texts)
            unpadded = (d.join(map(str.rstrip, text.split(d))) for text in checked)
            next(csv.reader(unpadded, strict=True, **form))
        rows = csv.reader(texts, **form)
        return next(rows), rows.line_num

    def _stands_alone(self, at: int) -> bool:
        """In a TSV, a line with all its tabs is a row, unless the next line continues its cell."""
        if self._dialect.delimiter != "\t":
            return False
        later = (self.texts[after] for after in range(at + 1, len(self.texts)))
        following = next(filter(None, later), self.texts[at] if self._is_last else "")
        return self.texts[at].count("\t") == following.count("\t") == self._dialect.width - 1
