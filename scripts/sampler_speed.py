"""Time the samplers and clusterers beside their peers on one core, and measure peak memory.

    python scripts/sampler_speed.py [--quick]

Needs the `bench` extra, for pydpc, and Linux or macOS.
"""

import argparse
import collections
import functools
import multiprocessing
import resource
import sys
import time

import numpy as np
import pydpc
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from rbsrisea.cluster import ChiSquareKMeans, DensityPeaks
from rbsrisea.sampling import ACCSMOTE, OVMEDPC, RandomBalance

SHAPES = [(1_000, 10), (10_000, 10), (100_000, 10), (10_000, 100)]
PYDPC_ROWS = 10_000  # it holds every distance: 80 GB at 100,000 rows
REPEAT_SECONDS = 0.3


def dataset(rows, features):
    return make_classification(rows, features, n_informative=5, weights=[0.9], random_state=0)


def seconds(job):
    """The shortest of as many runs as fit in `REPEAT_SECONDS`."""
    times = []
    while sum(times) < REPEAT_SECONDS:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def random_balance(X, y):
    """Sum over several draws. SMOTE adds as many rows, to the same class."""
    ours = theirs = 0
    for seed in range(4):
        sampler = RandomBalance(random_state=seed)
        added = collections.Counter(sampler.fit_resample(X, y)[1][sampler.synthetic_])
        sizes = {label: np.sum(y == label) + count for label, count in added.items()}
        smote = SMOTE(sampling_strategy=sizes, random_state=seed)
        ours += seconds(functools.partial(sampler.fit_resample, X, y)) / 4
        theirs += seconds(functools.partial(smote.fit_resample, X, y)) / 4
    return ours, theirs


def acc_smote(X, y):
    ours, theirs = ACCSMOTE(random_state=0), SMOTETomek(random_state=0)
    return seconds(lambda: ours.fit_resample(X, y)), seconds(lambda: theirs.fit_resample(X, y))


def density_peaks(X, y):
    """pydpc stops at the decision graph, and is not charged for assigning the rows."""
    fits = len(X) <= PYDPC_ROWS
    theirs = seconds(lambda: pydpc.Cluster(X, autoplot=False)) if fits else np.nan
    return seconds(lambda: DensityPeaks().fit(X)), theirs


def chi_square(X, y):
    shared = {"n_clusters": 8, "n_init": 1, "max_iter": 30, "random_state": 0}
    models = ChiSquareKMeans(**shared), KMeans(init="random", tol=0, **shared)
    return [seconds(functools.partial(model.fit, X)) / model.n_iter_ for model in models]


RACES = {
    "RandomBalance / SMOTE": (random_balance, 0.5),
    "ACCSMOTE / SMOTETomek": (acc_smote, 2),
    "DensityPeaks / pydpc": (density_peaks, 0.5),
    "ChiSquareKMeans / KMeans, per round": (chi_square, 2),
}


def footprint(estimator, shape):
    """Run in a fresh process. Return the seconds, and the peak megabytes of the whole process."""
    X, y = dataset(*shape)
    fit = getattr(estimator, "fit_resample", estimator.fit)
    fit(X[:100], y[:100])
    with threadpool_limits(1):
        taken = seconds(lambda: fit(X, y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return taken, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def print_footprints(shape):
    print("| Estimator | Rows × features | Seconds | Peak MB of the process |\n|---|---|---|---|")
    for estimator in (DensityPeaks(), OVMEDPC(random_state=0)):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            taken, peak = pool.apply(footprint, (estimator, shape))
        name = type(estimator).__name__
        print(f"| {name} | {shape[0]:,} × {shape[1]} | {taken:.2f} | {peak:.0f} |", flush=True)


def print_races(shapes):
    print("\n| Ours / peer | Rows × features | Ours, ms | Peer, ms | Ratio | Aim |")
    print("|---|---|---|---|---|---|")
    for name, (race, aim) in RACES.items():
        race(*dataset(200, 10))  # compiles
        for rows, features in shapes:
            ours, theirs = race(*dataset(rows, features))
            figures = f"{ours * 1e3:,.2f} | {theirs * 1e3:,.2f} | {ours / theirs:.2f}"
            figures = figures.replace("nan", "–")
            print(f"| {name} | {rows:,} × {features} | {figures} | ≤ {aim} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="only the smallest table")
    shapes = SHAPES[:1] if parser.parse_args().quick else SHAPES
    print_footprints(max(shapes))  # first, since a child starts from its parent's peak
    with threadpool_limits(1):
        print_races(shapes)


if __name__ == "__main__":
    main()
