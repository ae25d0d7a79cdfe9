"""From columns of text to numbers, flags, times and categories."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rbsrisea.streams.files import _times
from rbsrisea.streams.files._input import Fault, shown
from rbsrisea.streams.files._options import Options

STRAYS = 0.1  # a column with a larger share of values that don't fit holds categories
# These are missing too, except among categories: NA in its spellings, dashes, spreadsheet errors.
GAP = r"^(?i:#?n[./]?a\.?|<na>|[-+]?nan|nat|null|none|nil|\\N|[-–—.?#]+|#[a-z/0]+[!?])$"
SAMPLE = 2_000
NUMERIC = (pa.int64(), pa.float64())
_DECIMAL = {
    ".": r"^[-+]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$",
    ",": r"^[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$",
}
NUMBER = "|".join(_DECIMAL.values())
_FLAG = r"^(?i:true|false)$"


class Column:
    """A column of text. Its first values settle its kind, which later ones must fit.

    They also settle the decimal mark, unless it is given.
    Where `types` gives the kind, the values that don't fit are counted and become missing.
    """

    def __init__(self, name: str, options: Options, decimal: str | None = None) -> None:
        self.name, self._options, self._decimal = name, options, decimal or options.decimal
        self.type: pa.DataType = pa.null()
        self.told = options.type_of(name)
        self._kind = "text"
        self._parse: Callable[[Any], Any] | None = None  # gives nulls for what doesn't fit

    def as_text(self) -> Column:
        return self._settle("text", pa.string(), lambda cells: cells)

    def as_number(self) -> Column:
        return self._settle("a number", pa.int64(), self._parse_numbers)

    def as_time(self, pattern: str) -> Column:
        kinds = {_times.ISO: "an ISO 8601 date", _times.OF_DAY: _times.OF_DAY}
        type_ = pa.time64("us") if pattern == _times.OF_DAY else _times.TIME
        parse = partial(self._parse_times, pattern)
        return self._settle(kinds.get(pattern, f"a date like {pattern}"), type_, parse)

    def convert(self, cells: Any, lines: Any = None) -> Any:
        """Convert text or numbers, with nulls for missing cells. `lines` are theirs in the file."""
        self._decimal = self._decimal or decimal_mark([cells], ";")
        try:
            return self._convert(cells, lines)
        except Fault:
            if not self._options.is_spare(self.name):
                raise
            self.as_text()
            return cells.cast(pa.string())

    def _convert(self, cells: Any, lines: Any) -> Any:
        if cells.type == self.type and (self.type != pa.float64() or _are_finite(cells)):
            return cells
        gaps = pc.is_nan(cells) if cells.type in NUMERIC else pc.match_substring_regex(cells, GAP)
        filled = pc.if_else(gaps, None, cells)
        if self._parse is None and filled.null_count < len(filled):
            self._detect(filled.drop_null())
        if self.type == pa.string():
            return cells
        values = self._parse(filled) if self._parse else pa.nulls(len(cells))
        if n_unfit := values.null_count - filled.null_count:
            if not self.told:
                at = pc.index(pc.and_(pc.is_null(values), pc.is_valid(filled)), True).as_py()
                raise self._misfit(str(cells[at].as_py()), None if lines is None else lines[at])
            self._options.count_unfit(self.name, n_unfit)
        return values

    def _misfit(self, cell: str, line: int | None) -> Fault:
        infinite = self._kind == "a number" and _fits(_floats, pa.array([cell]))
        kind = "a finite number" if infinite and self._decimal == "." else self._kind
        dated = "set date_format, " if self.type in (_times.TIME, _times.ZONED) else ""
        return Fault(
            f"{shown(cell)} in column {shown(self.name)} is not {kind}, as its other values are; "
            f"correct it, {dated}name it in missing, or name the column in categories or drop",
            line,
        )

    def _settle(self, kind: str, type_: pa.DataType, parse: Callable[[Any], Any]) -> Column:
        self._kind, self.type, self._parse = kind, type_, parse
        return self

    def _detect(self, cells: Any) -> None:
        if self._has_date_format(cells if self.told else cells[:5]):
            return
        form = _commonest_form(cells, self.told) if self.told else _usual_form(cells)
        if form == NUMBER:
            self.as_number()
        elif form == _FLAG:
            self._settle("true or false", pa.bool_(), _flags)
        elif form == _times.DATE:
            self._as_dates(_matching(cells, form))
        elif form == _times.CLOCK:
            self.as_time(_times.OF_DAY)
        elif not self.told:
            self.as_text()

    def _has_date_format(self, cells: Any) -> bool:
        pattern = self._options.date_format
        strays = 0 if _fits(_floats, cells) else len(cells) // 2  # numbers may fit by chance
        if pattern and _times.parse(cells, pattern).null_count <= strays:
            self.as_time(pattern)
        return self._parse is not None

    def _as_dates(self, dates: Any) -> None:
        fitting = _times.patterns_of(dates)
        if len(fitting) == 1:
            self.as_time(fitting[0])
        elif not fitting and not self.told and _mostly(dates, _times.SHORT_DATE):
            self.as_text()  # codes such as 20-45-77
        else:
            raise Fault(
                f"the dates in column {shown(self.name)}, such as {shown(dates[0].as_py())}, "
                + (f"could be {' or '.join(fitting)}" if fitting else "follow no one known pattern")
                + "; set date_format, or name the column in categories or drop"
            )

    def _parse_times(self, pattern: str, cells: Any) -> Any:
        if self.type == _times.ZONED or _times.have_offsets(cells, pattern):
            self.type = _times.ZONED
            return _times.parse_zoned(cells, pattern)
        return _times.parse(cells, pattern)

    def _parse_numbers(self, cells: Any) -> Any:
        if cells.type not in NUMERIC and (self._decimal == "," or not _fits(_floats, cells)):
            cells = _respell_numbers(cells, self._decimal or ".")
        if self.type == pa.int64() and cells.type != pa.float64() and _fits(_integers, cells):
            return _integers(cells)
        self.type, numbers = pa.float64(), _floats(cells)
        return pc.if_else(pc.is_finite(numbers), numbers, None)


def without(cells: Any, words: Sequence[str]) -> Any:
    """Make the cells that hold one of `words` null."""
    return pc.if_else(pc.is_in(cells, pa.array(words, pa.string())), None, cells)


def decimal_mark(columns: Sequence[Any], delimiter: str) -> str:
    """Tell from a file's first cells whether its decimals follow a point or a comma."""
    if not any(pc.any(pc.match_substring(cells, ",")).as_py() for cells in columns):
        return "."
    marked = (_matching(cells, "[.,]") for cells in columns)
    samples = (_strip_units(cells[:SAMPLE]) for cells in marked if len(cells))
    cells = pa.chunked_array([cells for cells in samples if _mostly(cells, NUMBER)], pa.string())
    if not pc.any(pc.match_substring(cells, ",")).as_py():
        return "."
    point, comma = (pc.match_substring_regex(cells, _DECIMAL[mark]) for mark in ".,")
    only_point, only_comma = (
        pc.sum(pc.and_not(one, other)).as_py() for one, other in ((point, comma), (comma, point))
    )
    if not only_point and not only_comma and delimiter != ",":
        example = cells.filter(pc.match_substring(cells, ","))[0].as_py()
        raise Fault(f"the comma in {shown(example)} could mark decimals or thousands; set decimal")
    return "," if only_comma > only_point else "."


def _usual_form(cells: Any) -> str | None:
    """The form that nearly all cells have, or None for categories."""
    if _mostly(cells[:50], r"^\d{19,}$") and not _fits(_integers, cells):
        return None  # ids that floats would round
    if _fits(_floats, cells):
        return NUMBER
    form = next((f for f in (_times.DATE, _times.CLOCK, _FLAG) if _mostly(cells, f)), None)
    return form or (NUMBER if _are_measurements(_strip_units(cells[:SAMPLE])) else None)


def _commonest_form(cells: Any, kind: str) -> str | None:
    """How a kind from `types` is written. To a model, flags and times are numbers too."""
    forms = [NUMBER, _FLAG] * (kind == "number") + [_times.DATE, _times.CLOCK]
    counts = {f: len(_matching(_strip_units(cells) if f == NUMBER else cells, f)) for f in forms}
    return max(forms, key=counts.__getitem__) if any(counts.values()) else None


def _integers(cells: Any) -> Any:
    return cells.cast(pa.int64())


def _floats(cells: Any) -> Any:
    return cells.cast(pa.float64(), safe=False)


def _are_finite(numbers: Any) -> bool:
    return pc.all(pc.is_finite(numbers), min_count=0).as_py()


def _strip_units(cells: Any) -> Any:
    """Take off what spreadsheets put on numbers: units, spaces between thousands, odd minuses."""
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    cells = pc.replace_substring_regex(cells, r" ?[$€£¥%] ?", "")
    cells = pc.replace_substring_regex(cells, r"[ '’](\d{3})\b", r"\1")
    return pc.replace_substring_regex(cells, r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$", r"-\1\2")


def _respell_numbers(cells: Any, decimal: str) -> Any:
    cells = _strip_units(cells)
    cells = pc.if_else(pc.match_substring_regex(cells, _DECIMAL[decimal]), cells, None)
    cells = pc.replace_substring(cells, "," if decimal == "." else ".", "")
    return pc.replace_substring(cells, ",", ".")


def _flags(cells: Any) -> Any:
    flags = pc.match_substring_regex(cells, f"{_FLAG}|^[01]$")
    return pc.if_else(flags, cells, None).cast(pa.bool_())


def _are_measurements(cells: Any) -> bool:
    """Nearly all numbers, or many different ones among a few words such as "unknown"."""
    n_numbers = len(_matching(distinct := cells.unique(), NUMBER))
    return _mostly(cells, NUMBER) or (n_numbers >= 20 and len(distinct) - n_numbers <= 3)


def _matching(cells: Any, pattern: str) -> Any:
    return cells.filter(pc.match_substring_regex(cells, pattern))


def _mostly(cells: Any, pattern: str) -> bool:
    sample = cells[:SAMPLE]
    strays = len(sample) - pc.sum(pc.match_substring_regex(sample, pattern), min_count=0).as_py()
    return strays <= max(1, STRAYS * len(sample)) and 2 * strays < len(sample)


def _fits(parse: Callable[[Any], Any], cells: Any) -> bool:
    try:
        parse(cells[:20])  # Arrow is slow to fail, as it builds an error message for every cell
        parse(cells)
    except ValueError:
        return False
    return True
