"""What the loop asks of a model: steps for kernels, and some work for Python between them."""

import abc
import math
from collections.abc import Callable, Hashable, Mapping
from itertools import filterfalse
from typing import Any

import numpy as np

from rbsrisea._base.params import is_number, require
from rbsrisea._base.saved import Saved
from rbsrisea._loop.example import NO_CLASS, Example
from rbsrisea._loop.matching import Matcher
from rbsrisea._native import objects
from rbsrisea._native.callback import bind
from rbsrisea._native.entry import Object
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, callback, link, reference
from rbsrisea._schema import Labels, Rows, Schema
from rbsrisea._schema.cells import Reader, read_dict
from rbsrisea._schema.names import check_batch, refuse_unknown
from rbsrisea._schema.tables import read_table

# What a kernel returns. Kernels can't allocate or call Python, so they stop and say what they need.
DONE = 0
UNFINISHED = 1  # its own job is done, but the model needs `tend`
TEND = 2  # call `tend`, and then the kernel again
ASK = 3  # call `ask`, and then the kernel again
DECLINED = 4  # Python must check the row or the id, and then call the kernel again
NEW_WORDS = 5  # the row is sound; call the schema's `read_new_words`, and then the kernel again
# The moment for which a row is scored.
NOW = 0
LATER = 1  # at an unknown later time, when the latest labels say nothing of it
EARLIER = 2  # when it would have been served, since its label comes late
AS_SERVED = 3  # again, with the history that the current example was served with
NO_WEIGHTS = np.zeros(0)


class Steps(Struct):
    """The steps work on the current example. Those that return False need `ask` first."""

    example: Example = link(Example, saved=False)
    reader: Reader = link(Reader, saved=False)
    matcher: Matcher = link(Matcher, saved=False)
    classes: Any = reference()  # the labels, sorted
    codes: Any = reference()  # a dict of their codes

    # (x, mode): leave a dict's cells in the reader, unless it has anything new or odd.
    read: Callable[[Object, int], bool] = callback(object, int, returns=bool)
    is_ready: Callable[[], bool] = callback(returns=bool)  # or else it needs `tend`
    n_seen: Callable[[], int] = callback(returns=int)

    # (columns, values, time, moment): make a row the example, and answer it. `time` is for a row
    # without a clock. This changes nothing that is saved.
    score: Callable[[Any, Any, float, int], bool] = callback("u4", "f8", float, int, returns=bool)
    # (spends, now, lead): count the example as a row of the stream. An alert on it counts only if
    # it `spends`. `now` is the clock in seconds, and true time is about `lead` seconds ahead of it.
    observe: Callable[[bool, float, float], None] = callback(bool, float, float)
    # (code, before): the example's label has arrived, or has changed. Either may be `NO_CLASS`.
    hear: Callable[[int, int], None] = callback(int, int)
    # (code, before): it is that label's turn to be learned.
    learn: Callable[[int, int], bool] = callback(int, int, returns=bool)
    # It is the example's turn, but its label is overdue. This may set `is_imputed` and `place`.
    impute: Callable[[], None] = callback()
    expect: Callable[[int], None] = callback(int)  # the rows by which labels are late


class Learner(Saved, abc.ABC):
    """A model, as the loop sees it. Whoever calls it holds the model's lock."""

    schema: Schema
    labels: Labels
    steps: Steps
    title = "this model"
    takes_weights = False
    keeps_rows = True  # whether rows may stay stored once they are learned
    follows_delay = False  # whether it wants to be told how late its labels are
    has_budget = False  # of alerts for each period, which needs a clock
    has_stakes = False  # whether it gives its examples a `value` or a `base_score`

    @property
    @abc.abstractmethod
    def n_seen(self) -> int:
        """The rows that it has observed."""

    @abc.abstractmethod
    def n_heard(self, n_held: int) -> int:
        """The rows whose labels have arrived, of which `n_held` wait for their turn."""

    def n_unreported(self, code: int) -> float | None:
        """The rows of a class whose labels are still to come, if it can estimate that."""
        return None

    @abc.abstractmethod
    def tend(self) -> None:
        """Train, and make room, so that the steps are ready."""

    @abc.abstractmethod
    def ask(self, rows: Rows | None = None, row: int = 0, waiting: Any = None) -> None:
        """Do what a step left to Python. It may look ahead, at a table from its `row` on.

        `waiting(n)` gives the stored rows that are likely to be learned next.
        """

    def make_steps(self, example: Example, state: Struct, **kernels: Any) -> Steps:
        labels, reader = self.labels, self.schema.reader
        steps = Steps(example=example, reader=reader, classes=labels.classes, codes=labels.codes)
        bind(steps, reader, read=read_dict)
        bind(steps, state, **kernels)
        return steps

    def read(self, x: Mapping[Any, Any], is_trained: bool) -> list[Hashable]:
        """Leave a row's cells in the reader. Return the names that a trained model doesn't know."""
        schema = self.schema
        unknown = [*filterfalse(schema.places.__contains__, x)] if is_trained else []
        if unknown and len(unknown) == len(x) - (schema.clock in x):
            refuse_unknown(schema, x, "the row")
        schema.read(x, learn=True)
        return unknown

    def encode(self, X: Any, has_labels: bool, check: Callable[[Rows], object]) -> Rows:
        """The cells of a table's rows. Nothing changes if `check` refuses them."""
        table = read_table(X)
        check_batch(self.schema, table, learning=has_labels)
        return self.schema.encode(table, True, check)


def check_weight(w: Any, takes_weights: bool, title: str) -> None:
    require("w", w, is_number(w) and 0 <= w < math.inf, "a finite weight of 0 or more")
    if w != 1 and not takes_weights:
        raise ValueError(f"w must be 1: {title} takes no sample weights")


def read_weights(w: Any, size: int, takes_weights: bool, title: str) -> np.ndarray:
    """A weight for each row, or none where all are 1."""
    if w is None or (type(w) is float and w == 1):
        return NO_WEIGHTS
    weights = np.asarray(w)
    holds = weights.dtype.kind in "fiub" and weights.shape in ((), (size,))
    if not (holds and np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("w must be a finite weight of 0 or more, or one for each row")
    for extreme in (weights.max(initial=1), weights.min(initial=1)):
        check_weight(float(extreme), takes_weights, title)
    return np.full(size, weights, float)


@inner
def set_weight(example: Example, weight: float) -> None:
    """Round it as the store does, so that a row is learned alike whether or not it has waited."""
    example.weight = float(np.float32(min(weight, 1e38)))


@inner
def fill_answer(steps: Steps, answer: Object, calibrated: bool) -> None:
    """Write the example's probabilities into a dict."""
    example = steps.example
    proba = example.proba if calibrated else example.weighted
    for at in range(objects.dict_size(steps.codes) * (example.chosen != NO_CLASS)):
        label = objects.list_item(steps.classes, at)
        code = objects.as_int(objects.dict_item(steps.codes, label))
        objects.set_float(answer, label, proba[code] if code < len(proba) else 0.0)


@inner
def write_answer(example: Example, proba: np.ndarray, calibrated: bool) -> None:
    for code in range(len(proba)):
        proba[code] = example.proba[code] if calibrated else example.weighted[code]
