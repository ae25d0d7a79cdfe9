import functools

import pytest

from rbsrisea import sampling


@pytest.fixture(params=sampling.__all__)
def make(request):
    """Each public sampler's class, with a seed."""
    return functools.partial(getattr(sampling, request.param), random_state=1)
