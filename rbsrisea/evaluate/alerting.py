"""Score a run's alerts as a team meets them: in a budget, by value, and against its old score."""

from typing import Any

import numpy as np

from rbsrisea._base import against
from rbsrisea._base.spans import parse_budget
from rbsrisea._base.stakes import at_stake, value_scores
from rbsrisea._schema.labels import MAX_CLASSES
from rbsrisea.evaluate import budget
from rbsrisea.evaluate.against import Pairs
from rbsrisea.evaluate.episodes import Episodes
from rbsrisea.evaluate.run import Block
from rbsrisea.evaluate.scorer import Predictions
from rbsrisea.evaluate.scoring import Scoring


class Alerting:
    """Follows only what the options ask for. All of it concerns the positive class."""

    def __init__(self, scoring: Scoring, threshold: Any) -> None:
        self.scoring, self.weighs = scoring, scoring.value is not None
        self.periods = self.pairs = None
        if scoring.budget:
            self.periods = budget.Periods(parse_budget(scoring.budget), self.weighs)
        if scoring.against is not None:
            self.pairs = Pairs(scoring.budget or against.budget_of(threshold))
        self.episodes = None if scoring.cooldown is None else Episodes()
        self._values = np.zeros((2, MAX_CLASSES + 2))  # caught, and in all, by the true code + 1
        self._is_in_seconds = False

    def add(self, rows: Predictions, block: Block, n_before: int) -> None:
        if not (self.periods or self.pairs or self.episodes or self.weighs):
            return
        size, self._is_in_seconds = len(rows.truth), block.unit is not None
        times = np.arange(size) + float(n_before)
        times = times if block.times is None else block.times * (block.unit or 1)
        values = block.numbers.get(self.scoring.value, np.full(size, np.nan))
        if self.periods:
            self.periods.add(rows, times, values)
        if self.pairs:
            self.pairs.add(rows, block.numbers[self.scoring.against], times, values)
        if self.episodes:
            self.episodes.add(rows, times, block.groups if len(block.groups) else np.zeros(size))
        if self.weighs:
            gains = at_stake(values)
            for line, own in enumerate([gains * (rows.truth == rows.chosen), gains]):
                self._values[line] += np.bincount(rows.truth + 1, own, MAX_CLASSES + 2)

    def sum_up(self, code: int | None) -> tuple[dict[str, float], dict[str, Any]]:
        """The scores, and the fields `periods` and `against` of a `Result`."""
        if code is None:
            return {}, {"periods": []}
        scores, verdict = value_scores(*self._values[:, code + 1]) if self.weighs else {}, None
        if periods := self.periods.finish(code) if self.periods else []:
            scores |= budget.pool(periods)
        if self.episodes:
            scores |= self.episodes.finish(code, self._is_in_seconds)
        if self.pairs:
            verdict = against.judge(
                self.pairs.finish(code), self.scoring.against, self.pairs.budget
            )
            scores |= {f"{n}_gain": each["difference"] for n, each in verdict["measures"].items()}
        return scores, {"periods": periods, "against": verdict}
