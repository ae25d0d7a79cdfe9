import datetime as dt
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import base, compose, datasets, evaluate, linear_model, metrics, naive_bayes
from scipy import sparse

from rbsrisea import RBSRISEA, OriginalRBSRISEA, streams
from rbsrisea.evaluate import Result, prequential
from rbsrisea.evaluate.feed import read_once


class Spy(base.Classifier):
    """Writes down the order of calls: `p3` predicts row 3, and `l3` learns it."""

    def __init__(self, label_delay=None):
        self.label_delay = label_delay
        self.calls, self.features = [], set()

    def learn_one(self, x, y):
        self.calls.append(f"l{x['id']}")

    def predict_proba_one(self, x):
        self.calls.append(f"p{x['id']}")
        self.features |= set(x)
        return {0: 0.5, 1: 0.5}


def numbered(n_rows, **columns):
    return [
        ({"id": row} | {name: values[row] for name, values in columns.items()}, row % 2)
        for row in range(n_rows)
    ]


def calls(rows, **options):
    return " ".join(prequential(Spy(), rows, **options).model.calls)


@pytest.fixture(scope="module")
def stream():
    return streams.recipe("demo", n_samples=1_500, stretch=300)


def test_it_agrees_with_rivers_evaluator():
    expected = metrics.F1() + metrics.Precision()
    evaluate.progressive_val_score(datasets.Phishing(), linear_model.LogisticRegression(), expected)
    scores = prequential(linear_model.LogisticRegression(), datasets.Phishing()).scores
    assert [scores["f1"], scores["precision"]] == pytest.approx(expected.get())


def test_labels_by_rows_and_chunks():
    assert calls(numbered(3)) == "p0 l0 p1 l1 p2 l2"
    assert calls(numbered(4), delay=2) == "p0 p1 p2 l0 p3 l1 l2 l3"
    assert calls(numbered(5), chunk=2) == "p0 p1 l0 l1 p2 p3 l2 l3 p4 l4"
    assert calls(numbered(5), chunk=2, delay=1) == "p0 p1 l0 p2 p3 l1 l2 p4 l3 l4"
    assert calls(numbered(3), delay=lambda x, y: 1 - y) == "p0 p1 l0 l1 p2 l2"


def test_labels_by_time_are_learned_in_the_order_of_arrival():
    day = dt.timedelta(days=1)
    times = [dt.datetime(2020, 1, 1) + n * day for n in (0, 1, 2, 5, 9)]
    rows = numbered(5, at=times, wait=[4, 0.5, 1, None, 0])
    result = prequential(Spy(), rows, time="at", delay="wait", delay_unit=day)
    assert " ".join(result.model.calls) == "p0 p1 l1 p2 l2 l0 p3 p4 l4"
    assert (result.n_unlabelled, result.model.features) == (1, {"id"})
    assert "at" in rows[0][0]
    assert calls(numbered(5, at=times), time="at", delay=2 * day) == "p0 p1 l0 p2 l1 l2 p3 l3 p4 l4"
    assert (
        calls(numbered(3, at=times), time="at", delay=np.timedelta64(2, "D")) == "p0 p1 l0 p2 l1 l2"
    )
    rows = numbered(3, at=[0, 10, 20], known=[15, 12, 20])
    assert calls(rows, time="at", label_time="known") == "p0 p1 l1 l0 p2 l2"


def test_a_label_dated_before_its_row_still_waits_for_the_prediction():
    assert calls(numbered(2, at=[5, 1], wait=[-9, -9]), time="at", delay="wait") == "p0 l0 p1 l1"


def test_rows_without_a_label_are_counted_and_not_learned():
    rows = [({"id": row}, y) for row, y in enumerate([0, None, 1, np.nan, pd.NA, 0])]
    result = prequential(Spy(), rows, delay=1)
    # Row 2 waits for row 1 until a later row has the commonest label.
    assert " ".join(result.model.calls) == "p0 p1 l0 p2 p3 p4 p5 l2 l5"
    assert (result.n_rows, result.n_unlabelled, result.class_counts) == (6, 3, [2, 1])


def test_label_delay_follows_the_observed_delays_unless_the_user_set_it():
    timed = numbered(400, at=range(0, 4_000, 10))
    assert prequential(Spy(), timed).model.label_delay is None
    assert prequential(Spy(), timed, delay=30).model.label_delay == 30
    assert prequential(Spy(), timed, time="at", delay=205).model.label_delay == 20
    assert prequential(Spy(label_delay=7), timed, delay=30).model.label_delay == 7


# Otherwise RBSRISEA equals a service, which a bare model in a row loop doesn't.
@pytest.mark.parametrize(
    ("model", "options", "gaps"),
    [(RBSRISEA(seed=1), {}, False)]
    + [
        (OriginalRBSRISEA(chunk_size=100, seed=1), options, gaps)
        for options in [{}, {"delay": 40}, {"chunk": 130}]
        for gaps in [False, True]
    ],
)
def test_the_batch_loop_equals_the_row_loop(stream, model, options, gaps):
    rows = [(x, None if gaps and at % 5 == 0 else y) for at, (x, y) in enumerate(stream)]
    batched = prequential(model, rows, concepts=stream.concepts, **options)
    by_rows = prequential(compose.Pipeline(model), rows, concepts=stream.concepts, **options)
    assert batched.scores == pytest.approx(by_rows.scores, abs=1e-6)
    assert batched.events == by_rows.events != []
    assert batched.n_unanswered == by_rows.n_unanswered > 0
    assert batched.model.n_learned == sum(batched.class_counts)


def test_a_folder_of_parts_is_read_again_rather_than_held(tmp_path):
    pd.DataFrame({"a": [1.0, 2.0], "y": [0, 1]}).to_parquet(tmp_path / "part-0.parquet")
    assert not read_once(streams.read(tmp_path))
    assert read_once(iter([]))


def test_the_compiled_loop_is_used(stream, monkeypatch):
    monkeypatch.setattr(RBSRISEA, "predict_proba_one", None)
    assert prequential(RBSRISEA(seed=1), stream, delay=5).n_unanswered == 6


def test_events_are_placed_in_the_stream_when_labels_are_late(stream):
    result = prequential(RBSRISEA(seed=1), stream, delay=25)
    announced = [event.row + 25 for event in result.model.events if event.row + 25 <= 1_500]
    assert [event.row for event in result.events] == announced


@pytest.mark.parametrize("model", [RBSRISEA(seed=1), naive_bayes.GaussianNB()])
def test_every_container_gives_the_same_scores(stream, model):
    X, y = (array[:400] for array in stream.arrays())
    frame = pd.DataFrame(X, columns=stream.feature_names, index=range(400, 0, -1))
    expected = prequential(model, stream, limit=400).scores
    for given in [
        (X, y),
        [X, y],
        (X.tolist(), y.tolist()),
        (frame, pd.Series(y, index=frame.index)),
        (pl.from_pandas(frame), pl.Series(y)),
        (pa.table(frame.reset_index(drop=True)), pa.array(y)),
        (sparse.coo_matrix(X), y),
        (frame.to_dict("records"), y),
        stream.take(400),
    ]:
        assert prequential(model, given).scores == pytest.approx(expected)


def test_the_model_given_stays_fresh_and_the_trained_one_takes_the_streams_rows(stream):
    model = RBSRISEA(seed=1)
    first, second = prequential(model, stream), prequential(model, stream)
    assert (first.scores, model.n_learned) == (second.scores, 0)
    answers = {first.model.predict_proba_one(x)[1] for x, _ in stream.take(20)}
    assert len(answers) > 5
    prequential(model, stream, clone=False)
    assert prequential(model, stream, clone=False).n_unanswered == 0
    assert model.n_learned == 3_000


@pytest.mark.parametrize(("n_rows", "window", "last"), [(2_500, 200, 2_400), (50, 100, 0)])
def test_the_last_partial_window_is_reported(n_rows, window, last):
    frame = prequential(Spy(), numbered(n_rows), window=window).to_frame()
    assert frame[["start", "stop"]].iloc[-1].tolist() == [last, n_rows]


def test_the_positive_class_is_the_rarer_unless_named():
    rows = [({"a": float(at % 4)}, "ok" if at % 4 else "fraud") for at in range(40)]
    result = prequential(naive_bayes.GaussianNB(), rows)
    assert result.positive == "fraud"
    assert "positive class 'fraud'" in repr(result)
    assert prequential(naive_bayes.GaussianNB(), rows, positive="ok").positive == "ok"
    assert prequential(RBSRISEA(positive="ok"), rows).positive == "ok"
    with pytest.raises(ValueError, match="'fraud', 'ok', not 'froud'"):
        prequential(naive_bayes.GaussianNB(), rows, positive="froud")


def test_a_model_that_gives_labels_only():
    class Parity(base.Classifier):
        def learn_one(self, x, y):
            pass

        def predict_one(self, x):
            return bool(x["id"] % 2)

    result = prequential(Parity(), numbered(9))
    assert (result.scores["roc_auc"], repr(result.classes)) == (1, "[0, 1]")


def test_a_result_survives_json(stream):
    result = prequential(RBSRISEA(seed=1), stream)
    text = json.dumps(result.to_dict())
    assert json.dumps(Result.from_dict(json.loads(text)).to_dict()) == text


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (numbered(4), {"window": 0}, "window must be"),
        (numbered(4), {"delay": -1}, "delay must be"),
        (numbered(4), {"delay": 1.5}, "delay must be"),
        (numbered(4), {"chunk": 0}, "chunk must be"),
        (numbered(4), {"delay": dt.timedelta(1)}, "needs time"),
        (numbered(4), {"time": "when"}, "no value in the time column 'when'"),
        (numbered(4), {"delay": "wiat"}, "no labelled rows.*wiat"),
        (numbered(1, wait=["soon"]), {"delay": "wait"}, "numbers or times"),
        (numbered(4), {"concepts": [0, 1]}, "each row's concept"),
        (numbered(4), {"warm_up": 1.5}, "warm_up must be"),
        (numbered(4), {"warm_up": 4}, "after a warm-up of 4 rows"),
        (numbered(4), {"label_share": 2}, "label_share must be"),
        (numbered(4), {"fading": 0}, "fading must be"),
        (numbered(4), {"budget": "3/day"}, "a budget needs time"),
        (numbered(4), {"metrics": ["f1"]}, "metrics must be River"),
        ([], {}, "no labelled rows"),
        ([({"id": 0}, 1), ({"id": 1}, "1")], {}, "mix text"),
        ([({"id": n}, n / 7) for n in range(500)], {}, "doesn't look like classes"),
        ([1, 2, 3], {}, "a row must be"),
        ((np.zeros((3, 2)), [0, 1]), {}, "a row for each of 2 labels"),
        (datasets.synth.SEA(), {}, "never ends"),
    ],
)
def test_bad_input_is_refused_by_name(rows, options, message):
    with pytest.raises(ValueError, match=message):
        prequential(Spy(), rows, **options)
