"""Give each number, category and word of a row its column."""

import zlib
from collections.abc import Collection, Hashable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rbsrisea._schema import text
from rbsrisea._schema.cells import CALENDAR, EARLIEST_DATE, LONG_NUMBER, checksum, digest_of
from rbsrisea._schema.kinds import CODE, ColumnKey, Guess, hide, string_of
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.values import Moment, as_number, natural_order, spell
from rbsrisea._schema.zeros import SPARSE_ROWS, Zeros

MAX_CELLS = 10_000  # values in one row
MAX_COLUMNS = 12_288  # later features share SHARED_COLUMNS by a hash
SHARED_COLUMNS = 4_096
MAX_CATEGORIES = 256  # a feature's later categories share as many columns again by a hash
MAX_IDS = 256  # features whose values are hashed
MAX_TAGGED = 64  # of those, past which long numbers get no hash, so as to leave room for strings
MAX_TEXTS = 256  # features that are guessed to be free text
LONGEST_CATEGORY = 1_000  # characters; a longer one is stored as its digest
ERASED = "\0erased"


class Plain(NamedTuple):
    """A row that kernels can read, and the columns of its strings."""

    x: dict[Any, Any]
    derived: dict[tuple[Hashable, str], list[int]]


class Columns(Zeros):
    """Columns in order of first appearance, and within a row in the natural order of names.

    Only learning adds to it, and no column is ever taken away.
    """

    _working: ClassVar[tuple[str, ...]] = (*Zeros._working, "_changed")

    def __init__(
        self,
        entities: Guess | None = None,
        text: Guess = (),
        max_categories: int = MAX_CATEGORIES,
        shares: bool = True,
    ) -> None:
        super().__init__(entities, text, max_categories, shares)
        self._attach()

    def _take_stock(self) -> None:
        super()._take_stock()
        self._changed: dict[Hashable, None] = {}  # features whose kind the kernels must be told

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def takes_tags(self) -> bool:
        return self.entities is not None and len(self.ids) < MAX_TAGGED

    def make_plain(self, x: Mapping[Any, Any], learn: bool) -> Plain:
        """Check a whole row, and then find its columns. When learning, add those that it lacks."""
        values = {name: v for name, value in x.items() if (v := self._fit(name, value)) is not None}
        is_sparse = self.omits_zeros or (learn and self._turns_sparse(self._zeros(values)))
        values = self._rewrite_zeros(values, is_sparse, x)
        if len(values) > MAX_CELLS:
            raise ValueError(f"a row holds {len(values):,} values, and the limit is {MAX_CELLS:,}")
        plain = Plain(values.copy(), {})
        new = [name for name in values if not self._is_settled(name, values[name])]
        n_known = self.n_numbers
        for name in sorted(new, key=natural_order) if learn else new:
            if isinstance(string := values[name], str):
                self._place_string(name, string, learn, plain)
            else:
                self._place_number(name, values[name], learn, plain)
        if is_sparse:
            self.n_sparse_rows = SPARSE_ROWS
        elif learn:
            self._changed.update(dict.fromkeys(self._note_zeros(values, n_known)))
        return plain

    def _is_settled(self, name: Hashable, value: Any) -> bool:
        if type(value) is not float or abs(value) >= LONG_NUMBER:
            return False
        if name in self.lone:
            return self.lone[name] == checksum(value)
        return (name, None) in self.columns

    def _place_number(self, name: Hashable, value: Any, learn: bool, plain: Plain) -> None:
        number, is_time, is_clock = as_number(value), type(value) is Moment, self.is_clock(name)
        if not is_clock and (key := self._owner((name, None))) != (name, None):
            del plain.x[name]
            if self._column(key, learn) >= 0:
                plain.x[key] = max(number, plain.x.get(key, number))
            return
        if not learn:
            return
        if not is_clock:
            self._note_number(name, number, is_time)
        is_dated = is_time or (is_clock and number * (self.clock_unit or 1.0) >= EARLIEST_DATE)
        if is_dated and self.entities is not None:
            self._note_time(name)

    def _note_time(self, name: Hashable) -> None:
        if name in self.dated_once:
            del self.dated_once[name]
            self._changed[name] = None
        elif not self.has_calendar(name):
            self.dated_once[name] = None
            for part in CALENDAR:
                self.columns[name, ("calendar", part)] = len(self.columns)

    def _note_number(self, name: Hashable, number: float, is_time: bool) -> None:
        if (name, None) not in self.columns:
            self._column((name, None), learn=True)
            self.lone[name] = checksum(number)
        elif name in self.lone and self.lone[name] != checksum(number):
            del self.lone[name]
            self._changed[name] = None
        if abs(number) >= LONG_NUMBER and number.is_integer() and not is_time and self.takes_tags:
            self._add_id(name)

    def _add_id(self, name: Hashable) -> None:
        if name not in self.ids and len(self.ids) < MAX_IDS:
            self.ids[name], self._changed[name] = CLOCK + 1 + len(self.ids), None

    def _place_string(self, name: Hashable, string: str, learn: bool, plain: Plain) -> None:
        if learn and self.entities is not None:
            declared = self.text != "auto" and name in self.text
            if not declared or self.is_entity(name):
                self._add_id(name)
            if declared and name not in self.texts:
                self.texts[name] = self._changed[name] = None
            elif self.may_be_text(name) and text.is_sentence(string):
                self._note_sentence(name, _bucket(string, 2**16))
        plain.derived[name, string] = self.columns_of(name, string, learn)

    def _note_sentence(self, name: Hashable, own: int) -> None:
        if self.texts.get(name) != own:
            self.texts[name], self._changed[name] = None if name in self.texts else own, None

    def may_be_text(self, name: Hashable) -> bool:
        has_room = len(self.texts) < MAX_TEXTS and len(self.columns) < MAX_COLUMNS
        is_open = self.texts[name] is not None if name in self.texts else has_room
        return self.text == "auto" and is_open and not self.is_entity(name)

    def gives_words(self, name: Hashable, string: str) -> bool:
        return name in self.texts and (self.texts[name] is None or text.is_sentence(string))

    def columns_of(self, name: Hashable, string: str, learn: bool) -> list[int]:
        """The columns of a string's words, and of its category."""
        found = []
        if self.gives_words(name, string):
            known, words = self.columns.get, dict.fromkeys(text.words(string))
            found = [known((name, ("word", w))) or self.word(name, w, learn) for w in words]
        if (column := self.category(name, string)) is not None:
            found.append(column)
        elif not found and self.n_categories.get(name, 0) < self.max_categories:
            stored = string if len(string) <= LONGEST_CATEGORY else hide(string)
            found.append(self._column(self._owner((name, stored)), learn))
        elif not found and self.shares:
            found.append(self._column(self._owner((name, _bucket(string, MAX_CATEGORIES))), learn))
        return found if learn else [column for column in found if column >= 0]

    def word_key(self, name: Hashable, word: str) -> ColumnKey:
        key = name, ("word", word := word[: text.LONGEST_WORD])
        if name in self.hidden and key not in self.columns:
            hidden = name, ("word", hide(word))
            return hidden if hidden in self.columns else key
        return key

    def word(self, name: Hashable, word: str, learn: bool) -> int:
        """A word's column, or −1 if it has none."""
        return self._column(self._owner(self.word_key(name, word)), learn)

    def _owner(self, key: ColumnKey) -> ColumnKey:
        """The key of the column that holds this one's values, which is shared past the limit."""
        if key in self.columns or len(self.columns) < MAX_COLUMNS:
            return key
        return None, _bucket(f"{key[0]} {key[1]}", SHARED_COLUMNS)

    def _column(self, key: ColumnKey, learn: bool) -> int:
        """Find a key's column, or add one when learning. An unknown key gets −1."""
        column = self.columns.get(key, -1)
        if learn and column < 0:
            column = self.columns[key] = len(self.columns)
            self._tally(key)
            if isinstance(key[1], str) and CODE.fullmatch(key[1]):
                self.n_codes[key[0]] = self.n_codes.get(key[0], 0) + 1
        return column

    def cells_of(self, name: Hashable, value: Any) -> list[tuple[int, float]]:
        """The cells that a row has for a value, whether it was read as a number or as a string."""
        fitted, id_column = self._fit(name, value), self.ids.get(name)
        if isinstance(fitted, str):
            is_whole = len(fitted) < 150 and CODE.fullmatch(fitted) and str(int(fitted)) == fitted
            string, number = fitted, float(fitted) if is_whole else None
        elif isinstance(fitted, Moment):
            string, number = "", fitted.seconds
        else:
            string, number = ("", None) if fitted is None else (spell(fitted), float(fitted))
        cells = []
        if number is not None and (name, None) in self.columns:
            cells.append((self.columns[name, None], number))
        if string:
            if (column := self.category(name, string)) is None:
                column = self.columns.get((name, _bucket(string, MAX_CATEGORIES)))
            cells += [] if column is None else [(column, 1.0)]
        if string and id_column:
            digest = float(digest_of(string, id_column))
            cells += [(id_column, digest), (id_column, -1 - digest)]
        return cells

    def unname(self, erased: Collection[int], hidden: Collection[int]) -> list[int]:
        """Take the strings of some columns away, and return the columns that had one to take.

        A `hidden` one is still found, by its digest. An `erased` one is never used again.
        """
        columns, changed = {}, []
        for key, column in self.columns.items():
            (name, part), string = key, string_of(key)
            if string and column in erased:
                stored = f"{ERASED} {column}"
            elif string and column in hidden and not string.startswith("\0"):
                stored = hide(string)
            else:
                stored = string
            if stored != string:
                changed.append(column)
                key = name, ("word", stored) if isinstance(part, tuple) else stored
            columns[key] = column
        self.columns = columns
        self._take_stock()
        return changed

    def grew_from(self, earlier: Columns) -> bool:
        """Whether another's columns are the first of these, but for strings that were erased."""
        ids = list(earlier.ids.items())
        starts_alike = all(map(_is_same, earlier.columns, self.columns, strict=False))
        return len(earlier) <= len(self) and starts_alike and ids == [*self.ids.items()][: len(ids)]

    def decode(self, X: np.ndarray) -> list[dict[Any, Any]]:
        """Turn dense rows back into dicts, with the users' names and categories."""
        keys = list(self.columns)
        rows: list[dict[Any, Any]] = [{} for _ in X]
        for row, column in zip(*np.nonzero(~np.isnan(X)), strict=True):
            name, part = keys[column]
            if isinstance(part, tuple):
                name, part = f"{name} {part[1]}", None
            elif name is None and isinstance(part, int):
                name, part = f"shared {part}", None
            rows[row][name] = float(X[row, column]) if part is None else str(part)
        return rows


def _is_same(left: ColumnKey, right: ColumnKey) -> bool:
    if left == right or left[0] != right[0]:
        return left == right
    one, other = string_of(left), string_of(right)
    is_erased = one.startswith(ERASED) or other.startswith(ERASED)
    return is_erased or one == hide(other) or other == hide(one)


def _bucket(string: str, n_buckets: int) -> int:
    return zlib.crc32(string.encode(errors="replace")) % n_buckets
