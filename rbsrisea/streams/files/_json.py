"""JSON objects, one on each line or all in one array, as flat rows with their line numbers."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from rbsrisea.streams.files._input import MAX_LINE_CHARS, Block, Fault, shown

Line = tuple[int, dict[str, Any]]
_ROWS = 10_000  # that an array gives at a time, though it is all on one line
_TOKEN = re.compile(r"\S")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# What may follow each part of an array of objects.
_FOLLOWERS = {"": "[", "[": "{]", "{": ",]", ",": "{", "]": ""}


def objects(blocks: Iterator[Block]) -> Iterator[list[Line]]:
    first = next(blocks)
    blocks = itertools.chain([first], blocks)
    if first.text.lstrip().startswith("["):
        return filter(None, _array(blocks))
    return ([(n, _parse(text, n)) for n, text in block.lines()] for block in blocks)


def _parse(text: str, line: int) -> dict[str, Any]:
    if not text.startswith("{"):
        raise Fault(f"each line must be one JSON object, not {shown(text)}", line)
    try:
        return _flat(json.loads(text), text)
    except (ValueError, RecursionError) as error:
        raise Fault(f"not a line of JSON ({getattr(error, 'msg', error)})", line) from None


def _array(blocks: Iterator[Block]) -> Iterator[list[Line]]:
    decode, last, held, line = json.JSONDecoder().raw_decode, "", "", 1
    for block in blocks:
        text, at, rows = held + block.text, 0, []
        line = line if held else block.line
        while token := _TOKEN.search(text, at):
            line, at = line + text.count("\n", at, token.start()), token.start()
            if token[0] not in _FOLLOWERS[last]:
                raise Fault(f"not an array of JSON objects, at {shown(text[at : at + 30])}", line)
            end = at + 1
            if token[0] == "{":
                try:
                    row, end = decode(text, at)
                    rows.append((line, _flat(row, text[at:end])))
                except (ValueError, RecursionError) as error:
                    if getattr(error, "pos", 0) == len(text) and len(text) - at < MAX_LINE_CHARS:
                        break  # the object goes on in the next block
                    raise Fault(f"not JSON ({getattr(error, 'msg', error)})", line) from None
            line, at, last = line + text.count("\n", at, end), end, token[0]
            if len(rows) == _ROWS:
                yield rows
                rows = []
        held = text[at:] if token else ""
        yield rows
    if last != "]":
        raise Fault("the array is never closed; is the file cut short?", line)


def _flat(row: dict[str, Any], text: str) -> dict[str, Any]:
    if _SURROGATE.search(text):
        json.dumps(row, ensure_ascii=False).encode()  # refuses a lone surrogate
    return dict(_flatten(row, "")) if text.count("{") > 1 else row


def _flatten(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
