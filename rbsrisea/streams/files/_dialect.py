"""Which delimiter and quote a file has, told from its first lines."""

import re
from collections import Counter
from typing import NamedTuple

_MARKS = "\t;|,"
SAMPLE_LINES = 100
# Tabs that pad another delimiter, and commas that may be part of a number.
_WEAK = re.compile(r"(?<=[,;|])\t|(?<=\d),(?=\d)")


class Dialect(NamedTuple):
    delimiter: str
    quote: str
    width: int  # the number of cells that most lines seem to have

    def join(self, cells: list[str]) -> str:
        q = self.quote
        return self.delimiter.join([q + cell.replace(q, 2 * q) + q for cell in cells])

    def unquote(self, cell: str) -> str:
        inner = cell[1:-1].replace(2 * self.quote, self.quote)
        return inner.strip() if self.join([inner]) == cell else cell


def detect(text: str, delimiter: str | None, tsv: bool) -> Dialect:
    sample = "\n".join(text.lstrip().split("\n", 5 * SAMPLE_LINES)[: 5 * SAMPLE_LINES])
    masked = re.sub("|".join(_quoted(quote, _MARKS + " ") for quote in "\"'"), "x", sample)
    lines = [line for line in masked.split("\n") if line.strip()][:SAMPLE_LINES]
    delimiter = delimiter or ("\t" if tsv and "\t" in sample else _delimiter(lines, tsv))
    single = delimiter != "\t" and re.search(_quoted("'", delimiter), sample)
    quote = "'" if single and not re.search(_quoted('"', delimiter), text) else '"'
    return Dialect(delimiter, quote, _usual_count(delimiter, lines)[0] + 1)


def _quoted(q: str, marks: str) -> str:
    """The pattern of a cell in the quotes `q`."""
    inside = rf"[^\n{re.escape(marks)}]"
    return rf"(?<!{inside}) {{0,80}}{q}(?:[^{q}\\]++|{q}{q}|\\.)*+{q} *?(?!{inside})"


def _delimiter(lines: list[str], tsv: bool) -> str:
    """The mark that gives the most lines one width. Without one, spaces may separate the cells."""
    strong = Counter(_WEAK.sub("", "\n".join(lines)))
    agreeing = {mark: _usual_count(mark, lines)[1] for mark in _MARKS}
    best = max(
        _MARKS, key=lambda m: (agreeing[m], m == "\t" and strong[m] > 0, strong[m], m == ",")
    )
    if 2 * agreeing[best] >= len(lines):
        return best
    return "\t" if tsv else " " if " " in lines[0].strip() and not agreeing[best] else ","


def _usual_count(mark: str, lines: list[str]) -> tuple[int, int]:
    """How often the mark stands in a line that has it, and how many lines agree."""
    counts = Counter(line.count(mark) for line in lines if mark in line)
    return counts.most_common(1)[0] if counts else (0, 0)
