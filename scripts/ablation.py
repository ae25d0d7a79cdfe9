"""What each mechanism contributes: the default, less one part at a time.

    python scripts/ablation.py DATA [NAME=VALUE …]

With arguments it tries those numbers of `rbsrisea/_base/tuning.py` instead.
"""

import argparse
import ast
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from suites import SUITES, event_names, load, load_events, print_table, run_events

from rbsrisea import RBSRISEA, streams
from rbsrisea._base.tuning import tuned
from rbsrisea.ensemble.output._output import INPUTS
from rbsrisea.evaluate import prequential

SEEDS = 1, 2
CLEAR = 0.01  # a change in a stream's AP
GROUPS = [
    "Recurring",
    "Real",
    "Recurring, late",
    "Real, late",
    "Events",
    "More events",
    "Fresh",
    "Faults",
]
FRESH = [f"recurring_{name}" for name in ("sea", "hyperplane", "rbf", "tree", "agrawal")]
Variant = tuple[dict[str, Any], dict[str, float]]  # parameters, and tuned numbers


def muted(*names: str) -> Variant:
    return {}, {"muted": sum(1 << INPUTS.index(name) for name in names)}


VARIANTS: dict[str, Variant] = {
    "Reusing stored concepts (`max_concepts=1`)": ({"max_concepts": 1}, {}),
    "Choosing a concept by likelihood (`beta=0.3`)": ({"beta": 0.3}, {}),
    "Trying new concepts less often after failed trials": ({}, {"wariness": 0}),
    "Training a young concept before its chunk is full": ({}, {"growth": 100}),
    "Giving very unlikely labels less weight": ({}, {"distrust": 1e-9}),
    "Synthetic rows of the rare class (SMOTE)": ({}, {"class_synthetic": 0}),
    "Storing mostly the rows that a concept got wrong": ({}, {"plenty": 2}),
    "Each concept's linear model": ({}, {"linear_steps": 0}),
    "Each concept's calibration": ({}, {"concept_ridge": 1e12}),
    "A longer memory for evidence when labels are rare": ({}, {"slowest_pace": 1}),
    "Expecting a concept to last as long as before": ({}, {"random_end_weight": 1e9}),
    "All stored rows (`memory=0`)": ({"memory": 0}, {}),
    "Boosted trees on the whole stream (long memory)": muted("boosted"),
    "The linear model of all words and ids (wide model)": ({}, {"wide_rate": 0, "wide_id_rate": 0}),
    "The linear model of the latest rows": ({}, {"recent_rate": 0}),
    "Each id's history": ({}, {"entity_values": 2**60}),
    "Each number's distance from its recent mean": ({}, {"stream_rows": 1e18}),
    "The search for trends, pairs and differences": ({}, {"first_search": 2**60}),
    "Averages of the latest labels": muted("last_label", "run"),
    "The anomaly score": muted("oddness"),
    "Waiting for most labels of a time before learning it": ({}, {"patience": 0}),
    "Soft labels for overdue rows": ({}, {"least_contrast": 2}),
    "Steadier blend weights when labels are late": ({}, {"most_output_ridge": 0}),
    "Damping swings in the level when labels are late": muted("level"),
}


@functools.cache
def fresh(name: str, share: float) -> Any:
    stream = streams.recipe(name, seed=81, shares=share)
    return stream.arrays(), dict(zip(*(each.tolist() for each in stream.stretches), strict=True))


def faults(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Eight sensors. Each fault pushes two of them aside for a few rows, each in a new way."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(30_000, 8)), np.zeros(30_000, int)
    for start in rng.choice(len(y), 25):
        rows, sensors = slice(start, start + rng.integers(3, 15)), rng.choice(8, 2, replace=False)
        X[rows, sensors] += rng.choice([-1, 1], 2) * rng.uniform(2, 5)
        y[rows] = 1
    return X, y


def measure(data: Path, parameters: dict[str, Any]) -> pd.DataFrame:
    """Each stream's AP and false announcements, as means over the seeds."""

    def runs(seed: int) -> Iterator[tuple[str, str, Any]]:
        def run(stream: Any, **options: Any) -> Any:
            return prequential(RBSRISEA(seed=seed, **parameters), stream, **options)

        for delay, (suite, names) in itertools.product((0, 200), SUITES.items()):
            for name in names:
                yield (
                    suite.title() + ", late" * (delay > 0),
                    name,
                    run(load(data, name), delay=delay),
                )
        for title, folder in {"Events": "events", "More events": "more_events"}.items():
            for name in event_names(data, folder):
                yield title, name, run_events(load_events(data, name), seed, **parameters)
        for name, share in itertools.product(FRESH, (0.02, 0.08)):
            stream, concepts = fresh(name, share)
            yield "Fresh", f"{name} {share}", run(stream, concepts=concepts)
        for draw, delay in itertools.product(range(3), (0, 200)):
            yield "Faults", f"{draw} {delay}", run(faults(draw), delay=delay)

    table = pd.DataFrame(
        (suite, name, result.scores["average_precision"], false_events(suite, result))
        for seed in SEEDS
        for suite, name, result in runs(seed)
    )
    return (
        table.set_axis(["suite", "stream", "ap", "false"], axis=1)
        .groupby(["suite", "stream"])
        .mean()
    )


def false_events(suite: str, result: Any) -> float:
    return result.recognition["false_alarms"] if suite == "Fresh" else np.nan


def lines(data: Path, variants: dict[str, Variant]) -> Iterator[list[Any]]:
    default = measure(data, {})
    means = default["ap"].groupby("suite").mean()[GROUPS]
    yield ["**The default**", *means, f"{default['false'].mean():.1f}", ""]
    for title, (parameters, numbers) in variants.items():
        with tuned(**numbers):
            change = measure(data, parameters) - default
        means = change["ap"].groupby("suite").mean()[GROUPS]
        counts = f"{(change['ap'] < -CLEAR).sum()} / {(change['ap'] > CLEAR).sum()}"
        cells = [f"{round(1000 * mean):+d}" for mean in means]
        yield [title, *cells, f"{change['false'].mean():+.1f}", counts]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds streams/ and the events")
    parser.add_argument("changes", nargs="*", metavar="NAME=VALUE")
    options = parser.parse_args()
    pairs = (change.split("=") for change in options.changes)
    tried = {f"{name}={value}": ({}, {name: ast.literal_eval(value)}) for name, value in pairs}
    header = ["With" if tried else "Without", *GROUPS, "False events", "Worse / better"]
    print_table(header, lines(options.data, tried or VARIANTS))
