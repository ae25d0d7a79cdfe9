"""What a model has learned of its features: their names, their kinds and their columns."""

import re
import zlib
from collections.abc import Collection, Hashable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rbsrisea._base.saved import Saved
from rbsrisea._schema import text
from rbsrisea._schema.cells import CALENDAR, EARLIEST_DATE
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.values import (
    is_exact,
    is_time,
    natural_order,
    read_cell,
    read_number,
    read_time,
    seconds,
)

MAX_CELLS = 10_000  # values in one row
MAX_COLUMNS = 12_288  # later features share SHARED_COLUMNS by a hash
SHARED_COLUMNS = 4_096
MAX_CATEGORIES = 256  # a feature's later categories share as many columns again by a hash
MAX_IDS = 256  # features whose strings are hashed
MAX_COUNTED = 100  # names in each count of what didn't fit
LONGEST_CATEGORY = 1_000  # characters
# A stream is sparse after a few rows that each bring a new number and lack most of the known ones.
SPARSE_ROWS, SPARSE_GAPS = 5, 20
_ID_NAME = re.compile(r"(^|[\W_])(id|ID|Id)$|[a-z](ID|Id)$")

Guess = str | Collection[Hashable]  # "auto", or the names
# Beside a name: None for a number, a category, a shared bucket, or (kind, word or calendar part).
ColumnKey = tuple[Hashable, str | int | tuple[str, str] | None]


class Plain(NamedTuple):
    """A row that kernels can read, and the columns of its strings."""

    x: dict[Any, Any]
    derived: dict[tuple[Hashable, str], list[int]]


class Columns(Saved):
    """Columns in order of first appearance, and within a row in the natural order of names.

    Only learning adds to it, and nothing is ever taken away. By default a string is a category and
    a time is a number. With `entities` and `text`, strings also give ids and words, and times
    give a calendar. `shares` says whether categories past `max_categories` share columns.
    """

    def __init__(
        self,
        entities: Guess | None = None,
        text: Guess = (),
        max_categories: int = MAX_CATEGORIES,
        shares: bool = True,
    ) -> None:
        self.entities, self.text = entities, text
        self.max_categories, self.shares = max_categories, shares
        self.columns: dict[ColumnKey, int] = {}
        self.ids: dict[Hashable, int] = {}  # the columns of the features' hashes
        self.texts: dict[Hashable, None] = {}  # the features that give words
        self.zeroed: dict[Hashable, None] = {}  # the features that were learned as 0
        self.n_sparse_rows = 0
        self.clock: Hashable = None
        self._attach()

    clock_unit: float | None = None  # the seconds that 1 on the clock stands for, if that is known
    _working: ClassVar[tuple[str, ...]] = ("n_categories", "n_numbers", "mistyped", "_words")

    def _attach(self) -> None:
        self.mistyped: dict[Hashable, int] = {}  # values that didn't fit their feature's kind
        self._take_stock()

    def _take_stock(self) -> None:
        """Work out afresh all that follows from `columns`."""
        self._words: dict[Hashable, dict[str, int]] = {}  # columns, by feature and word
        self.n_categories: dict[Hashable, int] = {}
        self.n_numbers = sum(part is None for _, part in self.columns)
        for name, part in self.columns:
            if isinstance(part, str):
                self.n_categories[name] = self.n_categories.get(name, 0) + 1

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def omits_zeros(self) -> bool:
        """Whether the learned rows left their zeros out, so that a 0 written out means absent."""
        return self.n_sparse_rows >= SPARSE_ROWS

    def is_clock(self, name: Hashable) -> bool:
        return name is not None and name == self.clock

    def is_number(self, name: Hashable) -> bool:
        return (name, None) in self.columns

    def is_entity(self, name: Hashable) -> bool:
        """Whether it was named as an id, by the user or by its own name."""
        if self.entities != "auto":
            return name in (self.entities or ())
        return isinstance(name, str) and not self.is_number(name) and bool(_ID_NAME.search(name))

    def kinds(self) -> dict[Hashable, str]:
        """What each feature is taken for: clock, time, number, text, entity or category."""
        found: dict[Hashable, str] = {}
        for name in [*(name for name, _ in self.columns if name is not None), *self.ids]:
            if name not in found:
                found[name] = self._kind(name)
        return found if self.clock is None else found | {self.clock: "clock"}

    def _kind(self, name: Hashable) -> str:
        if self.is_number(name):
            return "time" if (name, ("calendar", CALENDAR[0])) in self.columns else "number"
        if name in self.texts:
            return "text"
        many = self.entities == "auto" and self.n_categories.get(name, 0) >= self.max_categories
        return "entity" if many or self.is_entity(name) else "category"

    def make_plain(self, x: Mapping[Any, Any], learn: bool) -> Plain:
        """Check a whole row, and then find its columns. When learning, add those that it lacks."""
        values = {name: v for name, value in x.items() if (v := self._fit(name, value)) is not None}
        if len(values) > MAX_CELLS:
            raise ValueError(f"a row holds {len(values):,} values, and the limit is {MAX_CELLS:,}")
        plain = Plain({}, {})
        new = [name for name in values if not self._is_settled(name, values[name])]
        plain.x.update(values)
        n_known = self.n_numbers
        for name in sorted(new, key=natural_order) if learn else new:
            if isinstance(values[name], str):
                self._place_string(name, values[name], learn, plain)
            else:
                self._place_number(name, values[name], learn, plain)
        if learn and not self.omits_zeros:
            self._note_sparsity(values, n_known)
        return plain

    def _note_sparsity(self, values: dict[Hashable, Any], n_known: int) -> None:
        numbers = [name for name in values if self.is_number(name)]
        self.zeroed.update(dict.fromkeys(name for name in numbers if _is_zero(values[name])))
        lacks_most = self.n_numbers - len(numbers) >= max(SPARSE_GAPS, 2 * len(numbers))
        if self.n_numbers > n_known and lacks_most and self.rarely_zero():
            self.n_sparse_rows += 1

    def rarely_zero(self) -> bool:
        return 10 * len(self.zeroed) <= self.n_numbers

    def _is_settled(self, name: Hashable, value: Any) -> bool:
        return type(value) is float and (name, None) in self.columns

    def _fit(self, name: Hashable, value: Any) -> Any:
        """Give a value the kind that its feature was learned as: a float, a string or a time."""
        if (cell := read_cell(name, value)) is None:
            return None
        (_, string), number = cell
        if string is not None:
            return self._fit_string(name, string)
        if is_time(value):
            return np.datetime64(round(number * 1e6), "us")
        if self.is_number(name) or self.is_clock(name):
            return number
        whole = number.is_integer()
        exact = value if is_exact(value) else number  # a float would round a long id
        spelled = str(int(exact) if whole else number)
        if self.is_entity(name) or name in self.texts:
            return spelled
        if name not in self.n_categories:
            return number
        for each in (str(value), spelled, str(value).lower()):
            if (name, each) in self.columns:
                return each
        if whole and self.n_categories[name] >= self.max_categories and not self.shares:
            return spelled
        count(self.mistyped, name)
        return number

    def _fit_string(self, name: Hashable, string: str) -> Any:
        if not (self.is_number(name) or self.is_clock(name)) or (name, string) in self.columns:
            return string.encode(errors="replace").decode()  # a lone surrogate has no bytes
        number = {"true": 1.0, "false": 0.0}.get(string.lower(), read_number(string))
        if number is not None:
            return self._fit(name, number)
        if time := read_time(string):
            return self._fit(name, time)
        if self.is_clock(name):
            raise ValueError(f"the clock {name!r} must be a number or a time, not {string!r:.60}")
        count(self.mistyped, name)
        return string.encode(errors="replace").decode()

    def _place_number(self, name: Hashable, value: Any, learn: bool, plain: Plain) -> None:
        unit = self.clock_unit or 1.0
        dated = is_time(value) or (self.is_clock(name) and value * unit >= EARLIEST_DATE)
        if not self.is_clock(name) and (key := self._owner((name, None))) != (name, None):
            number = read_cell(name, plain.x.pop(name))[1]  # type: ignore[index]
            if self._column(key, learn) >= 0:
                plain.x[key] = max(number, plain.x.get(key, number))
            return
        if not self.is_clock(name):
            self._column((name, None), learn)
        if learn and dated and self.entities is not None:
            for part in CALENDAR:
                self.columns.setdefault((name, ("calendar", part)), len(self.columns))

    def _place_string(self, name: Hashable, string: str, learn: bool, plain: Plain) -> None:
        declared = self.text != "auto" and name in self.text
        if learn and self.entities is not None and not self.is_number(name):
            if len(self.ids) < MAX_IDS and not (declared and not self.is_entity(name)):
                self.ids.setdefault(name, CLOCK + 1 + len(self.ids))
            if declared or (self.may_be_text(name) and text.is_sentence(string)):
                self.texts[name] = None
        plain.derived[name, string] = self.columns_of(name, string, learn)

    def columns_of(self, name: Hashable, string: str, learn: bool) -> list[int]:
        """The columns of a string's words, and of its category."""
        found = []
        if name in self.texts:
            known = self._words.setdefault(name, {}).get
            found = [known(word) or self._word(name, word, learn) for word in text.words(string)]
        if (name, string) in self.columns:
            found.append(self.columns[name, string])
        elif not found and self.n_categories.get(name, 0) < self.max_categories:
            found.append(self._column(self._owner((name, string[:LONGEST_CATEGORY])), learn))
        elif not found and self.shares:
            found.append(self._column(self._owner((name, _bucket(string, MAX_CATEGORIES))), learn))
        return found if learn else [column for column in found if column >= 0]

    def _word(self, name: Hashable, word: str, learn: bool) -> int:
        key = name, ("word", word[: text.LONGEST_WORD])
        column = self._column(self._owner(key), learn)
        if key in self.columns:
            self._words[name][key[1][1]] = column
        return column

    def may_be_text(self, name: Hashable) -> bool:
        return self.text == "auto" and name not in self.texts and not self.is_entity(name)

    def _owner(self, key: ColumnKey) -> ColumnKey:
        """The key of the column that holds this one's values, which is shared past the limit."""
        if key in self.columns or len(self.columns) < MAX_COLUMNS:
            return key
        return None, _bucket(f"{key[0]} {key[1]}", SHARED_COLUMNS)

    def _column(self, key: ColumnKey, learn: bool) -> int:
        """Find a key's column, or add one when learning. An unknown key gets −1."""
        if learn and key not in self.columns:
            self.columns[key] = len(self.columns)
            self.n_numbers += key[1] is None
            if isinstance(key[1], str):
                self.n_categories[key[0]] = self.n_categories.get(key[0], 0) + 1
        return self.columns.get(key, -1)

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


def count(counts: dict[Hashable, int], name: Hashable, n: int = 1) -> None:
    """Count by name. Past the limit, new names are counted together under None."""
    name = name if name in counts or len(counts) < MAX_COUNTED else None
    counts[name] = counts.get(name, 0) + n


def _is_zero(value: Any) -> bool:
    return not isinstance(value, str) and not (seconds(value) if is_time(value) else value)


def _bucket(string: str, n_buckets: int) -> int:
    return zlib.crc32(string.encode(errors="replace")) % n_buckets
