"""Follow a run, block by block, and sum it up."""

import sys
from typing import Any

import numpy as np

from rbsrisea._base import metrics
from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._loop.river import final_step
from rbsrisea._schema.values import natural_order
from rbsrisea.evaluate import concepts, extras
from rbsrisea.evaluate.alerting import Alerting
from rbsrisea.evaluate.classes import Classes
from rbsrisea.evaluate.events import EventLog, shows_dates, with_names
from rbsrisea.evaluate.naive import Naive
from rbsrisea.evaluate.result import PoolSize
from rbsrisea.evaluate.run import Block
from rbsrisea.evaluate.scorer import Predictions, Scored, Scorer, Window
from rbsrisea.evaluate.scoring import Scoring


class Record:
    def __init__(self, model: Any, scoring: Scoring, true_concepts: Any) -> None:
        self.model, self.scoring, self.concepts = final_step(model), scoring, true_concepts
        self.classes, self.scorer = Classes(), Scorer(scoring.window, scoring.fading)
        self.naive, self.log = Naive(), EventLog(model)
        self.alerting = Alerting(scoring, getattr(self.model, "threshold", None))
        self.n_rows = self.n_labelled = self.n_scored = 0
        self.seconds = 0.0
        self.confusion = np.zeros((0, 1), np.int64)
        self.no_change = np.zeros((metrics.N_LINES, 0))
        self.pool: list[PoolSize] = []
        self.decisions: list[tuple[np.ndarray, np.ndarray]] = []
        self.kept: list[tuple[Predictions, np.ndarray | None]] = []
        self.drifts: list[int] = []
        if true_concepts is not None:
            n_rows = sys.maxsize if isinstance(true_concepts, dict) else None
            self.drifts = [s.start for s in concepts.read_stretches(true_concepts, n_rows)[1:]]

    def add(self, block: Block) -> None:
        truth, chosen, scores = block.predictions
        scored = truth.copy()
        scored[: max(int(self.scoring.warm_up) - self.n_rows, 0)] = NO_CLASS
        self._score(Predictions(scored, chosen, scores), block)
        self.log.add(block, self.n_rows)
        self.n_rows += len(truth)
        self.n_labelled += int(np.count_nonzero(truth != NO_CLASS))
        self.n_scored += int(np.count_nonzero(scored != NO_CLASS))
        self.seconds += block.seconds
        if hasattr(self.model, "n_trained"):
            self.pool.append(PoolSize(self.n_rows, self.model.n_members, self.model.n_trained))
        if self.concepts is not None:
            self.decisions.append((truth, chosen))

    def _score(self, rows: Predictions, block: Block) -> None:
        width = len(self.classes)
        naive = self.naive.decide(block.learned, block.taught, width)
        self.scorer.add(Scored(*rows, naive))
        earlier, self.confusion = self.confusion, metrics.confuse(rows.truth, rows.chosen, width)
        self.confusion[: len(earlier), : len(earlier) + 1] += earlier
        repeats = metrics.count(rows.truth, naive[0], width)
        self.no_change = metrics.widen(self.no_change, width) + repeats
        if self.scoring.metrics:
            extras.update_metrics(self.scoring.metrics, rows, self.classes)
        if self.scoring.keep_predictions:
            self.kept.append((rows, block.times))
        self.scoring.check_classes(len(self.classes.names))
        self.alerting.add(rows, block, self.n_rows)

    def sum_up(self) -> dict[str, Any]:
        """The fields of a `Result` that the rows decide."""
        tally, names = self.scorer.finish(), self.classes.names
        counts = tally[metrics.TRUE].astype(int).tolist()
        codes = sorted(filter(counts.__getitem__, names), key=lambda c: natural_order(names[c]))
        code = self._positive_code(codes, counts)
        stretches = []
        if self.concepts is not None:
            stretches = concepts.read_stretches(self.concepts, self.n_rows)

        def measure(tallies: list[np.ndarray]) -> dict[str, np.ndarray]:
            # A spare column stands for a positive class that never came.
            stack = np.array([metrics.widen(each, len(counts) + 1) for each in tallies])
            return metrics.measure_all(stack, code, len(names))

        overall = measure([tally, metrics.tally_decisions(self.no_change)])
        scores = {name: float(values[0]) for name, values in overall.items()}
        of_alerts, details = self.alerting.sum_up(code)
        return {
            "n_rows": self.n_rows,
            "n_unlabelled": self.n_rows - self.n_labelled,
            "n_unanswered": int(self.confusion[:, 0].sum()),
            "classes": [names[c] for c in codes],
            "class_counts": [counts[c] for c in codes],
            "confusion": self.confusion[:, 1:][np.ix_(codes, codes)].tolist(),
            "positive": None if code is None else names.get(code, self.scoring.positive),
            "scores": scores | of_alerts | extras.metric_values(self.scoring.metrics),
            "no_change": {name: float(overall[name][1]) for name in [*metrics.METRICS, "mcc"]},
            "exact": self.scorer.exact,
            "seconds": self.seconds,
            "recognition": self._recognition(stretches, code),
            "events": with_names(self.model, list(self.log.events)),
            "dated": shows_dates(self.model),
            "stretches": stretches,
            "pool": self.pool,
            "metrics": self.scoring.metrics,
            "predictions": extras.prediction_frame(self.kept, self.classes) if self.kept else None,
            **details,
            **self._over_time(measure),
        }

    def _positive_code(self, codes: list[int], counts: list[int]) -> int | None:
        positive = self.scoring.positive
        if positive is None:
            return min(reversed(codes), key=counts.__getitem__) if len(codes) == 2 else None
        if positive not in self.classes and len(codes) > 1:
            known = ", ".join(repr(self.classes.names[code]) for code in codes)
            raise ValueError(f"positive must be one of the classes {known}, not {positive!r}")
        return self.classes.get(positive, len(counts))

    def _over_time(self, measure: Any) -> dict[str, Any]:
        windows = self.scorer.windows
        scores, faded = measure([w.tally for w in windows]), measure([w.faded for w in windows])
        rows = np.array([window.tally[metrics.TRUE].sum() for window in windows])
        faded = {name: values for name, values in faded.items() if name not in metrics.AREAS}
        return {
            "window": self.scorer.window,
            "windows": _by_window(windows, scores),
            "fading_windows": _by_window(windows, faded),
            "window_means": {name: _mean(values, rows) for name, values in scores.items()},
            "fading_means": {name: _mean(values, rows) for name, values in faded.items()},
        }

    def _recognition(self, stretches: list[concepts.Stretch], code: int | None) -> dict[str, float]:
        if not stretches:
            return {}
        found = concepts.judge_events(self.log.events, stretches) if self.log.announces else {}
        truth, chosen = map(np.concatenate, zip(*self.decisions, strict=True))
        found["recovery_time"] = concepts.recovery_time(truth, chosen, code, stretches)
        if self.pool:
            trained = {size.row: size.trained for size in self.pool}
            found |= concepts.members_per_drift(trained, stretches)
        return found


def _by_window(windows: list[Window], scores: dict[str, np.ndarray]) -> list[dict[str, float]]:
    lines = np.column_stack(list(scores.values())).tolist()
    return [
        {"start": window.start, "stop": window.stop, **dict(zip(scores, line, strict=True))}
        for window, line in zip(windows, lines, strict=True)
    ]


def _mean(values: np.ndarray, rows: np.ndarray) -> float:
    """Windows count by their scored rows. Those where the value is undefined don't count."""
    known = ~np.isnan(values) & (rows > 0)
    return float(np.average(values[known], weights=rows[known])) if known.any() else np.nan
