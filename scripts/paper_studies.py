"""Repeat the four studies of the RBSRISEA paper.

    python scripts/paper_studies.py [DATA] [--out FOLDER] [--seeds N] [--quick]

Without DATA, generated streams and scikit-learn's digits stand in for the paper's data. With it,
`static/yeast1.csv.gz`, `streams/usps.csv.gz` and `streams/elist.csv.gz` are read from that folder.
"""

import argparse
import functools
import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_classification
from sklearn.feature_selection import f_classif
from sklearn.metrics import f1_score, recall_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from rbsrisea.baselines import UCB, LearnNIE
from rbsrisea.evaluate import prequential
from rbsrisea.original import OriginalRBSRISEA
from rbsrisea.sampling import RandomBalance
from rbsrisea.streams import Relabelled, Schedule, recipe

MODELS = {
    "OriginalRBSRISEA": OriginalRBSRISEA,
    "LearnNIE": LearnNIE,
    "UCB": UCB,
    "UCB, no cap": functools.partial(UCB, max_stored=None),
}
SCORES = {"roc_auc": "AUC", "f1": "F1", "recall": "Recall"}
CHUNK_SIZES = {"SEA": 200, "usps": 100, "elist": 50}
RECIPES = ["recurring_sea", "recurring_rbf", "recurring_tree", "recurring_hyperplane"]
LONG_STRETCH = 2_000  # rows: 20 chunks, which leaves room for the 12 and 15 members of the paper


class Data:
    """The paper's data from a folder, or stand-ins. A stream is `(X, y, concepts)`."""

    def __init__(self, folder=None):
        self.folder = folder and Path(folder)
        self.digits = self._read("streams/usps") if folder else load_digits(return_X_y=True)

    def yeast(self):
        if self.folder:
            return self._read("static/yeast1")
        shape = {"n_informative": 4, "n_redundant": 0, "weights": [0.75], "flip_y": 0.15}
        return make_classification(1484, 8, **shape, random_state=0)

    def sea(self, seed):
        return _unpack(recipe("sea_imbalanced", seed))

    def usps(self, seed, ratio=12, stretch=1_000):
        plan = Schedule(
            n_samples=9 * stretch, n_concepts=3, stretch=stretch, shares=1 / (ratio + 1)
        )
        return _unpack(Relabelled(plan, table=self.digits, seed=seed))

    def elist(self, seed, ratio=None):
        if not self.folder:
            return _unpack(recipe("elist_style_thinned" if ratio else "elist_style", seed))
        X, y = self._read("streams/elist")
        kept = np.ones(len(y), bool)
        if ratio:
            surplus = y.sum() - (y == 0).sum() // ratio
            kept[np.random.default_rng(seed).choice(y.nonzero()[0], surplus, replace=False)] = False
        return X[kept], y[kept], (np.arange(len(y)) // 300 % 2)[kept]

    def captioned(self, figure):
        """A figure travels alone, so it says itself when its data is not the paper's."""
        if not self.folder:
            figure.supxlabel("On bundled stand-ins for the paper's data", color="0.4", size="small")
        return figure

    def _read(self, name):
        table = pd.read_csv(self.folder / f"{name}.csv.gz")
        return table.iloc[:, :-1].to_numpy(float), table.iloc[:, -1].to_numpy()


def _unpack(generator):
    return *generator.arrays(), generator.concepts


def run(model, stream):
    """Predict each chunk, and then learn it."""
    X, y, concepts = stream
    return prequential(model, (X, y), positive=1, window=model.chunk_size, concepts=concepts)


def _trees(method, X, y, seed, count=20):
    rng = np.random.default_rng(seed)
    for state in rng.integers(2**31, size=count):
        if method == "Bagging":
            rows = rng.integers(len(y), size=len(y))
            sample = X[rows], y[rows]
        else:
            sample = RandomBalance(random_state=state).fit_resample(X, y)
        yield DecisionTreeClassifier(random_state=state).fit(*sample)


def boundaries(data, seeds):
    """Study 1: 20 trees on 500 rows, by Random Balance and by bagging, scored on the rest."""
    records, (X, y) = [], data.yeast()
    for method, seed in itertools.product(["Random Balance", "Bagging"], seeds):
        train, test, known, truth = train_test_split(X, y, train_size=500, random_state=seed)
        answers = np.array([tree.predict(test) for tree in _trees(method, train, known, seed)])
        votes = answers.mean(axis=0)
        records.append(
            {
                "Members": method,
                "Disagreement": np.mean([a != b for a, b in itertools.combinations(answers, 2)]),
                "AUC": roc_auc_score(truth, votes),
                "F1": f1_score(truth, votes > 0.5),
                "Recall": recall_score(truth, votes > 0.5),
            }
        )
    figure = _draw_boundaries(train[:, f_classif(train, known)[0].argsort()[-2:]], known)
    return pd.DataFrame(records).groupby("Members", sort=False).mean(), data.captioned(figure)


def _draw_boundaries(X, y):
    figure, axes = plt.subplots(2, 4, figsize=(11, 5.5), layout="constrained")
    mesh = np.meshgrid(*np.linspace(X.min(axis=0), X.max(axis=0), 150).T)
    for method, line in zip(["Random Balance", "Bagging"], axes, strict=True):
        for at, (tree, plot) in enumerate(zip(_trees(method, X, y, 0, 4), line, strict=True)):
            answers = tree.predict(np.reshape(mesh, (2, -1)).T).reshape(mesh[0].shape)
            plot.pcolormesh(*mesh, answers, cmap="Oranges", vmin=0, vmax=3)
            plot.scatter(*X.T, c=np.where(y, "tab:red", "tab:blue"), s=4)
            plot.set(title=f"{method}, member {at + 1}", xticks=[], yticks=[])
    figure.suptitle("Where each member answers 'minority' (shaded), on the two best features")
    return figure


def rivals(data, seeds, ratios=(6, 12, 18)):
    """Study 2: the three algorithms on abrupt and on recurring drift."""
    streams = {"SEA": data.sea}
    streams |= {f"usps {r}:1": functools.partial(data.usps, ratio=r) for r in ratios}
    streams |= {"elist": data.elist, "elist 6:1": functools.partial(data.elist, ratio=6)}
    results = {}
    for (name, make), seed in itertools.product(streams.items(), seeds):
        stream, size = make(seed), CHUNK_SIZES[name.split()[0]]
        for title, kind in MODELS.items():
            result = run(kind(chunk_size=size, seed=seed), stream)
            results.setdefault((name, title), []).append(result)
    lines = {key: pd.DataFrame(map(_summary, runs)).mean() for key, runs in results.items()}
    table = pd.DataFrame(lines).T.rename_axis(["Stream", "Model"])
    figure = _draw_scores(results, ["SEA", f"usps {ratios[len(ratios) // 2]}:1", "elist"])
    return table, data.captioned(figure)


def _summary(result):
    scores = {title: result.scores[name] for name, title in SCORES.items()}
    return scores | {"Recovery, rows": result.recognition["recovery_time"]}


def _draw_scores(results, names):
    figure, axes = plt.subplots(
        3, len(names), figsize=(13, 7.5), sharex="col", sharey=True, layout="constrained"
    )
    for (name, column), title in itertools.product(zip(names, axes.T, strict=True), MODELS):
        runs = results[name, title]
        windows = pd.concat(run.to_frame() for run in runs).groupby("stop").mean()
        for plot, (score, label) in zip(column, SCORES.items(), strict=True):
            plot.plot(windows[score], label=title, linewidth=1)
            plot.set(ylabel=label)
            for stretch in runs[0].stretches[1:]:
                plot.axvline(stretch.start, color="0.85", linewidth=0.8, zorder=0)
        column[0].set(title=name)
        column[0].locator_params("x", nbins=5)
        column[-1].set(xlabel="Rows (grey lines: drifts)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def chunk_sizes(data, seeds, sizes=(20, 40, 60, 80, 100, 120, 200, 400)):
    """Study 3: F1 against the chunk size, over the paper's range and beyond."""
    records = []
    for (name, make), seed in itertools.product(
        [("usps", data.usps), ("elist", data.elist)], seeds
    ):
        stream = make(seed)
        for size in sizes:
            result = run(OriginalRBSRISEA(chunk_size=size, seed=seed), stream)
            records.append({"Stream": name, "Chunk size": size, "F1": result.scores["f1"]})
    table = pd.DataFrame(records).pivot_table("F1", "Chunk size", "Stream")
    figure, plot = plt.subplots(figsize=(6, 3.8), layout="constrained")
    table.plot(ax=plot, marker="o", ylabel="F1")
    return table, data.captioned(figure)


def members_per_drift(data, seeds):
    """Study 4: the members trained in each stretch of the usps stream."""
    counts = []
    for seed in seeds:
        model = OriginalRBSRISEA(chunk_size=CHUNK_SIZES["usps"], seed=seed)
        result = run(model, data.usps(seed, stretch=LONG_STRETCH))
        rows = np.array([member.row for member in result.model.global_pool])
        counts.append([((s.start < rows) & (rows <= s.stop)).sum() for s in result.stretches])
    concepts = pd.Series(["ABC"[stretch.concept] for stretch in result.stretches])
    table = pd.DataFrame(
        {
            "Concept": concepts + np.where(concepts.duplicated(), ", recurring", ", new"),
            "Mean": np.mean(counts, axis=0),
            "Fewest": np.min(counts, axis=0),
            "Most": np.max(counts, axis=0),
        }
    ).set_index("Concept")
    figure, plot = plt.subplots(figsize=(6, 3.8), layout="constrained")
    table["Mean"].plot.bar(ax=plot, ylabel="Members trained in 20 chunks", rot=45)
    return table, data.captioned(figure)


def concept_counts(data, seeds):
    """Beyond the paper: the concepts that the algorithm announces, beside the true ones."""
    streams = {"SEA": data.sea, "usps": data.usps, "elist": data.elist}
    streams |= {name: lambda seed, name=name: _unpack(recipe(name, seed)) for name in RECIPES}
    records = []
    for (name, make), seed in itertools.product(streams.items(), seeds):
        found = run(OriginalRBSRISEA(chunk_size=CHUNK_SIZES.get(name, 200), seed=seed), make(seed))
        records.append({"Stream": name} | found.recognition)
    table = pd.DataFrame(records).groupby("Stream", sort=False)
    table = table.agg(
        **{"True": ("true_concepts", "mean"), "Announced": ("announced_concepts", "mean")},
        Fewest=("announced_concepts", "min"),
        Most=("announced_concepts", "max"),
    )
    figure, plot = plt.subplots(figsize=(6, 3.8), layout="constrained")
    table[["True", "Announced"]].plot.barh(ax=plot, xlabel="Concepts", ylabel="").invert_yaxis()
    return table, data.captioned(figure)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="the folder of the real data sets")
    parser.add_argument("--out", type=Path, help="a folder for the figures and CSV tables")
    parser.add_argument("--seeds", type=int, default=5, help="runs to average (default: 5)")
    parser.add_argument("--quick", action="store_true", help="one seed")
    args = parser.parse_args()
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    if args.data and not args.data.is_dir():
        parser.error(f"{args.data} is not a folder")
    data, seeds = Data(args.data), range(1, 2 if args.quick else args.seeds + 1)
    for study in (boundaries, rivals, chunk_sizes, members_per_drift, concept_counts):
        table, figure = study(data, seeds)
        print(study.__doc__, table.round(3).to_string(), sep="\n\n", end="\n\n", flush=True)
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
            table.to_csv(args.out / f"{study.__name__}.csv")
            figure.savefig(args.out / f"{study.__name__}.png", dpi=130)


if __name__ == "__main__":
    main()
