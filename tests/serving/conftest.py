import numpy as np
import pytest


@pytest.fixture(scope="session")
def rows():
    """4,000 pairs `(x, y)` of two concepts that take turns."""
    X = np.random.default_rng(0).random((4_000, 3)).tolist()
    return [(dict(zip("abc", x, strict=True)), x[n // 1_000 % 2] > 0.85) for n, x in enumerate(X)]
