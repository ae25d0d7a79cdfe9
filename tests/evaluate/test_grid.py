import os

import joblib
import pandas as pd
import pytest
from river import base, dummy, ensemble, forest, imblearn, naive_bayes, preprocessing, tree

from rbsrisea import RBSRISEA, streams
from rbsrisea.baselines import UCB
from rbsrisea.evaluate import cells, compare, prequential
from rbsrisea.evaluate.prepare import reseed

MODELS = [naive_bayes.GaussianNB(), UCB(), dummy.NoChangeClassifier()]


@pytest.fixture(scope="module")
def stream():
    return streams.recipe("demo", n_samples=500, stretch=250)


@pytest.fixture
def started(monkeypatch):
    """The cells that really ran."""
    names, run = [], cells.Cell.run
    monkeypatch.setattr(cells.Cell, "run", lambda cell: names.append(cell.model_name) or run(cell))
    return names


def scores(comparison):
    return comparison.to_frame().drop(columns=["seconds", "megabytes"])


def test_each_cell_is_a_seeded_prequential_run(stream):
    comparison = compare(MODELS, stream, seeds=[3, 4], chunk=50)
    run = next(run for run in comparison.runs if (run.model, run.seed) == ("UCB", 4))
    assert run.result.scores == prequential(UCB(seed=4), stream.with_seed(4), chunk=50).scores
    assert run.megabytes > 0
    assert (len(comparison.runs), comparison.labels) == (6, "per chunk of 50 rows")


def test_the_default_line_up(stream):
    frame = compare(streams=stream, seeds=1).to_frame()
    assert frame.model.tolist() == ["RBSRISEA", "OriginalRBSRISEA", "LearnNIE", "UCB"]
    assert frame.error.isna().all()


def test_seeds_reach_nested_models():
    sampler = imblearn.RandomOverSampler(forest.ARFClassifier(n_models=2), {0: 0.5, 1: 0.5})
    last = reseed(preprocessing.StandardScaler() | sampler, 9)[1]
    assert (last.seed, last.classifier.seed, last.classifier.n_models) == (9, 9, 2)


def test_a_stream_that_can_be_read_once_serves_every_model(stream):
    frame = compare([naive_bayes.GaussianNB()] * 2, iter(stream), seeds=1).to_frame()
    assert frame.model.tolist() == ["GaussianNB", "GaussianNB (2)"]
    assert frame.roc_auc[0] == frame.roc_auc[1] > 0.5


def test_a_failing_cell_loses_no_other(stream):
    models = {"fine": naive_bayes.GaussianNB, "odd": lambda seed: UCB(seed=1 // (seed - 2))}
    comparison = compare(models, stream, seeds=[2, 3])
    (failure,) = comparison.failures
    assert str(failure).startswith("odd on demo, seed 2: ZeroDivisionError")
    assert comparison.to_frame().gmean.count() == 3


def test_an_interrupted_run_resumes(stream, tmp_path, started):
    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(MODELS, stream, seeds=2, cache=tmp_path, progress=interrupt)
    resumed = compare(MODELS, stream, seeds=2, cache=tmp_path)
    assert len(started) == 6
    assert scores(resumed).equals(scores(compare(MODELS, stream, seeds=2)))


def test_the_cache_notices_other_rows_parameters_options_and_damage(stream, tmp_path, started):
    rows = list(stream.take(60))

    def runs_again(model=None, rows=rows, **options):
        started.clear()
        compare(model or tree.HoeffdingTreeClassifier(), rows, seeds=1, cache=tmp_path, **options)
        return bool(started)

    assert (runs_again(), runs_again()) == (True, False)
    next(tmp_path.iterdir()).write_text('{"model": ')
    assert runs_again()
    assert runs_again(rows=[*rows[:-1], (rows[0][0], 1)])
    assert runs_again(tree.HoeffdingTreeClassifier(delta=1.2e-7))
    assert runs_again(delay=3)


def test_deterministic_models_on_the_same_rows_are_one_observation(stream):
    models = [naive_bayes.GaussianNB(), dummy.NoChangeClassifier()]
    assert compare(models, list(stream), seeds=6).significance() is None
    assert compare(models, stream, seeds=3).significance().n_blocks == 3  # a seed draws new rows


def test_parallel_runs_give_the_same_and_outlive_a_dying_worker(stream):
    class Fatal(base.Classifier):
        def learn_one(self, x, y):
            os._exit(1)

        def predict_proba_one(self, x):
            return {}

    models = [naive_bayes.GaussianNB(), dummy.NoChangeClassifier()]
    comparison = compare([*models, Fatal()], stream, seeds=1, n_jobs=2)
    assert [run.model for run in comparison.failures] == ["Fatal"]
    assert (
        comparison.to_frame()
        .roc_auc[:2]
        .equals(compare(models, stream, seeds=1).to_frame().roc_auc)
    )


def test_a_dask_cluster_gives_the_same_results(stream):
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    models = [RBSRISEA(), *MODELS[:2]]
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Even without a dashboard the scheduler serves health routes, by default on a fixed port.
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        remote = compare(models, stream, seeds=2)
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert (len(counts), sum(counts.values())) == (2, 6)
    assert scores(remote).equals(scores(compare(models, stream, seeds=2)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"models": []}, "models must be"),
        ({"models": ["UCB"]}, "a model must be"),
        ({"streams": None}, "streams must be"),
        ({"delay": -1}, "delay must be"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(stream, arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"models": MODELS, "streams": stream} | arguments)


def test_models_held_in_a_list_are_reseeded():
    voting = ensemble.VotingClassifier([UCB(seed=1), UCB(seed=1)])
    assert len({member.seed for seed in (1, 2) for member in reseed(voting, seed)}) == 4
    found = compare(voting, list(streams.recipe("demo", n_samples=600)), seeds=2)
    assert found.summary()["roc_auc", "interval"].item() > 0


def test_each_stream_has_its_own_true_concepts():
    rows = [({"a": row % 3}, row % 3 == 0) for row in range(90)]
    concepts = {"one": {0: "a", 30: "b"}, "two": [0] * 20 + [1] * 70}
    found = compare(UCB(), dict.fromkeys(["one", "two", "none"], rows), seeds=1, concepts=concepts)
    assert [[s.start for s in run.result.stretches] for run in found.runs] == [[0, 30], [0, 20], []]


def test_delays_may_differ_by_stream():
    streams, model = {"a": "demo", "b": "demo", "c": "demo"}, naive_bayes.GaussianNB()
    found = compare(model, streams, seeds=1, limit=400, delay={"a": 100, "b": 7})
    assert [run.result.n_unanswered for run in found.runs] == [101, 8, 1]
    with pytest.raises(ValueError, match="a key of delay"):
        compare(model, streams, delay={"d": 1})


def test_files_are_named_without_their_endings(tmp_path):
    paths = [tmp_path / name for name in ("noise_0.5.csv.gz", "run.v2", "a.CSV", "a.tsv")]
    for path in paths:
        table = pd.DataFrame({"x": range(9), "y": [0, 0, 1] * 3})
        table.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    found = compare(naive_bayes.GaussianNB(), paths, seeds=1)
    assert found.streams == ["noise_0.5", "run.v2", "a", "a (2)"]
