"""RBSRISEA beside the best peer on every stream, with prompt and with late labels.

python scripts/quality.py DATA
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import event_peers
import numpy as np
import pandas as pd
from suites import GENERATED, METRICS, SEEDS, SUITES, data_folder, load, our_scores, print_table

from rbsrisea import RBSRISEA, streams
from rbsrisea.evaluate import recognition

LATE = 200
RECIPES = [name for name in streams.recipes() if name.startswith("recurring_")] + ["five_classes"]
RARE = [name for name in RECIPES if name not in ("recurring_digits", "five_classes")]


def read_peers(data: Path) -> pd.DataFrame:
    names = {"auc": "roc_auc", "ap": "average_precision"}
    return pd.read_csv(data / "peers.csv").rename(columns=names)


def run(stream: tuple[np.ndarray, np.ndarray], seed: int, delay: int = 0, **parameters: Any) -> Any:
    model = RBSRISEA(seed=seed, **parameters)
    return model, *model.test_then_train(*stream, delay, calibrated=True)


def beside_peers(data: Path, delay: int) -> Iterator[list[Any]]:
    best = read_peers(data).query("delay == @delay").groupby("stream")[list(METRICS)].max()
    for suite, names in SUITES.items():
        ours = pd.DataFrame({n: our_scores(load(data, n), delay=delay) for n in names}).T
        rows = [(f"`{name}`", ours.loc[name], best.loc[name]) for name in names]
        rows.append((f"**{suite}**", ours.mean(), best.loc[names].mean()))
        if "elec2" in names:  # whose label our recent means give away
            rest = ours.drop("elec2")
            rows.append((f"**{suite}, without `elec2`**", rest.mean(), best.loc[rest.index].mean()))
        for name, own, peer in rows:
            lost = {metric: " ▼" * int(own[metric] < peer[metric] - 5e-4) for metric in METRICS}
            yield [name, *(f"{own[m]:.3f} / {peer[m]:.3f}{lost[m]}" for m in METRICS)]


def beside_lightgbm(data: Path) -> Iterator[list[Any]]:
    """Both are scored after the first fifth."""
    lines = []
    for name in SUITES["real"]:
        frame = event_peers.load(data, name)
        peer, own = (
            event_peers.measure(frame, "LightGBM"),
            our_scores(load(data, name), delay=LATE, warm_up=0.2),
        )
        lines.append([[own["roc_auc"], own["average_precision"]], [peer["auc"], peer["ap"]]])
    for title, line in zip(
        ("RBSRISEA", "LightGBM, retrained"), np.mean(lines, axis=0), strict=True
    ):
        yield [title, *line]


def calibration_error(stream: tuple[np.ndarray, np.ndarray], seed: int) -> float:
    proba = run(stream, seed)[1][:, 1]
    bins = np.minimum(proba * 10, 9).astype(int)
    return np.abs(np.bincount(bins, stream[1] - proba)).sum() / len(proba)


def thresholds(data: Path) -> Iterator[list[Any]]:
    best = read_peers(data).query("delay == 0").groupby("stream")["f1"].max()
    for suite, names in SUITES.items():
        f1 = np.mean(
            [our_scores(load(data, n), {"threshold": "f1", "positive": 1})["f1"] for n in names]
        )
        yield [f'F1 with `"f1"`, {suite} suite', f"{f1:.3f} / {best[names].mean():.3f}"]
    smtp = load(data, "smtp")
    alarms = np.mean([run(smtp, seed)[2][smtp[1] == 0].mean() for seed in SEEDS])
    yield ["False alarms on `smtp` by default", f"{alarms:.2%} of rows"]
    errors = [calibration_error(load(data, name), seed) for name in GENERATED for seed in SEEDS]
    yield ["Calibration error (10 bins), worst on a generated stream", max(errors)]
    long = [streams.recipe(name, seed=9, n_samples=200_000).arrays() for name in RECIPES]
    for rate in (0.1, 1, 10):
        runs = (run(stream, 1, threshold=f"{rate}%", positive=1) for stream in long)
        rates = [100 * np.mean(labels == 1) for *_, labels in runs]
        yield [
            f'Alerts with `"{rate}%"` on 200,000 rows',
            f"{min(rates):.3f}% to {max(rates):.3f}%",
        ]


def recognised(data: Path) -> Iterator[list[Any]]:
    segments = pd.read_csv(data / "streams" / "segments.csv").set_index(["stream", "first_row"])
    groups: dict[str, list[Any]] = {
        "The six generated streams of the suite": [
            (load(data, name), segments.loc[name, "concept"].to_dict(), seed)
            for name in GENERATED
            for seed in SEEDS
        ]
    }
    recipes = {
        "The `recurring_*` and `five_classes` recipes": (RECIPES, {}),
        **{
            f"Five of those, at {s:.0%} positives": (RARE, {"shares": s})
            for s in (0.01, 0.02, 0.04)
        },
        "`gradual`": (["gradual"], {}),
        "`drifting_shares`, one concept": (["drifting_shares"], {"n_concepts": 1}),
        "`stationary`, 100,000 rows": (["stationary"], {"n_samples": 100_000}),
    }
    for title, (names, changes) in recipes.items():
        made = [(streams.recipe(n, seed=90 + s, **changes), s) for n in names for s in SEEDS]
        groups[title] = [
            (stream.arrays(), dict(zip(*stream.stretches, strict=True)), seed)
            for stream, seed in made
        ]
    for title, runs in groups.items():
        found = pd.DataFrame(
            recognition(run(stream, seed)[0].events, concepts, len(stream[1]))
            for stream, concepts, seed in runs
        ).mean()
        keys = ["true_concepts", "announced_concepts", "detection_delay", "false_alarms"]
        cells = [*(f"{found[key]:.1f}" for key in keys), f"{found['recognised']:.0%}"]
        yield [title, *("–" if "nan" in cell else cell for cell in cells)]


def main() -> None:
    data = data_folder(__doc__)
    print_table(["Prompt labels", *METRICS.values()], beside_peers(data, 0))
    print_table([f"Labels {LATE} rows late", *METRICS.values()], beside_peers(data, LATE))
    print_table(["Real suite, late, after the first fifth", "AUC", "AP"], beside_lightgbm(data))
    print_table(["Thresholds", "Measured"], thresholds(data))
    header = ["Streams", "True concepts", "Announced", "Delay, rows", "False alarms", "Recognised"]
    print_table(header, recognised(data))


if __name__ == "__main__":
    main()
