"""Measure what `value` and `cooldown` gain, for the tables of docs/benchmarks.md.

    python scripts/alerts.py DATA

DATA is a folder with events/{retail_returns,cards}.parquet and more_events/skab_pump.parquet.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbsrisea import RBSRISEA
from rbsrisea.evaluate import prequential

SEEDS = (1, 2, 3)


def mean_scores(X: pd.DataFrame, parameters: dict[str, Any], **options: Any) -> pd.Series:
    stream, late = (
        (X.drop(columns="label"), X["label"]),
        {"time": "time", "label_time": "label_time"},
    )
    results = [
        prequential(RBSRISEA(positive=1, seed=seed, **parameters), stream, **late, **options)
        for seed in SEEDS
    ]
    alerts = np.mean([sum(line[1] for line in each.confusion) for each in results])
    return pd.concat(
        [pd.DataFrame(each.scores for each in results).mean(), pd.Series({"alerts": alerts})]
    )


def print_value(name: str, X: pd.DataFrame, budget: str) -> None:
    options = {"value": "amount", "budget": budget, "warm_up": 0.2}
    plain, weighed = (
        mean_scores(X, {"threshold": budget, "value": value}, **options)
        for value in (None, "amount")
    )
    caught = plain.value_caught, weighed.value_caught, weighed.budget_value_caught
    cells = " | ".join(f"{each:,.0f}" for each in caught)
    print(f"| `{name}`, {budget} | {cells} | {caught[1] / caught[2]:.2f} |")


def print_episodes(X: pd.DataFrame, threshold: Any, cooldown: Any) -> None:
    scores = mean_scores(X, {"threshold": threshold}, cooldown=cooldown)
    found = f"{scores.episode_recall * scores.episodes:.1f} of {scores.episodes:.0f}"
    counts = f"{scores.alerts:,.0f} | {found} | {scores.false_episodes:.0f}"
    print(f"| {threshold} | {cooldown or 'none'} | {counts} | {scores.time_to_alert:.0f} |")


def main(folder: Path) -> None:
    retail = pd.read_parquet(folder / "events/retail_returns.parquet")
    print_value(
        "retail_returns", retail.assign(amount=retail.Quantity * retail.UnitPrice), "20/day"
    )
    print_value("cards", pd.read_parquet(folder / "events/cards.parquet"), "10/day")
    pump = pd.read_parquet(folder / "more_events/skab_pump.parquet")
    for threshold in ("balanced", 0.8):
        for cooldown in (0, "1m", "5m"):
            print_episodes(pump, threshold, cooldown)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
