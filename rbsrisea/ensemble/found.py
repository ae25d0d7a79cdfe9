"""Put the features that the model has found in words."""

import math
from collections.abc import Hashable

import numpy as np

from rbsrisea._schema import Schema
from rbsrisea.ensemble._derived import DIFFERENCE, PAIR, SLOWER, STEP, SWING, TREND
from rbsrisea.ensemble.standing import show_number


def operands(schema: Schema, feature: np.void) -> tuple[Hashable, Hashable]:
    """The user's features that it is made of. A trend has the same one twice."""
    first, second = int(feature["first"]), int(feature["second"])
    if feature["kind"] == PAIR:
        names = {column: name for name, column in schema.ids.items()}
        return names[first], names[second]
    keys = list(schema.columns)
    return keys[first][0], keys[second][0]


def kinds(schema: Schema, derived: np.ndarray) -> dict[str, str]:
    """Each one's name, and whether it is a "trend", a "difference" or a "pair"."""
    return dict(_name(feature, *operands(schema, feature)) for feature in derived)


def _name(feature: np.void, first: Hashable, second: Hashable) -> tuple[str, str]:
    if feature["kind"] == PAIR:
        return f"{first} with {second}", "pair"
    if feature["kind"] == DIFFERENCE:
        return f"{first} less {second}", "difference"
    if feature["kind"] == STEP:
        return f"last step of {first}", "trend"
    if feature["kind"] == SWING:
        return f"variation of {first} over {1 / feature['rate']:.0f} rows", "trend"
    return f"trend of {first} over {SLOWER / feature['rate']:.0f} rows", "trend"


def remark(feature: np.void, value: float, other: str, label: object) -> str:
    """What a value says. `other` shows the second operand, and `label` is a pair's class."""
    kind = feature["kind"]
    if math.isnan(value):
        return "nothing to compare it with"
    size = show_number(abs(value), 4)
    if kind == PAIR:
        return f"with {other}, {value:.1f} times the usual share of {label!r}"
    if kind == DIFFERENCE:
        return f"{size} {'less' if value < 0 else 'more'} than {other}"
    if kind == SWING:
        return f"lately varying {value:.1f} times as much as usual"
    change = f"{'down' if value < 0 else 'up'} {size}"
    if kind == TREND:
        return f"lately {change} on its mean of {SLOWER / feature['rate']:.0f} rows"
    return f"{change} on the row before"
