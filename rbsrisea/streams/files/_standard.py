"""Delimited text as standard CSV, the only form that Arrow reads correctly.

Most lines are in that form already. The others are read as records, and written again.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from rbsrisea.streams.files._dialect import Dialect
from rbsrisea.streams.files._header import total_fault
from rbsrisea.streams.files._input import MAX_LINE_CHARS, Block, Fault
from rbsrisea.streams.files._records import Lines, OpenQuote

Text = tuple[bytes, np.ndarray]  # rows of standard CSV, and their lines in the file


def standardise(
    blocks: Iterable[Block], dialect: Dialect, width: int, keep_gaps: bool
) -> Iterator[Text]:
    """Each block's rows, with `width` cells. `keep_gaps` keeps the rows of empty cells."""
    rest = Block(1, "")
    for block in blocks:
        whole = Block(rest.line, rest.text + block.text) if rest.text else block
        text, rest = _standardise(whole, dialect, width, keep_gaps, is_last=False)
        yield text
    if rest.text:
        yield _standardise(rest, dialect, width, keep_gaps, is_last=True)[0]


def _standardise(
    block: Block, dialect: Dialect, width: int, keep_gaps: bool, is_last: bool
) -> tuple[Text, Block]:
    """The whole rows, and the lines of one that is still in quotes at the block's end."""
    data, rest = block.text.encode(), Block(block.line, "")
    data += b"" if data.endswith(b"\n") else b"\n"
    if dialect.width > width:  # delimiters that end every line
        data = data.replace(dialect.delimiter.encode() * (dialect.width - width) + b"\n", b"\n")
    kept = _are_standard(data, dialect, width)
    if not kept.all():
        lines, rows, end = Lines(block, dialect, is_last), data.split(b"\n"), 0
        for at in (at for at in np.flatnonzero(~kept).tolist() if at >= end and lines.texts[at]):
            try:
                record, end = lines.read(at)
            except OpenQuote:
                if is_last or len(data) > MAX_LINE_CHARS // 8:
                    raise
                rest, kept[at:] = Block(block.line + at, "\n".join([*lines.texts[at:], ""])), False
                break
            cells, kept[at:end] = record.cells, False
            if any(cells) or (keep_gaps and len(cells) >= width):
                if len(cells) < width or any(cells[width:]):
                    cause = f"expected {width:,} cells, and found {len(cells):,}"
                    raise total_fault(record) or Fault(cause, record.line)
                kept[at], rows[at] = True, dialect.join(cells[:width]).encode()
        data = b"".join([rows[at] + b"\n" for at in np.flatnonzero(kept).tolist()])
    return (data, block.line + np.flatnonzero(kept)), rest


def _are_standard(data: bytes, dialect: Dialect, width: int) -> np.ndarray:
    """Which lines have some text, `width` cells, and quotes only around whole cells."""
    d, q, _ = dialect
    edge, inside = rf"[^\n{re.escape(d)}]", rf"[^\n{q}]*+"
    blank = rf"\n(?=[ \t{q}{re.escape(d)}]*+\n)"
    data = re.sub(blank.encode(), b"\n\0", b"\n" + data)  # no text holds a NUL
    if q.encode() in data:
        cell = rf"{q}(?<!{edge}{q}){inside}(?:{q}{q}{inside})*+{q}(?!{edge})"
        data = re.sub(cell.encode(), b"x", data)
    if d == " ":  # spaces that pad
        data = re.sub(rb" (?:(?<=[\n ] )|(?=\n))", b"\0", data)
    marks = data.translate(None, bytes({*range(256)} - {*f"{d}{q}\n\0".encode()}))
    return np.array(marks.split(b"\n")[1:-1], object) == d.encode() * (width - 1)
