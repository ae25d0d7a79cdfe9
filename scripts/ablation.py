"""What each addition to the paper contributes: the default, less one part at a time.

python scripts/ablation.py DATA
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import pandas as pd
from suites import METRICS, SEEDS, SUITES, data_folder, load, print_table, scores

from rbsrisea import RBSRISEA, OriginalRBSRISEA

FROZEN = 1e12  # a ridge that keeps a calibration where it began

# Each variant has parameters, and constants of rbsrisea.ensemble to replace.
VARIANTS: dict[str, tuple[dict[str, Any], dict[str, float]]] = {
    "`RBSRISEA()`": ({}, {}),
    "… keeping one concept (`max_concepts=1`)": ({"max_concepts": 1}, {}),
    "… remembering no rows (`memory=0`)": ({"memory": 0}, {}),
    "… with the paper's test (`beta=0.3`)": ({"beta": 0.3}, {}),
    "… with both": ({"beta": 0.3, "memory": 0}, {}),
    "… without concepts' linear members": ({}, {"trainers.LINEAR_STEPS": 0}),
    "… with 8 trees a concept (`n_models=27`)": ({"n_models": 27}, {}),
    "… remembering easy rows as often as hard ones": ({}, {"recognition.PLENTY": 2}),
    "… training young concepts on whole chunks only": ({}, {"recognition.GROWTH": 100}),
    "… without concepts' calibration": ({}, {"pool.CONCEPT_RIDGE": FROZEN}),
    "… without the output's blend and echoes": (
        {},
        {"pool.OUTPUT_RIDGE": FROZEN, "pool.RUN_WEIGHT": 0, "pool.ODDNESS_WEIGHT": 0},
    ),
}


def suite_means(data: Path, kind: type, parameters: dict[str, Any], **options: Any) -> list[float]:
    means = []
    for names in SUITES.values():
        runs = [(kind(seed=seed, **parameters), load(data, n)) for n in names for seed in SEEDS]
        table = pd.DataFrame(scores(model, stream, **options) for model, stream in runs)
        means += table[list(METRICS)].mean().tolist()
    return means


def variants(data: Path) -> Iterator[list[Any]]:
    for title, (parameters, constants) in VARIANTS.items():
        with contextlib.ExitStack() as patches:
            for name, value in constants.items():
                patches.enter_context(mock.patch(f"rbsrisea.ensemble.{name}", value))
            yield [title, *suite_means(data, RBSRISEA, parameters)]
    yield ["… given labels per chunk", *suite_means(data, RBSRISEA, {}, chunk=100)]
    yield ["`OriginalRBSRISEA()`", *suite_means(data, OriginalRBSRISEA, {})]


if __name__ == "__main__":
    header = [f"{suite}: {metric}" for suite in SUITES for metric in METRICS.values()]
    print_table(["Model", *header], variants(data_folder(__doc__)))
