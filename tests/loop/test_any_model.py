"""Every model has the same loop, so `prequential` gives the answers that a `Service` would."""

import datetime as dt
import heapq

import numpy as np
import pandas as pd
import pytest
from river import compose, linear_model, naive_bayes, preprocessing, tree

from rbsrisea import RBSRISEA, OriginalRBSRISEA, checkpoint
from rbsrisea.baselines import OOB, UCB, LearnNIE, NoChange
from rbsrisea.evaluate import prequential
from rbsrisea.serving import Service

MODELS = {
    "ours": lambda: RBSRISEA(seed=1),
    "in a pipeline": lambda: compose.Pipeline(RBSRISEA(seed=1)),
    "original": lambda: OriginalRBSRISEA(chunk_size=100, seed=1),
    "UCB": lambda: UCB(chunk_size=100, seed=1),
    "NIE": lambda: LearnNIE(chunk_size=150, seed=1),
    "OOB": lambda: OOB(n_models=2, seed=1),
    "logistic": lambda: preprocessing.StandardScaler() | linear_model.LogisticRegression(),
    "tree": lambda: tree.HoeffdingTreeClassifier(),
    "no change": NoChange,
}


def stream(size=1_200):
    """Positives are 10 rows late and negatives 300. The shop is closed at night."""
    rng, rows = np.random.default_rng(0), np.arange(size)
    X = pd.DataFrame(rng.random((size, 2)), columns=["a", "b"])
    y = (X["a"] + 0.2 * rng.normal(size=size) > 0.85).astype(int).tolist()
    minutes = rows + 1_000 * (rows // 247)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")
    return X, y, at, np.where(y, 10, 300)


def served(service, X, y, nows, dues):
    coming, answers = [], []
    for id, x in enumerate(X.to_dict("records")):
        while coming and coming[0][0] <= nows[id]:
            _, earlier = heapq.heappop(coming)
            service.label(earlier, y[earlier])
        label, proba = service.predict(x, id)
        answers.append((-1 if label is None else label, proba.get(1, 0)))
        if not pd.isna(dues[id]):
            heapq.heappush(coming, (dues[id], id))
        if id == 700:
            service = checkpoint.loads(checkpoint.dumps(service), trusted=True)
    return np.array(answers, float)


@pytest.mark.parametrize("labels", ["by rows", "by time", "only reports"])
@pytest.mark.parametrize("name", MODELS)
def test_prequential_gives_a_services_answers(name, labels):
    (X, y, at, waits), settings = stream(), {}
    nows, options = np.arange(len(y)), {"delay": lambda x, y: 10 if y else 300}
    dues, given = nows + waits + 1, X
    if labels != "by rows":
        X, nows, dues = X.assign(at=at), at, at + pd.to_timedelta(waits, "min")
        settings = {"time": "at"}
        if labels == "only reports":
            settings |= {"default_label": 0, "default_after": dt.timedelta(hours=3)}
            dues = dues.where(np.array(y) == 1)
        given, options = X.assign(known=dues), {"label_time": "known"}
    expected = served(Service(MODELS[name](), **settings), X, y, nows, dues)
    result = prequential(MODELS[name](), (given, y), keep_predictions=True, **options, **settings)
    found = result.predictions
    assert found.y_pred.fillna(-1).tolist() == expected[:, 0].tolist()
    assert found.proba_1.tolist() == pytest.approx(expected[:, 1].tolist(), abs=1e-9)
    assert (expected[400:, 0] >= 0).all() and np.ptp(expected[400:, 1]) > 0.1


def test_a_river_model_has_all_of_a_service(tmp_path):
    service = Service(naive_bayes.GaussianNB(), time="at")
    X, y, at, _ = stream(300)
    service.learn_many(X.assign(at=at)[:200], y[:200])
    service.replay(X.assign(at=at)[200:], y[200:], id=range(100))
    x = {"a": 0.99, "b": 0.5, "at": at[-1]}
    answer = service.predict(x, "new")
    assert answer.label == 1 and service.predict(x, "new") == answer == service.predict_many([x])[0]
    service.learn(x, 1)
    health = service.health()
    assert [health[f"n_{name}"] for name in ("seen", "learned", "waiting")] == [302, 301, 1]
    assert health["scores"]["roc_auc"] > 0.8
    with pytest.raises(ValueError, match="takes no sample weights"):
        service.predict(x, "heavy", w=2)
    service.save(tmp_path / "service")
    with pytest.raises(checkpoint.CheckpointError, match="trusted"):
        checkpoint.load(tmp_path / "service")
    assert checkpoint.load(tmp_path / "service", trusted=True).label("new", 1)
