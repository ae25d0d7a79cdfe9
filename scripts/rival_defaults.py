"""Score the published ensembles, and the settings that their defaults were chosen from.

    python scripts/rival_defaults.py DATA

Scores are means over the eight recurring streams in DATA/streams, with one seed.
"""

import argparse
from pathlib import Path

import pandas as pd

from rbsrisea.baselines import OOB, REA, SEA, SERA, UCB, UOB, LearnCDS, LearnNIE, LearnNSE, NoChange
from rbsrisea.evaluate import prequential
from rbsrisea.evaluate.prepare import reseed
from rbsrisea.original import OriginalRBSRISEA

STREAMS = ["elist", "usenet1"] + [
    f"rec_{name}" for name in ("sea", "hyperplane", "rbf", "tree", "agrawal", "usps")
]
SETTINGS = [
    *[(OriginalRBSRISEA, params) for params in ({}, {"beta": 0.2}, {"beta": 0.5})],
    *[(LearnNIE, params) for params in ({}, {"error": "gm"}, {"error": "fm"})],
    *[(UCB, params) for params in ({}, {"ratio": 1}, {"max_stored": 25}, {"max_stored": None})],
    *[(kind, {}) for kind in (LearnNSE, LearnCDS, SEA, SERA, REA)],
    *[(kind, params) for kind in (OOB, UOB) for params in ({}, {"decay": 0.9})],
    (NoChange, {}),
]
SCORES = ["gmean", "roc_auc", "average_precision", "f1"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the public data sets")
    folder = parser.parse_args().data / "streams"
    tables = [pd.read_csv(folder / f"{name}.csv.gz") for name in STREAMS]
    streams = [(table.drop(columns="label"), table["label"]) for table in tables]
    print("| Model | G-mean | AUC | Average precision | F1 |\n" + "|---" * 5 + "|")
    for kind, params in SETTINGS:
        runs = [prequential(reseed(kind(**params), 1), stream, positive=1) for stream in streams]
        means = pd.DataFrame(run.scores for run in runs)[SCORES].mean()
        given = ", ".join(f"{name}={value!r}" for name, value in params.items())
        figures = " | ".join(f"{mean:.3f}" for mean in means)
        print(f"| `{kind.__name__}({given})` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
