"""Keyed streams on a real local Spark, which listens on loopback only."""

import datetime as dt
import importlib.util
import os
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rbsrisea import RBSRISEA, checkpoint, streams
from rbsrisea._loop.replay import replay
from rbsrisea.serving import Service
from rbsrisea.spark import predict, predict_and_learn, stream

SCHEMA = "shop string, at long, `price.eur` double, b double, kind string, id string, y long"
FEATURES = ["price.eur", "b", "kind"]
# Our calls must not pass on PySpark's advice against pandas 3. Its own test helpers may give it.
pytestmark = pytest.mark.filterwarnings(r"error:PySpark does not yet::pyspark\.sql\..*")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not importlib.util.find_spec("pyspark"):
        pytest.skip("needs pyspark: pip install '.[spark]'")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.skip("Spark needs Java 17 or later")
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Europe/Berlin",  # which has summer time
        "spark.sql.execution.arrow.maxRecordsPerBatch": "128",  # a key's rows come in pieces
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # a quicker start
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        yield session
        session.stop()


def make_rows(n_rows):
    rng = np.random.default_rng(0)
    shop, (a, b) = rng.choice(["north", "south", "west"], n_rows), rng.random((2, n_rows))
    y = pd.array(np.where((shop == "north") ^ (np.arange(n_rows) > 2_000), a, b) > 0.8, "Int64")
    y[(np.arange(n_rows) > 1_500) & (a < 0.05)] = 2  # a class that comes late
    y[(shop == "west") & (rng.random(n_rows) < 0.1)] = None
    b[::11] = np.nan
    columns = {"shop": shop, "at": range(n_rows), "price.eur": a, "b": b}
    kinds = rng.choice(np.array(["card", "cash", None]), n_rows)
    return pd.DataFrame(columns | {"kind": kinds, "id": [f"#{n}" for n in range(n_rows)], "y": y})


def deliver(rows, folder, number):
    """Write a file, shuffled. Spark takes files in the order of their times."""
    (path := folder / "in" / f"{number}.parquet").parent.mkdir(exist_ok=True)
    pq.write_table(
        pa.Table.from_pandas(rows.sample(frac=1, random_state=0), preserve_index=False), path
    )
    os.utime(path, (0, 1_700_000_000 + number))


def answers(spark, folder):
    rows = spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 1).parquet(f"{folder}/in")
    return predict_and_learn(rows, "shop", "at", "y", model=RBSRISEA(seed=1), keep=["id"])


def run(spark, folder, write):
    writer = answers(spark, folder).writeStream.foreachBatch(write).trigger(availableNow=True)
    writer.option("checkpointLocation", str(folder / "checkpoint")).start().awaitTermination()


def test_a_query_that_stops_midway_restarts_to_the_single_process_answers(spark, tmp_path):
    from pyspark.errors import StreamingQueryException

    rows, written, attempts = make_rows(4_000), {}, []
    for number, (start, stop) in enumerate([(0, 777), (777, 1_900), (1_900, 2_950), (2_950, None)]):
        deliver(rows[start:stop], tmp_path, number)

    def write(batch, number):
        attempts.append(number)
        collected = batch.collect()  # the models have learned the batch by now
        if attempts == [0, 1, 2]:
            raise RuntimeError("the sink is down")
        written[number] = collected

    with pytest.raises(StreamingQueryException, match="the sink is down"):
        run(spark, tmp_path, write)
    run(spark, tmp_path, write)
    assert attempts == [0, 1, 2, 2, 3]

    expected, models = [], {shop: RBSRISEA(seed=1) for shop in set(rows["shop"])}
    for row in rows.to_dict("records"):
        model, x = models[row["shop"]], {name: row[name] for name in FEATURES}
        answer = model.predict_one(x), model.predict_proba_one(x, calibrated=True) or None
        expected.append((row["shop"], row["at"], row["y"], row["id"], *answer, False, None))
        if row["y"] is not None:
            model.learn_one(x, row["y"])
    assert sorted((tuple(r) for b in written.values() for r in b), key=lambda r: r[1]) == expected


def collect(spark, folder, make):
    """Run a query over the folder's files, and give its output as a table."""
    reader = spark.readStream.schema(spark.read.parquet(f"{folder}/in").schema)
    scored = make(reader.option("maxFilesPerTrigger", 1).parquet(f"{folder}/in"))
    writer = scored.writeStream.format("parquet").trigger(availableNow=True)
    writer.start(f"{folder}/out", checkpointLocation=f"{folder}/state").awaitTermination()
    return spark.read.parquet(f"{folder}/out")


def test_every_type_comes_back_exactly_with_nulls_beside_it(spark, tmp_path):
    big, moment = 1234567890123456789, "timestamp_micros(1729989000000000 + id * 900000001)"
    values = {
        "big": f"{big} + id",
        "tiny": "cast(id as byte)",
        "real": "if(id = 1, double('nan'), id / 3d)",
        "single": "float(id / 3)",
        "money": "cast(id / 7 as decimal(38, 20))",
        "flag": "id > 3",
        "word": "if(id = 1, '', 'é')",
        "autumn": moment,
        "never": "timestamp'9999-12-31 23:59:59.999999Z'",
        "local": "timestamp_ntz'2024-03-31 02:30:00.000001'",
        "day": "if(id = 1, date'0001-01-01', date'9999-12-31')",
        "span": "make_dt_interval(int(id), 0, 0, 0.000001)",
    }
    nested = {
        "raw": "unhex('00ff')",
        "months": "make_ym_interval(1, int(id))",
        "list": f"array({big}, null)",
        "pair": f"named_struct('at', {moment}, 'n', if(id = 1, null, {big}))",
        "lookup": f"map({big}, {moment})",
    }
    gappy = [f"if(id % 3 = 2, null, {sql}) as {name}" for name, sql in (values | nested).items()]
    others = f"if(id < 4, {big}, null) as shop", f"{moment} as at", f"if(id = 4, null, {big}) as y"
    given = spark.range(9).selectExpr("id", *others, *gappy)
    given.repartition(1).write.parquet(f"{tmp_path}/in")
    options = {"features": list(values), "keep": given.columns}
    scored = collect(
        spark, tmp_path, lambda rows: predict_and_learn(rows, "shop", "at", "y", **options)
    )
    assert scored.select(given.columns).dtypes == given.dtypes
    text = [f"cast({name} as string)" for name in given.columns] + ["unix_micros(at)"]
    text += ["unix_micros(autumn)", "unix_micros(pair.at)"]
    assert sorted(scored.selectExpr(text).collect()) == sorted(given.selectExpr(text).collect())
    answers = scored.orderBy("id").select("prediction", "error").collect()
    assert answers == [(None if id in (0, 4, 5) else big, None) for id in range(9)]


def test_the_repeated_autumn_hour_keeps_its_order_and_a_far_time_is_one_rows_error(spark, tmp_path):
    at = pd.date_range("2024-10-27 00:00", periods=8, freq="15min", tz="UTC", unit="us")
    rows = pd.DataFrame({"shop": "a", "at": at, "n": range(8), "y": True})
    rows.loc[2, "at"] = pd.Timestamp("9999-12-31", tz="UTC")
    for number, part in enumerate([rows[:4], rows[4:]]):  # 02:00 to 02:45 in Berlin, twice
        deliver(part, tmp_path, number)
    options = {"time": "at", "keep": "n", "features": "n"}
    scored = collect(
        spark, tmp_path, lambda rows: predict_and_learn(rows, "shop", "at", "y", **options)
    )
    found = scored.orderBy("n").select("late", "error").collect()
    assert not any(row.late for row in found)
    assert ["after the year 2200" in (row.error or "") for row in found] == [
        n == 2 for n in range(8)
    ]


def payments(n_rows):
    X, y = streams.Payments(n_samples=n_rows, per_day=100, large_fraud=0.05, seed=1).frame()
    X["time"], X["label_time"] = X.time.dt.tz_localize("UTC"), X.label_time.dt.tz_localize("UTC")
    return X.assign(shop=np.arange(n_rows) % 2, id=2**62 + np.arange(n_rows), y=y == 1)


TIMING = {"time": "time", "default_label": False, "default_after": "7d"}
READ = ["time", "amount", "customer", "terminal", "device", "category", "country"]


def test_labels_that_come_at_their_times_give_a_replays_answers(spark, tmp_path):
    rows = payments(3_000).drop(columns="id")
    rows["y"] = rows.y.where(rows.y, None)
    for number, (start, stop) in enumerate([(0, 1_111), (1_111, 2_000), (2_000, None)]):
        deliver(rows[start:stop], tmp_path, number)
    options = TIMING | {"label_time": "label_time"}
    scored = collect(
        spark, tmp_path, lambda rows: predict_and_learn(rows, "shop", "time", "y", **options)
    )
    for shop, own in rows.groupby("shop"):
        loop = Service(RBSRISEA(seed=0), **TIMING)._loop
        known = own.label_time.astype("int64").to_numpy() / 1e6
        table = replay(loop, own[READ], own.y, label_times=known)
        proba, chosen = table.proba, table.chosen
        found = scored.where(scored.shop == shop).orderBy("time").collect()
        assert [(row.probabilities or {}).get(True, 0) for row in found] == proba[:, 1].tolist()
        assert [row.prediction for row in found] == [(False, True, None)[code] for code in chosen]
        assert loop.queue.n_defaulted > 900 and (chosen == 1).any()


def test_a_value_and_a_cooldown_give_a_services_answers(spark, tmp_path):
    rows, model = payments(1_200), RBSRISEA(seed=0, threshold="10%", positive=True, value="amount")
    rows = rows[[*READ, "y"]].assign(shop=0)
    for number, part in enumerate([rows[:700], rows[700:]]):
        deliver(part, tmp_path, number)
    options = {"model": model, "time": "time", "cooldown": "6h", "cooldown_by": "country"}
    scored = collect(
        spark, tmp_path, lambda rows: predict_and_learn(rows, "shop", "time", "y", **options)
    )
    service, expected = Service(**options), []
    for id, (x, y) in enumerate(zip(rows[READ].to_dict("records"), rows.y, strict=True)):
        expected.append(service.predict(x, id).label)
        service.label(id, y)
    assert [row.prediction for row in scored.orderBy("time").collect()] == expected
    assert service.health()["n_quiet"] > 10


def test_labels_sent_again_by_id_give_a_services_answers(spark, tmp_path):
    events = payments(2_000)
    reports = events[events.y][["shop", "id", "y", "label_time"]].rename(
        columns={"label_time": "at"}
    )
    stray = reports[:1].assign(id=5, at=reports["at"].max() + pd.Timedelta(days=1))
    events = events.drop(columns=["y", "label_time"]).assign(at=events.time)
    rows = pd.concat([events, reports, stray]).sort_values("at", ignore_index=True)
    for number, (start, stop) in enumerate([(0, 900), (900, None)]):
        deliver(rows[start:stop], tmp_path, number)
    options = TIMING | {"id": "id"}
    scored = collect(
        spark, tmp_path, lambda rows: predict_and_learn(rows, "shop", "at", "y", **options)
    )
    services, expected = [Service(RBSRISEA(seed=0), **TIMING) for _ in range(2)], []
    for row in rows.to_dict("records"):
        label, proba, service = None, {}, services[row["shop"]]
        if row["y"] is True:
            service.label(row["id"], True)
        else:
            label, proba = service.predict({name: row[name] for name in READ}, row["id"])
        expected.append((row["id"], label, proba.get(True, 0)))
    found = scored.orderBy("at").collect()
    assert [(r.id, r.prediction, (r.probabilities or {}).get(True, 0)) for r in found] == expected
    assert [row.id for row in found if row.error] == [5]
    assert sum(service.health()["n_corrected"] for service in services) > 0


def test_a_bare_models_state_goes_on_under_the_new_options():
    model, written = RBSRISEA(seed=1), []
    model.learn_one({"a": 1}, "known")
    old = checkpoint.dumps((model, pd.Timestamp("2024-07-01 12:00")))  # in the session's zone
    read = {"at": ("r0", "timestamp"), "y": ("r1", "string"), "a": ("r2", "double")}
    names = ["a", "at"], "at", "y", None, None, "Europe/Berlin"
    step = stream._Step(b"", False, stream.Settings("at"), read, [], *names)
    noon = int(dt.datetime(2024, 7, 1, 10, tzinfo=dt.UTC).timestamp()) * 10**6
    rows = pd.DataFrame({"r0": [noon, noon + 1], "r1": None, "r2": 1.0})
    (found,) = step.run((), [rows], SimpleNamespace(exists=True, get=[old], update=written.extend))
    assert (found.prediction.tolist(), found.late.tolist()) == (["known"] * 2, [True, False])
    assert checkpoint.loads(written[0])[1] == noon + 1


def test_a_saved_model_scores_a_table_as_one_process_does(spark, tmp_path):
    rows, service = payments(3_000), Service(RBSRISEA(seed=1), time="time")
    service.learn_many(rows[READ][:2_000], rows.y[:2_000])
    service.save(tmp_path / "service")
    rows = rows[2_000:].reset_index(drop=True)
    rows.loc[::7, ["amount", "country"]] = None
    with service.hold() as model:
        proba = model.predict_proba_many(rows[READ], calibrated=True)[True].tolist()
        expected = [*zip(rows.id, model.predict_many(rows[READ]), proba, strict=True)]
    rows.loc[999, "amount"] = np.inf
    deliver(rows, tmp_path, 0)
    table = spark.read.parquet(f"{tmp_path}/in")
    for n_parts in (1, 20):  # the smaller hold fewer rows than a small batch
        scored = predict(table.repartition(n_parts), tmp_path / "service")
        *found, bad = sorted(scored.collect(), key=lambda row: row.id)
        assert [(row.id, row.prediction, row.probabilities[True]) for row in found] == expected[:-1]
        assert "'amount'" in bad.error and bad.prediction is None
    assert scored.columns == [*table.columns, "prediction", "probabilities", "error"]
    with pytest.raises(ValueError, match="the model's features"):
        predict(table.select("id"), service)


def test_late_and_unusable_rows_are_marked_and_stop_nothing(spark, tmp_path):
    rows, found = make_rows(60).assign(shop="north").fillna({"y": 0}), {}
    rows.loc[50, "b"] = np.inf
    deliver(rows[:30].drop(7), tmp_path, 0)
    deliver(pd.concat([rows[7:8], rows[30:]]), tmp_path, 1)
    run(spark, tmp_path, lambda batch, _: found.update({row.at: row for row in batch.collect()}))
    assert [at for at, row in found.items() if row.late] == [7]
    assert [at for at, row in found.items() if row.prediction is None] == [0, 50]
    assert [(at, row.error[:11]) for at, row in found.items() if row.error] == [(50, "feature 'b'")]
    assert len(found) == 60


@pytest.mark.parametrize("labels", [[True, False], ["fraud", "fine"]])
def test_times_order_the_rows_of_a_pair_of_keys(spark, tmp_path, labels):
    at, found = pd.date_range("2024-01-01", periods=6, tz="UTC", unit="us"), []
    rows = pd.DataFrame({"shop": "a", "till": [1, 2] * 3, "at": at, "day": at.date})
    rows["y"] = [labels[0], None, labels[0], labels[1], None, None]
    for number in range(2):
        deliver(rows[3 * number : 3 * number + 3], tmp_path, number)
    reader = spark.readStream.schema(spark.read.parquet(f"{tmp_path}/in").schema)
    stream = reader.option("maxFilesPerTrigger", 1).parquet(f"{tmp_path}/in")
    scored = predict_and_learn(stream, ["shop", "till"], "at", "y", features="day")
    writer = scored.writeStream.foreachBatch(lambda batch, _: found.extend(batch.collect()))
    writer.trigger(availableNow=True).start(checkpointLocation=f"{tmp_path}/c").awaitTermination()
    found.sort(key=lambda row: row.at)
    assert [row.prediction for row in found] == [None, None, labels[0], None, *labels]
    assert not any(row.late or row.error for row in found)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": "shops"}, "no column 'shops'"),
        ({"features": ["value", "y"]}, "features must be"),
        ({"features": ["list"]}, "array column 'list'"),
        ({"label": "timestamp"}, "label must be"),
        ({"keep": ["late"]}, "rename the column 'late'"),
        ({"model": "RBSRISEA"}, "model must be"),
        ({"id": "timestamp"}, "id must be"),
        ({"time": "y"}, "features must be"),
        ({"label_time": "timestamp"}, "need time"),
        ({"model": RBSRISEA(threshold="5/day")}, "need time"),
        ({"default_label": False, "default_after": "1d"}, "need time"),
        ({"cooldown": "1h"}, "need time"),
        ({"cooldown": 5, "cooldown_by": "shop"}, "cooldown_by must be one of the features"),
        ({"default_label": "no", "default_after": 5}, "default_label must be a boolean"),
    ],
)
def test_mistakes_are_refused_before_the_query_starts(spark, change, message):
    columns = "*", "1 as shop", "true as y", "array(1) as list", "1 as late"
    rows = spark.readStream.format("rate").load().selectExpr(*columns)
    settings = {"key": "shop", "order": "value", "label": "y", "features": ["value"]}
    with pytest.raises(ValueError, match=message):
        predict_and_learn(rows, **settings | change)
