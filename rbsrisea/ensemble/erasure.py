"""Erase one entity: its rows, its history, and the strings that nobody else's rows hold."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from rbsrisea._base.params import require
from rbsrisea._estimators.wrapped import RiverMember
from rbsrisea._loop.loop import Loop
from rbsrisea._native.entry import entry
from rbsrisea._schema import Rows
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.values import is_missing
from rbsrisea.ensemble import _history
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.ensemble import Ensemble
from rbsrisea.ensemble.members._boosted import COLUMN
from rbsrisea.ensemble.members.search import recount

_erase_entity = entry(_history.erase)
Cell = tuple[int, float]


def forget(ensemble: Ensemble, loops: list[Loop], feature: Hashable, value: Any) -> int:
    """Return the number of stored rows that were erased. One row may have been stored twice."""
    schema, chunk = ensemble.schema, ensemble.state.tracker.chunk
    require("feature", feature, feature in schema.places, "one of the model's features")
    has_hash = feature in schema.ids or feature not in schema.texts
    require("feature", feature, has_hash, "no free text")
    require("value", value, not is_missing(value), "a value of that feature")
    erasure = Erasure(ensemble, schema.cells_of(feature, value), schema.ids.get(feature))
    if erasure.matches(chunk.read(0, chunk.size)[0]).any():
        ensemble.edit(ensemble.close_chunk)  # which moves its rows to where they can be erased
    return ensemble.edit(lambda: erasure.run(loops))


class Erasure:
    """A row with a hash in the `id_column` is told by that alone, and another by its plain cells.

    A plain cell may stand for other values too: a shared column does, and so does a rounded number.
    """

    def __init__(self, ensemble: Ensemble, cells: list[Cell], id_column: int | None) -> None:
        self.ensemble, self.state, self.id_column = ensemble, ensemble.state, id_column
        self.plain = [cell for cell in cells if cell[0] < CLOCK]
        self.hashes = np.array([number for column, number in cells if column > CLOCK])
        # The columns that its own rows hold, and those that the others do.
        self.own, self.others = np.zeros((2, 2 * CLOCK), bool)
        self.ids: list[np.ndarray] = []  # of its rows in the store at hand, by their low bits

    def matches(self, rows: Rows) -> np.ndarray:
        found = np.zeros(rows.size, bool)
        for cell in self.plain:
            found |= rows.holding(*cell)
        if self.id_column is not None:
            found &= ~rows.holding(self.id_column)
            for number in self.hashes:
                found |= rows.holding(self.id_column, number)
        return found

    def run(self, loops: list[Loop]) -> int:
        pool, chunk = self.ensemble.pool, self.state.tracker.chunk
        # The concept that was last announced is kept, with its rows, even if it has left the pool.
        last = self.ensemble.announcer.announced
        concepts = [*pool.concepts, *([last] if last and last not in pool.concepts else [])]
        entities = self.state.history.entities[: self.state.history.size]
        own = entities[np.isin(entities["key"], self.hashes)]
        self._take(chunk.read(0, chunk.size)[0])
        n_rows = pool.erase(self._take, concepts)
        self._erase_lone_ids()
        for loop in loops:
            n_rows += loop.erase(self._take)
            self._erase_lone_ids()
        n_rows += self._erase_sampled()
        self._erase_lone_ids()
        # An id that came in the very same rows, such as the customer's card, has the same counts.
        traits = ["seen_row", "n_rows", "habit"]
        for each in own:
            self._erase_entities(entities[traits] == each[traits])
        self._blur_extremes()
        recount(self.state)
        self.state.outcomes.stakes[:] = np.nan  # nothing tells whose they are
        self._replace_members(concepts, self._unname(max(n_rows, own["n_rows"].sum())))
        return n_rows

    def _take(self, rows: Rows) -> np.ndarray:
        """Pick the entity's rows from some that are stored, and note what both kinds hold."""
        found = self.matches(rows)
        is_own = found.repeat(np.diff(rows.starts))
        columns, values = rows.columns[is_own], rows.values[is_own]
        self.own[columns] = self.others[rows.columns[~is_own]] = True
        self.ids.append(_low_bits(values[columns > CLOCK]))
        return found

    def _blur_extremes(self) -> None:
        """The scaler's lowest and highest values are those of single rows. Put usual ones there."""
        moments = self.state.tracker.scaler.columns
        spread = np.sqrt(moments["variance"])
        moments["low"], moments["high"] = moments["mean"] - spread, moments["mean"] + spread

    def _erase_lone_ids(self) -> None:
        """Erase the history of each id that has come only in the rows just erased from a store."""
        ids, counts = np.unique(np.concatenate([[0], *self.ids]), return_counts=True)
        entities = self.state.history.entities[: self.state.history.size]
        at = ids.searchsorted(keys := _low_bits(entities["key"])).clip(max=len(ids) - 1)
        self._erase_entities((ids[at] == keys) & (entities["n_rows"] <= counts[at]))
        self.ids.clear()

    def _erase_entities(self, found: np.ndarray) -> None:
        history = self.state.history
        for at in np.flatnonzero(found & (history.entities["key"][: history.size] != 0)).tolist():
            _erase_entity(history, at)

    def _erase_sampled(self) -> int:
        sample, sources = self.state.boosted.sample, self.state.boosted.sources
        found = np.zeros(sample.size, bool)
        for column, number in self.plain:
            own = np.flatnonzero((sources["kind"] == COLUMN) & (sources["at"] == column))
            with np.errstate(over="ignore"):
                found |= (sample.table[: sample.size, own] == np.float32(number)).any(axis=1)
        if self.id_column is not None:
            ids = sample.ids[: sample.size, self.id_column - CLOCK]
            found = np.where(ids != 0, np.isin(ids, _low_bits(self.hashes)), found)
        rows = np.flatnonzero(found)
        self.ids.append(sample.ids[rows].ravel())
        sample.table[rows] = np.nan
        for each in (sample.ids, sample.labels, sample.weights, sample.rarities):
            each[rows] = 0
        for each in (sample.bins, sample.margins, sample.leaves):
            each[:, rows] = 0
        heap = sample.heap[: sample.size]
        heap["priority"][found[heap["place"]]] = -np.inf
        heap[:] = heap[heap["priority"].argsort(kind="stable")]
        return len(rows)

    def _unname(self, n_rows: float) -> list[int]:
        """Keep as text only the categories and words that a remaining row holds.

        Those of the erased rows go for good, unless more rows than the entity's have had them. Any
        other may be from one of its rows that is no longer stored, so only its digest stays.
        """
        counts = self.state.tracker.scaler.columns["count"]
        unheld = ~self.others[: len(self.ensemble.schema)]
        is_own = unheld & self.own[: len(unheld)]
        is_own[np.flatnonzero(counts > n_rows)] = False
        erased = {*np.flatnonzero(is_own).tolist(), *(column for column, _ in self.plain)}
        return self.ensemble.schema.unname(erased, set(np.flatnonzero(unheld).tolist()))

    def _replace_members(self, concepts: list[Concept], unnamed: list[int]) -> None:
        """A River classifier keeps the strings that it was given, so it is trained again."""
        ensemble = self.ensemble
        for concept in concepts:
            kept = [pair for pair in concept.estimators if not _has_seen(pair[0], unnamed)]
            if n_dropped := len(concept.estimators) - len(kept):
                concept.estimators = kept
                concept.kinds = dict.fromkeys(concept.kinds, len(kept)) if kept else {}
                for _ in range(n_dropped):
                    ensemble.n_trained += ensemble.families[0].train(self.state, concept, True)


def _has_seen(member: Any, columns: list[int]) -> bool:
    return isinstance(member, RiverMember) and np.isin(member.seen.nonzero(), columns).any().item()


def _low_bits(hashes: np.ndarray) -> np.ndarray:
    return hashes.astype(np.int64) % 2**32
