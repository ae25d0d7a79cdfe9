"""The latest labelled rows, with the answers that they were given."""

import numpy as np

from rbsrisea._loop.example import NO_CLASS, Example
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, record, scalar

OUTCOME = record(serial="u4", nth="u4", truth="i1", chosen="i1")
STAKE = record(time="f8", value="f4", base_score="f4")


class Outcomes(Struct):
    """A ring, in the order of learning. `serial` and `nth` are kept modulo 2³²."""

    limit: int = scalar(8_192)  # it can be changed only until the ring is full
    count: int = scalar()
    rows: np.ndarray = array(OUTCOME, "outcomes")
    proba: np.ndarray = array("f4", "outcomes classes")
    n_answers: np.ndarray = array("i8", "classes")  # by code, labelled or not
    stakes: np.ndarray = array(STAKE, "stakes", np.nan)  # beside `rows`, after `keep_stakes`

    def make_room(self, n_classes: int, n_rows: int = 1) -> None:
        length, needed = len(self.rows), self.count + n_rows
        if needed > length:
            length = min(128 if needed <= 128 else 4 * needed, self.limit)
        self.grow({"outcomes": length, "classes": n_classes})
        if len(self.stakes):
            self.keep_stakes()

    def keep_stakes(self) -> None:
        self.grow({"stakes": max(len(self.rows), 1)})

    def erase_stakes(self, serials: np.ndarray) -> None:
        if len(self.stakes) == len(self.rows):
            self.stakes[np.isin(self.rows["serial"], serials % 2**32)] = np.nan

    def extend(self, n_seen: int, truth: np.ndarray, chosen: np.ndarray, proba: np.ndarray) -> None:
        """Add the answered ones among the latest rows of the `n_seen`."""
        answered = np.flatnonzero(chosen != NO_CLASS)[-self.limit :]
        self.make_room(max(self.proba.shape[1], proba.shape[1]), len(answered))
        places, chosen = (self.count + np.arange(len(answered))) % self.limit, chosen[answered]
        self.rows["serial"][places] = n_seen - len(truth) + answered
        self.rows["truth"][places], self.rows["chosen"][places] = truth[answered], chosen
        for code in np.unique(chosen):
            own = places[chosen == code]
            self.rows["nth"][own] = self.n_answers[code] + 1 + np.arange(len(own))
            self.n_answers[code] += len(own)
        self.proba[places, : proba.shape[1]] = proba[answered]
        self.count += len(answered)

    def latest(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and their probabilities, oldest first."""
        order = self._order()
        return self.rows.take(order), self.proba.take(order, axis=0)

    def latest_stakes(self) -> np.ndarray:
        """Those of the `latest` rows. What wasn't kept is NaN."""
        order = self._order()
        return self.stakes.take(order) if len(self.stakes) else np.full(len(order), np.nan, STAKE)

    def _order(self) -> np.ndarray:
        order = np.arange(max(self.count - self.limit, 0), self.count) % self.limit
        return order[self.rows["truth"][order] != NO_CLASS]  # or it was withdrawn


@inner
def has_room(outcomes: Outcomes, example: Example) -> bool:
    long_enough = outcomes.count < len(outcomes.rows) or len(outcomes.rows) == outcomes.limit
    return long_enough and outcomes.proba.shape[1] == len(example.proba)


@inner
def note_answer(outcomes: Outcomes, example: Example) -> None:
    if example.chosen != NO_CLASS:
        outcomes.n_answers[example.chosen] += 1
        example.nth = outcomes.n_answers[example.chosen]


@inner
def note_outcome(outcomes: Outcomes, example: Example, label: int, corrects: bool) -> None:
    serial = np.uint32(example.serial)
    if corrects:
        for at in range(min(outcomes.count, outcomes.limit)):
            if outcomes.rows[at]["serial"] == serial:
                outcomes.rows[at]["truth"] = label
    elif example.chosen != NO_CLASS:
        at = outcomes.count % outcomes.limit
        row = outcomes.rows[at]
        row["serial"], row["nth"] = serial, example.nth
        row["truth"], row["chosen"] = label, example.chosen
        for code in range(len(example.proba)):
            outcomes.proba[at, code] = example.proba[code]
        if at < len(outcomes.stakes):
            stake = outcomes.stakes[at]
            stake["time"], stake["value"] = example.time, np.minimum(example.value, 1e38)
            stake["base_score"] = example.base_score
        outcomes.count += 1
