"""RBSRISEA on raw event streams: beside the peers, and with labels as they really come.

python scripts/events.py DATA
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from event_peers import Schedule, first_scored, label_schedule
from river import stream as river_stream
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from suites import (
    SEEDS,
    areas,
    data_folder,
    event_names,
    event_rows,
    live_through,
    load_events,
    print_table,
    run_events,
)

from rbsrisea import RBSRISEA
from rbsrisea.evaluate import prequential
from rbsrisea.serving import Service
from rbsrisea.streams import Hidden

BUDGET = 100
TIE = 0.003


def pair(values: Any) -> str:
    return " / ".join(f"{value:.3f}" for value in values)


def scored(frame: pd.DataFrame, scores: Any) -> np.ndarray:
    y, scores = frame["label"][first_scored(frame) :], np.asarray(scores)[first_scored(frame) :]
    return np.array([roc_auc_score(y, scores), average_precision_score(y, scores)])


PEERS = ["LightGBM", "LightGBM with history", "Best peer"]


def all_events(data: Path) -> list[str]:
    return event_names(data) + event_names(data, "more_events")


def beside_peers(data: Path) -> pd.DataFrame:
    """AUC and AP by model and stream."""
    peers = pd.concat(map(pd.read_csv, data.glob("*events/peers.csv"))).set_index(
        ["model", "stream"]
    )
    ours = {
        name: np.mean([areas(run_events(load_events(data, name), seed)) for seed in SEEDS], axis=0)
        for name in all_events(data)
    }
    added = {
        "RBSRISEA": pd.DataFrame(ours, ["auc", "ap"]).T,
        "Best peer": peers.groupby("stream").max(),
    }
    return pd.concat([peers, pd.concat(added)])[["auc", "ap"]].sort_index()


def suites(data: Path, table: pd.DataFrame) -> Iterator[list[Any]]:
    models = [table.loc[model] for model in ("RBSRISEA", *PEERS)]
    for folder in ("events", "more_events"):
        for name in (names := event_names(data, folder)):
            yield [f"`{name}`", *(pair(own.loc[name]) for own in models)]
        yield [f"**Mean of {folder}**", *(pair(own.loc[names].mean()) for own in models)]
    yield ["**Mean of all**", *(pair(own.mean()) for own in models)]


def gaps(table: pd.DataFrame) -> Iterator[list[Any]]:
    for peer in PEERS:
        cells = []
        for _, gap in (table.loc["RBSRISEA"] - table.loc[peer]).items():
            low, high = stats.ttest_1samp(gap, 0).confidence_interval()
            counts = (gap > TIE).sum(), (gap.abs() <= TIE).sum(), (gap < -TIE).sum()
            cells += [
                f"{gap.mean():+.3f} ({low:+.3f} to {high:+.3f})",
                " / ".join(map(str, counts)),
            ]
        yield [peer, *cells]


def hidden_signals() -> Iterator[list[Any]]:
    for signal in ("pairs", "trends", "differences", "silence"):
        ratios = []
        for seed in SEEDS:
            stream = Hidden(signal, seed=40 + seed)
            clocks = {"time": "time", "label_time": "label_time"} if signal == "silence" else {}
            result = prequential(RBSRISEA(seed=seed), stream, warm_up=0.2, **clocks)
            best = scored(pd.DataFrame({"label": stream.arrays()[1]}), stream.probabilities)[1]
            ratios.append(result.scores["average_precision"] / best)
        yield [f"`{signal}`", f"{np.mean(ratios):.2f}"]


def served(frame: pd.DataFrame, schedule: Any, threshold: Any = "balanced", **settings: Any) -> Any:
    service = Service(RBSRISEA(seed=1, threshold=threshold, positive=1), time="time", **settings)
    answers = list(live_through(service, event_rows(frame), schedule))
    return np.array([a.proba.get(1, 0) for a in answers]), np.array([a.label == 1 for a in answers])


def real_labels(data: Path) -> Iterator[list[Any]]:
    frame = load_events(data, "cards")
    y, usual = frame["label"].to_numpy(), label_schedule(frame)
    runs = {"Each at its own time": served(frame, usual)[0]}
    nightly = frame["time"].searchsorted(frame["label_time"].dt.ceil("D"))
    for title, first in {"in row order": 0 * y, "frauds first": -y, "frauds last": y}.items():
        rows = np.lexsort((first, nightly))
        runs[f"Nightly, {title}"] = served(frame, Schedule(rows, nightly[rows], y[rows]))[0]
    frauds = Schedule(*(column[usual.labels == 1] for column in usual))
    silence = {"default_label": 0, "default_after": "7d"}
    runs['Only frauds, `default_after="7d"`'] = served(frame, frauds, **silence)[0]
    first = first_scored(frame)
    for title, scores in runs.items():
        yield [
            title,
            pair(scored(frame, scores)),
            f"{scores[first:].mean() / y[first:].mean():.2f}",
        ]


def budget(data: Path) -> Iterator[list[Any]]:
    frame = load_events(data, "cards")
    scores, alerts = served(frame, label_schedule(frame), f"{BUDGET}/day")
    rows = frame.assign(score=scores, alert=alerts, day=frame["time"].dt.floor("D"))
    most = rows.groupby("day")["alert"].sum().max()
    rows = rows[rows["day"] > rows["day"][first_scored(frame)]]
    top = rows.groupby("day")["score"].rank(method="first", ascending=False) <= BUDGET
    used = rows["alert"].sum() / (BUDGET * rows["day"].nunique())
    yield [
        most,
        f"{used:.1%}",
        f"{rows['label'][rows['alert']].sum() / rows['label'][top].sum():.1%}",
    ]


def in_river(data: Path) -> Iterator[list[Any]]:
    """A bare model, given each row again with its label, on the schedule of River's evaluator."""
    lines = []
    for name in all_events(data):
        frame, model, scores = load_events(data, name), RBSRISEA(seed=1), []
        waits = iter((frame["label_time"] - frame["time"]).tolist())
        rows = zip(event_rows(frame), frame["label"].tolist(), strict=True)
        for _, x, y in river_stream.simulate_qa(rows, "time", lambda x, y: next(waits), copy=False):  # noqa: B023
            if y is None:
                scores.append(model.predict_proba_one(x, calibrated=True).get(1, 0))
            else:
                model.learn_one(x, y)
        lines.append(scored(frame, scores))
    yield ["Mean of all", pair(np.mean(lines, axis=0))]


def hard_problems() -> Iterator[list[Any]]:
    for seed, (width, informative, clusters, share) in enumerate(
        [(20, 10, 8, 0.05), (30, 12, 16, 0.03), (15, 8, 12, 0.04)], 11
    ):
        shape = {"n_informative": informative, "n_clusters_per_class": clusters}
        X, y = make_classification(200_000, width, weights=[1 - share], random_state=seed, **shape)
        batch = HistGradientBoostingClassifier(random_state=0).fit(X[:100_000], y[:100_000])
        ours = RBSRISEA(seed=1).test_then_train(X, y, calibrated=True)[0][100_000:]
        own, peer = (
            average_precision_score(y[100_000:], proba[:, 1])
            for proba in (ours, batch.predict_proba(X[100_000:]))
        )
        yield [
            f"{width} features, {clusters} clusters, {share:.0%}",
            own,
            peer,
            f"{own / peer:.2f}",
        ]


def main() -> None:
    data = data_folder(__doc__)
    table = beside_peers(data)
    print_table(["AUC / AP", "RBSRISEA", *PEERS], suites(data, table))
    counts = "Wins / ties / losses"
    print_table(["RBSRISEA less", "AUC", counts, "AP", counts], gaps(table))
    print_table(["`streams.Hidden`", "Share of the best possible AP"], hidden_signals())
    print_table(["Labels on `cards`", "AUC / AP", "Mean probability ÷ share"], real_labels(data))
    print_table(["Most alerts in a day", "Budget used", "Frauds, of hindsight's"], budget(data))
    print_table(["`make_classification`", "Our AP", "Boosting's", "Ratio"], hard_problems())
    print_table(["In River's delayed evaluator", "AUC / AP"], in_river(data))


if __name__ == "__main__":
    main()
