"""Telling a file that is sorted by label from a stream."""

import itertools
from typing import Any

from rbsrisea.cli.summary import listed

MIN_ROWS = 10  # outside the largest class; fewer may well be one burst at the file's start or end


class LabelOrder:
    """Follows runs of equal labels. If a class comes back, the file is not sorted by label."""

    def __init__(self, name: str, allowed: bool) -> None:
        self._name = name
        self._runs: dict[Any, int] = {}
        self._cleared = allowed

    def add(self, y: Any) -> None:
        labels = () if self._cleared else (label for label in y.tolist() if label is not None)
        for label, run in itertools.groupby(labels):
            if label in self._runs and label != next(reversed(self._runs)):
                self._cleared = True
                return
            self._runs[label] = self._runs.get(label, 0) + len(list(run))

    @property
    def is_sorted(self) -> bool:
        lengths = self._runs.values()
        return not self._cleared and sum(lengths) - max(lengths, default=0) >= MIN_ROWS

    def check(self) -> None:
        if self.is_sorted:
            runs = listed([f"{count:,} rows of {label}" for label, count in self._runs.items()])
            raise ValueError(
                f"{self._name} is sorted by label ({runs}), so the model would learn to expect the "
                "last class. Put the rows in order of time, or shuffle them; if they did come in "
                "this order, pass --allow-sorted"
            )

    def check_ahead(self, source: Any) -> None:
        """Read a file as far as it takes to tell, before any of it is learned."""
        for _, y in source.batches():
            self.add(y)
            if self._cleared:
                return
        self.check()
        self._cleared = True
