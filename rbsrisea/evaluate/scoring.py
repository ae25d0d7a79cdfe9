"""What a run scores."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

from rbsrisea._base.params import is_number, require, require_int
from rbsrisea._base.spans import parse_budget
from rbsrisea._loop.cooldown import read_cooldown
from rbsrisea._loop.river import final_step
from rbsrisea.evaluate import extras
from rbsrisea.evaluate.thresholds import check_rule


@dataclasses.dataclass
class Scoring:
    """The options of `prequential` that say what is scored."""

    positive: Any = None
    window: int | None = None
    warm_up: Any = 0  # a share becomes rows before the run
    fading: float = 0.999
    budget: str | None = None
    metrics: Any = ()
    keep_predictions: bool = False
    value: Hashable = None
    against: Hashable = None
    cooldown: Any = None
    cooldown_by: Hashable = None
    threshold_rule: str | float | None = None

    def __post_init__(self) -> None:
        require_int("window", self.window, 1, optional=True)
        rows = isinstance(self.warm_up, int | np.integer)
        usable = is_number(self.warm_up) and self.warm_up >= 0 and (rows or self.warm_up < 1)
        require("warm_up", self.warm_up, usable, "a number of rows, or a share below 1")
        fades = is_number(self.fading) and 0 < self.fading <= 1
        require("fading", self.fading, fades, "a number above 0, at most 1")
        if self.budget is not None:
            parse_budget(self.budget)
        for option, name in self.columns.items():
            require(option, name, isinstance(name, Hashable), "the name of a column")
        read_cooldown(self.cooldown, self.cooldown_by)
        check_rule(self.threshold_rule)
        if self.threshold_rule is not None and self.cooldown:
            raise ValueError("a cooldown acts on a model's own decisions: drop threshold_rule")
        self.metrics = extras.read_metrics(self.metrics)

    @property
    def columns(self) -> dict[str, Hashable]:
        """The columns that are read beside the model, by the options that name them."""
        named = {"value": self.value, "against": self.against, "cooldown_by": self.cooldown_by}
        return {option: name for option, name in named.items() if name is not None}

    def hidden_from(self, model: Any) -> list[Hashable]:
        """A logged score is no feature, unless the model builds on it."""
        is_feature = self.against in (None, getattr(final_step(model), "base_score", None))
        if not is_feature and self.against in (self.cooldown_by, getattr(model, "value", None)):
            raise ValueError(f"against would hide {self.against!r}, which is needed: use a copy")
        return [] if is_feature else [self.against]

    def check_classes(self, n_classes: int) -> None:
        asked = {"a budget": self.budget, "against": self.against, "a cooldown": self.cooldown}
        for option, given in asked.items():
            if given is not None and self.positive is None and n_classes > 2:
                raise ValueError(f"with more than two classes, {option} needs positive")

    def check_clock(self, time: Hashable | None) -> None:
        if self.budget is not None and time is None:
            raise ValueError("a budget needs time, the name of the clock's column")
        if read_cooldown(self.cooldown, None).is_duration and time is None:
            raise ValueError("a cooldown in time needs time, the name of the clock's column")

    def describe(self) -> dict[str, Any]:
        values = extras.metric_values(self.metrics)
        losses = [name for name in values if not self.metrics[name].bigger_is_better]
        plain: dict[str, Any] = {"warm_up": int(self.warm_up), "fading": self.fading}
        plain |= {"budget": self.budget, "threshold_rule": self.threshold_rule}
        plain |= {option: str(name) for option, name in self.columns.items()}
        plain |= {} if self.cooldown is None else {"cooldown": str(self.cooldown)}
        return plain | {"lower_is_better": losses}
