"""Whether a 0 and a gap are one thing or two. The rows decide that, and never their container.

In a *sparse* stream, of many features that are mostly 0, they are one, and only what is present is
stored. In any other they are two, unless the stream has long shown only one of them: a row that is
then written the other way is read as the earlier ones were.
"""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from rbsrisea._schema.kinds import Kinds, count

# A stream is sparse after a few rows that each bring a new number and lack most of the known ones,
SPARSE_ROWS, SPARSE_GAPS = 5, 20
# or after one that brings so many new features as 0. The published ensembles allow more, as they
# are defined on dense tables.
SPARSE_ZEROS, PUBLISHED_ZEROS = 256, 1_024
# A stream has shown only zeros, or only gaps, after so many rows with them, in so many features.
HABIT_ROWS, HABIT_FEATURES = 40, 3

Values = dict[Hashable, Any]


class Zeros(Kinds):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.zeroed: dict[Hashable, None] = {}  # the features that were learned as 0
        self.gapped: dict[Hashable, None] = {}  # those that the counted rows lacked
        self.n_sparse_rows = self.n_zero_rows = self.n_gap_rows = 0

    def _attach(self) -> None:
        for name, default in {"gapped": {}, "n_zero_rows": 0, "n_gap_rows": 0}.items():
            vars(self).setdefault(name, default)
        super()._attach()

    @property
    def omits_zeros(self) -> bool:
        """Whether the stream is sparse. A feature that was learned as 0 before keeps its 0."""
        return self.n_sparse_rows >= SPARSE_ROWS

    @property
    def may_have_habit(self) -> bool:
        return not (self.legacy or self.omits_zeros or (self.n_zero_rows and self.n_gap_rows))

    @property
    def always_writes_zeros(self) -> bool:
        shown = self.n_zero_rows >= HABIT_ROWS and len(self.zeroed) >= HABIT_FEATURES
        return shown and self.may_have_habit

    @property
    def never_writes_zeros(self) -> bool:
        shown = self.n_gap_rows >= HABIT_ROWS and len(self.gapped) >= HABIT_FEATURES
        return shown and self.may_have_habit

    @property
    def _most_zeros(self) -> int:
        return PUBLISHED_ZEROS if self.entities is None else SPARSE_ZEROS

    def _fit_number(self, name: Hashable, exact: float, value: Any) -> Any:
        if exact == 0 and self.omits_zeros and not (self.has_strings(name) or name in self.ids):
            return 0.0
        return super()._fit_number(name, exact, value)

    def _zeros(self, values: Values) -> list[Hashable]:
        return [name for name, value in values.items() if value == 0 and not self.is_clock(name)]

    def _gaps(self, values: Values) -> list[Hashable]:
        """The numbers that a row lacks."""
        numbers = (name for name, part in self.columns if part is None)
        return [name for name in numbers if isinstance(values.get(name, ""), str)]

    def _turns_sparse(self, zeros: Collection[Hashable]) -> bool:
        return sum((name, None) not in self.columns for name in zeros) >= self._most_zeros

    def _rewrite_zeros(self, values: Values, is_sparse: bool, x: Collection[Hashable]) -> Values:
        """Write a row's zeros as the stream has. What `x` gives as missing was not left out."""
        zeros = self._zeros(values)
        if is_sparse:
            return _without(values, [name for name in zeros if name not in self.zeroed])
        if zeros and self.never_writes_zeros and not self._gaps(values):
            if all(name in self.gapped or (name, None) not in self.columns for name in zeros):
                return _without(values, self._counted(zeros))
        elif self.always_writes_zeros and not zeros:
            gaps = self._gaps(values)
            if all(name in self.zeroed and name not in x for name in gaps):
                return values | dict.fromkeys(self._counted(gaps), 0.0)
        return values

    def _counted(self, names: list[Hashable]) -> list[Hashable]:
        for name in names:
            count(self.mistyped, name)
        return names

    def _note_zeros(self, values: Values, n_known: int) -> list[Hashable]:
        """Count a row that was learned, with `n_known` numbers before it. Give its first zeros."""
        numbers = [
            name
            for name, value in values.items()
            if (name, None) in self.columns and not isinstance(value, str)
        ]
        zeros = self._zeros({name: values[name] for name in numbers})
        first = [name for name in zeros if name not in self.zeroed]
        self.zeroed.update(dict.fromkeys(first))
        n_gaps = self.n_numbers - len(numbers)
        if self.may_have_habit:
            self.n_zero_rows += bool(zeros) and self.n_zero_rows < HABIT_ROWS
            if n_gaps and self.n_gap_rows < HABIT_ROWS:
                self.n_gap_rows += 1
                self.gapped.update(dict.fromkeys(self._gaps(values)))
        lacks_most = n_gaps >= max(SPARSE_GAPS, 2 * len(numbers))
        if self.n_numbers > n_known and lacks_most and 10 * len(self.zeroed) <= self.n_numbers:
            self.n_sparse_rows += 1
        return first

    def _note_matrix(self, names: Sequence[Hashable], first: Values) -> None:
        """Decide by a sparse matrix's first row, as by its dense form, which may be too large."""
        is_vast = len(names) - len(first) - self.n_numbers >= self._most_zeros
        if is_vast or self._turns_sparse([name for name in names if first.get(name, 0) == 0]):
            self.n_sparse_rows = SPARSE_ROWS


def _without(values: Values, names: list[Hashable]) -> Values:
    for name in names:
        del values[name]
    return values
