"""Encode rows: by the kernels where they can, and through `Columns` where they decline."""

import itertools
import sys
from array import array as Packed
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from rbsrisea._native.objects import address
from rbsrisea._native.struct import roomy
from rbsrisea._schema import cells
from rbsrisea._schema.cells import CALENDAR, FEATURE, LEARNING, PREDICTING, TRUSTING, Reader
from rbsrisea._schema.columns import MAX_COLUMNS, SPARSE_ROWS, Columns
from rbsrisea._schema.rows import CLOCK, Rows
from rbsrisea._schema.tables import NO_NAMES, Table, n_rows
from rbsrisea._schema.values import natural_order, time_in_seconds

MAX_PHRASES = 8_192  # short texts of a feature whose words are kept at hand
LONGEST_PHRASE = 100
_NOTHING: dict[str, bytes] = {}
_NO_TABLE = np.zeros(0, np.int64), NO_NAMES, np.zeros(0), np.zeros(0, np.uint8), NO_NAMES


class Schema(Columns):
    """`Columns`, with the index of them that the kernels read by."""

    _working = (
        *Columns._working,
        *("reader", "places", "seasons", "_names", "_known", "_phrases", "_indexed"),
    )

    def _attach(self) -> None:
        super()._attach()
        self._phrases: dict[Hashable, str] = {}
        addresses = {"kinds": address(cells.KINDS), "seconds": address(time_in_seconds)}
        self.reader = Reader(None, phrases=address(self._phrases), **addresses)
        self._reindex()

    def set_clock(self, name: Hashable, unit: float | None = None) -> None:
        """The clock's cell keeps a number as it is, and gives a date in the clock's `unit`."""
        if (name, unit) != (self.clock, self.clock_unit):
            self.clock, self.clock_unit = name, unit
            self._reindex()

    def unname(self, name: Hashable, value: Any) -> None:
        """Keep a category's column, but no longer the category. Its kernels' index goes too."""
        key = name, self._fit(name, value)
        if isinstance(key[1], str) and key in self.columns:
            blank = name, f"\0erased {self.columns[key]}"
            self.columns = {blank if k == key else k: column for k, column in self.columns.items()}
        self._reindex()

    def knows(self, x: dict[Any, Any]) -> bool:
        """Whether learning a row would add nothing. If so, its cells are left in `reader`."""
        return cells.read_row.compiled(self.reader, address(x), address(b""), LEARNING)

    def read(self, x: Mapping[Any, Any], learn: bool = False) -> None:
        """Leave a row's cells in `reader`."""
        if not isinstance(x, dict | Mapping):
            raise TypeError(f"x must be a dict of features, not {type(x).__name__}")
        mode = LEARNING if learn else PREDICTING
        if type(x) is not dict:
            self._read_slowly(x, learn)
        elif not cells.read_row.compiled(self.reader, address(x), address(b""), mode):
            if self._phrases:
                derived = self._read_phrases(learn)
                cells.read_row.compiled(self.reader, address(x), address(derived), TRUSTING)
            else:
                self._read_slowly(x, learn)

    def _read_slowly(self, x: Mapping[Any, Any], learn: bool) -> None:
        if pandas := sys.modules.get("pandas"):
            cells.KINDS.setdefault(pandas.Timestamp, cells.TIME)
        try:
            plain = self.make_plain(x, learn)
        finally:
            self._index()
        derived = self._pack_derived(plain.derived, learn)
        cells.read_row.compiled(self.reader, address(plain.x), address(derived), TRUSTING)

    def _read_phrases(self, learn: bool) -> bytes:
        """The columns of the texts that were all that the kernels didn't know of a row."""
        phrases = self._phrases
        names = sorted(phrases, key=natural_order) if len(phrases) > 1 else phrases
        try:
            derived = {(n, phrases[n]): self.columns_of(n, phrases[n], learn) for n in names}
        finally:
            self._index()
        return self._pack_derived(derived, learn)

    def _pack_derived(self, derived: dict[tuple[Hashable, str], list[int]], learn: bool) -> bytes:
        """Pack the columns of a row's strings, and keep those of its short texts at hand."""
        parts = []
        for (name, string), columns in derived.items():
            parts.append(packed := _pack(columns))
            if learn and len(string) <= LONGEST_PHRASE and name in self.texts:
                known = self._known[name]
                if len(known) >= MAX_PHRASES:
                    known.clear()
                known[string] = packed
        return b"".join(parts)

    def last_row(self) -> Rows:
        """Copy the cells of the row that was last read."""
        reader, size = self.reader, self.reader.size
        columns, values = reader.columns[:size].astype(np.int32), reader.values[:size].copy()
        return Rows(np.array([0, size]), columns, values)

    def encode(
        self,
        batch: Table | list[dict[Any, Any]],
        learn: bool = False,
        check: Callable[[Rows], object] | None = None,
    ) -> Rows:
        """Encode what `read_table` returned. After an error, the schema is as it was."""
        tables: list[dict[Any, Any]] = [self.columns, self.ids, self.texts, self.zeroed]
        lengths, n_sparse_rows = [len(table) for table in tables], self.n_sparse_rows
        try:
            rows = self._encode(batch, learn)
            if check:
                check(rows)
            # A sparse matrix says by its very form that it leaves its zeros out.
            if learn and rows.size and getattr(batch, "sparse", False) and self.rarely_zero():
                self.n_sparse_rows = SPARSE_ROWS
                self._index()
            return rows
        except BaseException:
            for grown, length in zip(tables, lengths, strict=True):
                while len(grown) > length:
                    grown.popitem()
            self.n_sparse_rows = n_sparse_rows
            self._take_stock()
            self._reindex()
            raise

    def _encode(self, batch: Table | list[dict[Any, Any]], learn: bool) -> Rows:
        size, reader, mode = n_rows(batch), self.reader, LEARNING if learn else PREDICTING
        dicts = isinstance(batch, list)
        n_cells = sum(map(len, batch)) if dicts else len(batch.cells)  # type: ignore[arg-type,union-attr]
        if isinstance(batch, list) or batch.kinds.any():
            n_cells *= 2  # strings and times give several, and memory that isn't touched is free
        ends, columns, values = np.zeros(size + 1, np.int64), _ints(n_cells), np.empty(n_cells)
        row, n_places, table, derived = 0, -1, _NO_TABLE, None
        while True:
            if isinstance(batch, Table) and n_places != len(self.places):
                n_places = len(self.places)
                places = np.array([self.places.get(name, -1) for name in batch.names], np.int32)
                table = batch.starts, batch.cell_names, batch.cells, batch.kinds, places
            out = ends, columns, values
            first = 0 if derived is None else address(derived)
            row = cells.read_rows.compiled(
                reader, address(batch) * dicts, table, out, row, first, mode
            )
            if row == size:
                return Rows(ends, columns[: ends[-1]], values[: ends[-1]])
            derived = self._read_phrases(learn) if self._phrases else None
            if derived is not None:
                continue
            self.read(batch[row] if isinstance(batch, list) else batch.row(row), learn)
            start = ends[row]
            row, stop = row + 1, start + reader.size
            if stop > len(values):
                length = stop + (size - row) * (stop // row + 2)
                columns, values = _longer(columns, length), _longer(values, length)
            columns[start:stop] = reader.columns[: reader.size]
            values[start:stop], ends[row] = reader.values[: reader.size], stop

    def _reindex(self) -> None:
        # The kernels hold these dicts' addresses, so they must see no features until all is set.
        self.reader.n_places, self.reader.places = 0, address(_NOTHING)
        self._phrases.clear()
        self.places: dict[Hashable, int] = {}
        self._names: list[Hashable] = []  # by place
        self.reader.order[:] = 0
        self.seasons: list[int] = []  # the columns that hold one
        self._known: dict[Hashable, dict[str, bytes]] = {}
        self._indexed = (0, -1, 0, 0)
        self._index()

    def _index(self) -> None:
        """Tell the kernels of the columns that were added."""
        lengths = len(self.columns), len(self.ids), len(self.texts), len(self.zeroed)
        reader = self.reader
        reader.sparse = self.omits_zeros
        if lengths == self._indexed:
            return
        reader.n_places, reader.places = 0, address(_NOTHING)
        added = list(
            itertools.islice(reversed(self.columns.items()), lengths[0] - self._indexed[0])
        )
        names = [
            (name, part) if name is None and part is not None else name
            for (name, part), _ in added[::-1]
            if not (type(part) is tuple and part[0] == "word" and name in self.places)
        ]
        names += itertools.islice(self.zeroed, self._indexed[3], None)
        if lengths[1:3] != self._indexed[1:3]:
            names += [*self.ids, *self.texts, *[self.clock] * (self.clock is not None)]
        if lengths[0] >= MAX_COLUMNS > self._indexed[0]:
            names += self.places
        for name in (names := list(dict.fromkeys(names))):
            if name not in self.places:
                self._names[len(self.places) :] = [name]
                self.places[name] = len(self.places)
        self._make_room()
        for name in names:
            reader.features[self.places[name]] = self._describe(self._names[self.places[name]])
        for (name, part), column in added:
            if part == ("calendar", CALENDAR[-1]):
                self.seasons.append(column)
            if isinstance(part, str) and name not in self.texts:
                self._known[name][part] = _pack([column])
        for name in itertools.islice(self.texts, self._indexed[2], None):
            self._known[name].clear()  # its categories now give words too
        reader.clock_unit = self.clock_unit or 1.0
        reader.clock_calendar = self.columns.get((self.clock, ("calendar", CALENDAR[0])), -1)
        reader.full = lengths[0] >= MAX_COLUMNS
        reader.places, reader.n_places = address(self.places), len(self.places)
        self._indexed = lengths

    def _make_room(self) -> None:
        reader = self.reader
        if len(self.places) > (length := len(reader.features)):
            length = roomy(len(self.places), length)
            reader.update(features=_longer(reader.features, length), order=np.zeros(length))
        first_id = roomy(len(self.columns), reader.first_id)
        spread = first_id + 1 + len(self.ids)
        if (first_id, spread) != (reader.first_id, len(reader.spread)):
            reader.grow({"spread": spread, "marks": spread // 64 + 1}).first_id = first_id

    def _describe(self, name: Any) -> np.ndarray:
        shared = type(name) is tuple and name[0] is None and name in self.columns
        has_strings = name in self.n_categories or name in self.ids or name in self.texts
        has_room = self.n_categories.get(name, 0) < self.max_categories
        is_number = self.is_number(name) or self.is_clock(name)
        feature = np.zeros((), FEATURE)
        feature["number"] = self.columns.get(name if shared else (name, None), -1)
        none = -1 if self.entities is not None else -2  # −2: it will never have a calendar
        feature["calendar"] = self.columns.get((name, ("calendar", CALENDAR[0])), none)
        feature["id"] = CLOCK if self.is_clock(name) else self.ids.get(name, -1)
        feature["is_entity"] = self.is_entity(name)
        overflows = len(self.columns) >= MAX_COLUMNS if has_room else self.shares
        feature["asks"] = is_number or name in self.texts or overflows
        feature["has_room"], feature["may_be_text"] = has_room, self.may_be_text(name)
        feature["has_zero"] = name in self.zeroed
        feature["known"] = address(self._known.setdefault(name, {}) if has_strings else _NOTHING)
        feature["name"], feature["is_text"] = address(name), name in self.texts and not is_number
        return feature


def _pack(columns: Any) -> bytes:
    return Packed("H", columns).tobytes()


def _ints(length: int) -> np.ndarray:
    return np.empty(length, np.int32)


def _longer(values: np.ndarray, length: int) -> np.ndarray:
    longer = np.zeros(length, values.dtype)
    longer[: len(values)] = values
    return longer
