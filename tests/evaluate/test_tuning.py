import json

import numpy as np
import pytest
from river import base, forest, linear_model, naive_bayes, preprocessing, tree
from sklearn.tree import DecisionTreeClassifier

import rbsrisea
from rbsrisea import baselines, report
from rbsrisea.evaluate import compare, sweep, tuning
from rbsrisea.evaluate.learners import as_learner, with_parameters


class Reads(base.Classifier):
    def __init__(self, column=2):
        self.column = column

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        return {0: 1 - x[self.column], 1: x[self.column]}


X = np.random.default_rng(0).random((1_000, 3))
STREAM = X, (np.where(np.arange(1_000) < 200, X[:, 0], X[:, 1]) > 0.6).astype(int)
GRIDS = {"Reads": {"column": [0, 1, 2]}}


def test_only_the_first_part_chooses_and_it_is_not_scored(tmp_path):
    def run(**options):
        return compare(Reads(), STREAM, seeds=1, tune=0.2, grids=GRIDS, cache=tmp_path, **options)

    found, plain = run(), compare(Reads(0), STREAM, seeds=1, warm_up=200)
    assert found.to_frame().tuned.tolist() == [{"column": 0}]  # though 1 is best on the rest
    assert found.runs[0].result.scores == pytest.approx(plain.runs[0].result.scores)
    assert run().to_frame().equals(found.to_frame())
    assert run(tune_metric="log_loss").runs[0].tuned == {"column": 0}
    assert run(warm_up=0.5).protocol["streams"]["stream"]["warm_up"] == 500
    assert len([*tmp_path.iterdir()]) == 3


def test_reports_name_the_effort_and_those_that_had_less():
    models = [Reads(), naive_bayes.GaussianNB(), baselines.UCB()]
    found = compare(models, STREAM, seeds=1, tune=200, trials=3, grids=GRIDS)
    tried = json.loads(json.dumps(found.protocol))["tuning"]["candidates"]
    assert [len(own) for own in tried.values()] == [3, 1, 3]
    for text in repr(found), report.to_markdown(found), report.to_latex(found, "f1"):
        assert "3 trials for each model, chosen by G-mean on the first 200 rows" in text
        assert "fewer trials for GaussianNB (1)." in text


def test_every_default_grid_fills_the_default_trials():
    for name in tuning.GRIDS:
        kind = next(
            getattr(m, name) for m in (rbsrisea, baselines, forest, tree) if hasattr(m, name)
        )
        model = kind(DecisionTreeClassifier()) if name == "Retrained" else kind()
        found = tuning.candidates(model, None, 10)
        assert len({str(with_parameters(model, own)._get_params()) for own in found}) == 10, name


def test_a_grid_reaches_into_a_pipeline_and_a_wrapper():
    pipeline = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    assert with_parameters(pipeline, {"l2": 0.5})["LogisticRegression"].l2 == 0.5
    wrapped = with_parameters(as_learner(DecisionTreeClassifier()), {"max_depth": 2, "every": 50})
    assert (wrapped.estimator.max_depth, wrapped.every) == (2, 50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tune": 1.5}, "tune must be"),
        ({"tune": 1_000}, "1,000 of the 1,000 rows"),
        ({"tune": 0.2, "trials": 1}, "trials"),
        ({"tune": 0.2, "tune_metric": "auc"}, "tune_metric"),
        ({"grids": GRIDS}, "grids needs tune"),
        ({"tune": 0.2, "grids": {"other": {}}}, "a key of grids"),
        ({"tune": 0.2, "grids": {"Reads": {"column": 1}}}, "lists of values"),
        ({"tune": 0.2, "grids": {"Reads": {"row": [1]}}}, "no parameter 'row'"),
    ],
)
def test_bad_tuning_is_refused_before_any_run(options, message):
    with pytest.raises(ValueError, match=message):
        compare(Reads(), STREAM, **options)


def test_a_sweep_is_not_tuned():
    with pytest.raises(ValueError, match="sweep"):
        sweep(Reads(), GRIDS["Reads"], STREAM, tune=0.2)
