"""Full stores, unknown outcomes, early labels, retries, and rows that come twice."""

import datetime as dt
import heapq
import json

import envelopes
import numpy as np
import pandas as pd
import pytest

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea._loop import bounds
from rbsrisea.baselines import UCB, Majority
from rbsrisea.evaluate import prequential
from rbsrisea.serving import Service
from rbsrisea.serving.settings import MAX_WAITING, MAX_WAITING_BYTES

NOON = dt.datetime(2024, 3, 1, 12)
kinds = pytest.mark.parametrize("kind", [RBSRISEA, UCB, Majority])


def counts(service, *names):
    return [service.health()[f"n_{name}"] for name in names]


class Tally(Majority):
    def __init__(self):
        super().__init__()
        self.labels = {}

    def learn_one(self, x, y):
        self.labels[x["row"]] = y  # a correction replaces the default


def learned(waits, size=40_000, **settings):
    """The labels that a small store passes on of the later rows, a fifth of which are positive."""
    rng, model, coming = np.random.default_rng(1), Tally(), []
    service, y = Service(model, **settings), (rng.random(size) < 0.2).tolist()
    for row in range(size):
        while coming and coming[0][0] <= row:
            _, id = heapq.heappop(coming)
            service.label(id, y[id])
        service.predict({"row": row}, row)
        if (wait := waits(y[row], rng)) is not None:
            heapq.heappush(coming, (row + wait, row))
    health = service.health()
    assert health["n_waiting"] + health["n_held"] <= settings.get("max_waiting", size)
    assert health["waiting_bytes"] <= settings.get("max_waiting_bytes", MAX_WAITING_BYTES)
    return [label for row, label in model.labels.items() if size / 2 <= row < size - 8_000]


WAITS = {
    "slow negatives": lambda y, rng: 300 if y else 4_000,
    "slow positives": lambda y, rng: 4_000 if y else 300,
    "spread": lambda y, rng: rng.exponential(200 if y else 1_200),
    "a few of both are quick": lambda y, rng: 5 if rng.random() < (0.5 if y else 0.02) else 4_000,
}


@pytest.mark.parametrize("bound", [{"max_waiting": 1_000}, {"max_waiting_bytes": 2**16}])
@pytest.mark.parametrize("name", WAITS)
def test_a_full_store_passes_on_fewer_rows_but_the_true_shares(name, bound):
    labels = learned(WAITS[name], **bound)
    assert 800 < len(labels) < 6_000 and np.mean(labels) == pytest.approx(0.2, abs=0.03)


def test_with_a_default_label_a_full_store_still_takes_late_reports():
    silence = {"default_label": False, "default_after": 2_000, "max_waiting": 1_000}
    labels = learned(lambda y, rng: rng.uniform(0, 4_000) if y else None, **silence)
    assert len(labels) > 1_500 and np.mean(labels) == pytest.approx(0.2, abs=0.03)


def test_rows_that_never_get_a_label_crowd_out_none_that_do():
    labels = learned(lambda y, rng: 20 if rng.random() < 0.1 else None, max_waiting=1_000)
    assert len(labels) == pytest.approx(1_200, rel=0.1)


def test_the_default_bounds_hold_200_000_rows_a_day_for_30_days():
    service = Service()
    for id in range(1_000):
        service.predict({"at": NOON, "a": id % 7, **{f"{n}_id": id % 90 for n in range(5)}}, id)
        service.label(id - 9, id % 7 == 0)
    row_bytes = service.health()["waiting_bytes"] / 1_000
    assert bounds.FILL * min(MAX_WAITING, MAX_WAITING_BYTES / row_bytes) > 6_000_000


def trained(kind, **settings):
    service = Service(kind(), **settings)
    for n in range(300):
        service.learn({"at": NOON, "a": n % 10, "user_id": n % 40}, n % 10 == 9)
    return service


@kinds
def test_a_withdrawn_row_takes_no_default_and_is_not_scored(kind):
    service = trained(kind, time="at", default_label=False, default_after="1h")
    before, x = counts(service, "learned", "scored"), {"at": NOON, "a": 9}
    answer = service.predict(x, "blocked")
    assert [service.label("blocked", None).status for _ in range(2)] == ["withdrawn", "repeated"]
    assert service.predict(x, "blocked") == answer
    service.advance(NOON + dt.timedelta(hours=2))
    assert counts(service, "learned", "scored", "waiting", "withdrawn") == [*before, 0, 1]
    assert service.label("blocked", True).status == "taken"
    assert counts(service, "learned", "scored") == [n + 1 for n in before]


@pytest.mark.parametrize("is_held", [False, True])
def test_a_label_can_be_withdrawn_after_it_was_given(is_held):
    service = trained(RBSRISEA, time="at", default_label=False, default_after="1h")
    x, before = {"at": NOON, "a": 3, "user_id": 3}, service.health()
    if is_held:
        service.predict(x, "earlier")
    for id in range(20):
        service.predict(x, id)
        service.label(id, True)
    assert all([service.label(id, None) for id in range(20)])
    after = service.health()
    assert after["class_shares"] == pytest.approx(before["class_shares"], abs=0.005)
    assert [after[name] for name in ("n_learned", "scores")] == [300, before["scores"]]
    with service.hold() as model:
        assert model._ensemble.state.history.counts[0, 1, 2] == pytest.approx(30, abs=0.5)


@kinds
def test_a_label_may_come_before_its_row(kind):
    early, usual = trained(kind), trained(kind)
    assert early.label("a", True).status == "unknown" and counts(early, "early_labels") == [1]
    early = checkpoint.loads(checkpoint.dumps(early), trusted=True)
    for service in (early, usual):
        service.predict({"a": 9}, "a")
    usual.label("a", True)
    assert counts(early, "learned", "waiting", "early_labels") == [301, 0, 0]
    assert [early.label("a", y).status for y in (True, False)] == ["repeated", "corrected"]


def test_early_labels_are_bounded_and_receipts_are_as_good_as_bools():
    service = Service(max_waiting=50)
    receipts = [service.label(id, True) for id in range(200)]
    assert receipts == [False] * 200 and json.dumps(receipts[0]) == "0"
    for id in (0, 199):
        service.predict({"a": 1}, id)
    assert counts(service, "early_labels", "learned", "waiting") == [49, 1, 1]


@kinds
def test_a_retry_with_a_new_time_counts_once(kind):
    service = trained(kind, time="at", default_label=False, default_after="1h")
    first = service.predict({"at": NOON, "a": 9}, "x")
    service.label("x", True)
    assert service.predict({"at": NOON + dt.timedelta(minutes=61), "a": 9}, "x") == first
    service.advance(NOON + dt.timedelta(hours=5))
    assert counts(service, "seen", "learned", "defaulted") == [301, 301, 0]


@pytest.mark.parametrize("kind", [RBSRISEA, UCB])
@pytest.mark.parametrize("lag", [0, 30])
def test_predicting_and_then_learning_a_row_is_as_with_an_id(events, kind, lag):
    (rows, y), by_id, by_row = events(600), Service(kind(seed=1)), Service(kind(seed=1))
    for at, x in enumerate(rows):
        assert by_row.predict(x) == by_id.predict(x, at), at
        if at >= lag:
            by_id.label(at - lag, y[at - lag])
            by_row.learn(rows[at - lag], y[at - lag])
    names = "n_seen", "n_learned", "scores"
    assert [by_row.health()[name] for name in names] == [by_id.health()[name] for name in names]


def test_equal_rows_that_are_predicted_and_then_learned_each_count_once():
    service = trained(RBSRISEA)
    service.predict_many([{"a": 1}] * 5)
    service.learn_many([{"a": 1}] * 6, [False] * 6)
    assert counts(service, "seen", "learned") == [306, 306]


def test_the_reasons_are_those_of_the_answer_that_was_given(events):
    (rows, y), service = events(900), Service(RBSRISEA(seed=1), time="at")
    service.replay(rows[:800], y[:800])
    answers = {}
    for id, x in enumerate(rows[800:]):
        x = x | {"shop": f"new{id}"}
        before, answers[id] = (
            service.explain(x, "fraud"),
            service.predict(x, id if id % 2 else None),
        )
        after = service.explain(x, "fraud")
        assert after.probability == answers[id].proba["fraud"]
        assert after.contributions == pytest.approx(before.contributions, abs=0.1)
        assert after.reasons["shop"] == before.reasons["shop"]
        service.label(id, y[800 + id])
    later = service.explain(rows[801] | {"shop": "new1"}, "fraud", id=1)
    assert later.probability == answers[1].proba["fraud"]
    with pytest.raises(ValueError, match="stored under the id 1"):
        service.explain(rows[0], id=1)


def test_with_no_memory_a_service_keeps_no_learned_row():
    service, amounts = (
        Service(RBSRISEA(memory=0, seed=1), time="at"),
        np.random.default_rng(0).random(400),
    )
    rows = [{"at": NOON, "amount": amount} for amount in amounts.tolist()]
    answers = []
    for id, x in enumerate(rows):
        answers.append(service.predict(x, id))
        service.label(id, id % 9 == 0)
    body = bytes(envelopes.unseal(checkpoint.dumps(service))[1])
    assert sum(amount.tobytes() in body for amount in amounts[:300]) <= 2  # the extremes
    assert service.predict(rows[200], 200) == answers[200]
    assert [service.label(200, y).status for y in (False, True)] == ["repeated", "too late"]


@pytest.mark.parametrize("pause", [0, 600], ids=["steady", "after a holiday"])
def test_a_cold_start_with_early_reports_is_calibrated_from_the_first_answers(pause):
    rng, rows = np.random.default_rng(0), np.arange(8_000)
    y, at = rng.random(len(rows)) < 0.04, rows + pause * (rows > 2_500)
    known = at + np.where(y, rng.exponential(300, len(rows)), 3_000)
    X = pd.DataFrame({"at": at, "known": known, "a": y + rng.normal(size=len(rows))})
    clocks = {"time": "at", "label_time": "known", "keep_predictions": True}
    proba = prequential(RBSRISEA(seed=1), (X, y), **clocks).predictions["proba_True"].to_numpy()
    assert not (proba[150:2_500] > 0).any()  # only reports have come, which say nothing of shares
    answers = proba[2_500 + np.argmax(proba[2_500:] > 0) :]
    for part in (answers[:500], answers[500:1_500], answers[1_500:]):
        assert 0.5 < part.mean() / y.mean() < 2
