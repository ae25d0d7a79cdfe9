import numpy as np
import pytest

from rbsrisea.ensemble import RBSRISEA
from rbsrisea.original import OriginalRBSRISEA


# A sampler that fails makes an ensemble warn, and fall back on Random Balance.
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("chunk_size", "n_rows"), [(4, 200), (10, 300), (100, 600)])
@pytest.mark.parametrize("ensemble", [RBSRISEA, OriginalRBSRISEA])
def test_an_ensemble_learns_through_the_sampler(make, monkeypatch, ensemble, chunk_size, n_rows):
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < 0.15).astype(int)
    X = rng.normal(size=(n_rows, 3)) + 6 * y[:, None]
    X[rng.random(X.shape) < 0.05] = np.nan
    calls, fit_resample = [], make.func.fit_resample
    monkeypatch.setattr(
        make.func, "fit_resample", lambda *args: calls.append(args) or fit_resample(*args)
    )
    _, labels = ensemble(sampler=make(), chunk_size=chunk_size, seed=1).test_then_train(X, y)
    assert calls
    late = np.arange(n_rows) >= n_rows // 2
    for label in (0, 1):
        assert np.mean(labels[late & (y == label)] == label) > 0.7
