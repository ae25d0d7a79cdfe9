"""Which features bear on the label in another way in one concept than in another."""

from typing import Any, NamedTuple

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.entry import row_entry
from rbsrisea._schema import Rows, Schema
from rbsrisea.ensemble._scaler import CLIP
from rbsrisea.ensemble.concepts._memory import Memory, plain_cells
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.concepts.pool import Pool

N_CHANGED = 3  # features that an event names
SURVEYED = 200  # remembered rows of each class
PROBED, MAX_PROBED = 30, 64  # the same, and the columns, for `disputed_features`
PRIOR_ROWS = 3  # with the stream's own spread, since a few rows prove little


class Estimate(NamedTuple):
    """For each class and column."""

    value: np.ndarray
    variance: np.ndarray

    def less(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.variance + other.variance)

    def errors(self) -> np.ndarray:
        """For each column: the most standard errors that any class lies from 0."""
        return (np.abs(self.value) / np.sqrt(self.variance)).max(axis=0)


def changed_features(
    schema: Schema, moments: np.ndarray, concept: Concept, before: Concept
) -> tuple[Any, ...]:
    """The features whose effect has clearly changed, the most changed first.

    An effect is how far a class lies from the other classes. It has changed too if it stays as
    strong but the classes have moved, as with a new limit. Neither is so when a class has only
    become more common.
    """
    n_classes = max(len(each.state.memory.counts) for each in (concept, before))
    (new, new_effect), (old, old_effect) = (
        _survey(each, moments, n_classes) for each in (concept, before)
    )
    moves = np.minimum.reduce([each.errors() for each in (new.less(old), new_effect, old_effect)])
    changes = np.maximum(new_effect.less(old_effect).errors(), moves)
    changes = changes.reshape(2, -1).max(axis=0)[: len(schema)]
    # Among many columns, chance alone reaches further.
    least = np.sqrt(TUNING.announced_errors**2 + 2 * np.log(max(len(changes), 1)))
    return _largest(schema, changes * (changes > least))


def disputed_features(
    schema: Schema, pool: Pool, concept: Concept, before: Concept
) -> tuple[Any, ...]:
    """The features on which it depends most how far the two concepts' answers differ.

    This finds features that act only together, but can't tell whether the rule has changed.
    """
    rows = Rows.join([each.state.memory.read(most=PROBED)[0] for each in (concept, before)])
    table = rows.dense(width := min(len(schema), MAX_PROBED))
    tables = np.tile(table, (width + 1, 1, 1))
    for column in range(width):  # each row gets the value of one of another class or concept
        tables[column, :, column] = np.roll(table[:, column], len(table) // 3)
    probes = Rows.from_dense(np.concatenate(tables))
    new, old = (np.log(pool.proba(each, probes) + 1e-6) for each in (concept, before))
    gaps = (new - old).reshape(width + 1, len(table), -1)
    return _largest(schema, np.abs(gaps[:-1] - gaps[-1]).sum(axis=(1, 2)))


def _largest(schema: Schema, changes: np.ndarray) -> tuple[Any, ...]:
    """The features of the columns that have changed most. Any two concepts differ in the clock."""
    keys, columns = list(schema.columns), np.setdiff1d(np.flatnonzero(changes), schema.seasons)
    found: dict[Any, float] = {}
    for column in columns[np.argsort(-changes[columns], kind="stable")].tolist():
        if keys[column][0] not in (None, schema.clock):
            found.setdefault(keys[column][0], changes[column])
    most = max(found.values(), default=0)
    return tuple(name for name in found if found[name] > most / 2)[:N_CHANGED]


def _survey(concept: Concept, moments: np.ndarray, n_classes: int) -> tuple[Estimate, Estimate]:
    """Each class's mean and effect: in the standard scores of its rows, and then in their sizes."""
    memory, width = concept.state.memory, len(moments)
    totals, squares = np.zeros((2, n_classes, 2 * width))
    _add_scores(memory, moments, totals, squares)
    counts = np.zeros((n_classes, 1), int)
    counts[: len(memory.counts), 0] = np.minimum(memory.counts, SURVEYED)
    sums = totals, squares, counts
    own = _mean(*sums)
    return own, own.less(_mean(*(each.sum(axis=0) - each for each in sums)))


@row_entry
def _add_scores(
    memory: Memory, moments: np.ndarray, totals: np.ndarray, squares: np.ndarray
) -> None:
    """Sum each class's standard scores by column, and after those columns the scores' sizes."""
    for label in range(len(memory.counts)):
        for at in range(min(memory.counts[label], SURVEYED)):
            columns, values = plain_cells(memory, memory.slots[label, at])
            for cell in range(len(columns)):
                column = columns[cell]
                mean, scale = moments[column]["mean"], moments[column]["scale"]
                score = min(max((values[cell] - mean) * scale, -CLIP), CLIP) if scale > 0 else 2.0
                totals[label, column] += score
                totals[label, len(moments) + column] += abs(score)
                squares[label, column] += score * score
                squares[label, len(moments) + column] = squares[label, column]


def _mean(totals: np.ndarray, squares: np.ndarray, counts: np.ndarray) -> Estimate:
    means = totals / np.maximum(counts, 1)
    variances = (squares - totals * means + PRIOR_ROWS) / (counts + PRIOR_ROWS)
    return Estimate(means, variances / np.maximum(counts, 1e-9))
