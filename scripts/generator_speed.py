"""Rows per second of the generators as arrays, beside River's generators of the same kind.

python scripts/generator_speed.py [--quick]
"""

import argparse
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

from river.datasets import synth

from rbsrisea.streams import RBF, SEA, Hyperplane, RandomTree, Schedule

PAIRS = {
    "SEA": (SEA, synth.SEA(seed=1)),
    "Hyperplane": (Hyperplane, synth.Hyperplane(seed=1, n_features=10)),
    "RBF": (RBF, synth.RandomRBF(seed_model=1, seed_sample=1, n_features=10, n_centroids=30)),
    "RandomTree": (
        RandomTree,
        synth.RandomTree(
            seed_tree=1, seed_sample=1, n_num_features=8, n_cat_features=0, max_tree_depth=4
        ),
    ),
}


def rate(make: Callable[[], Iterable[object]], n_rows: int) -> float:
    """The best of three runs, in rows per second of processor time."""
    times = []
    for _ in range(3):
        start = time.process_time()
        deque(make(), maxlen=0)
        times.append(time.process_time() - start)
    return n_rows / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use a tenth of the rows")
    n_rows = 200_000 if parser.parse_args().quick else 2_000_000
    print("| Generator | River, rows/s | Ours, rows/s | Ratio | Ratio at 8% positives |")
    print("|---|---|---|---|---|")
    for name, (ours, rivers) in PAIRS.items():
        peer = rate(partial(rivers.take, n_rows // 10), n_rows // 10)
        plain, rare = (
            rate(ours(Schedule(n_samples=n_rows, shares=shares), seed=1).batches, n_rows)
            for shares in (None, 0.08)
        )
        print(f"| {name} | {peer:,.0f} | {plain:,.0f} | {plain / peer:.1f} | {rare / peer:.1f} |")


if __name__ == "__main__":
    main()
