import copy
import json
import re

import numpy as np
import pytest
from river.naive_bayes import GaussianNB

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea._loop.loop import Loop
from rbsrisea.baselines import UCB
from rbsrisea.serving import Service

START, PAST = 1.7e9, 3_000


def orders(start, stop):
    rng = np.random.default_rng(start)
    for row in range(start, stop):
        x = {"at": START + 60 * row, "price": rng.lognormal(3), "balance": rng.normal()}
        x |= {"heat": rng.normal(100, 2), "user_id": f"u{rng.integers(900)}"}
        x |= {"country": str(rng.choice(["fr", "de", "es"], p=[0.6, 0.3, 0.1]))}
        x |= {"coupon": 1.0} if rng.random() < 0.3 else {}
        yield row, x, bool(x["balance"] > 1.3 and x["heat"] > 100)


def serve(service, start, stop, spoil=dict, labels=True):
    answers = []
    for row, x, y in orders(start, stop):
        answers.append(service.predict(spoil(x), row))
        if labels:
            service.label(row, y)
    return answers


@pytest.fixture(scope="module")
def settled():
    service = Service(RBSRISEA(seed=1), time="at")
    serve(service, 0, PAST)
    return service


@pytest.fixture
def service(settled):
    return copy.deepcopy(settled)


def test_a_sound_feed_has_figures_and_no_warning(service):
    for start in range(PAST, 4 * PAST, 500):
        serve(service, start, start + 500)
        health = json.loads(json.dumps(service.health(), allow_nan=False))
        assert health["warnings"] == []
    inputs = health["inputs"]
    assert inputs.keys() == {"price", "balance", "heat", "user_id", "country", "coupon"}
    assert inputs["coupon"]["usual_missing"] == pytest.approx(0.7, abs=0.03)
    assert inputs["price"]["missing"] == 0 and abs(inputs["heat"]["shift"]) < 0.5


FAULTS = {
    "nulls": (lambda x: x | {"price": None, "user_id": None}, "'user_id' is missing in 100%"),
    "renamed": (lambda x: x | {"heat": None, "Heat": x["heat"]}, "'heat' is missing in 100%"),
    "half": (lambda x: x | {"country": None} if x["heat"] > 100 else x, "'country' is missing"),
    "only the time": (lambda x: {"at": x["at"]}, "All features are missing"),
    "cents": (lambda x: x | {"price": 100 * x["price"]}, "times larger"),
    "thousands": (lambda x: x | {"balance": x["balance"] / 1_000}, "times smaller"),
    "offset": (lambda x: x | {"heat": x["heat"] + 12}, "'heat' has shifted: its latest values are"),
    "zeros": (lambda x: x | {"balance": 0}, "'balance' is missing or 0 in all"),
    "one id": (lambda x: x | {"user_id": "guest"}, "'user_id' has shifted"),
    "capitals": (lambda x: x | {"country": x["country"].upper()}, "'country' has shifted"),
}


@pytest.mark.parametrize("lead", [0, 110, 220])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_within_1000_rows_and_until_it_ends(service, fault, lead):
    (spoil, words), start = FAULTS[fault], PAST + lead
    serve(service, PAST, start)
    for stop in (start + 1_000, start + 2_000):
        serve(service, stop - 1_000, stop, spoil)
        assert words in " ".join(service.health()["warnings"])
    serve(service, stop, stop + 700)
    assert words not in " ".join(service.health()["warnings"])


def test_a_shift_in_the_served_scores_is_named_before_any_label(service):
    serve(service, PAST, PAST + 1_000, lambda x: x | {"balance": 1.5 + abs(x["balance"])}, False)
    words = (
        "shifted: the mean probability of True is (4|5).*% in the latest rows, and usually (4|5)"
    )
    assert re.search(words, service.health()["warnings"][0])


def test_the_figures_say_how_far_a_feature_has_moved(service):
    serve(service, PAST, PAST + 1_000, lambda x: x | {"heat": x["heat"] - 12, "price": None})
    inputs = service.health()["inputs"]
    assert inputs["heat"]["shift"] == pytest.approx(-6, abs=0.5)
    assert inputs["price"] == {"missing": 1, "usual_missing": 0, "shift": None}


@pytest.mark.parametrize("model", [UCB, GaussianNB])
def test_any_model_is_watched(model):
    service, numbers = Service(model()), lambda x: {name: x[name] for name in ("heat", "price")}
    serve(service, 0, 1_500, numbers)
    serve(service, 1_500, 2_500, lambda x: numbers(x) | {"price": 100 * x["price"]})
    assert service.health()["warnings"][0].startswith("'price' has shifted")
    assert service.health()["inputs"].keys() == {"heat", "price"}


def test_rows_with_only_the_time_are_named_where_gaps_are_read_as_zeros():
    service, X = (
        Service(RBSRISEA(seed=1), time="at"),
        np.random.default_rng(0).poisson(2, (2_000, 3)),
    )
    service.predict_many([dict(zip("abc", x, strict=True), at=at) for at, x in enumerate(X)])
    for at in range(2_000, 3_000):
        service.predict({"at": at})
    (warning,) = service.health()["warnings"]
    assert warning.startswith("All features are missing") and warning.endswith("'a', 'b', 'c'.")


def test_a_change_that_lasts_becomes_usual(service):
    kinds = []
    for start in range(PAST, PAST + 40_000, 10_000):
        _, X, y = zip(*orders(start, start + 10_000), strict=True)
        service.learn_many([x | {"heat": x["heat"] * 100, "price": None} for x in X], y)
        kinds.append({*service.health()["warning_kinds"]})
    assert kinds == [{"missing", "shift"}] * 3 + [set()]


def test_labels_that_stop_are_named_but_a_nightly_job_is_not(service):
    serve(service, PAST, PAST + 1_000, labels=False)
    assert service.health()["warnings"] == [
        "Labels have stopped: none has found its row in the last 1,000 rows."
    ]
    service.label(PAST, False)
    assert not service.health()["warnings"]
    nightly, kinds = Service(RBSRISEA(seed=1), time="at"), []
    for day in range(7):
        serve(nightly, 1_500 * day, 1_500 * (day + 1), labels=False)
        kinds.append("labels" in nightly.health()["warning_kinds"])
        for row, _, y in orders(1_500 * day, 1_500 * (day + 1)) if day < 3 else ():
            nightly.label(row, y)
    assert kinds == [False] * 6 + [True]


def test_default_labels_do_not_hide_that_reports_have_stopped():
    service = Service(RBSRISEA(seed=1), time="at", default_label=False, default_after="1h")
    serve(service, 0, 1_500)
    serve(service, 1_500, 2_500, labels=False)
    assert "labels" in service.health()["warning_kinds"]


def test_stray_times_are_named_for_a_while(service):
    service.predict({"at": START + 4e7, "heat": 100.0})
    serve(service, PAST, PAST + 10)
    (warning,) = service.health()["warnings"]
    assert warning.startswith("Stray times: 1 of the last")
    serve(service, PAST + 10, PAST + 1_400)
    assert not service.health()["warnings"]


def test_a_full_store_is_named():
    service = Service(RBSRISEA(seed=1), max_waiting=50)
    serve(service, 0, 100, labels=False)
    assert service.health()["warning_kinds"] == ["store"]


def test_watching_changes_no_answer(monkeypatch):
    watched = serve(Service(RBSRISEA(seed=1), time="at"), 0, 1_500)
    monkeypatch.setattr(Loop, "watch", lambda loop: None)
    plain = Service(RBSRISEA(seed=1), time="at")
    assert serve(plain, 0, 1_500) == watched and not plain.health()["inputs"]


def test_a_restart_and_a_batch_see_what_single_rows_do(service, tmp_path):
    def spoil(x):
        return x | {"price": None, "new": x["heat"], "country": x["user_id"][:3]}

    service.save(tmp_path / "service")
    restarted = checkpoint.load(tmp_path / "service")
    serve(service, PAST, PAST + 1_000, spoil, labels=False)
    restarted.predict_many([spoil(x) for _, x, _ in orders(PAST, PAST + 1_000)])
    own, other = service.health(), restarted.health()
    assert own["inputs"] == other["inputs"] and own["warnings"] == other["warnings"] != []


def test_forget_leaves_no_value_in_the_watch_and_ends_no_warning(service):
    serve(service, PAST, PAST + 1_000, lambda x: x | {"price": None})
    serve(service, PAST + 1_000, PAST + 1_010, lambda x: x | {"user_id": "ann", "rare": 7.25})
    (watch,) = service._loop.queue.watches
    assert 7.25 * watch.sums["n_numbers"][service._loop.watched["rare"]] in watch.sums["total"][-3:]
    service.forget("user_id", "ann")
    assert not watch.sums["total"].any() and not watch.counts.any()
    assert not watch.shares[service._loop.watched["user_id"]].any()
    assert service.health()["warnings"][0].startswith("'price' is missing")


def test_a_wide_feed_is_bounded_in_figures_and_in_words():
    service, X = Service(UCB()), np.random.default_rng(0).random((2_600, 1_100))
    service.predict_many(X[:1_600])
    service.predict_many(X[1_600:] * 100)
    health = service.health()
    assert len(health["inputs"]) == 1_000 and len(health["warnings"]) == 11
    assert health["warnings"][-1].endswith("and 980 more.")


def test_prometheus_gets_the_warnings_and_the_inputs(service):
    registry = pytest.importorskip("prometheus_client").CollectorRegistry()
    from rbsrisea.serving.prometheus import Collector

    def sample(name, **labels):
        return registry.get_sample_value(f"rbsrisea_{name}", {"service": "", **labels})

    registry.register(Collector(service))
    assert sample("warnings", kind="missing") == 0
    serve(service, PAST, PAST + 1_000, lambda x: x | {"price": None, "heat": x["heat"] + 12})
    assert [sample("warnings", kind=kind) for kind in ("missing", "shift", "store")] == [1, 1, 0]
    assert sample("input_missing", feature="price") == 1 < sample("input_shift", feature="heat")
