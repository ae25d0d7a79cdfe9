"""Run one model under every combination of some parameters' values."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from rbsrisea._base.params import require
from rbsrisea.evaluate.comparison import Comparison
from rbsrisea.evaluate.grid import compare
from rbsrisea.evaluate.learners import with_parameters
from rbsrisea.evaluate.measures import MEASURES
from rbsrisea.evaluate.tuning import combinations


def sweep(
    model: Any, grid: Mapping[str, Iterable[Any]], streams: Any, **options: Any
) -> Comparison:
    """`compare` a model's settings. The result's `to_frame` has a column for each parameter.

    Parameters
    ----------
    model
        A River or scikit-learn classifier, or a function from the parameters to one.
    grid
        Each parameter's values.
    streams, options
        As for `compare`.

    Examples
    --------
    >>> from river import datasets, tree
    >>> grid = {"grace_period": [50, 200]}
    >>> found = sweep(tree.HoeffdingTreeClassifier(), grid, datasets.Phishing(), seeds=1)
    >>> found.to_frame().grace_period.tolist()
    [50, 200]
    """
    if options.get("tune"):
        raise ValueError("tune would change the settings that a sweep compares: use compare")
    each = combinations(grid)
    require("grid", grid, bool(grid), "a dict from parameters to lists of values")
    for name in grid.keys() & {"stream", "seed", "error", *MEASURES}:
        raise ValueError(f"{name!r} can't be swept: the comparison has a column of that name")
    settings = {", ".join(f"{key}={value}" for key, value in own.items()): own for own in each}
    require("grid", grid, len(settings) == len(each), "made of values that print differently")
    models = {
        name: model(**own) if callable(model) else with_parameters(model, own)
        for name, own in settings.items()
    }
    return dataclasses.replace(compare(models, streams, **options), settings=settings)
