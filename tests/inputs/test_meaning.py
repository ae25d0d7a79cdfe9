"""A value means what its owner means, whatever holds it and whatever came before it."""

import datetime as dt
import enum
import ipaddress
import itertools
import pickle
import uuid
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea._schema.columns import MAX_TEXTS
from rbsrisea.serving import Service

Channel = enum.Enum("Channel", {"WEB": "web", "SHOP": "shop"}, type=str)
Plain = enum.Enum("Plain", {"WEB": "web", "SHOP": "shop"})
START = dt.datetime(2026, 3, 1, tzinfo=dt.UTC)
ODD = [0, -1, 2.5, True, 10**17 + 1, "n/a", "17", "3.5", "2026-01-02", "see the note on this"]
ODD += [START, uuid.UUID(int=5), Channel.WEB, None, Decimal(3), "x" * 1_200]


def random_table(rng, size):
    """Columns of every kind, each with the kind that it should be taken for."""

    def picks(n):
        return rng.integers(n, size=size).tolist()

    times = [START + dt.timedelta(minutes=97 * at) for at in range(size)]
    return {
        "amount": ("number", rng.normal(size=size).round(2).tolist()),
        "count": ("number", picks(4)),
        "flag": ("number", [bool(at) for at in picks(2)]),
        "account": ("number", [4111222233330000000 + 10_000 * at for at in picks(9)]),
        "userid": ("entity", [2**60 + at for at in picks(30)]),
        "shop": ("entity", [f"s{at}" for at in picks(500)]),
        "area": ("category", [f"{10115 + at}" for at in picks(6)]),
        "channel": ("category", [["web", "shop"][at] for at in picks(2)]),
        "note": ("text", [f"call about order w{at} today" if at else "ok" for at in picks(20)]),
        "at": ("time", [time.astimezone(ZoneInfo("America/New_York")) for time in times]),
        "sent": ("time", [f"{time:%Y-%m-%dT%H:%M}+05:30" for time in times]),
    }


def objects(rows):
    return pd.DataFrame(rows, dtype=object)


def containers(rows):
    """Those that can hold the rows as they are. A typed column can't hold an odd value."""
    kinds = [{type(x[name]) for x in rows} for name in rows[0]]
    is_typed = all(len(own) == 1 and own <= {float, int, bool, str, dt.datetime} for own in kinds)
    is_typed &= len({getattr(x.get("at"), "tzinfo", None) for x in rows}) == 1
    typed = [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist] * is_typed
    return [list, objects, *typed, *typed]


@pytest.mark.parametrize("seed", range(48))
def test_a_table_with_an_odd_value_gives_one_model_in_any_container_order_and_batches(seed):
    rng, size = np.random.default_rng(seed), 160
    table, y = random_table(rng, size), rng.random(size) < 0.3
    names = [name for name in table if rng.random() < 0.7] or list(table)
    rows = [{name: table[name][1][at] for name in names} for at in range(size)]
    rows[rng.choice([0, 1, rng.integers(size)])][rng.choice(names).item()] = ODD[seed % len(ODD)]
    slow, looped, batched = (RBSRISEA(chunk_size=25, seed=1) for _ in range(3))
    expected = []
    for x, label in zip(rows, y.tolist(), strict=True):
        expected.append(looped.predict_proba_one(x).get(True))
        # The kernels read only plain dicts, so this goes the long way.
        assert slow.predict_proba_one(MappingProxyType(x)).get(True) == expected[-1]
        slow.learn_one(MappingProxyType(x), label)
        looped.learn_one(x, label)
    found = []
    for start, stop in itertools.pairwise(np.unique([0, *rng.integers(size, size=9), size])):
        order = rng.permutation(names).tolist()
        part = [{name: x[name] for name in order} for x in rows[start:stop]]
        proba, _ = batched.test_then_train(rng.choice(containers(part))(part), y[start:stop])
        found += proba[:, -1].tolist()
        batched = checkpoint.loads(checkpoint.dumps(batched)) if rng.random() < 0.3 else batched
    assert found[30:] == expected[30:]
    assert batched._schema.columns == looped._schema.columns == slow._schema.columns


@pytest.mark.parametrize("row", [0, 1, 100])
@pytest.mark.parametrize("odd", ODD, ids=lambda odd: repr(odd)[:20])
def test_one_odd_value_settles_no_kind(odd, row):
    table, model = random_table(np.random.default_rng(0), 130), RBSRISEA(seed=1)
    rows = [{name: values[at] for name, (_, values) in table.items()} for at in range(130)]
    rows[row] = dict.fromkeys(table, odd)
    model.learn_many(rows, np.arange(130) % 3 == 0)
    assert model.feature_kinds == {name: kind for name, (kind, _) in table.items()}


@pytest.mark.parametrize("spell", ["s{}".format, "10{:03}".format], ids=["names", "digits"])
def test_ids_after_a_zero_still_get_a_history(spell):
    rng = np.random.default_rng(0)
    shops = rng.integers(300, size=4_000)
    y = (rng.random(300) < 0.1)[shops]
    rows = [{"shop": 0}, *({"shop": spell(shop)} for shop in shops[1:])]
    assert roc_auc_score(y[2_500:], RBSRISEA(seed=1).test_then_train(rows, y)[0][2_500:, 1]) > 0.97


def answers(make, rows):
    y = np.random.default_rng(1).random(len(rows)) < 0.3
    model = make()
    return model.test_then_train(rows, y)[0].tolist(), model.feature_kinds


CODES = np.random.default_rng(0).integers(7, size=120).tolist()


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (lambda at: list(Channel)[at % 2], lambda at: ["web", "shop"][at % 2]),
        (lambda at: list(Plain)[at % 2], lambda at: ["web", "shop"][at % 2]),
        (enum.IntEnum("Level", "A B C D E F G", start=0), int),
        (lambda at: uuid.UUID(int=at), lambda at: str(uuid.UUID(int=at))),
        (ipaddress.IPv4Address, "0.0.0.{}".format),
        (np.uint16, float),
        (lambda at: f"2026-05-0{at + 1}", lambda at: dt.date(2026, 5, at + 1)),
        (lambda at: pd.Period(f"2026-0{at + 1}"), lambda at: dt.date(2026, at + 1, 1)),
    ],
    ids=["str enum", "enum", "int enum", "uuid", "address", "uint16", "date", "period"],
)
def test_a_value_is_what_it_stands_for(make, given, meant):
    found, expected = ([{"v": form(at)} for at in CODES] for form in (given, meant))
    assert answers(make, found) == answers(make, objects(found)) == answers(make, expected)


@pytest.mark.parametrize("size", [1, 10, 120])
@pytest.mark.parametrize(
    "frame",
    [
        lambda codes, z: pd.DataFrame({"v": pd.Categorical(codes), "z": z}),
        lambda codes, z: pd.DataFrame({"v": pd.Categorical(np.array(codes, float)), "z": z}),
        lambda codes, z: pa.table({"v": pa.array(codes).dictionary_encode(), "z": z}),
        lambda codes, z: pa.table({"v": pa.array(codes).dictionary_encode(), "z": z}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ],
    ids=["integers", "floats", "arrow", "pandas on arrow"],
)
def test_numbers_that_are_declared_categories_are_categories(frame, size):
    z, y = np.random.default_rng(0).random(120), np.array(CODES) == 3
    X, rows = frame(CODES, z), [{"v": str(v), "z": z} for v, z in zip(CODES, z, strict=True)]
    expected, model = RBSRISEA(seed=1), RBSRISEA(seed=1)
    expected.learn_many(rows, y)
    for start in range(0, 120, size):
        model.test_then_train(X[start : start + size], y[start : start + size])
    assert model.feature_kinds == {"v": "category", "z": "number"}
    assert model.predict_proba_one({"v": 3, "z": 0.5}) == expected.predict_proba_one(
        {"v": "3", "z": 0.5}
    )


def test_an_unseen_code_is_a_category_and_bins_and_uuids_are_read():
    model = RBSRISEA(seed=1)
    X = pd.DataFrame({"v": pd.Categorical(CODES), "bin": pd.cut(CODES, 3), "u": uuid.uuid4()})
    model.learn_many(X, np.arange(120) % 3 == 0)
    model.learn_many([{"v": 77}, {"v": 78}], [True, False])
    assert model.feature_kinds == {"v": "category", "bin": "category", "u": "entity"}


def test_names_that_tell_of_ids():
    ids = "user_id userId UserID userid USERID id_customer idCliente id card_no AccountNumber zip"
    ids += " billing_postcode customer_key terminalid session.uuid mcc"
    numbers = "paid amount_paid valid is_valid grid humid bid id_01 id_count n_users zip_density"
    numbers += " number_of_orders idle_time user_id_count"
    model = RBSRISEA()
    model.learn_one(dict.fromkeys([*ids.split(), *numbers.split()], 7), 0)
    expected = dict.fromkeys(ids.split(), "entity") | dict.fromkeys(numbers.split(), "number")
    assert model.feature_kinds == expected


def calendar(model, X):
    """The seconds, hour and weekday that the model reads from a table of one time."""
    schema = model._schema
    rows = model._encode(X, np.arange(len(X)) % 2).rows
    seconds = rows.values[rows.columns == schema.columns.get(("at", None), 2**15)]
    hour = schema.columns["at", ("calendar", "hour")]
    return seconds, *(rows.values[rows.columns == hour + nth] for nth in (0, 1))


@pytest.mark.parametrize("clock", [None, "at"])
@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "mixed"])
def test_the_hour_and_weekday_are_those_of_the_values_own_zone(zone, clock):
    offsets = [dt.timezone(dt.timedelta(hours=hours)) for hours in (-8, 0, 5.5, 13)]
    zones = itertools.cycle(offsets if zone == "mixed" else [ZoneInfo(zone)])
    times = [(START + dt.timedelta(hours=7 * at)).astimezone(next(zones)) for at in range(60)]
    strings = {"at": [time.isoformat() for time in times]}
    forms = [[{"at": time} for time in times], objects({"at": list(map(pd.Timestamp, times))})]
    forms += [pd.DataFrame(strings), pl.DataFrame(strings), pa.table(strings)]
    if zone != "mixed":  # these cross a change to summer time
        forms += [frame({"at": times}) for frame in (pd.DataFrame, pl.DataFrame, pa.table)]
        forms.append(forms[-1].to_pandas(types_mapper=pd.ArrowDtype))
    for X in forms:
        model = RBSRISEA()
        model._schema.set_clock(clock)
        seconds, hours, weekdays = calendar(model, X)
        assert seconds.tolist() == [time.timestamp() for time in times]
        assert hours == pytest.approx([time.hour + time.minute / 60 for time in times])
        assert weekdays.tolist() == [time.weekday() for time in times]


def test_a_service_finds_the_local_night_in_its_clock():
    rng, service = np.random.default_rng(0), Service(RBSRISEA(seed=1), time="at")
    y, risks = [], []
    for at, hours in enumerate(rng.choice([-8, -5, 0, 3, 8, 11], 2_000).tolist()):
        time = (START + dt.timedelta(minutes=31 * at)).astimezone(
            dt.timezone(dt.timedelta(hours=hours))
        )
        risks.append(service.predict({"at": time.isoformat(), "z": 1}, at).proba.get(True, 0))
        y.append(time.hour < 4)
        service.label(at, y[-1])
    assert roc_auc_score(y[1_000:], risks[1_000:]) > 0.97


def test_an_older_model_goes_on_reading_values_as_it_was_trained():
    model, time = RBSRISEA(seed=1), START.astimezone(dt.timezone(dt.timedelta(hours=5)))
    model.learn_many([{"c": "Channel.WEB", "day": "x", "at": START}, {"day": "y"}], [0, 1])
    state = model._schema.__getstate__()
    for name in ("legacy", "lone", "dated_once", "n_codes", "gapped", "n_zero_rows", "n_gap_rows"):
        del state[name]
    state["columns"] = state["columns"] | {("day", "2026-03-01"): len(state["columns"])}
    old = object.__new__(type(model._schema))
    old.__setstate__(state)
    for schema in (old, pickle.loads(pickle.dumps(old))):
        rows = schema.encode([{"c": Channel.WEB}, {"day": "2026-03-01"}, {"at": time}])
        first, second, third = schema.decode(rows.dense(len(schema)))
        assert (first, second, third["at hour"]) == ({"c": "Channel.WEB"}, {"day": "2026-03-01"}, 0)
    for path in (Path(__file__).parents[1] / "checkpoint" / "fixtures").glob("v[12]/RBSRISEA.ckpt"):
        assert checkpoint.load(path)._schema.legacy


def test_new_keys_with_sentences_cost_the_same_for_each_row(monkeypatch):
    model, described = RBSRISEA(seed=1), []
    describe = type(model._schema)._describe
    monkeypatch.setattr(
        type(model._schema), "_describe", lambda *args: described.append(1) or describe(*args)
    )
    for at in range(600):
        model.learn_one({f"notes.{at}": "please call the customer back", "a": at % 7}, at % 7 == 0)
    assert len(described) < 2 * 600
    assert len(model._schema.texts) == MAX_TEXTS
