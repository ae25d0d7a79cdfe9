"""The adapter against the real CapyMOA. `.ci/capymoa` makes the environment for it."""

import numpy as np
import pytest

from rbsrisea.baselines import CapyMOA
from rbsrisea.evaluate import compare, prequential

classifier = pytest.importorskip("capymoa.classifier", reason=".ci/capymoa runs these")
X = np.random.default_rng(0).normal(size=(800, 3))
y = (X[:, 0] + X[:, 1] > 1).astype(int)


def test_it_answers_as_in_capymoas_own_loop():
    from capymoa.stream import NumpyStream

    stream = NumpyStream(X, y, target_type="categorical")
    own, expected = classifier.HoeffdingTree(stream.get_schema(), grace_period=50), []
    for instance in stream:
        proba = own.predict_proba(instance)
        expected.append(0 if proba is None else proba[1])
        own.train(instance)
    model = CapyMOA(classifier.HoeffdingTree, grace_period=50)
    found = prequential(model, (X, y), keep_predictions=True).predictions
    assert found.proba_1.tolist() == pytest.approx(expected)


def test_a_moa_class_takes_its_options_text_and_gaps():
    rows = [
        ({"k": f"k{label}", "a": a if a > 0 else None}, "xy"[label])
        for a, label in zip(X[:, 2], y, strict=True)
    ]
    result = prequential(CapyMOA("meta.OzaBag -s 3"), rows)
    assert result.scores["gmean"] > 0.9
    assert len(result.model.fitted.moa_learner.getSubClassifiers()) == 3


def test_compare_seeds_it():
    forest = CapyMOA("AdaptiveRandomForestClassifier", ensemble_size=3)
    found = compare([forest, CapyMOA("meta.imbalanced.OnlineRUSBoost")], (X, y), seeds=2)
    assert not found.failures and found.models == [
        "AdaptiveRandomForestClassifier",
        "OnlineRUSBoost",
    ]
    mean, interval = found.summary()["roc_auc"].iloc[0][["mean", "interval"]]
    assert mean > 0.8 and interval > 0


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="has a learner 'meta"):
        prequential(CapyMOA("meta.Nothing"), (X, y))
