"""No answer depends on a label that has yet to arrive, or on a later row."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from rbsrisea import RBSRISEA
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.replay import replay


def answers(rows, y, waits):
    model = RBSRISEA(seed=1)
    table = replay(Loop(model), rows, y, waits=waits)
    proba, chosen = table.proba, table.chosen
    names = model._labels.names
    by_name = [{c: p for c, p in zip(names, row, strict=True) if p} for row in proba.tolist()]
    return by_name, [names[code] if code >= 0 else None for code in chosen]


@pytest.mark.parametrize("cut", [40, 333, 700])
@pytest.mark.parametrize("longest", [1, 150])
def test_the_future_changes_no_earlier_answer(events, cut, longest):
    (rows, y), (other_rows, _), rng = events(), events(seed=1), np.random.default_rng(cut)
    waits = rng.integers(longest, size=len(y))
    to_come = np.arange(len(y)) + waits >= cut
    other_y = np.where(to_come, rng.choice(["ok", "fraud", "odd"], len(y)), y).tolist()
    other_rows = rows[: cut + 1] + [x | {"more": 1.0, "who": "x"} for x in other_rows[cut + 1 :]]
    ours, theirs = answers(rows, y, waits), answers(other_rows, other_y, waits)
    assert [part[: cut + 1] for part in ours] == [part[: cut + 1] for part in theirs]
    assert ours[0][cut + 1 :] != theirs[0][cut + 1 :]


@pytest.mark.parametrize("waits", [(0, 0), (5, 300)], ids=["prompt", "rare class first"])
def test_shuffled_labels_score_at_chance_among_ids_and_bursts(waits):
    rng = np.random.default_rng(0)
    users = np.repeat(rng.integers(300, size=2_000), 4)  # each comes in bursts
    rows = [{"user": f"u{user}", "amount": rng.random()} for user in users]
    y = users < 30

    def auc(labels):
        proba, _ = answers(rows, labels.tolist(), np.where(labels, *waits))
        return roc_auc_score(labels[1_000:], [each.get(True, 0) for each in proba[1_000:]])

    assert auc(y) > 0.85
    assert auc(rng.permutation(y)) == pytest.approx(0.5, abs=0.04)
