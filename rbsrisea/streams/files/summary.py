"""What was understood of a file."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rbsrisea.streams.files._times import ZONED

MAX_LISTED = 100_000


@dataclass
class Summary:
    """The rows read so far: complete after a pass.

    `missing` counts empty feature cells, but not keys that a sparse row leaves out. `classes`
    counts each label, and `unlabelled` the rows without one. True and false are categories.
    A column with no value yet is in none of the lists. `unfit` counts, by column, the cells that
    were taken as missing because they aren't of the kind given in `types`.
    """

    rows: int = 0
    missing: int = 0
    unlabelled: int = 0
    classes: Counter[Any] = field(default_factory=Counter)
    unfit: Counter[str] = field(default_factory=Counter)
    numbers: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    times: list[str] = field(default_factory=list)

    def add(self, X: Any) -> None:
        """Count the features of a table or a list of dicts."""
        self.rows += len(X)
        kinds = self._table_kinds(X) if isinstance(X, pa.Table) else self._dict_kinds(X)
        listed = {*self.numbers, *self.categories, *self.times}
        for name in [name for name in kinds if name not in listed][: MAX_LISTED - len(listed)]:
            kinds[name].append(name)

    def _table_kinds(self, X: pa.Table) -> dict[str, list[str]]:
        kinds = {}
        for name, column in zip(X.column_names, X.columns, strict=True):
            self.missing += column.null_count
            if pa.types.is_floating(column.type):
                self.missing += pc.sum(pc.is_nan(column), min_count=0).as_py()
            if pa.types.is_temporal(column.type) or column.type == ZONED:
                kinds[name] = self.times
            elif column.type in (pa.string(), pa.bool_()):
                kinds[name] = self.categories
            elif column.type != pa.null():
                kinds[name] = self.numbers
        return kinds

    def _dict_kinds(self, X: list[dict[str, Any]]) -> dict[str, list[str]]:
        self.missing += sum(list(row.values()).count(None) for row in X)
        values = {name: value for row in X for name, value in row.items() if value is not None}
        lists = {
            str: self.categories,
            bool: self.categories,
            datetime: self.times,
            time: self.times,
        }
        return {name: lists.get(type(value), self.numbers) for name, value in values.items()}
