"""Measure rows per second on a local Spark, at 10 and at 1,000 keys, beside one plain process.

    python scripts/spark_speed.py [--quick]

Spark listens on loopback only. Its time covers whole micro-batches, state store included.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from rbsrisea import RBSRISEA, streams
from rbsrisea.serving import warm_up
from rbsrisea.spark import predict_and_learn

N_BATCHES = 2


def start_spark(folder: Path) -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def make_batches(n_keys: int, n_rows: int) -> list[pd.DataFrame]:
    X, y = streams.recipe("long_run", n_samples=n_rows * N_BATCHES).arrays()
    at = np.arange(len(y))
    rows = pd.DataFrame(X).add_prefix("x").assign(key=at % n_keys, at=at, y=y.astype(bool))
    return [rows[start : start + n_rows] for start in range(0, len(y), n_rows)]


def time_spark(spark: SparkSession, batches: list[pd.DataFrame], folder: Path) -> tuple[float, int]:
    """Return the seconds of all micro-batches, and the bytes of state that the last one left."""
    (source := folder / "in").mkdir(parents=True)
    for number, batch in enumerate(batches):
        batch.to_parquet(source / f"{number}.parquet", index=False)
        os.utime(source / f"{number}.parquet", (0, 1_700_000_000 + number))
    reader = spark.readStream.schema(spark.read.parquet(str(source)).schema)
    rows = reader.option("maxFilesPerTrigger", 1).parquet(str(source))
    writer = predict_and_learn(rows, "key", "at", "y").writeStream.format("noop")
    query = writer.trigger(availableNow=True).start(checkpointLocation=str(folder / "checkpoint"))
    query.awaitTermination()
    progress = query.recentProgress
    assert sum(each.sink.numOutputRows for each in progress) == sum(map(len, batches))
    state = progress[-1].stateOperators[0].customMetrics["stateOnCurrentVersionSizeBytes"]
    return sum(each.batchDuration for each in progress) / 1_000, state


def time_alone(batches: list[pd.DataFrame]) -> float:
    """The same models in one process, which saves nothing."""
    models, began = {}, time.perf_counter()
    for batch in batches:
        for key, rows in batch.groupby("key"):
            model = models.get(key) or models.setdefault(key, RBSRISEA(seed=0))
            model.test_then_train(rows.drop(columns=["key", "at", "y"]), rows["y"], calibrated=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="fewer rows, and 100 keys at most")
    quick = parser.parse_args().quick
    n_rows = 20_000 if quick else 250_000
    warm_up()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        spark = start_spark(folder)
        time_spark(spark, make_batches(10, 5_000), folder / "warm-up")
        print("| Keys | Batch rows | Spark, rows/s | One process, rows/s | Ratio | State, MB |")
        print("|---|---|---|---|---|---|")
        for n_keys in (10, 100 if quick else 1_000):
            batches = make_batches(n_keys, n_rows)
            seconds, state = time_spark(spark, batches, folder / str(n_keys))
            ours, alone = (n_rows * N_BATCHES / each for each in (seconds, time_alone(batches)))
            cells = f"{n_keys:,} | {n_rows:,} | {ours:,.0f} | {alone:,.0f} | {ours / alone:.2f}"
            print(f"| {cells} | {state / 1e6:,.1f} |", flush=True)
        spark.stop()


if __name__ == "__main__":
    main()
