"""Run one model over one stream."""

import copy
from collections.abc import Callable, Hashable
from typing import Any

import rbsrisea
from rbsrisea._base.params import require_int
from rbsrisea._loop.river import final_step
from rbsrisea._loop.times import Duration
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.evaluate.arrival import Arrival, Delay
from rbsrisea.evaluate.feed import Feed
from rbsrisea.evaluate.learners import as_learner, declare, parameters, title
from rbsrisea.evaluate.notices import cut_short, find_notices, strays
from rbsrisea.evaluate.record import Record
from rbsrisea.evaluate.result import Result
from rbsrisea.evaluate.run import Run
from rbsrisea.evaluate.scoring import Scoring


def prequential(
    model: Any,
    stream: Any,
    *,
    positive: Any = None,
    threshold_rule: str | float | None = None,
    window: int | None = None,
    delay: Delay = 0,
    chunk: int = 1,
    time: Hashable | None = None,
    time_unit: str | Duration | None = None,
    label_time: Hashable | None = None,
    delay_unit: float | Duration = 1,
    default_label: Any = None,
    default_after: float | Duration | str | None = None,
    label_share: float = 1,
    seed: int = 0,
    warm_up: float = 0,
    fading: float = 0.999,
    budget: str | None = None,
    value: Hashable = None,
    cooldown: float | Duration | str | None = None,
    cooldown_by: Hashable = None,
    against: Hashable = None,
    metrics: Any = (),
    keep_predictions: bool = False,
    concepts: Any = None,
    limit: int | None = None,
    clone: bool = True,
    progress: Callable[[int], None] | None = None,
) -> Result:
    """Predict each row of a stream before its label is learned, and score the predictions.

    Parameters
    ----------
    model
        A River or scikit-learn classifier. A fresh clone is trained: `Result.model`.
    stream
        An iterable of `(x, y)` or `(x, y, kwargs)`, or a pair `(X, y)` of arrays or frames.
        Labels may be missing.
    positive
        The class to score against the rest. By default the model's own `positive`, or the rarer of
        two classes. With more classes, scores are means over them.
    threshold_rule
        Replaces the model's decisions by those of a rule that is the same for any model. "gmean"
        or "f1" keeps fitting a threshold to the labels that have arrived, and a number is a fixed
        threshold on the probability. By default the model decides.
    window
        Rows per window. By default there are 20 to 50 windows, of at least 100 rows.
    delay
        How long a label waits: a number of rows or, with `time`, a span on that clock. The name of
        a column, or a function of `(x, y)`, gives each row its own wait.
    chunk
        Labels are handed over only after every so many rows.
    time, label_time
        The columns that say when a row arrives, and when its label does. RBSRISEA reads the
        calendar from `time`; otherwise they aren't features. `streams.Payments` supplies its own.
    time_unit
        What 1 in `time` stands for, such as "ms", "h" or "d". A duration or a budget needs it,
        unless the column holds dates, or a count of seconds or their fractions since 1970.
    delay_unit
        What a delay of 1 stands for on the clock, such as `timedelta(days=1)`.
    default_label, default_after
        A row that has had no label for so long gets this one, until its own corrects it. The span
        is in rows or, with `time`, on that clock, as "7d". A row without a label, or without a time
        for it, is scored as the default.
    label_share, seed
        The model gets the labels of only this share of the rows, drawn by `seed`. All are scored.
    warm_up
        The first rows, which are learned but not scored: a number, or a share below 1.
    fading
        In the fading scores, each row counts this many times as much as the next.
    budget
        Such as `"100/day"`: also score each period's highest scores as alerts. Needs `time`.
    value
        The column that says what is at stake; by default the model's own `value`. Scores then
        include the value caught, and `budget` ranks rows by probability times value.
    cooldown, cooldown_by
        As for `Service`: keep further alerts quiet for so long, as "1h" or a number of rows.
        Episodes are then scored too. 0 scores them, and keeps nothing quiet.
    against
        The column with a logged score, which is higher for likelier positives. `Result.against`
        compares the model with it. It is no feature, unless it is the model's `base_score`.
    metrics
        River metrics, in a list or a dict by name. Their values join `Result.scores`.
    keep_predictions
        Keep each scored row's label, decision and probabilities in `Result.predictions`.
    concepts
        Each row's true concept, or a dict from each stretch's first row to its concept.
        Generators supply their own.
    limit
        Stop after so many rows.
    clone
        False trains `model` itself, from the state that it is in.
    progress
        Called now and then with the number of rows done.

    Examples
    --------
    >>> from river import datasets, naive_bayes
    >>> result = prequential(naive_bayes.GaussianNB(), datasets.Phishing(), window=500)
    >>> result.positive, round(result.scores["gmean"], 2), len(result.to_frame())
    (True, 0.88, 3)
    """
    require_int("limit", limit, 1, optional=True)
    arrival = Arrival.of(
        stream,
        budget=budget,
        cooldown=cooldown,
        delay=delay,
        chunk=chunk,
        time=time,
        time_unit=time_unit,
        label_time=label_time,
        delay_unit=delay_unit,
        label_share=label_share,
        seed=seed,
        default_label=default_label,
        default_after=default_after,
    )
    alerting = value, against, cooldown, cooldown_by, threshold_rule
    scoring = Scoring(
        positive, window, warm_up, fading, budget, metrics, keep_predictions, *alerting
    )
    scoring.check_clock(arrival.time)
    feed = Feed(stream, limit)
    model = as_learner(model)
    if clone:
        model = model.clone() if hasattr(model, "clone") else copy.deepcopy(model)
    settings = parameters(model)
    declare(model, feed, [*arrival.columns, *scoring.hidden_from(model)])
    if positive is None:
        scoring.positive = getattr(final_step(model), "positive", None)
    if value is None and isinstance(model, RBSRISEA):
        scoring.value = model.value
    if 0 < warm_up < 1:
        scoring.warm_up = int(warm_up * feed.count())
    if concepts is None and hasattr(stream, "stretches"):
        concepts = dict(zip(*(column.tolist() for column in stream.stretches), strict=True))

    record = Record(model, scoring, concepts)
    run = Run(model, arrival, scoring, record.classes, record.drifts)
    for block in run.blocks(feed):
        record.add(block)
        if progress:
            progress(record.n_rows)
    if not record.n_scored:
        after = f" after a warm-up of {scoring.warm_up:,} rows" * bool(scoring.warm_up)
        raise ValueError(
            f"{feed.name} has no labelled rows to score{after} (labels come {arrival})"
        )
    result = Result(
        title(model),
        feed.name,
        str(arrival),
        n_labels_used=run.n_labels_used,
        protocol={"version": rbsrisea.__version__, "limit": limit, **scoring.describe()},
        parameters=settings,
        model=model,
        **record.sum_up(),
    )
    result.notices = find_notices(result, feed.head(), run.hidden)
    result.notices += strays(run.n_strays, arrival.time)
    result.notices += cut_short(concepts, result.n_rows)
    return result
