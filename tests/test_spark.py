"""Keyed streams on a real local Spark, which listens on loopback only."""

import importlib.util
import os
import shutil
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rbsrisea import RBSRISEA
from rbsrisea.spark import predict_and_learn

SCHEMA = "shop string, at long, `price.eur` double, b double, kind string, id string, y long"
FEATURES = ["price.eur", "b", "kind"]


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
    pq.write_table(pa.Table.from_pandas(rows.sample(frac=1, random_state=0)), path)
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
    ],
)
def test_mistakes_are_refused_before_the_query_starts(spark, change, message):
    columns = "*", "1 as shop", "true as y", "array(1) as list", "1 as late"
    rows = spark.readStream.format("rate").load().selectExpr(*columns)
    settings = {"key": "shop", "order": "value", "label": "y", "features": ["value"]}
    with pytest.raises(ValueError, match=message):
        predict_and_learn(rows, **settings | change)
