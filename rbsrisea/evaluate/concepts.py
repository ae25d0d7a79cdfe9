"""How well a model follows concepts, where the true ones are known."""

import collections
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rbsrisea._base import metrics

RECOGNITION = {
    "true_concepts": "True concepts",
    "announced_concepts": "Concepts announced",
    "recurrences": "Recurrences",
    "recognised": "Share recognised",
    "drifts": "Drifts",
    "missed_drifts": "Drifts missed",
    "detection_delay": "Detection delay (rows)",
    "false_alarms": "False alarms",
    "recovery_time": "Recovery time (rows)",
    "members_per_drift": "Members trained per drift",
    "members_per_new": "Members per new concept",
    "members_per_recurrence": "Members per recurrence",
}
RECOVERY_SPAN = 200
RECOVERED = 0.9


class Stretch(NamedTuple):
    """The rows `start` … `stop − 1` follow one concept."""

    start: int
    stop: int
    concept: Any


def read_stretches(concepts: Any, n_rows: int | None = None) -> list[Stretch]:
    """Read each row's concept, or a mapping from the first row of each stretch to its concept."""
    if isinstance(concepts, Mapping):
        if n_rows is None or min(concepts, default=1) != 0:
            raise ValueError("concepts given by first row must start at row 0, and need n_rows")
        changes = sorted((int(row), concept) for row, concept in concepts.items())
    else:
        each = np.asarray(concepts)
        if each.ndim != 1 or len(each) < (n_rows or 1):
            raise ValueError(
                f"concepts must name each row's concept, but its shape is {each.shape}"
            )
        starts = np.r_[0, np.flatnonzero(each[1:] != each[:-1]) + 1]
        changes = list(zip(starts.tolist(), each[starts].tolist(), strict=True))
        n_rows = n_rows or len(each)
    runs = itertools.groupby((c for c in changes if c[0] < n_rows), key=lambda change: change[1])
    firsts = [next(run) for _, run in runs]
    stops = [row for row, _ in firsts[1:]] + [n_rows]
    return [Stretch(row, stop, concept) for (row, concept), stop in zip(firsts, stops, strict=True)]


def recognition(
    events: Iterable[Any], concepts: Any, n_rows: int | None = None
) -> dict[str, float]:
    """Judge `(row, kind, concept)` events against the true concepts.

    `concepts` gives each row's concept, or maps the first row of each stretch to it.

    >>> events = [(10, "new", 0), (130, "new", 1), (210, "recurring", 0)]
    >>> found = recognition(events, ["a"] * 100 + ["b"] * 100 + ["a"] * 100)
    >>> found["recognised"], found["detection_delay"], found["false_alarms"]
    (1.0, 20.0, 0)
    """
    return judge_events(events, read_stretches(concepts, n_rows))


def judge_events(events: Iterable[Any], stretches: Sequence[Stretch]) -> dict[str, float]:
    raised = _by_stretch(events, stretches)
    origins = _founded_in(raised)
    matches, running, before = [], None, None
    for at, returns in enumerate(recurs(stretches)):
        held = _longest_held(raised[at], stretches[at].stop, running)
        if returns:
            origin = origins.get(held, at)
            is_same = origin < at and stretches[origin].concept == stretches[at].concept
            matches.append(is_same and held != before)  # one that never left hasn't come back
        running, before = raised[at][-1][1] if raised[at] else running, held
    drifts = list(zip(stretches, raised, strict=True))[1:]
    return {
        "true_concepts": len({stretch.concept for stretch in stretches}),
        "announced_concepts": len(origins),
        "recurrences": len(matches),
        "recognised": _mean(matches),
        "drifts": len(drifts),
        "missed_drifts": sum(not found for _, found in drifts),
        "detection_delay": _mean([found[0][0] - drift.start for drift, found in drifts if found]),
        "false_alarms": sum(len(found[1:]) for found in raised),
    }


def counterparts(events: Iterable[Any], stretches: Sequence[Stretch]) -> dict[Any, Any]:
    """Map each announced concept to the true one that ran when it was first announced."""
    origins = _founded_in(_by_stretch(events, stretches))
    return {concept: stretches[at].concept for concept, at in origins.items()}


def _founded_in(raised: list[list[tuple[int, Any]]]) -> dict[Any, int]:
    origins: dict[Any, int] = {}
    for at, found in enumerate(raised):
        for _, concept in found:
            origins.setdefault(concept, at)
    return origins


def recovery_time(
    truth: np.ndarray, chosen: np.ndarray, positive: int | None, stretches: Sequence[Stretch]
) -> float:
    """The mean rows after a drift until G-mean is back near its level before the drift."""
    n_classes = int(max(truth.max(), chosen.max(), positive or 0)) + 1

    def gmeans(spans: Iterable[tuple[int, int]]) -> np.ndarray:
        tallies = [metrics.count(truth[a:b], chosen[a:b], n_classes) for a, b in spans]
        return metrics.measure(np.array(tallies), positive)["gmean"]

    times = []
    for before, after in itertools.pairwise(stretches):
        level = gmeans([((before.start + before.stop) // 2, before.stop)])[0]
        if level > 0:
            length = after.stop - after.start
            starts = range(after.start, after.stop, max(RECOVERY_SPAN // 10, length // 100))
            scores = gmeans((start, min(start + RECOVERY_SPAN, after.stop)) for start in starts)
            back = np.flatnonzero(scores >= RECOVERED * level)
            times.append(starts[back[0]] - after.start if len(back) else length)
    return _mean(times)


def members_per_drift(trained: Mapping[int, int], stretches: Sequence[Stretch]) -> dict[str, float]:
    """The mean members trained in a stretch after a drift. `trained` maps rows to totals."""
    counts = np.array([trained[stretch.stop] - trained[stretch.start] for stretch in stretches[1:]])
    returns = np.array(recurs(stretches)[1:], bool)
    return {
        "members_per_drift": _mean(counts),
        "members_per_new": _mean(counts[~returns]),
        "members_per_recurrence": _mean(counts[returns]),
    }


def _by_stretch(events: Iterable[Any], stretches: Sequence[Stretch]) -> list[list[tuple[int, Any]]]:
    """Sort events into the stretch of the last row that came before each."""
    stops = np.array([stretch.stop for stretch in stretches[:-1]])
    raised: list[list[tuple[int, Any]]] = [[] for _ in stretches]
    for row, _, concept in events:
        raised[stops.searchsorted(row)].append((row, concept))
    return raised


def _longest_held(found: list[tuple[int, Any]], stop: int, running: Any) -> Any:
    """The concept held longest from a stretch's first event on; without one, the running one."""
    rows: collections.Counter[Any] = collections.Counter()
    for (row, concept), (until, _) in itertools.pairwise([*found, (stop, None)]):
        rows[concept] += until - row
    return rows.most_common(1)[0][0] if rows else running


def recurs(stretches: Sequence[Stretch]) -> list[bool]:
    """Whether each stretch's concept ran before."""
    first: dict[Any, int] = {}
    return [first.setdefault(stretch.concept, at) < at for at, stretch in enumerate(stretches)]


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else math.nan
