"""Encode rows: by the kernels where they can, and through `Columns` where they decline."""

import copy
import itertools
from array import array as Packed
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import numpy as np

from rbsrisea._native.objects import handle
from rbsrisea._native.struct import roomy
from rbsrisea._schema import cells, text
from rbsrisea._schema.cells import CALENDAR, FEATURE, LEARNING, PREDICTING, TRUSTING, Reader
from rbsrisea._schema.columns import MAX_COLUMNS, Columns
from rbsrisea._schema.kinds import digest_in
from rbsrisea._schema.rows import CLOCK, Rows
from rbsrisea._schema.tables import NO_NAMES, Table, n_rows
from rbsrisea._schema.values import Meaning, meaning, natural_order, read_date
from rbsrisea._schema.zeros import HABIT_ROWS

# A feature that has held only one sentence isn't free text yet. The cells of that one are cached.
MAX_SENTENCES, LONGEST_SENTENCE = 8_192, 100
_NOTHING: dict[str, bytes] = {}
_BLANK = dict.fromkeys(FEATURE.names or (), 0) | {"known": handle(_NOTHING)}
_BLANK |= dict.fromkeys(("number", "calendar", "id", "lone"), -1)
_NO_TABLE = np.zeros(0, np.int64), NO_NAMES, np.zeros(0), np.zeros(0, np.uint8), *[NO_NAMES] * 2
# What learning may change: tables that only grow, and the rest.
_GROWING = "columns", "ids", "zeroed", "gapped"
_CHANGING = "texts", "lone", "dated_once", "n_codes", "n_sparse_rows", "n_zero_rows", "n_gap_rows"


class Schema(Columns):
    """`Columns`, with the index of them that the kernels read by."""

    _working = (
        *Columns._working,
        *("reader", "places", "seasons", "_names", "_known", "new_words"),
    )

    value: Hashable = None  # the feature that says what is at stake
    base_score: Hashable = None  # the one with another model's probability

    def _attach(self) -> None:
        super()._attach()
        self.new_words: list[Any] = []
        self.reader = Reader(
            None,
            new_words=self.new_words,
            kinds=cells.KINDS,
            meaning=_legacy_meaning if self.legacy else meaning,
            read_date=read_date,
            spaced=text.spaced,
            zones=not self.legacy,
        )
        self._reindex()

    def set_clock(self, name: Hashable, unit: float | None = None) -> None:
        """The clock's cell keeps a number as it is, and gives a date in the clock's `unit`."""
        if (name, unit) != (self.clock, self.clock_unit):
            self.clock, self.clock_unit = name, unit
            self._reindex()

    def set_value(self, name: Hashable) -> None:
        if name != self.value:
            self.value = name
            self._reindex()

    def set_base_score(self, name: Hashable) -> None:
        """It has a column before any row is learned, as it answers for the first rows."""
        self.base_score = name
        self._column((name, None), learn=True)
        self._reindex()

    def _fit(self, name: Hashable, value: Any) -> Meaning:
        meant = super()._fit(name, value)
        is_checked = meant is not None and name is not None and name == self.base_score
        if is_checked and not (isinstance(meant, float) and 0 <= meant <= 1):
            raise ValueError(
                f"the base score {name!r} must be a probability from 0 to 1, not {value!r:.60}"
            )
        return meant

    def unname(self, erased: Collection[int], hidden: Collection[int]) -> list[int]:
        changed = super().unname(erased, hidden)
        self._reindex()
        return changed

    def knows(self, x: dict[Any, Any]) -> bool:
        """Whether learning a row would add nothing. If so, its cells are left in `reader`."""
        return cells.read_row.compiled(self.reader, x, b"", LEARNING)

    def read(self, x: Mapping[Any, Any], learn: bool = False) -> None:
        """Leave a row's cells in `reader`."""
        if not isinstance(x, dict | Mapping):
            raise TypeError(f"x must be a dict of features, not {type(x).__name__}")
        mode = LEARNING if learn else PREDICTING
        if type(x) is not dict:
            self._read_slowly(x, learn)
        elif not cells.read_row.compiled(self.reader, x, b"", mode):
            if self.new_words:
                self.read_new_words(learn)
            else:
                self._read_slowly(x, learn)

    def _read_slowly(self, x: Mapping[Any, Any], learn: bool) -> None:
        try:
            plain = self.make_plain(x, learn)
        finally:
            self._index()
        derived = self._pack_derived(plain.derived, learn)
        cells.read_row.compiled(self.reader, plain.x, derived, TRUSTING)

    def read_new_words(self, learn: bool) -> None:
        """Finish reading a row of which the kernels knew all but some words."""
        reader, found = self.reader, Packed("H")
        row = reader.columns, reader.values  # new columns may replace these arrays
        pairs = sorted(itertools.batched(self.new_words, 2, strict=True), key=_order_of_name)
        self.new_words.clear()
        try:
            for name, word in pairs:
                if (column := self.word(name, word, learn)) >= 0:
                    found.append(column)
                    reader.vocabulary.add(self.places[name], word, column)
        finally:
            self._index_columns()
        cells.add_cells.compiled(reader, *row, found.tobytes())

    def _pack_derived(self, derived: dict[tuple[Hashable, str], list[int]], learn: bool) -> bytes:
        """Pack the columns of a row's strings, and cache those of a feature's only sentence."""
        parts = []
        for (name, string), columns in derived.items():
            parts.append(packed := _pack(columns))
            is_cached = learn and len(string) <= LONGEST_SENTENCE and not self.is_text(name)
            if is_cached and self.gives_words(name, string):
                known = self._known[name]
                if len(known) < MAX_SENTENCES:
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
        lengths = {name: len(getattr(self, name)) for name in _GROWING * learn}
        before = {name: copy.copy(getattr(self, name)) for name in _CHANGING * learn}
        try:
            rows = self._encode(self._with_zeros(batch, learn), learn)
            if check:
                check(rows)
            return rows
        except BaseException:
            for name, length in lengths.items():
                while len(grown := getattr(self, name)) > length:
                    grown.popitem()
            vars(self).update(before)
            self._take_stock()
            self._reindex()
            raise

    def _with_zeros(self, batch: Table | list[dict[Any, Any]], learn: bool) -> Any:
        """Write out those of a sparse table's zeros that its dense form would not have dropped."""
        if isinstance(batch, list) or not batch.with_zeros or self.legacy or not n_rows(batch):
            return batch
        if learn and not self.omits_zeros:
            self._note_matrix(batch.sparse, batch.row(0))
            self._index()
        if self.omits_zeros:
            return batch.with_zeros([*self.zeroed, *self.n_categories, self.clock])
        return batch.with_zeros(batch.sparse if learn else self.places)

    def _encode(self, batch: Table | list[dict[Any, Any]], learn: bool) -> Rows:
        size, reader, mode = n_rows(batch), self.reader, LEARNING if learn else PREDICTING
        dicts = isinstance(batch, list)
        n_cells = sum(map(len, batch)) if dicts else len(batch.cells)  # type: ignore[arg-type,union-attr]
        if isinstance(batch, list) or batch.kinds.any():
            n_cells *= 2  # strings and times give several, and memory that isn't touched is free
        ends, columns, values = np.zeros(size + 1, np.int64), _ints(n_cells), np.empty(n_cells)
        row, n_places, table = 0, -1, _NO_TABLE
        while True:
            if isinstance(batch, Table) and n_places != len(self.places):
                n_places = len(self.places)
                places = np.array([self.places.get(name, -1) for name in batch.names], np.int32)
                table = *batch[1:6], places
            out = ends, columns, values
            row = cells.read_rows.compiled(reader, batch if dicts else None, table, out, row, mode)
            if row == size:
                return Rows(ends, columns[: ends[-1]], values[: ends[-1]])
            if self.new_words:
                self.read_new_words(learn)
            else:
                self.read(batch[row] if isinstance(batch, list) else batch.row(row), learn)
            start = ends[row]
            row, stop = row + 1, start + reader.size
            if stop > len(values):
                length = stop + (size - row) * (stop // row + 2)
                columns, values = _longer(columns, length), _longer(values, length)
            columns[start:stop] = reader.columns[: reader.size]
            values[start:stop], ends[row] = reader.values[: reader.size], stop

    def _reindex(self) -> None:
        # The kernels hold handles of these dicts, so they must see no features until all is set.
        self.reader.n_places, self.reader.places = 0, _NOTHING
        self.new_words.clear()
        self.places: dict[Hashable, int] = {}
        self._names: list[Hashable] = []  # by place
        self.reader.order[:] = 0
        self.reader.vocabulary.clear()
        self.seasons: list[int] = []  # the columns that hold one
        self._known: dict[Hashable, dict[str | float, bytes]] = {}
        self.reader.n_indexed = -1  # columns
        self._changed = dict.fromkeys([*self.ids, *self.texts, *self.zeroed])
        if self.clock is not None:
            self._changed[self.clock] = None
        self._index()

    def _index(self) -> None:
        """Tell the kernels what has been learned."""
        reader, counts = self.reader, self.may_have_habit
        reader.sparse, reader.takes_tags = self.omits_zeros, self.takes_tags
        # The schema must see the rows that it still counts, and those that break a habit.
        reader.asks_zeros[PREDICTING] = self.never_writes_zeros
        reader.asks_zeros[LEARNING] = counts and self.n_zero_rows < HABIT_ROWS
        reader.asks_below[PREDICTING] = self.n_numbers * self.always_writes_zeros
        reader.asks_below[LEARNING] = self.n_numbers * (counts and self.n_gap_rows < HABIT_ROWS)
        self._index_columns()

    def _index_columns(self) -> None:
        """Index the columns that were added, and the features that have changed."""
        reader, n_columns, n_indexed = self.reader, len(self.columns), self.reader.n_indexed
        if n_columns == n_indexed and not self._changed:
            return
        added = [*itertools.islice(reversed(self.columns.items()), n_columns - max(n_indexed, 0))]
        names = [
            (name, part) if name is None and part is not None else name
            for (name, part), _ in reversed(added)
            if not (type(part) is tuple and part[0] == "word" and name in self.places)
        ]
        names += self._changed
        if n_columns >= MAX_COLUMNS > n_indexed:
            names += self.places
        if not names and 0 <= n_indexed < n_columns <= reader.first_id:  # only words, and they fit
            reader.n_indexed = n_columns
            return
        reader.n_places, reader.places = 0, _NOTHING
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
            if isinstance(part, str):
                self._known[name][digest_in(part) or part] = _pack([column])
        reader.clock_unit = self.clock_unit or 1.0
        reader.clock_calendar = self.columns.get((self.clock, ("calendar", CALENDAR[0])), -1)
        reader.value_column = self.columns.get((self.value, None), -1)
        reader.base_column = self.columns.get((self.base_score, None), -1)
        reader.full = n_columns >= MAX_COLUMNS
        reader.places, reader.n_places = self.places, len(self.places)
        self.reader.n_indexed, self._changed = n_columns, {}

    def _make_room(self) -> None:
        reader = self.reader
        if len(self.places) > (length := len(reader.features)):
            length = roomy(len(self.places), length)
            reader.update(features=_longer(reader.features, length), order=np.zeros(length))
        first_id = roomy(len(self.columns), reader.first_id)
        spread = first_id + 1 + len(self.ids)
        if (first_id, spread) != (reader.first_id, len(reader.spread)):
            reader.grow({"spread": spread, "marks": spread // 64 + 1}).first_id = first_id

    def _describe(self, name: Any) -> tuple[int, ...]:
        if type(name) is tuple and name[0] is None and name in self.columns:  # a shared column
            return _feature(name, number=self.columns[name], asks=True)
        is_number = self.is_number(name) or self.is_clock(name)
        has_room = self.n_categories.get(name, 0) < self.max_categories
        overflows = len(self.columns) >= MAX_COLUMNS if has_room else self.shares
        is_dated = self.has_calendar(name) and name not in self.dated_once
        is_probability = name is not None and name == self.base_score
        is_special = name in self.lone or self.is_clock(name) or is_probability
        return _feature(
            name,
            number=self.columns.get((name, None), -1),
            calendar=self.columns.get((name, ("calendar", CALENDAR[0])), -1),
            id=CLOCK if self.is_clock(name) else self.ids.get(name, -1),
            lone=self.lone.get(name, -1),
            is_number=is_number,
            is_plain=self.is_number(name) and not is_special,
            is_probability=is_probability,
            has_codes=self.has_codes(name),
            takes_dates=self.takes_dates(name),
            counts_times=self.entities is not None and not is_dated,
            asks=is_number or overflows,
            has_room=has_room,
            is_text=name in self.texts and self.is_text(name),
            has_words=name in self.texts,
            may_be_text=self.may_be_text(name),
            has_digests=name in self.hidden,
            has_zero=name in self.zeroed,
            known=handle(self._known.setdefault(name, {}) if self.has_strings(name) else _NOTHING),
        )


def _order_of_name(pair: tuple[Any, ...]) -> tuple[Any, ...]:
    return natural_order(pair[0])


def _feature(name: Hashable, **fields: int) -> tuple[int, ...]:
    """A `FEATURE` record."""
    return tuple((_BLANK | fields | {"name": handle(name)}).values())


def _legacy_meaning(value: Any) -> Meaning:
    """Decline an enum's member that is a string, as it may have been learned by its name."""
    if isinstance(value, str):
        raise TypeError
    return meaning(value)


def _pack(columns: Any) -> bytes:
    return Packed("H", columns).tobytes()


def _ints(length: int) -> np.ndarray:
    return np.empty(length, np.int32)


def _longer(values: np.ndarray, length: int) -> np.ndarray:
    longer = np.zeros(length, values.dtype)
    longer[: len(values)] = values
    return longer
