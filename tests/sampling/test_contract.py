"""imbalanced-learn's own checks, pipelines, and the samplers inside the ensembles."""

import subprocess
import sys

from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import estimator_checks_generator
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler


def test_imbalanced_learn_checks(make):
    for sampler, check in estimator_checks_generator(make(random_state=0)):
        check(sampler)


def test_a_pipeline_can_be_searched_and_finds_the_minority(make):
    X, y = make_blobs([300, 20], centers=[[0, 0], [2, 2]], random_state=0)
    pipeline = make_pipeline(StandardScaler(), make(), LogisticRegression())
    grid = {f"{pipeline.steps[1][0]}__random_state": [0, 1, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="balanced_accuracy", error_score="raise")
    plain = LogisticRegression().fit(X, y)
    assert recall_score(y, search.fit(X, y).predict(X)) > recall_score(y, plain.predict(X))


def test_the_plain_functions_load_without_scikit_learn():
    code = "import sys, rbsrisea.sampling._smote; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
