"""How long concepts last, which says whether this one will still run when a late label comes."""

from rbsrisea._base.saved import Saved
from rbsrisea._base.tuning import TUNING

KEPT = 20  # lengths
JUST_BEGUN = 25  # rows


class Stretches(Saved):
    def __init__(self) -> None:
        self.start = 0
        self.lengths: list[int] = []

    def begin(self, row: int, counts: bool) -> None:
        if counts:
            self.lengths = [*self.lengths, max(row - self.start, 1)][-KEPT:]
        self.start = row

    def forecast(self, row: float, delay: int) -> list[float]:
        """The chances that the running concept, as of `row`, and a new one outlast the delay."""
        ages = row - self.start, JUST_BEGUN
        return [self._survival(age + delay) / self._survival(age) for age in ages]

    def _survival(self, age: float) -> float:
        sharpness = TUNING.stretch_sharpness
        known = sum([1 / (1 + (age / length) ** sharpness) for length in self.lengths])
        return known + TUNING.random_end_weight / (1 + age / 1000)
