"""Which of Arrow's quoting rules each row follows.

Arrow doesn't check quotes, so a stray one would swallow the rows after it in silence.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rbsrisea.streams.files._dialect import Dialect
from rbsrisea.streams.files._input import MAX_LINE_CHARS, Block, Fault, shown

_END = "\0"  # of the file; no text holds it


class Alike(NamedTuple):
    """Rows whose own quotes are all "doubled", "escaped" by a backslash, or plain "text"."""

    quoting: str
    text: str
    lines: np.ndarray


class Quotes:
    def __init__(self, dialect: Dialect) -> None:
        d, q = re.escape(dialect.delimiter), dialect.quote
        self._quote, is_tsv = q, dialect.delimiter == "\t"
        breaks = r"\n\t" if is_tsv else r"\n"
        inner = rf"(?<=[^\n{d}]){q}"  # a quote that doesn't start its cell is text
        bare, closed = rf"[^{q}\n]++|{inner}", rf"{q} *(?=[\n{d}])"
        # In a TSV, a line with all its tabs is a row, unless the next line continues its cell.
        full = rf"(?:[^\t\n]*+\t){{{dialect.width - 1}}}[^\t\n]*+\n"
        tabbed = rf"(?={full}\n*(?:{full}|{_END}))" if is_tsv else "(?!)"

        def opened(escape: str, without: str = "") -> str:
            pair = rf"\\[^{without}{_END}]" if escape else 2 * q
            return rf"{q}(?:[^{q}{escape}{without}]++|{pair})*+"

        def row(escape: str) -> str:
            short, any_cell = opened(escape, breaks) + closed, opened(escape) + closed
            return rf"(?:{bare}|{short})*+\n|(?!{tabbed})(?:{bare}|{any_cell})*+\n"

        stray = rf"{q}[^{q}\n{d}]*+{q}[^\n{d}]*+"  # as in: "Heroes" live
        rules = {"doubled": row(""), "escaped": row(r"\\")}
        rules["text"] = rf"{tabbed}.*\n|(?:{bare}|{stray})*+\n"
        self._row = re.compile("|".join(f"(?P<{name}>{rule})" for name, rule in rules.items()))
        self._row_per_line = re.compile(rf"(?:[^{q}]++|{inner}|{opened('', breaks)}{closed})*+")
        self._open = re.compile(rf"(?:{bare}|{opened('')}{closed})*+{opened('')}\Z")
        self._padded = re.compile(" " if d == r"\ " else rf" {q}(?<![^ \n{d}] {q})")
        self._padding = re.compile(rf"(?<![^\n{d}])(?: *({opened('')}{q}?)| +)")

    def sort(self, blocks: Iterable[Block]) -> Iterator[list[Alike]]:
        """Each block's rows, by their quoting. A row that may go on waits for the next block."""
        rest = Block(1, "")
        for block in blocks:
            text = rest.text + block.text.removesuffix("\n") + "\n"
            if self._padded.search(text):  # Arrow takes a quote after a space for text
                text = self._padding.sub(r"\1", text)
            found, rest = self._sort(Block(rest.line if rest.text else block.line, text))
            may_go_on = self._open.match(rest.text) or "\n" not in rest.text.rstrip("\n")
            if not may_go_on or len(rest.text) > MAX_LINE_CHARS // 8:
                raise self._fault(rest)
            yield found
        found, rest = self._sort(Block(rest.line, rest.text + _END))
        if rest.text != _END:
            raise self._fault(rest)
        yield found

    def _sort(self, block: Block) -> tuple[list[Alike], Block]:
        """The rows up to the first that follows no rule, and the rest."""
        (line, text), at = block, 0
        if text[-1] != _END and (self._quote not in text or self._row_per_line.fullmatch(text)):
            ends = np.flatnonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n"))
            lines = line + np.flatnonzero(np.diff(ends, prepend=-1) > 1)  # that aren't empty
            return [Alike("doubled", text, lines)], Block(line, "")
        rows: dict[str, dict[int, str]] = defaultdict(dict)
        while row := self._row.match(text, at):
            if row[0] != "\n":
                rows[str(row.lastgroup)][line] = row[0]
            line, at = line + row[0].count("\n"), row.end()
        found = [Alike(how, "".join(own.values()), np.array([*own])) for how, own in rows.items()]
        return found, Block(line, text[at:])

    def _fault(self, rest: Block) -> Fault:
        if self._open.match(rest.text):
            return Fault("a quote is never closed", rest.line)
        row = shown(rest.text.partition("\n")[0])
        return Fault(
            f"the quotes in {row} don't close where their cells end; put a cell that holds "
            "a quote in quotes, and write its own quote twice",
            rest.line,
        )
