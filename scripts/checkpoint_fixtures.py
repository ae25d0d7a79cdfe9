"""Write the test fixtures of the current checkpoint format.

    python scripts/checkpoint_fixtures.py

Run it once for each new format version. A released version's fixtures must never be rewritten.
"""

import json
from pathlib import Path

import numpy as np

from rbsrisea import RBSRISEA, OriginalRBSRISEA, baselines, checkpoint
from rbsrisea.serving import Service

FOLDER = Path(__file__).parents[1] / "tests" / "checkpoint" / "fixtures" / f"v{checkpoint.VERSION}"
RIVALS = ("LearnNIE", "UCB", "LearnNSE", "LearnCDS", "SEA", "SERA", "REA")


def make_rows(n_rows: int) -> tuple[list[dict], list[str]]:
    """Two concepts that take turns, with a category and some gaps."""
    rows, labels = [], []
    for row, (a, b, c) in enumerate(np.random.default_rng(1).random((n_rows, 3)).round(2).tolist()):
        rows.append({"a": a, "b": b, "c": None if c < 0.1 else "up" if c > 0.5 else "down"})
        labels.append("rare" if (b if row // 600 % 2 else a) > 0.8 else "usual")
    return rows, labels


def describe(model, probes: list[dict]) -> dict:
    return {
        "n_learned": model.n_learned,
        "n_members": model.n_members,
        "events": getattr(model, "events", None) and [*model.events],
        "proba": [[*model.predict_proba_one(x, calibrated=True).values()] for x in probes],
    }


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    rows, labels = make_rows(1_530)
    probes, expected = rows[:8], {}
    models = [RBSRISEA(memory=200, n_models=12, seed=1), OriginalRBSRISEA(chunk_size=40, seed=1)]
    for model in models + [getattr(baselines, name)(chunk_size=40, seed=1) for name in RIVALS]:
        n_rows = len(rows) if isinstance(model, RBSRISEA) else 130
        model.test_then_train(rows[:n_rows], labels[:n_rows], delay=3)
        checkpoint.save(model, FOLDER / f"{type(model).__name__}.ckpt")
        expected[type(model).__name__] = describe(model, probes)
    service = Service(RBSRISEA(memory=100, n_models=6, seed=1))
    for row in range(330):
        service.predict(rows[row], id=row)
        if row >= 20:
            service.label(row - 20, labels[row - 20])
    service.save(FOLDER / "Service.ckpt")
    with service.hold() as model:
        expected["Service"] = describe(model, probes)
    (FOLDER / "expected.json").write_text(json.dumps({"probes": probes, "models": expected}) + "\n")
    print(f"Wrote {len(expected)} checkpoints to {FOLDER}")


if __name__ == "__main__":
    main()
