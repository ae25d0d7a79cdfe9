"""JSON Lines, and arrays of JSON objects."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

import pyarrow as pa

from rbsrisea.streams.files._cells import Column
from rbsrisea.streams.files._input import Block, Fault, shown
from rbsrisea.streams.files._json import Line, objects
from rbsrisea.streams.files._options import Options
from rbsrisea.streams.files._times import to_python

# Decimals, amounts and dates. A whole number in quotes is taken for a code.
_QUANTITY = re.compile(r"\d[-/.,:]\d|\d[-/. ][A-Za-z]{3}[-/. ]\d|[$€£¥] ?\d|\d ?[$€£¥%]")
_KINDS: dict[type, str] = {
    int: "a number",
    float: "a number",
    bool: "a number",
    str: "text",
    datetime: "a date",
}
_KINDS[time] = "a time of day"
MAX_KEYS = 100_000  # whose kinds are kept, to hold later values to them


class JsonlReader:
    """Gives lists of dicts, as keys may come and go. Nested keys are joined with a dot."""

    def __init__(self, blocks: Iterator[Block], options: Options) -> None:
        self._options = options
        self._blocks = objects(blocks)
        self._first = next(self._blocks, [])
        if not self._first:
            raise Fault("the file has no rows")
        names = list(dict.fromkeys(name for _, row in self._first for name in row))
        dropped = {name.casefold() for name in options.drop}
        kept = [name for name in self._first[0][1] if name.casefold() not in dropped]
        self.selection = options.select(names, kept[-1] if kept else None)
        if options.target is None:
            self._check_target_is_last()
        self._kinds: dict[str, str] = {}
        self._columns: dict[str, Column] = {}

    def __iter__(self) -> Iterator[list[dict[str, Any]]]:
        for rows in itertools.chain([self._first], self._blocks):
            texts: dict[str, list[Line]] = {}
            for line, row in rows:
                for name in self._tidy(row):
                    texts.setdefault(name, []).append((line, row))
            for name, holders in texts.items():
                self._read_text(name, holders)
            yield [self._check(row, line) for line, row in rows]

    def _check_target_is_last(self) -> None:
        target, dropped, _ = self.selection
        for line, row in self._first:
            if target in row and next(key for key in reversed(row) if key not in dropped) != target:
                raise Fault("the rows end in different keys, so the target must be named", line)

    def _tidy(self, row: dict[str, Any]) -> Iterator[str]:
        """Drop keys, trim text and empty what is missing. Yields the keys that hold text."""
        for name in self.selection.dropped:
            row.pop(name, None)
        for name, value in row.items():
            told = self._options.type_of(name) if self._options.types else None
            as_text = told in ("category", "time") or name in self.selection.categories
            if as_text and not isinstance(value, str | None):
                row[name] = value = json.dumps(value)
            if type(value) is str:
                row[name] = (
                    None if (text := value.rstrip("\0").strip()) in self._options.missing else text
                )
                if row[name] is not None and self._kinds.get(name) != "text":
                    yield name

    def _read_text(self, name: str, holders: list[Line]) -> None:
        """Read the decimals and dates that JSON carries as strings, as a CSV column's are read."""
        if name == self.selection.target or name in self.selection.categories:
            return
        if (told := self._options.type_of(name)) == "category":
            return
        texts = [row[name] for _, row in holders]
        if name not in self._columns:
            if not told and (len(self._columns) >= MAX_KEYS or not self._holds_quantities(texts)):
                return
            self._columns[name] = Column(name, self._options)
        values = self._columns[name].convert(pa.array(texts), [line for line, _ in holders])
        for (_, row), value in zip(holders, to_python(values), strict=True):
            row[name] = value

    def _holds_quantities(self, texts: list[str]) -> bool:
        if pattern := self._options.date_format:
            with contextlib.suppress(ValueError, re.error):
                return bool(datetime.strptime(texts[0], pattern))
        return any(map(_QUANTITY.search, texts))

    def _check(self, row: dict[str, Any], line: int) -> dict[str, Any]:
        for name, value in row.items():
            if type(value) is float and not math.isfinite(value):
                if math.isinf(value):
                    raise Fault(f"{shown(name)} is not a finite number", line)
                row[name] = value = None
            if type(value) is int and abs(value) > 1e308:
                raise Fault(f"{shown(name)} is not a finite number", line)
            if value is not None and self._kinds.get(name, "") != _KINDS.get(type(value)):
                self._settle(name, value, line)
        return row

    def _settle(self, name: str, value: Any, line: int) -> None:
        if type(value) not in _KINDS:
            raise Fault(f"{shown(name)} holds a list, which is not a feature; drop it", line)
        if self._options.type_of(name) or self._options.is_spare(name):
            return
        if name in self._kinds:
            raise Fault(
                f"{shown(value)} under {shown(name)} is not {self._kinds[name]}, as its earlier "
                "values are; correct it, or name the key in categories or drop",
                line,
            )
        if len(self._kinds) < MAX_KEYS:
            self._kinds[name] = _KINDS[type(value)]
