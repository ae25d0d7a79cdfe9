"""Random calls on models with random settings. It is at its best under bounds checks."""

import warnings

import numpy as np
import pytest
from river.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from rbsrisea import RBSRISEA
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.replay import replay
from rbsrisea.checkpoint import dumps, loads
from rbsrisea.sampling import RandomBalance

N_SEEDS = 12
CHOICES = {
    "model": [None] * 6 + [DecisionTreeClassifier(), GaussianNB()],
    "sampler": [None] * 5 + [RandomBalance()],
    "chunk_size": [4, 17, 100],
    "n_models": [1, 4, 12],
    "beta": ["auto", "auto", 0.2],
    "max_concepts": [1, 2, 20],
    "memory": [0, 1, 30, 1_600],
    "threshold": ["balanced", "f1", "3%", 0.3],
    "label_delay": [None, None, 0, 70],
    "entities": ["auto", ["size", "shop"]],
    "text": ["auto", ["note", "kind"]],
}


def random_call(rng, rows, y, at):
    """A function of a model and its loop, about the rows from `at` on."""
    x, size, earlier = rows[at], int(rng.choice([0, 1, 9, 80])), int(at - rng.integers(60))
    part, w = slice(at, at + size), rng.choice([0, 1, 1, 1e-9, 1e9], len(rows[at : at + size]))
    label, delay = y[at] if rng.random() < 0.9 else f"class {rng.integers(12)}", int(size % 7)
    wide = x | {f"w{name}": rng.normal() for name in rng.integers(400, size=size).tolist()}

    def explain(model, _):
        return model.debug_one(wide), [model.importances(each.id) for each in model.global_pool]

    def delete(model, _):
        return [model.delete_concept(each.id) for each in model.global_pool[earlier % 3 :: 3]]

    def forget(model, loop):
        return "shop" in model.feature_kinds and loop.forget("shop", x["shop"])

    calls = [
        lambda model, _: model.learn_one(wide, label, w=size % 3),
        lambda model, _: model.learn_many(rows[part], y[part], w, allow_sorted=True),
        lambda model, _: model.test_then_train(rows[part], y[part], delay)[0].tolist(),
        lambda model, _: model.predict_proba_many(rows[part]).tolist(),
        lambda model, _: (model.flush(), model.mutate({"label_delay": size or None})),
        lambda _, loop: replay(loop, rows[part], y[part], waits=size % 11 * 9).proba.tolist(),
        *[lambda _, loop: [loop.serve(each, id) for id, each in enumerate(rows[part], at)]] * 2,
        *[lambda _, loop: [loop.label(id, label) for id in range(earlier, earlier + size)]] * 2,
        lambda _, loop: loop.serve(wide, earlier),
        explain,
        delete,
        forget,
    ]
    return calls[rng.integers(len(calls))]


@pytest.mark.parametrize("seed", range(N_SEEDS))
def test_any_calls_give_sound_answers_that_a_restart_does_not_change(events, seed):
    (rows, y), rng = events(1_000, seed), np.random.default_rng(seed)
    settings = {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}
    models = RBSRISEA(seed=seed, **settings), RBSRISEA(seed=seed, **settings)
    steady, restarted = ((model, Loop(model)) for model in models)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for at in range(0, 900, 12):
            call = random_call(rng, rows, y, at)
            assert (answer := repr(call(*steady))) == repr(call(*restarted)), (at, settings)
            assert "nan" not in answer
            if rng.random() < 0.3:
                restarted = loads(dumps(restarted), trusted=True)
