"""Wrong times, real gaps, units, and rows out of order."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from rbsrisea import RBSRISEA
from rbsrisea._loop import clock
from rbsrisea._loop.times import guess_unit
from rbsrisea._native.entry import entry
from rbsrisea.baselines import UCB, NoChange
from rbsrisea.evaluate import compare, prequential
from rbsrisea.serving import Service

START, MINUTE, DAY, YEAR = 1.7e9, 60, 86_400, 365 * 86_400
SILENCE = {"time": "at", "default_label": False, "default_after": "1d"}
tick = entry(clock.tick)


def readings(times):
    own, found = clock.Clock(), []
    for time in times:
        tick(own, float(time), False)
        found.append((own.latest, own.now))
    return *np.array(found).T, own.n_strays


def arrivals(size, seed=0):
    return START + np.random.default_rng(seed).exponential(MINUTE, size).cumsum()


@pytest.mark.parametrize("shift", [YEAR, 3 * DAY, -START, 20 * YEAR])
@pytest.mark.parametrize("wrong", [[500], [500, 502, 640], range(500, 515)])
def test_a_few_wrong_times_leave_the_clock_alone_and_are_counted(shift, wrong):
    times, wrong = arrivals(1_000), list(wrong)
    shown = times.copy()
    shown[wrong] += shift
    latest, now, n_strays = readings(shown)
    assert np.array_equal(np.delete(latest, wrong)[20:], np.delete(times, wrong)[20:])
    assert np.array_equal(latest, now) and n_strays == len(wrong)


@pytest.mark.parametrize("shift", [YEAR, -START])
@pytest.mark.parametrize("wrong", [[0], [1], [0, 1, 2], [3]])
def test_even_the_first_times_may_be_wrong(shift, wrong):
    times = arrivals(300)
    shown = times.copy()
    shown[wrong] += shift
    latest, now, _ = readings(shown)
    assert np.array_equal(latest[30:], times[30:])
    assert np.diff(now[30:]) == pytest.approx(np.diff(times[30:]), abs=1e-3)


@pytest.mark.parametrize("gap", [2 * DAY, YEAR / 3])
def test_a_real_gap_moves_the_clock(gap):
    times = arrivals(600) + gap * (np.arange(600) >= 400)
    latest, _, n_strays = readings(times)
    assert np.array_equal(latest[400 + clock.MAX_WITNESSES :], times[400 + clock.MAX_WITNESSES :])
    assert n_strays == 0


@pytest.mark.parametrize(("shift", "n_rows"), [(YEAR, 60), (YEAR, 700), (-YEAR, 700)])
def test_after_many_wrong_times_the_clock_comes_back_and_waits_go_on(shift, n_rows):
    times = arrivals(2_500)
    shown = times.copy()
    shown[500 : 500 + n_rows] += shift
    latest, now, _ = readings(shown)
    assert np.array_equal(latest[1_500:], times[1_500:]) and (np.diff(now) >= 0).all()
    assert now[-1] - now[1_500] == pytest.approx(times[-1] - times[1_500])
    assert shift > 0 or now[-1] - times[-1] < DAY  # old rows that are sent again pass no time


@pytest.mark.parametrize("spread", [5, 100, 2_000])
def test_rows_that_are_a_little_out_of_order_pass_no_extra_time(spread):
    rng, times = np.random.default_rng(spread), arrivals(20_000)
    _, now, _ = readings(times + rng.uniform(-spread, spread, len(times)) * MINUTE)
    assert now[-1] - now[5_000] == pytest.approx(times[-1] - times[5_000], rel=0.1)


def payments(size=6_000, step=MINUTE * 3, seed=0):
    amount = np.random.default_rng(seed).random(size)
    return pd.DataFrame({"at": START + step * np.arange(size), "amount": amount}), amount > 0.9


def live(service, X, y):
    """Only frauds are reported. Returns the alerts."""
    alerts = []
    for id, x in enumerate(X.to_dict("records")):
        alerts.append(service.predict(x, id).label is True)
        if y[id]:
            service.label(id, True)
    return np.array(alerts)


def budgeted(budget="20/day", **settings):
    return Service(RBSRISEA(threshold=budget, positive=True, seed=1), **SILENCE | settings)


@pytest.mark.parametrize("row", [0, 3_000])
def test_a_row_from_next_year_stops_no_alerts_and_hurries_no_default(row):
    X, y = payments()
    clean, service, days = budgeted(), budgeted(), X["at"] // DAY
    live(clean, X, y)
    X.loc[row, "at"] += YEAR
    daily = pd.Series(live(service, X, y)).groupby(days).sum()
    assert daily[3:-1].between(17, 20).all()
    ours, theirs = service.health(), clean.health()
    assert abs(ours["n_waiting"] - theirs["n_waiting"]) <= 1 == ours["n_stray_times"]


def test_after_a_weekend_the_budget_holds_and_the_first_rows_wait_in_full():
    X, y = payments(3_100)
    X.loc[3_000:, "at"] += 3 * DAY
    y[3_000:], X.loc[3_000:, "amount"] = False, 0.99
    service = budgeted("5/day")
    alerts = live(service, X, y)
    assert (
        0 < alerts[3_000:3_015].sum() <= pd.Series(alerts).groupby(X["at"] // DAY).sum().max() <= 5
    )
    assert service.health()["n_waiting"] == 100


@pytest.mark.parametrize("per_day", [60, 500])
def test_a_budget_is_spent_on_plain_dates(per_day):
    X, y = payments(16 * per_day, DAY / per_day)
    days = X["at"] // DAY
    dated = X.assign(at=[dt.date(1970, 1, 1) + dt.timedelta(day) for day in days])
    daily, timed = (
        pd.Series(live(budgeted("10/day"), each, y)).groupby(days).sum() for each in (dated, X)
    )
    assert daily.max() <= 10 and daily[5:-1].mean() > 0.9 * timed[5:-1].mean() > 5


@pytest.mark.parametrize("per_second", [1, 1e3, 1e6, 1e9])
def test_epoch_numbers_are_read_in_their_own_unit(per_second):
    X, y = payments(2_000)
    dated, counted = budgeted(), budgeted()
    expected = live(dated, X.assign(at=pd.to_datetime(X["at"], unit="s")), y)
    assert np.array_equal(
        live(counted, X.assign(at=(X["at"] * per_second).astype(int)), y), expected
    )
    counted.advance(pd.to_datetime(X["at"].iloc[-1] + DAY - 1, unit="s"))
    assert counted.health()["n_waiting"] == (not y[-1])


@pytest.mark.parametrize("first", [0, 45_292.5, 20240131, 2024013123, 202401312359, 1.7e10])
def test_a_number_that_tells_no_unit_is_refused_where_one_is_needed(first):
    assert guess_unit(first) is None
    for service in (Service(**SILENCE), Service(RBSRISEA(threshold="9/day"), time="at")):
        with pytest.raises(ValueError, match="time_unit"):
            service.predict({"at": first, "amount": 1}, 1)
        assert service.health()["n_seen"] == 0
    rows = [({"at": first + n - 8, "a": n}, n % 2) for n in range(9)]
    with pytest.raises(ValueError, match="time_unit"):
        prequential(NoChange(), rows, time="at", delay=dt.timedelta(1))
    assert prequential(NoChange(), rows, time="at", delay=2).n_unanswered == 2


@pytest.mark.parametrize(
    ("unit", "seconds"), [("d", DAY), ("15m", 900), (dt.timedelta(hours=1), 3_600)]
)
def test_a_unit_that_is_given_counts_for_every_duration(unit, seconds):
    X, y = payments(1_000, step=900)
    X["at"] = (X["at"] - START) / seconds
    service = Service(**SILENCE, time_unit=unit)
    live(service, X, y)
    assert service.health()["n_waiting"] == pytest.approx((~y[-96:]).sum(), abs=1)
    late = {"delay": dt.timedelta(minutes=100), "budget": "5/day"}
    result = prequential(NoChange(), (X, y), time="at", time_unit=unit, **late)
    assert (result.n_unanswered, len(result.periods)) == (7, 11)


def test_a_time_in_another_unit_is_refused():
    service = Service(**SILENCE)
    service.predict({"at": START * 1e3, "a": 1}, 1)
    with pytest.raises(ValueError, match="another unit"):
        service.predict({"at": START, "a": 1}, 2)


def orders(seed=0):
    """Four lines share a label that nothing predicts, so only a label that comes early helps."""
    rng, order = np.random.default_rng(seed), np.arange(3_000) // 4
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(order * 2, "h")
    X = pd.DataFrame({"at": at, "order_id": order, "amount": rng.normal(size=3_000)})
    return X.assign(known=at + pd.Timedelta(days=7)), (rng.random(750) < 0.15)[order]


@pytest.mark.parametrize("late", [{"delay": dt.timedelta(7)}, {"label_time": "known"}])
@pytest.mark.parametrize("row", [0, 249, 1_000])
def test_one_row_twenty_years_late_cancels_no_delay(late, row):
    X, y = orders()
    X.loc[row, "at"] += pd.Timedelta(days=7_300)
    X = X if "label_time" in late else X.drop(columns="known")
    result = prequential(RBSRISEA(seed=1), (X, y), time="at", **late)
    assert result.scores["roc_auc"] < 0.6 and (row == 0 or result.n_unanswered == 336)
    assert "1 row has a time" in result.notices[-1]


ORDERS = {
    "newest first": np.arange(3_000)[::-1],
    "shuffled": np.random.default_rng(0).permutation(3_000),
    "two files": np.roll(np.arange(3_000), 1_200),
}


@pytest.mark.parametrize("order", ORDERS)
def test_rows_out_of_order_are_refused_everywhere(order):
    X, y = orders()
    X, y = X.iloc[ORDERS[order]], y[ORDERS[order]]
    service, late = Service(time="at"), {"time": "at", "label_time": "known"}
    calls = [
        lambda: prequential(UCB(), (X, y), **late),
        lambda: prequential(NoChange(), (X, y), time="at"),
        lambda: service.replay(X, y, label_time="known"),
        lambda: service.learn_many(X, y),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"not in order of time.*Sort them by 'at'"):
            call()
    assert service.health()["n_seen"] == 0
    assert "not in order" in compare(NoChange(), [(X, y)], seeds=1, **late).failures[0].error


def test_a_few_rows_may_be_late_or_lack_their_time():
    X, y = orders()
    X = X.iloc[np.argsort(np.arange(3_000) + np.random.default_rng(0).normal(size=3_000) * 20)]
    X = X.assign(at=X["at"].where(np.arange(3_000) % 100 > 0))
    result = prequential(RBSRISEA(seed=1), (X, y[X.index]), time="at", label_time="known")
    assert result.n_rows == 3_000 and result.scores["roc_auc"] < 0.6
