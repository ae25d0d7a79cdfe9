"""The rows of a delimited file that aren't data: titles, the header, and totals."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from rbsrisea.streams.files._cells import GAP, NUMBER
from rbsrisea.streams.files._input import Fault, shown
from rbsrisea.streams.files._options import Options
from rbsrisea.streams.files._records import Record

HEAD_ROWS = 500
MAX_COLUMNS = 100_000
ROW_NAMES = "row.names"
_TOTAL = re.compile(
    r"(grand |sub-? ?)?(totals?|totale?|totaal|sum|summe|gesamt|average|mean)( \w+)?:?|合計|合计",
    re.IGNORECASE,
)


def split_header(rows: Iterator[Record], options: Options, quoted: bool) -> tuple[list[str], int]:
    """The column names, and the line of the last title or header. Unnamed columns are x0, x1, …

    `quoted` says that the rows start with a quote.
    """
    if not (records := list(itertools.islice(rows, HEAD_ROWS))):
        raise Fault("the file is empty")
    width = Counter(len(record.cells) for record in records[:100]).most_common(1)[0][0]
    start = next((at for at, record in enumerate(records) if not _is_title(record, width)), 0)
    first = list(records[start].cells)
    has_header = options.header
    if has_header is None:
        has_header = _is_header(first, records[start + 1 : start + 100], options)
    if not has_header:  # only a header shows that what is above it isn't data
        start = next(at for at, r in enumerate(records) if at == start or not _is_comment(r, width))
    if has_header and _have_row_names(records[start + 1 :], len(first), quoted):
        first.insert(0, ROW_NAMES)
    above = records[start].line - (not has_header)
    if len(first) > MAX_COLUMNS:
        raise Fault(f"a row has {len(first):,} cells; the limit is {MAX_COLUMNS:,}", above or 1)
    if not first[-1]:  # delimiters that end every line
        below = (row.cells for row in itertools.chain(records[start:], rows))
        del first[1 + max(at for cells in (first, *below) for at, c in enumerate(cells) if c) :]
    return [name if name and has_header else f"x{at}" for at, name in enumerate(first)], above


def total_fault(row: Record) -> Fault | None:
    """The fault to raise if a row is headed by a word such as "Total"."""
    word = next(filter(None, row.cells), "")
    if not _TOTAL.fullmatch(word):
        return None
    return Fault(f"the row {shown(word)} sums up other rows, and isn't one; delete it", row.line)


def _is_comment(record: Record, width: int) -> bool:
    return len(record.cells) != width and "".join(record.cells).startswith("#")


def _is_title(record: Record, width: int) -> bool:
    filled = [cell for cell in record.cells if cell]
    few = len(filled) < width and len(filled) <= max(1, min(2, width // 2))
    return _is_comment(record, width) or (few and not re.match(NUMBER, filled[0]))


def _is_header(cells: list[str], below: list[Record], options: Options) -> bool:
    """A first row with numbers is data, unless an option names a cell or they look like names."""
    named = {name.casefold() for name in (options.target or "", *options.drop) if name}
    named |= {name.casefold() for name in options.types if not re.match(NUMBER, name)}
    numbers = [cell for cell in cells if re.match(NUMBER, cell)]
    if not numbers or any(cell.casefold() in named for cell in cells):
        return True
    if len(numbers) > 1 and numbers == [str(at) for at in range(len(numbers))]:
        return True
    words = {cell for cell in cells if not re.match(GAP, cell)} - {*numbers, *options.missing}
    columns = zip(cells, *(row.cells for row in below), strict=False) if below else ()
    return len({*filter(str.isdigit, numbers)}) == len(numbers) and any(
        top in words and all(re.match(NUMBER, cell) for cell in rest) for top, *rest in columns
    )


def _have_row_names(rows: list[Record], n_names: int, quoted: bool) -> bool:
    """R's write.table starts each row with a name of its own, and gives that column no name."""
    names = [row.cells[0] for row in rows]
    if any(len(row.cells) != n_names + 1 for row in rows) or len(set(names)) < len(names):
        return False
    if not any(row.cells[-1] for row in rows):
        return False
    if quoted:
        return True
    if any(cell.endswith("\\") for cell in rows[0].cells):  # it escapes a delimiter
        return False
    if all(re.fullmatch("[0-9]{1,18}", name) for name in names):
        return len(rows) > 1 and all(int(a) < int(b) for a, b in itertools.pairwise(names))
    return len(rows) > 1 and not any(re.match(NUMBER, name) for name in names)
