"""Choosing the reader for an input."""

import contextlib
import dataclasses
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, Protocol

from rbsrisea.streams.files import _packing
from rbsrisea.streams.files._arff import ArffReader
from rbsrisea.streams.files._csv import CsvReader
from rbsrisea.streams.files._input import Block, Fault, Input
from rbsrisea.streams.files._jsonl import JsonlReader
from rbsrisea.streams.files._libsvm import LibsvmReader
from rbsrisea.streams.files._options import Options, Selection
lazy from rbsrisea.streams.files._parquet import ParquetReader

_TEXT_READERS: dict[str, Any] = {
    "csv": CsvReader,
    "tsv": CsvReader,
    "jsonl": JsonlReader,
    "arff": ArffReader,
    "keel": ArffReader,
    "libsvm": LibsvmReader,
}
FORMATS = (*_TEXT_READERS, "parquet")
_OTHER_SUFFIXES = {
    "tab": "tsv",
    "ndjson": "jsonl",
    "json": "jsonl",
    "pq": "parquet",
    "svm": "libsvm",
}
_OPENINGS = {
    "arff": r"(?i)@(relation|attribute)\s",
    "jsonl": r"\{|\[\s*(\{|$)",
    "libsvm": r"[-+]?[\d.]+\s+(qid|\d+):\S+(\s|$)",
}


class Reader(Protocol):
    """Yields tables or lists of dicts, with the target in them and no dropped column.

    A sparse format's reader also has `zeros`: each declared feature's value where a row omits it.
    """

    selection: Selection

    def __iter__(self) -> Iterator[Any]: ...


def format_of(path: str) -> str | None:
    """The format that a file's suffix names, under those of compression."""
    name = PurePath(path.lower())
    while name.suffix in _packing.SUFFIXES:
        name = PurePath(name.stem)
    suffix = name.suffix[1:]
    return suffix if suffix in FORMATS else _OTHER_SUFFIXES.get(suffix)


def open_reader(path: str, options: Options, stack: contextlib.ExitStack) -> tuple[Reader, Any]:
    """The reader, and the thing whose `progress` says how much of the input is read."""
    source = None if path != "-" and os.path.isdir(path) else Input(path, stack)
    name = options.format or format_of(source.name if source else path)
    if source is None or name == "parquet" or (name is None and source.starts_with(b"PAR1")):
        reader = ParquetReader(source or path, options, stack)
        return reader, reader
    blocks = source.blocks(options.encoding)
    if not (first := next((block for block in blocks if block.text.strip()), None)):
        raise Fault("the file is empty")
    name = name or _recognise(first)
    options = dataclasses.replace(options, format=name)
    return _TEXT_READERS[name](itertools.chain([first], blocks), options), source


def _recognise(block: Block) -> str:
    opening = next((line for _, line in block.lines() if line[0] not in "%#"), "")
    return next((name for name, start in _OPENINGS.items() if re.match(start, opening)), "csv")
