"""What one prequential run found."""

import dataclasses
import html
import math
from typing import Any, NamedTuple, Self

lazy import pandas as pd

from rbsrisea._base.events import Event
from rbsrisea.evaluate.concepts import Stretch
from rbsrisea.evaluate.measures import GAINS, LOSSES, heading, show
from rbsrisea.evaluate.thresholds import describe_rule


class PoolSize(NamedTuple):
    """After `row` rows, a model stored so many members, and had trained so many in all."""

    row: int
    stored: int
    trained: int


_RECORDS: dict[str, Any] = {"stretches": Stretch, "pool": PoolSize}


def _event(row: int, kind: str, concept: int, features: Any = (), **details: Any) -> Event:
    return Event(row, kind, concept).described(features=tuple(features), **details)


@dataclasses.dataclass(repr=False)
class Result:
    """The scores of a run, and what the model did. Every row number is a place in the stream.

    Attributes
    ----------
    scores, windows, window
        The metrics pooled over all rows, and for each window of `window` rows.
    fading_windows
        For each window, the scores of all rows up to its end, in which earlier rows count less.
    window_means, fading_means
        The mean of the windows' scores, and that of the fading scores.
    classes, class_counts, positive
        The labels scored, and the class that the scores are of.
    confusion
        Counts by true and predicted class, in the order of `classes`.
    no_change
        The scores of repeating the latest label that has arrived.
    notices
        What may mislead: labels in runs, a class never found, a column that gives the label away.
    n_rows, n_unlabelled, n_unanswered, n_labels_used
        All rows; those without a label; scored ones without a prediction; labels given out.
    labels, protocol, parameters
        How labels came, the other options and the version, and the model's parameters.
    events, pool
        The concepts announced, and the members stored and trained over time.
    stretches, recognition
        The true concepts, where known, and how well they were followed.
    periods
        With a `budget`, each period's counts.
    against
        With `against`, both scores' `measures`, a `verdict` and its `summary` in a sentence.
    predictions
        With `keep_predictions`, a frame of `y_true`, `y_pred`, `proba_<class>` and any `time`.
    metrics, model
        The copies of River's metrics that were fed, and the trained model.
    seconds
        The time spent predicting and learning.
    exact
        False if the stream was so long that the two areas come from binned scores.
    """

    model_name: str
    stream_name: str
    labels: str
    n_rows: int
    n_unlabelled: int
    n_unanswered: int
    classes: list[Any]
    class_counts: list[int]
    positive: Any
    scores: dict[str, float]
    exact: bool
    seconds: float
    recognition: dict[str, float]
    events: list[Event]
    stretches: list[Stretch]
    pool: list[PoolSize]
    window: int
    windows: list[dict[str, float]]
    n_labels_used: int
    confusion: list[list[int]]
    no_change: dict[str, float]
    window_means: dict[str, float]
    fading_means: dict[str, float]
    periods: list[dict[str, float]]
    protocol: dict[str, Any]
    parameters: dict[str, Any]
    fading_windows: list[dict[str, float]] = dataclasses.field(default_factory=list)
    dated: bool = False  # whether the events' times are dates, in seconds since 1970
    against: dict[str, Any] | None = None
    notices: list[str] = dataclasses.field(default_factory=list)
    predictions: Any = dataclasses.field(default=None, compare=False)
    metrics: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)
    model: Any = dataclasses.field(default=None, compare=False)

    @property
    def recalls(self) -> dict[Any, float]:
        """Each class's recall."""
        lines = enumerate(zip(self.classes, self.confusion, self.class_counts, strict=True))
        return {label: line[at] / count for at, (label, line, count) in lines}

    @property
    def measures(self) -> dict[str, float]:
        """Every figure of the run, under the names by which comparisons rank and tabulate."""
        views = {"window_": self.window_means, "fading_": self.fading_means}
        means = {view + name: own[name] for view, own in views.items() for name in own}
        return self.scores | means | {"seconds": self.seconds} | self.recognition

    def direction(self, measure: str) -> int:
        """1 where higher is better, and −1 where lower is."""
        return -1 if measure in LOSSES or measure in self.protocol["lower_is_better"] else 1

    def to_frame(self) -> pd.DataFrame:
        """A row per window: its `start`, its `stop` and each metric."""
        return pd.DataFrame(self.windows)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the model and River's metric objects, as plain data."""
        data = {key: value for key, value in vars(self).items() if key not in ("model", "metrics")}
        if self.predictions is not None:
            data["predictions"] = self.predictions.reset_index().to_dict("list")
        data["events"] = [event.to_dict() | {"name": event.name} for event in self.events]
        return data | {name: [record._asdict() for record in data[name]] for name in _RECORDS}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        data = dict(data)
        for name, kind in _RECORDS.items():
            data[name] = [kind(**entry) for entry in data[name]]
        data["events"] = [_event(**entry) for entry in data["events"]]
        if data["predictions"] is not None:
            data["predictions"] = pd.DataFrame(data["predictions"]).set_index("row")
        return cls(**data)

    @property
    def scored(self) -> str:
        """What the scores are of, in words."""
        if self.positive is None:
            return f"means over {len(self.classes)} class{'es' * (len(self.classes) != 1)}"
        return f"positive class {self.positive!r}"

    def table(self) -> list[list[str]]:
        """The scores as text, beside their other views and the baseline's, under a header."""
        columns = {
            "Pooled": self.scores,
            "Window mean": self.window_means,
            "Fading mean": self.fading_means,
            "No change": self.no_change,
        }
        lines = [
            [heading(name), *(show(name, own.get(name, math.nan)) for own in columns.values())]
            for name in self.scores
            if name not in GAINS
        ]
        for label, recall in self.recalls.items():
            lines.append([f"Recall of {label}", show("recall", recall), "", "", ""])
        return [["", *columns], *lines]

    def against_table(self) -> list[list[str]]:
        """The model beside the logged score, as text under a header. Empty without `against`."""
        if not self.against:
            return []
        lines = [["", "Model", str(self.against["name"]), "Difference", "95% interval"]]
        for name, each in self.against["measures"].items():
            interval = "–" if each["low"] is None else "{low:+z.3f} to {high:+z.3f}".format(**each)
            title = heading(name) + f", {self.against['budget']}" * name.startswith("budget")
            pair = (show(name, each[side]) for side in ("model", "other"))
            lines.append([title, *pair, f"{each['difference']:+z.3f}", interval])
        return lines

    def _texts(self) -> tuple[str, list[str]]:
        title = f"{self.model_name} on {self.stream_name}: {self.n_rows:,} rows, {self.scored}"
        counts = {
            "Unanswered rows": self.n_unanswered,
            "Unlabelled rows": self.n_unlabelled,
            "Unscored warm-up rows": self.protocol["warm_up"],
        }
        notes = [self.against["summary"]] if self.against else []
        if (rule := self.protocol["threshold_rule"]) is not None:
            notes.append(f"Decisions: {describe_rule(rule)}.")
        return title, notes + [f"{name}: {n:,}" for name, n in counts.items() if n] + self.notices

    def __repr__(self) -> str:
        (title, notes), table = self._texts(), self.table() + self.against_table()
        width = max(len(line[0]) for line in table)
        lines = [n.ljust(width) + "".join(f" {c:>12}" for c in cells) for n, *cells in table]
        return "\n".join([title, *map(str.rstrip, lines), *notes])

    def _repr_html_(self) -> str:
        title, notes = self._texts()
        tables = [
            pd.DataFrame(lines, columns=header).to_html(index=False, border=0)
            for header, *lines in filter(None, [self.table(), self.against_table()])
        ]
        title, *notes = (f"<p>{html.escape(text)}</p>" for text in [title, *notes])
        return "".join([title, *tables, *notes])
