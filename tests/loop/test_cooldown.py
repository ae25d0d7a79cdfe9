"""After an alert, a cooldown keeps the same machine's next ones quiet."""

import datetime as dt
import itertools

import numpy as np
import pandas as pd
import pytest
from river.naive_bayes import GaussianNB

from rbsrisea import RBSRISEA
from rbsrisea._loop import cooldown
from rbsrisea.baselines import UCB
from rbsrisea.checkpoint import dumps, loads
from rbsrisea.evaluate import compare, prequential
from rbsrisea.serving import KeyedService, Service
from rbsrisea.serving.log import LogError
from rbsrisea.serving.outage import Outage

START, HOUR = 1_700_006_400, 3_600
QUIET = {"time": "at", "cooldown": "1h", "cooldown_by": "machine"}
MODELS = {
    "default": lambda: RBSRISEA(seed=1, positive=True),
    "published": lambda: UCB(chunk_size=60, seed=1),
    "river": GaussianNB,
}


def fleet(n_steps=400, n_machines=4):
    """Each machine reports every five minutes. A fault lasts for 8 readings, and runs hot."""
    rng = np.random.default_rng(0)
    step, machine = np.divmod(np.arange(n_steps * n_machines), n_machines)
    y = (step + 17 * machine) % 70 >= 62
    heat = rng.normal(size=len(y)) + 4 * y
    return pd.DataFrame({"at": START + 300.0 * step, "machine": machine, "heat": heat}), y


def answers(model, X, y, **options):
    return prequential(model, (X, y), keep_predictions=True, **options).predictions


@pytest.fixture
def trained():
    model, (X, y) = RBSRISEA(seed=1, positive=True, threshold=0.5), fleet(200)
    model.learn_many(X.drop(columns="at"), y)
    return model


def alerts(service, minutes, machine=1):
    rows = ({"at": START + 60 * each, "machine": machine, "heat": 5.0} for each in minutes)
    return [service.predict(x).label for x in rows]


@pytest.mark.parametrize("name", MODELS)
def test_it_drops_just_the_alerts_within_an_hour_of_the_machines_last(name):
    X, y = fleet()
    plain, quiet = (answers(MODELS[name](), X, y, **each) for each in ({"time": "at"}, QUIET))
    last, expected = {}, []
    for time, machine, label in zip(X["at"], X.machine, plain.y_pred, strict=True):
        is_quiet = label is True and time - last.get(machine, 0) < HOUR
        last |= {machine: time} if label is True and not is_quiet else {}
        expected.append(False if is_quiet else label)
    assert quiet.y_pred.tolist() == expected != plain.y_pred.tolist()
    assert quiet.proba_True.equals(plain.proba_True)


@pytest.mark.parametrize("name", MODELS)
def test_a_service_that_restarts_answers_as_an_evaluation(name):
    (X, y), service, found = fleet(200), Service(MODELS[name](), **QUIET), []
    for at, x in enumerate(X.to_dict("records")):
        found.append(service.predict(x, id=at).label)
        assert service.predict(x, id=at).label == found[-1]  # a retry isn't a second alert
        service.label(at, bool(y[at]))
        service = loads(dumps(service), trusted=True) if at % 150 == 0 else service
    assert found == answers(MODELS[name](), X, y, **QUIET).y_pred.tolist()
    assert service.health()["n_quiet"] > 20


def test_quiet_rows_spend_no_budget():
    X, y = fleet(1_500)
    model = RBSRISEA(seed=1, positive=True, threshold="20/day")  # there are 16 faults a day
    plain, quiet = (
        prequential(model, (X, y), warm_up=0.4, keep_predictions=True, **QUIET | each)
        for each in ({"cooldown": 0}, {})
    )
    assert quiet.scores["episode_recall"] > 0.9 > 0.75 > plain.scores["episode_recall"]
    assert quiet.predictions.y_pred.groupby(X["at"] // (24 * HOUR)).sum().max() <= 20


def test_it_ends_on_time_and_a_wrong_date_silences_nothing(trained):
    service = Service(trained, **QUIET)
    assert alerts(service, [0, 1, 59, 60, 61]) == [True, False, False, True, False]
    assert alerts(service, [10**6, 125]) == [True, True]


def test_groups_go_by_meaning_and_a_row_without_one_is_never_quiet(trained, caplog):
    service = Service(trained, **QUIET)
    found = [alerts(service, [0], each)[0] for each in (3, 3.0, "3", np.int8(3), 2, None, None)]
    assert found == [True, False, False, False, True, True, True]
    assert caplog.text.count("lacks 'machine'") == 1


def test_it_counts_rows_or_the_machines_time_without_a_clock(trained, monkeypatch):
    X = pd.DataFrame({"machine": 1, "heat": [5.0] * 7})
    found = Service(trained, cooldown=3).predict_many(X)
    assert [each.label for each in found] == [True, False, False] * 2 + [True]
    service, found = Service(trained, cooldown=dt.timedelta(minutes=1)), []
    for second in (0, 59, 61):
        monkeypatch.setattr("time.time", lambda second=second: START + second)
        found.append(service.predict({"heat": 5.0}).label)
    assert found == [True, False, True]


def test_replicas_share_it_and_a_restart_can_end_it(trained, tmp_path):
    path = tmp_path / "fleet.ckpt"
    with Service.open(path, trained, **QUIET) as one, Service.open(path) as other:
        assert alerts(one, [0]) + alerts(other, [1]) + alerts(other, [1], 2) == [True, False, True]
    with Service.open(path) as again:
        assert alerts(again, [2]) == [False]
    with Service.open(path, cooldown=0) as ended:
        assert alerts(ended, [3, 4]) == [True, True]


def test_it_goes_on_through_an_outage_and_a_rollback(trained, tmp_path):
    service = Service(trained, **QUIET)
    service.save(tmp_path / "before.ckpt")
    assert alerts(service, [0]) == [True]
    stand_in = Outage(service, 1, LogError("the log is away")).stand_in
    assert alerts(stand_in, [1]) + alerts(stand_in, [1, 2], 2) == [False, True, False]
    service.rollback(tmp_path / "before.ckpt")
    assert alerts(service, [3, 60]) == [False, True]


def test_each_key_has_its_own(trained, tmp_path):
    with KeyedService(tmp_path, trained, max_in_memory=1, time="at", cooldown="1h") as service:
        found = [service.predict(key, {"at": START, "heat": 5.0}).label for key in "abab"]
    assert found == [True, True, False, False]


def test_forget_erases_a_machines_last_alert(trained):
    service = Service(trained, **QUIET)
    assert alerts(service, [0], 1) == alerts(service, [0], 2) == [True]
    service.forget("machine", 1)
    assert alerts(service, [1], 1) + alerts(service, [1], 2) == [True, False]


def test_its_table_grows_with_the_quiet_groups_and_is_bounded(trained, monkeypatch):
    service, state = Service(trained, **QUIET), lambda: service._loop.queue.cooldown
    X = pd.DataFrame({"at": START, "machine": np.arange(1_000), "heat": 5.0})
    assert sum(each.label for each in service.predict_many(pd.concat([X, X]))) == 1_000
    service.predict_many(X.assign(at=START + HOUR * (2 + X.machine), machine=-X.machine))
    service.predict_many(X.assign(at=START + HOUR * (1_002 + X.machine), machine=X.machine + 1e4))
    assert state().n_groups < 20
    monkeypatch.setattr(cooldown, "MAX_GROUPS", 50)
    service.predict_many(X.assign(at=START + HOUR * 2_002))
    assert len(state().alerts) <= 256


def test_episodes_are_scored_as_a_plain_count_gives_them():
    X, y = fleet()
    result = prequential(GaussianNB(), (X, y), keep_predictions=True, **QUIET | {"cooldown": 0})
    rows = X.assign(y=y, alert=[each is True for each in result.predictions.y_pred])

    def runs(column):
        for _, own in rows.groupby("machine"):
            parts = itertools.groupby(own.itertuples(), lambda row: getattr(row, column))
            yield from (list(run) for is_on, run in parts if is_on)

    faults, n_false = list(runs("y")), sum(not any(r.y for r in run) for run in runs("alert"))
    waits = [hits[0] - run[0].at for run in faults if (hits := [r.at for r in run if r.alert])]
    expected = {
        "episodes": len(faults),
        "episode_recall": len(waits) / len(faults),
        "false_episodes": n_false,
        "false_episodes_per_day": n_false / (399 * 300 / 86_400),
        "time_to_alert": np.mean(waits),
    }
    assert {name: result.scores[name] for name in expected} == pytest.approx(expected)
    assert n_false > 0 < expected["time_to_alert"] and len(waits) < len(faults)


def test_compare_ranks_by_episodes():
    models = {name: MODELS[name]() for name in ("river", "published")}
    comparison = compare(models, fleet(), seeds=1, **QUIET)
    counts = comparison.table("false_episodes").iloc[0]
    assert comparison.ranks("false_episodes").index[0] == counts.idxmin() != counts.idxmax()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cooldown": "soon"}, "cooldown must be a duration"),
        ({"cooldown": -1}, "cooldown must be a duration"),
        ({"cooldown_by": "machine"}, "needs a cooldown"),
        ({"cooldown": 5, "cooldown_by": ["a", "b"]}, "the name of a column"),
        ({"cooldown": "1h"}, "needs time"),
        ({"cooldown": 5, "cooldown_by": "engine"}, "no row has a value"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        prequential(GaussianNB(), fleet(10), **options)
