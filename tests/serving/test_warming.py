"""Warming up is tested in a fresh process, where nothing has been loaded yet."""

import subprocess
import sys

import pytest

TRAFFIC = """
import sys
import numpy as np, pandas as pd, scipy.sparse
from numba.core import event
from rbsrisea import *
from rbsrisea.serving import Service

{imports}
service = Service({model})

for name, module in list(sys.modules.items()):  # kernels that this traffic might miss
    if {all_kernels} and name.startswith("rbsrisea.ensemble"):
        for kernel in vars(module).values():
            if getattr(getattr(kernel, "compiled", None), "__name__", "") == "first_call":
                if kernel.__name__ != "digest_rows" or service._model.model is not None:
                    print("cold:", kernel.__name__)

X = np.random.default_rng(0).random(({n_rows}, 5))
y = (X[np.arange(len(X)), np.arange(len(X)) // 600 % 5] > 0.8) + (X[:, 0] < 0.05) * 1
frame = pd.DataFrame(X[:300]).assign(text=list("abc") * 100, gaps=[np.nan, 1] * 150)
# Numba takes this lock to compile, and also to load from its cache.
with event.install_recorder("numba:compiler_lock") as record:
    for at in range(len(X)):
        service.predict(dict(enumerate(X[at].tolist())), at)
        if at >= 20:
            service.label(at - 20, y[at - 20])
    for batch in (X[:300], X[:300, ::2].astype("f4"), frame, frame.to_dict("records"),
                  scipy.sparse.csr_array(X[:300])):
        service.predict_many(batch)
        service.learn_many(batch, y[:300])
    service.replay(frame, y[:300], id=np.arange(300))
    service.advance()
    service.predict({{0: 1, "user_id": "ann"}}, 7)
    service.predict({{0: 1, "user_id": "ann"}}, 7)
    service.predict({{0: 2, "user_id": "ann"}}, 7)
    if {all_kernels}:
        service.explain({{0: 1, "user_id": "ann"}})
        service.forget("user_id", "ann")
    for word in "abc":
        service.predict({{0: 1, "note": "free text with the word " + word}})
    service.health()
    service.save("service")
    service = Service.open("service", trusted=True)
    service.learn({{"text": "d"}}, 1)
    service.rollback("service")
print("locks:", len(record.buffer))
"""


@pytest.mark.parametrize(
    ("imports", "model", "n_rows"),
    [
        ("", "RBSRISEA(max_concepts=2, threshold='f1', positive=1, seed=1)", 6_000),
        ("from rbsrisea.baselines import LearnCDS", "LearnCDS(seed=1)", 300),
        (
            "from rbsrisea.sampling import RandomBalance; from sklearn.svm import LinearSVC",
            "RBSRISEA(LinearSVC(), RandomBalance(), memory=200, seed=1)",
            300,
        ),
    ],
    ids=["default", "rival", "own parts"],
)
def test_no_request_compiles_or_loads_a_kernel(imports, model, n_rows, tmp_path):
    all_kernels = model.startswith("RBSRISEA")
    code = TRAFFIC.format(imports=imports, model=model, n_rows=n_rows, all_kernels=all_kernels)
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output == "locks: 0\n"


def test_without_warming_the_same_check_sees_kernels_load(tmp_path):
    imports = "import rbsrisea.serving.service as module; module.warm_up = lambda model: None"
    code = TRAFFIC.format(imports=imports, model="RBSRISEA()", n_rows=300, all_kernels=True)
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "cold: pour" in output
    assert "locks: 0" not in output
