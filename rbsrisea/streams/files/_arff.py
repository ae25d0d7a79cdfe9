"""ARFF as Weka and MOA write it, and KEEL's variant of it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from rbsrisea.streams.files._cells import Column
from rbsrisea.streams.files._input import Block, Fault, shown
from rbsrisea.streams.files._java_dates import JavaDate
from rbsrisea.streams.files._options import Options, Selection, find
from rbsrisea.streams.files._times import to_python

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"""(?:^|[,\t])\s*({_QUOTED}|[^,\t'"][^,\t]*|) *(?=[,\t]|$)""")
_PAIR = re.compile(rf"(?<![^,])\s*+([0-9]{{1,18}})\s++({_QUOTED}|[^,]*+)\s*+(?:,|$)")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
_WEIGHT = re.compile(r",\s*\{\s*([\d.eE+-]+)\s*\}$")
_MISSING = ("?", "<null>", "")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}

Line = tuple[int, str]


class Attribute:
    """A declared column."""

    def __init__(self, text: str, options: Options) -> None:
        if not (match := _ATTRIBUTE.match(text)):
            raise Fault("an @attribute needs a name and a type")
        self.name, kind = _unquote(match[1]), match[2]
        self.column = Column(self.name, options, ".")
        self.values: set[str | None] | None = None
        self._date: JavaDate | None = None
        self.omitted: str | None = None  # what a sparse row means by leaving it out, unless 0
        if kind.startswith("{") and kind.endswith("}"):
            declared = [cell for cell in _cells(kind[1:-1]) if cell is not None]
            self.values = {None, *declared}
            self.omitted = declared[0] if declared and declared[0] != "0" else None
            self.column.as_number() if set(declared) == {"0", "1"} else self.column.as_text()
        elif re.match("numeric|real|integer", kind, re.IGNORECASE):
            self.column.as_number()
        elif kind.lower() == "string":
            self.column.as_text()
        elif kind.lower().startswith("date"):
            self._date = JavaDate(_unquote(kind[4:].strip()))
            self.column.as_time(self._date.pattern)
        else:
            raise Fault(f"the type {shown(kind)} of {shown(self.name)} is not supported")

    def lists_integers(self) -> bool:
        declared = [value for value in self.values or () if value is not None]
        return bool(declared) and all(re.fullmatch(r"-?(0|[1-9]\d*)", value) for value in declared)

    def convert(self, cells: Any, lines: list[int]) -> Any:
        if self.values is not None and not self.values.issuperset(cells):
            at = next(at for at, cell in enumerate(cells) if cell not in self.values)
            raise Fault(
                f"{shown(cells[at])} is not a declared value of {shown(self.name)}", lines[at]
            )
        if self._date and self.column.type != pa.string():
            cells = [cell and self._date.respell(cell) for cell in cells]
        return self.column.convert(pa.array(cells, pa.string()), lines)


class ArffReader:
    """Gives tables, or lists of dicts if the first row is sparse."""

    def __init__(self, blocks: Iterator[Block], options: Options) -> None:
        self._attributes: list[Attribute] = []
        self._inputs: list[str] = []
        self._outputs: list[str] = []
        self._blocks = (_statements(block) for block in blocks)
        self._first = self._read_header(options)
        _number_namesakes(self._attributes)
        names = [attribute.name for attribute in self._attributes]
        self.selection = selection = self._select(names, options)
        self._kept = {
            at: a for at, a in enumerate(self._attributes) if a.name not in selection.dropped
        }
        for attribute in self._kept.values():
            if attribute.name in selection.categories:
                attribute.column.as_text()
            elif attribute.column.told and attribute.column.type == pa.string():
                attribute.column = Column(attribute.name, options, ".")
            elif attribute.name == selection.target and attribute.lists_integers():
                attribute.column.as_number()  # the labels that the same rows give as CSV
        self.zeros = {
            a.name: "0" if a.column.type == pa.string() else 0
            for a in self._kept.values()
            if a.name != selection.target
        }

    def __iter__(self) -> Iterator[Any]:
        parse = None
        for lines in filter(None, itertools.chain([self._first], self._blocks)):
            parse = parse or (self._dicts if lines[0][1].startswith("{") else self._table)
            yield parse(lines)

    def _select(self, names: list[str], options: Options) -> Selection:
        """KEEL's features are its @inputs, or else all but its @outputs."""
        outputs = [find(name, names) for name in self._outputs]
        inputs = {find(name, names) for name in self._inputs}
        unused = [name for name in names if name not in inputs] if inputs else []
        selection = options.select(names, next(iter(outputs or unused[-1:]), None))
        left_out = {*unused, *(outputs if options.target is None else ())}
        left_out -= {selection.target, *selection.categories}
        return selection._replace(dropped=selection.dropped | left_out)

    def _read_header(self, options: Options) -> list[Line]:
        """Read up to @data, and return the lines that follow in its block."""
        for lines in self._blocks:
            for at, (number, text) in enumerate(lines):
                word = text.split()[0].lower()
                if word == "@data":
                    return lines[at + 1 :]
                if word == "@attribute":
                    try:
                        self._attributes.append(Attribute(text, options))
                    except Fault as fault:
                        raise Fault(str(fault), number) from None
                elif word in ("@output", "@outputs"):
                    self._outputs = [name for name in _cells(text[len(word) :]) if name]
                elif word in ("@input", "@inputs"):
                    self._inputs += [name for name in _cells(text[len(word) :]) if name]
                elif word != "@relation":
                    raise Fault(f"expected @attribute or @data, not {shown(text)}", number)
        raise Fault("there is no @data line; is the file cut short?")

    def _table(self, lines: list[Line]) -> pa.Table:
        rows = []
        for line in lines:
            row = self._row(*line)
            if isinstance(row, dict):
                row = [row.get(at, a.omitted or "0") for at, a in enumerate(self._attributes)]
            rows.append(row)
        numbers, columns = [number for number, _ in lines], list(zip(*rows, strict=True))
        return pa.table({a.name: a.convert(columns[at], numbers) for at, a in self._kept.items()})

    def _dicts(self, lines: list[Line]) -> list[dict[str, Any]]:
        implied = {
            at: attribute.omitted or "0"
            for at, attribute in self._kept.items()
            if attribute.omitted or attribute.name == self.selection.target
        }
        found: dict[int, list[tuple[int, str | None]]] = {}
        for index, line in enumerate(lines):
            row = self._row(*line)
            for at, cell in (implied | row).items() if isinstance(row, dict) else enumerate(row):
                found.setdefault(at, []).append((index, cell))
        rows: list[dict[str, Any]] = [{} for _ in lines]
        for at in sorted(found.keys() & self._kept.keys()):
            indices, cells = zip(*found[at], strict=True)
            values = self._kept[at].convert(cells, [lines[index][0] for index in indices])
            for index, value in zip(indices, to_python(values), strict=True):
                rows[index][self._kept[at].name] = value
        return rows

    def _row(self, number: int, text: str) -> list[str | None] | dict[int, str | None]:
        width = len(self._attributes)
        if text.endswith("}") and (weight := _WEIGHT.search(text)):
            if not re.fullmatch(r"1(\.0*)?", weight[1]):
                raise Fault("rows with weights other than 1 are not supported", number)
            text = text[: weight.start()].rstrip()
        if text.startswith("{"):
            inside = text[1:-1].strip()
            if not text.endswith("}") or _PAIR.sub("", inside):
                raise Fault("a sparse row must look like {index value, index value}", number)
            row = {int(at): _value(cell.rstrip()) for at, cell in _PAIR.findall(inside)}
            if row and max(row) >= width:
                raise Fault(f"the index {max(row)} is past the {width:,} attributes", number)
            return row
        cells = _cells(text.removesuffix(","))  # MOA ends its rows with a comma
        if len(cells) == 1 < width:
            cells = [_value(cell) for cell in re.findall(rf"{_QUOTED}|\S+", text)]
        if len(cells) != width:
            raise Fault(f"expected {width:,} cells, and found {len(cells):,}", number)
        return cells


def _number_namesakes(attributes: list[Attribute]) -> None:
    """In a bag of words, a word can share the class's name. The last keeps it."""
    seen: Counter[str] = Counter()
    for attribute in reversed(attributes):
        seen[attribute.name] += 1
        if later := seen[attribute.name] - 1:
            attribute.name += f".{later}"


def _statements(block: Block) -> list[Line]:
    """A block's lines without their comments."""
    lines = ((number, _uncomment(text) if "%" in text else text) for number, text in block.lines())
    return [line for line in lines if line[1]]


def _uncomment(text: str) -> str:
    return _BEFORE_COMMENT.findall(text)[0].rstrip()


def _cells(text: str) -> list[str | None]:
    if "'" in text or '"' in text or "\t" in text:
        return [_value(cell.strip()) for cell in _CELL.findall(text)]
    return [None if cell in _MISSING else cell for cell in map(str.strip, text.split(","))]


def _value(cell: str) -> str | None:
    return None if cell in _MISSING else _unquote(cell)


def _unquote(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda match: _ESCAPED.get(match[1], match[1]), text[1:-1])
