"""JSON Lines: an object on each line."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from rbsrisea.streams._input import Block, Fault, shown
from rbsrisea.streams._options import Options

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_KINDS = {int: "a number", float: "a number", bool: "a number", str: "text", datetime: "a date"}
MAX_KEYS = 100_000  # whose kinds are kept, to hold later values to them


class JsonlReader:
    """Gives lists of dicts, as keys may come and go. Nested keys are joined with a dot."""

    def __init__(self, blocks: Iterator[Block], options: Options) -> None:
        self._options = options
        self._blocks = ([(n, _parse(text, n)) for n, text in block.lines()] for block in blocks)
        self._first = next(self._blocks)
        if not self._first:
            raise Fault("the file is empty")
        names = list(dict.fromkeys(name for _, row in self._first for name in row))
        dropped = {name.casefold() for name in options.drop}
        kept = [name for name in self._first[0][1] if name.casefold() not in dropped]
        self.selection = options.select(names, kept[-1] if kept else None)
        if options.target is None:
            self._check_target_is_last()
        self._kinds: dict[str, str] = {}

    def __iter__(self) -> Iterator[list[dict[str, Any]]]:
        for rows in itertools.chain([self._first], self._blocks):
            yield [self._check(row, line) for line, row in rows]

    def _check_target_is_last(self) -> None:
        target, dropped, _ = self.selection
        for line, row in self._first:
            if target in row and next(key for key in reversed(row) if key not in dropped) != target:
                raise Fault("the rows end in different keys, so the target must be named", line)

    def _check(self, row: dict[str, Any], line: int) -> dict[str, Any]:
        for name in self.selection.dropped:
            row.pop(name, None)
        for name in self.selection.categories & row.keys():
            if not isinstance(row[name], str | None):
                row[name] = json.dumps(row[name])
        for name, value in row.items():
            if type(value) is str:
                row[name] = value = self._from_text(name, value)
            elif type(value) is float and not math.isfinite(value):
                if math.isinf(value):
                    raise Fault(f"{shown(name)} is not a finite number", line)
                row[name] = value = None
            if value is not None and self._kinds.get(name, "") != _KINDS.get(type(value)):
                self._settle(name, value, line)
        return row

    def _from_text(self, name: str, text: str) -> Any:
        if text in self._options.missing:
            return None
        may_be_date = self._kinds.get(name) != "text" and name not in self.selection.categories
        if may_be_date and (self._options.date_format or _ISO_DATE.match(text)):
            with contextlib.suppress(ValueError):
                pattern = self._options.date_format
                time = datetime.strptime(text, pattern) if pattern else datetime.fromisoformat(text)
                return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
        return text

    def _settle(self, name: str, value: Any, line: int) -> None:
        if type(value) not in _KINDS:
            raise Fault(f"{shown(name)} holds a list, which is not a feature; drop it", line)
        if name in self._kinds:
            raise Fault(
                f"{shown(value)} under {shown(name)} is not {self._kinds[name]}, as its earlier "
                "values are; correct it, or name the key in categories or drop",
                line,
            )
        if len(self._kinds) < MAX_KEYS:
            self._kinds[name] = _KINDS[type(value)]


def _parse(text: str, line: int) -> dict[str, Any]:
    if not text.startswith("{"):
        raise Fault(f"each line must be one JSON object, not {shown(text)}", line)
    try:
        row = json.loads(text)
        return dict(_flatten(row, "")) if text.count("{") > 1 else row
    except (ValueError, RecursionError) as error:
        raise Fault(f"not a line of JSON ({getattr(error, 'msg', error)})", line) from None


def _flatten(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
