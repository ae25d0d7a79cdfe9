"""What kind each feature has been found to be, and how that decides the reading of a value.

No single value settles a kind. A feature is numbers, times, codes or free text once it has held
two values of that kind, and it may hold strings beside its numbers.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable
from typing import Any, ClassVar

from rbsrisea._base.saved import Saved
from rbsrisea._schema.cells import CALENDAR, EXACT, checksum, digest_of
from rbsrisea._schema.id_names import names_an_id
from rbsrisea._schema.values import (
    Meaning,
    read_date,
    read_number,
    read_time,
    read_value,
    spell,
)

MAX_COUNTED = 100  # names in each count of what didn't fit
_HIDDEN = re.compile("\0#([0-9]{1,16})")  # a category or a word that is stored as its digest
CODE = re.compile(r"-?[0-9]+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

Guess = str | Collection[Hashable]  # "auto", or the names
# Beside a name: None for a number, a category, a shared bucket, or (kind, word or calendar part).
ColumnKey = tuple[Hashable, str | int | tuple[str, str] | None]


class Kinds(Saved):
    """By default a string is a category and a time is a number.

    With `entities` and `text`, strings also give ids and words, and times give a calendar.
    `shares` says whether categories past `max_categories` share columns.
    """

    clock_unit: float | None = None  # the seconds that 1 on the clock stands for, if that is known
    _working: ClassVar[tuple[str, ...]] = ("n_categories", "n_numbers", "hidden", "mistyped")

    def __init__(
        self, entities: Guess | None, text: Guess, max_categories: int, shares: bool
    ) -> None:
        self.entities, self.text = entities, text
        self.max_categories, self.shares = max_categories, shares
        self.columns: dict[ColumnKey, int] = {}
        self.ids: dict[Hashable, int] = {}  # the columns of the features' hashes
        # The features that give words, each with a checksum of its sentence until it has another.
        self.texts: dict[Hashable, int | None] = {}
        self.lone: dict[Hashable, int] = {}  # checksums, of the features with only one number
        self.dated_once: dict[Hashable, None] = {}  # the features that have held only one time
        self.n_codes: dict[Hashable, int] = {}  # categories that are written in digits
        self.clock: Hashable = None
        # A model from format 1 or 2 was trained on hours in UTC, on dates and enums by their text,
        # and on sparse matrices without their zeros. It must go on reading them so.
        self.legacy = False

    def _attach(self) -> None:
        for name, default in {"lone": {}, "dated_once": {}, "n_codes": {}, "legacy": True}.items():
            vars(self).setdefault(name, default)
        self.mistyped: dict[Hashable, int] = {}  # values that didn't fit their feature's kind
        self._take_stock()

    def _take_stock(self) -> None:
        """Work out afresh all that follows from `columns`."""
        self.n_categories: dict[Hashable, int] = {}
        self.n_numbers = 0
        self.hidden: set[Hashable] = set()  # the features that have digests
        for key in self.columns:
            self._tally(key)

    def _tally(self, key: ColumnKey) -> None:
        name, part = key
        self.n_numbers += part is None
        if isinstance(part, str):
            self.n_categories[name] = self.n_categories.get(name, 0) + 1
        if digest_in(string_of(key)):
            self.hidden.add(name)

    def is_clock(self, name: Hashable) -> bool:
        return name is not None and name == self.clock

    def has_strings(self, name: Hashable) -> bool:
        return name in self.n_categories or name in self.texts

    def has_calendar(self, name: Hashable) -> bool:
        return (name, ("calendar", CALENDAR[0])) in self.columns

    def is_number(self, name: Hashable) -> bool:
        if name in self.lone:
            return not (
                self.has_strings(name) or (name in self.dated_once and self.is_entity(name))
            )
        return (name, None) in self.columns

    def is_entity(self, name: Hashable) -> bool:
        """Whether it was named as an id, by the user or by its own name."""
        if self.entities != "auto":
            return name in (self.entities or ())
        has_numbers = (name, None) in self.columns and name not in self.lone
        return isinstance(name, str) and not has_numbers and names_an_id(name)

    def is_text(self, name: Hashable) -> bool:
        """Whether all its strings give words."""
        return self.texts.get(name, 0) is None or (self.text != "auto" and name in self.text)

    def has_codes(self, name: Hashable) -> bool:
        """Whether a whole number is one of its names, and no amount."""
        named = self.n_codes.get(name, 0) > 1 or self.is_entity(name) or self.is_text(name)
        return named and not (self.is_number(name) or self.is_clock(name))

    def takes_dates(self, name: Hashable) -> bool:
        """Whether a string that spells a date is that time."""
        if self.legacy and self.has_strings(name):
            return False
        return self.is_clock(name) or not (self.is_entity(name) or self.is_text(name))

    def kinds(self) -> dict[Hashable, str]:
        """What each feature is taken for: clock, time, number, text, entity or category."""
        uuids = Counter(key[0] for key in self.columns if _UUID.fullmatch(string_of(key)))
        found: dict[Hashable, str] = {}
        for name in [*(name for name, _ in self.columns if name is not None), *self.ids]:
            if name not in found:
                found[name] = self._kind(name, uuids[name])
        return found if self.clock is None else found | {self.clock: "clock"}

    def _kind(self, name: Hashable, n_uuids: int) -> str:
        n_categories = self.n_categories.get(name, 0)
        if self.is_number(name):
            is_odd = name in self.dated_once and name not in self.lone
            return "time" if self.has_calendar(name) and not is_odd else "number"
        if self.is_text(name) or (name in self.texts and not n_categories):
            return "text"
        many = n_categories >= self.max_categories or 2 * n_uuids > n_categories
        return (
            "entity" if (many and self.entities == "auto") or self.is_entity(name) else "category"
        )

    def category(self, name: Hashable, string: str) -> int | None:
        """A category's own column, if it has one."""
        column = self.columns.get((name, string))
        if column is None and name in self.hidden:
            return self.columns.get((name, hide(string)))
        return column

    def _fit(self, name: Hashable, value: Any) -> Meaning:
        """Read a value as its feature was learned. Numbers become floats, if that is exact."""
        if type(value) in (float, int) and abs(value) <= EXACT and self.is_number(name):
            return float(value)  # the usual case, as a row comes here for only one of its values
        meant = read_value(name, value)
        if isinstance(meant, str):
            if self.legacy and isinstance(value, str) and (name, str(value)) in self.columns:
                meant = str(value)
            return self._fit_string(name, meant.encode(errors="replace").decode())
        if isinstance(meant, float | int):
            return self._fit_number(name, meant, value)
        return meant

    def _fit_number(self, name: Hashable, exact: float, value: Any) -> Meaning:
        number = float(exact) if abs(exact) <= EXACT else exact
        if self.is_number(name) or self.is_clock(name):
            return number
        whole = exact % 1 == 0
        if whole and self.has_codes(name):
            return spell(exact)
        if name in self.lone and self.lone[name] == checksum(float(exact)):
            return number
        if self.is_entity(name) or self.is_text(name):
            return spell(exact)
        if name not in self.n_categories:
            return number
        for each in (str(value), spell(exact), str(value).lower()):
            if self.category(name, each) is not None:
                return each
        if whole and self.n_categories[name] >= self.max_categories and not self.shares:
            return spell(exact)
        count(self.mistyped, name)
        return number

    def _fit_string(self, name: Hashable, string: str) -> Meaning:
        if self.takes_dates(name) and not isinstance(time := read_date(string), str):
            return time
        is_clock = self.is_clock(name)
        if not (self.is_number(name) or is_clock) or self.category(name, string) is not None:
            return string
        number = {"true": 1.0, "false": 0.0}.get(string.lower(), read_number(string))
        if number is not None:
            is_code = CODE.fullmatch(string) is not None
            if is_code and not is_clock and self.lone.get(name, own := checksum(number)) != own:
                return string  # one number doesn't show that these digits are amounts
            return self._fit(name, int(string) if is_code and len(string) < 150 else number)
        if moment := read_time(string):
            return self._fit(name, moment)
        if is_clock:
            raise ValueError(f"the clock {name!r} must be a number or a time, not {string!r:.60}")
        count(self.mistyped, name)
        return string


def hide(string: str) -> str:
    return f"\0#{digest_of(string)}"


def digest_in(stored: str) -> float | None:
    """The digest of the string that was hidden, if one was."""
    found = stored.startswith("\0") and _HIDDEN.fullmatch(stored)
    return float(found[1]) if found else None


def string_of(key: ColumnKey) -> str:
    """The category or the word that a column stands for, or else ""."""
    part = key[1]
    if isinstance(part, tuple):
        return part[1] if part[0] == "word" else ""
    return part if isinstance(part, str) else ""


def count(counts: dict[Hashable, int], name: Hashable, n: int = 1) -> None:
    """Count by name. Past the limit, new names are counted together under None."""
    name = name if name in counts or len(counts) < MAX_COUNTED else None
    counts[name] = counts.get(name, 0) + n
