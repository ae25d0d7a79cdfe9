"""The sparse format of LIBSVM and SVMlight."""

import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from sklearn.datasets import load_svmlight_file

from rbsrisea.streams.files._input import Block, Fault, shown
from rbsrisea.streams.files._options import Options, find

TARGET = "label"


class LibsvmReader:
    """Gives lists of dicts, keyed by the features' indices as text."""

    def __init__(self, blocks: Iterator[Block], options: Options) -> None:
        self._blocks = blocks
        self.zeros: dict[str, Any] = {}  # the format declares no columns
        told = {name for name, kind in options.types.items() if kind == "category"}
        self._as_text = {name.lower() for name in options.categories} | told
        indices = {name for name in (*options.drop, *options.categories) if name.isdigit()}
        for name in {*options.drop, options.target or TARGET} - indices if options.labelled else ():
            find(name, [TARGET])
        self.selection = options.select(["any index", *indices, TARGET])
        unwanted = set() if options.labelled else {TARGET} - self._as_text
        self._left_out = self.selection.dropped | unwanted

    def __iter__(self) -> Iterator[list[dict[str, Any]]]:
        for block in self._blocks:
            try:
                rows = _parse(block.text)
            except ValueError, OverflowError:
                raise _locate(block) from None
            for row, name in itertools.product(rows, self._left_out):
                row.pop(name, None)
            for row in rows if self._as_text else ():
                for name in row.keys() & self._as_text:
                    row[name] = repr(row[name]).removesuffix(".0")
            yield rows


def _parse(text: str) -> list[dict[str, Any]]:
    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    if np.isinf(X.data).any():
        raise ValueError("a value is infinite")
    names, values = list(map(str, X.indices.tolist())), X.data.tolist()
    return [
        dict(zip(names[start:stop], values[start:stop], strict=True)) | {TARGET: label}
        for (start, stop), label in zip(itertools.pairwise(X.indptr), y.tolist(), strict=True)
    ]


def _locate(block: Block) -> Fault:
    for number, line in block.lines():
        try:
            _parse(line)
        except (ValueError, OverflowError) as error:
            return Fault(f"{shown(line)} is not a label and index:value pairs ({error})", number)
    return Fault("not a libsvm file")
