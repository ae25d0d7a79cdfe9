"""`prequential` gives RBSRISEA the life that it would have in a service."""

import datetime as dt
import heapq
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import base

from rbsrisea import RBSRISEA, streams
from rbsrisea._schema import batches
from rbsrisea.evaluate import Result, arrival, compare, feed, prequential
from rbsrisea.serving import Service

CLOCKS = {"time": "time", "label_time": "label_time"}
DAY = dt.timedelta(days=1)


@pytest.fixture(scope="module")
def payments():
    return streams.Payments(n_samples=3_000, per_day=60, large_fraud=0.03, period=20, seed=1)


def served(X, y, dues, time=None, chunk=1, w=None, **settings):
    """Each row's answer from a service, which gets a label before the row that has reached it."""
    service, waiting, answers = Service(RBSRISEA(seed=1), time=time, **settings), [], []
    for at, x in enumerate(X.to_dict("records")):
        while waiting and at % chunk == 0 and waiting[0][0] <= (x[time] if time else at):
            _, id = heapq.heappop(waiting)
            service.label(id, y[id])
        answers.append(service.predict(x, id=at, w=1.0 if w is None else w[at]))
        if not pd.isna(dues[at]) and y[at] is not None:
            heapq.heappush(waiting, (dues[at], at))
    return pd.DataFrame([(a[0], a[1].get(1, 0.0)) for a in answers], columns=["label", "proba"])


def assert_same(stream, expected, **options):
    result = prequential(RBSRISEA(seed=1), stream, keep_predictions=True, **options)
    found = result.predictions
    expected = expected.loc[found.index]
    assert found.proba_1.tolist() == expected.proba.tolist()
    assert found.y_pred.fillna(-1).tolist() == expected.label.fillna(-1).tolist()
    assert found.proba_1.nunique() > 100
    return result


def test_label_times_give_a_services_answers_from_every_container(payments, tmp_path):
    X, y = payments.frame()
    expected = served(X.drop(columns="label_time"), y.tolist(), X.label_time.tolist(), "time")
    X.assign(label=y).to_parquet(path := tmp_path / "payments.parquet")
    for stream in [(X, y), (pl.from_pandas(X), y), (pa.table(X), y), streams.read(path)]:
        assert_same(stream, expected, **CLOCKS)
    assert_same(zip(X.to_dict("records"), y.tolist(), strict=True), expected, **CLOCKS)
    kinds = assert_same(payments, expected).model.feature_kinds
    assert kinds["time"] == "clock" and "label_time" not in kinds


def test_waits_on_a_clock_give_a_services_answers(payments):
    X, y = payments.frame()
    X, days = X.drop(columns="label_time"), np.where(y, 1, 4)
    expected = served(X, y.tolist(), (X.time + pd.to_timedelta(days, "D")).tolist(), "time")
    waits = X.assign(days=days), y
    result = assert_same(waits, expected, time="time", delay="days", delay_unit=DAY)
    assert "days" not in result.model.feature_kinds
    assert_same((X, y), expected, time="time", delay=lambda x, y: (1 if y else 4) * DAY)
    assert_same(payments, served(X, y.tolist(), (X.time + DAY).tolist(), "time"), delay=DAY)


@pytest.mark.parametrize(
    ("delay", "chunk", "share", "gaps"),
    [(0, 1, 1, 5), (40, 1, 1, 0), (40, 70, 1, 5), (0, 130, 1, 0), (0, 1, 0.1, 0)],
)
def test_waits_in_rows_give_a_services_answers(payments, delay, chunk, share, gaps):
    X, y = payments.frame()
    X, rows = X.drop(columns=["time", "label_time"]), np.arange(len(y))
    y = [None if gaps and at > 900 and at % gaps == 0 else int(y[at]) for at in rows]
    w = (1.0 + rows % 3).tolist()
    dues = np.where(np.random.default_rng(0).random(len(y)) < share, rows + delay + 1, np.nan)
    stream = [(x, y[at], {"w": w[at]}) for at, x in enumerate(X.to_dict("records"))]
    expected = served(X, y, dues, chunk=chunk, w=w)
    result = assert_same(stream, expected, delay=delay, chunk=chunk, label_share=share)
    assert result.n_labels_used == result.model.n_learned
    assert result.model._get_params()["label_delay"] is None


@pytest.mark.parametrize("first_gap", [0, 1_000, 3_000])
def test_prompt_labels_give_a_services_answers_wherever_the_gaps_begin(payments, first_gap):
    X, y = payments.frame()
    X = X.drop(columns=["time", "label_time"])
    y = [None if at >= first_gap and at % 3 else label for at, label in enumerate(y.tolist())]
    assert_same((X, y), served(X, y, np.arange(len(y)) + 1))


def test_silence_is_a_label_as_in_a_service(payments):
    X, y = payments.frame()
    X.loc[y == 0, "label_time"] = pd.NaT
    default = {"default_label": 0, "default_after": "4d"}
    features = X.drop(columns="label_time")
    expected = served(features, y.tolist(), X.label_time.tolist(), "time", **default)
    result = assert_same((X, y), expected, **CLOCKS, **default)
    assert (result.n_unlabelled, result.class_counts) == (0, np.bincount(y).tolist())


def test_other_models_get_the_default_and_then_the_correction():
    class Diary(base.Classifier):
        def __init__(self):
            self.calls = []

        def learn_one(self, x, y):
            self.calls.append(f"{x['id']}={y}")

        def predict_proba_one(self, x):
            self.calls.append(f"p{x['id']}")
            return {}

    rows = [(0, 35, "bad"), (10, None, None), (20, 25, "bad"), (30, 99, "ok"), (60, 99, "bad")]
    rows = [({"id": n, "at": at, "known": known}, y) for n, (at, known, y) in enumerate(rows)]
    options = {"time": "at", "label_time": "known", "default_label": "ok", "default_after": 15}
    result = prequential(Diary(), rows, **options)
    assert " ".join(result.model.calls) == "p0 p1 0=ok p2 1=ok 2=bad p3 0=bad 3=ok p4 4=bad"
    assert result.class_counts == [3, 2]


def test_a_frames_rows_never_become_dicts(payments, monkeypatch):
    for module in (batches, feed, arrival):
        monkeypatch.setattr(module, "dicts", None)
    X, y = payments.frame()
    result = prequential(RBSRISEA(seed=1), (X.assign(leak=y), y), warm_up=0.5, **CLOCKS)
    assert "'leak' alone" in result.notices[0]


def test_a_generators_label_times_are_never_a_feature(payments):
    result = prequential(RBSRISEA(seed=1), payments, delay=20, limit=300)
    assert (result.labels, result.n_unanswered) == ("per row, 20 rows late", 21)
    assert "label_time" not in result.model.feature_kinds
    comparison = compare(RBSRISEA(), payments, seeds=1, limit=900, budget="5/day")
    assert (comparison.labels, comparison.failures) == ("per row, at the time in label_time", [])


def test_other_models_wait_for_a_generators_label_times_too(payments):
    class Spy(base.Classifier):
        def __init__(self):
            self.n_labels, self.seen = 0, []

        def learn_one(self, x, y):
            self.n_labels += 1

        def predict_proba_one(self, x):
            self.seen.append((self.n_labels, x))
            return {}

    X, _ = payments.frame()
    n_known = [(X.label_time[:at] <= X.time[at]).sum() for at in range(900)]
    features = X.drop(columns=[*CLOCKS])[:900].to_dict("records")
    seen = prequential(Spy(), payments, limit=900).model.seen
    n_learned, rows = zip(*seen, strict=True)
    assert list(rows) == features and (np.array(n_learned) <= n_known).all()  # some are held
    assert 0.9 * n_known[-1] < n_learned[-1] < 700
    assert not compare(Spy(), payments, seeds=1, limit=900).failures


def test_events_keep_their_details_and_their_place_in_the_stream():
    X, y = streams.recipe("demo", n_samples=4_000, stretch=1_000).arrays()
    X = pd.DataFrame(X).assign(at=pd.date_range("2024-01-01", periods=len(y), freq="h"))
    model = prequential(RBSRISEA(seed=1), (X[:500], y[:500]), time="at").model
    model.name_concept(0, "usual")
    n_before, later = model.n_events, (X[500:], y[500:])
    result = prequential(model, later, time="at", delay=DAY, label_share=0.8, clone=False)
    result = Result.from_dict(json.loads(json.dumps(result.to_dict())))
    assert result.dated and result.events
    for found, own in zip(result.events, model.events[n_before:], strict=False):
        assert (found.row, found.name) == (own.position - 500, None if own.concept else "usual")
        assert (found.time, found.basis, found.features) == (own.time, own.basis, own.features)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (RBSRISEA(), {"default_label": 0}, "go together"),
        (RBSRISEA(), {"default_label": 0, "default_after": "7d"}, "needs time"),
        (RBSRISEA(), {"default_label": 0, "default_after": "soon"}, "default_after must be"),
        (RBSRISEA(threshold="9/day"), {"delay": 3}, "needs a clock"),
    ],
)
def test_bad_options_are_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        prequential(model, (np.eye(2), [0, 1]), **options)
