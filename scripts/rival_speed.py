"""Time the baselines beside stream-learn's, on the same chunks, base learner and pool size.

    python scripts/rival_speed.py [--quick] [--learner tree|bayes]

Each chunk is predicted and then learned. It needs the `bench` extra.
"""

import argparse
import functools
import time
import warnings

import numpy as np
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from strlearn import ensembles

from rbsrisea.baselines import REA, SEA, LearnCDS, LearnNIE

CHUNK_SIZE, POOL_SIZE = 200, 10
LEARNERS = {"tree": DecisionTreeClassifier(), "bayes": GaussianNB()}
PAIRS = {  # three of stream-learn's keep one member fewer than `n_estimators`
    LearnNIE: functools.partial(ensembles.NIE, n_estimators=POOL_SIZE + 1),
    LearnCDS: functools.partial(ensembles.CDS, n_estimators=POOL_SIZE + 1),
    REA: functools.partial(ensembles.REA, n_estimators=POOL_SIZE + 1, pruning=True),
    SEA: functools.partial(ensembles.SEA, n_estimators=POOL_SIZE),
}


def run_ours(kind, learner, chunks):
    model = kind(learner, chunk_size=CHUNK_SIZE, n_models=POOL_SIZE, seed=1)
    for at, (X, y) in enumerate(chunks):
        if at:
            model.predict_many(X)
        model.learn_many(X, y)
    return len(model.members)


def run_theirs(kind, learner, chunks):
    model = kind(learner)
    for at, (X, y) in enumerate(chunks):
        if at:
            model.predict(X)
        model.partial_fit(X, y, classes=np.array([0, 1]))
    return len(model.ensemble_)


def timed(run, kind, learner, chunks, repeats):
    """The best time, after a warm-up, and the final size of the pool."""
    run(kind, learner, chunks[:3])
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        pool = run(kind, learner, chunks)
        times.append(time.perf_counter() - start)
    return min(times), pool


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="fewer chunks, and one repeat")
    parser.add_argument("--learner", choices=LEARNERS, help="the base learner (default: both)")
    args = parser.parse_args()
    n_chunks, repeats = (25, 1) if args.quick else (100, 3)
    X, y = make_classification(
        n_chunks * CHUNK_SIZE, 10, n_informative=5, weights=[0.9], random_state=1
    )
    chunks = list(zip(np.split(X, n_chunks), np.split(y, n_chunks), strict=True))
    warnings.filterwarnings("ignore", module="strlearn")
    print(f"{n_chunks} chunks of {CHUNK_SIZE} rows, 10 features, 10% minority\n")
    print("| Model | Learner | Pools | Ours, s | stream-learn, s | Ratio |\n" + "|---" * 6 + "|")
    for name in [args.learner] if args.learner else LEARNERS:
        for ours, theirs in PAIRS.items():
            own, own_pool = timed(run_ours, ours, LEARNERS[name], chunks, repeats)
            peer, peer_pool = timed(run_theirs, theirs, LEARNERS[name], chunks, repeats)
            figures = f"{own_pool}, {peer_pool} | {own:.2f} | {peer:.2f} | {own / peer:.2f}"
            print(f"| {ours.__name__} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
