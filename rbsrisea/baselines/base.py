"""The buffer of the published ensembles, which change only when a chunk has filled."""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rbsrisea._base.learner import ChunkLearner
from rbsrisea._estimators import Member, check_model, fit_member
from rbsrisea._loop.example import NO_CLASS
from rbsrisea._loop.prompt import Answers, Batch, learn_rows
from rbsrisea._loop.queue import Queue
from rbsrisea._loop.relay import Relayed
from rbsrisea._loop.steps import NO_WEIGHTS
from rbsrisea._schema import Rows
from rbsrisea._schema.rows import dense_block
from rbsrisea.baselines.poll import Poll, Voters

CHUNK_SIZE = 200
MAX_AHEAD = 1_024  # rows that the loop has answered at once
_POLL_LIMIT = 2**16  # probabilities remembered for each member


class ChunkEnsemble(ChunkLearner):
    """Hands whole, dense chunks to `learn_chunk`, and predicts by the vote of `voters`.

    A subclass defines those two, keeps its trained models in `members`, and stores each argument
    of its `__init__` under the same name. It may use `train_member`, `poll` and `rng`.

    In `X`, gaps are NaN and a category is a column of 1 and NaN. Columns and class codes are
    only ever appended, so an older member sees a prefix of them. The votes aren't reweighted, so
    `calibrated` changes nothing. While there are no members, the class shares are the answer.
    """

    hard_votes = False  # whether a member gives its whole vote to its most probable class

    members: list[Any]  # an ensemble that keeps them otherwise overrides `n_members`

    _saved_as: ClassVar[dict[str, str]] = ChunkLearner._saved_as | {
        "_rng": "rng",
        "_buffer": "buffer",
        "_n_buffered": "n_buffered",
        "_counts": "counts",
        "_codes_by_rank": "codes_by_rank",
        "_width": "width",
        "_n_classes": "n_classes",
    }
    _working = (*ChunkLearner._working, "_last_poll")
    _last_poll: Poll | None = None

    def __init__(
        self, model: Any = None, chunk_size: int = CHUNK_SIZE, seed: int | None = None
    ) -> None:
        super().__init__(chunk_size, seed)
        check_model(model)
        self.model = model
        self.n_trained = 0
        self._rng = np.random.default_rng(seed)
        self._buffer: list[tuple[Rows, np.ndarray]] = []
        self._n_buffered = 0
        self._counts = np.zeros(0, np.int64)  # rows learned, by class
        # Members know classes in the order of their learning. A label's own code won't do, since a
        # table gives codes to labels that have yet to arrive.
        self._codes_by_rank: list[int] = []
        self._width = self._n_classes = 0  # as of the last chunk

    def _attach(self) -> None:
        super()._attach()
        vars(self).setdefault("_codes_by_rank", [*range(len(self._counts))])
        if isinstance(held := self._held, tuple):  # as formats 1 and 2 saved them
            self._held = None
            self._test_then_train(Batch(*held, NO_WEIGHTS), held[0].size, False)

    @abc.abstractmethod
    def learn_chunk(self, X: np.ndarray, y: np.ndarray) -> None:
        """Change the ensemble, given a chunk's rows and their class codes."""

    @abc.abstractmethod
    def voters(self) -> Voters:
        """The members that vote, each with its weight. Not called while there are none."""

    @property
    def rng(self) -> np.random.Generator:
        """The source of all chance, which `seed` makes repeatable."""
        return self._rng

    @property
    def n_members(self) -> int:
        """The number of trained models that are stored."""
        return len(self.members)

    @property
    def n_learned(self) -> int:
        return int(self._counts.sum())

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn one row. A weight other than 1 is refused."""
        with self._lock:
            code = self._encode_one(x, y, w)
            row = self._schema.last_row()
            self._release()
            self._take(row, np.array([code]))

    def predict_proba_one(
        self, x: Mapping[Any, Any], calibrated: bool = False, **kwargs: Any
    ) -> dict[Any, float]:
        """Map each label to its probability; nothing before the first label was learned."""
        with self._lock:
            self._schema.read(x)
            if not self.n_learned:
                return {}
            proba = self._predict(self._schema.last_row(), calibrated)[0][0].tolist()
            return {label: proba[self._labels.codes[label]] for label in self._labels.classes}

    def flush(self) -> None:
        """Learn any labels held back, and train on the open chunk before it is full."""
        with self._lock:
            self._release()
            self._close_chunk()

    def train_member(self, X: np.ndarray, y: np.ndarray) -> Member:
        """Fit a fresh, seeded copy of `model`, and count it in `n_trained`."""
        member = fit_member(self.model, X, y, self._schema, self._rng)
        self.n_trained += 1
        return member

    def poll(self, X: np.ndarray) -> Poll:
        """Ask members about these rows."""
        # A chunk is usually predicted just before it is learned, so its poll is kept till then.
        if len(X) != self.chunk_size or len(X) * self._n_classes > _POLL_LIMIT:
            return Poll(X, self._n_classes)
        poll = self._last_poll
        if poll is None or not poll.is_about(X, self._n_classes):
            poll = self._last_poll = Poll(X, self._n_classes, remember=True)
        return poll

    def _new_learner(self, queue: Queue) -> _Relayed:
        return _Relayed(self, queue.n_seen)

    def _predict(self, rows: Rows, calibrated: bool) -> Answers:
        by_code, codes = np.zeros((rows.size, len(self._labels))), np.array(self._codes_by_rank)
        if not self.n_learned:
            return by_code, np.full(rows.size, NO_CLASS)
        proba, block = np.zeros((rows.size, len(codes))), dense_block(self._width)
        if not self.n_members:
            proba[:] = self._counts / self._counts.sum()
        for start in range(0, rows.size * bool(self.n_members), block):
            poll = self.poll(rows.cut(start, min(start + block, rows.size)).dense(self._width))
            votes = poll.vote(self.voters(), self.hard_votes)
            proba[start : start + block, : votes.shape[1]] = votes
        chosen = codes[_settle_ties(proba)]
        by_code[:, codes] = proba
        return by_code, chosen

    def _run(self, batch: Batch, calibrated: bool | None) -> Answers:
        learner = _Relayed(self, 0)
        learner.answers = calibrated is not None
        answers = learn_rows(learner, batch, calibrated)
        learner.tend()
        return answers

    def _take(self, rows: Rows, codes: np.ndarray) -> None:
        ranks = {code: rank for rank, code in enumerate(self._codes_by_rank)}
        codes = np.array([ranks.setdefault(code, len(ranks)) for code in codes.tolist()])
        counts = np.bincount(codes, minlength=len(self._counts))
        counts[: len(self._counts)] += self._counts
        self._counts, self._codes_by_rank = counts, [*ranks]
        self._buffer.append((rows, codes))
        self._n_buffered += rows.size
        if self._n_buffered >= self.chunk_size:
            self._close_chunk()

    def _close_chunk(self) -> None:
        if not self._buffer:
            return
        parts, codes = zip(*self._buffer, strict=True)
        rows = Rows.join(parts)
        self._width, self._n_classes = max(self._width, rows.width), len(self._counts)
        self.learn_chunk(rows.dense(self._width), np.concatenate(codes))
        self._buffer, self._n_buffered, self._last_poll = [], 0, None


class _Relayed(Relayed):
    """Members change only when a chunk has filled, so the rows until then are answered at once."""

    answers = True  # whether anybody reads them

    def __init__(self, model: ChunkEnsemble, n_seen: int) -> None:
        self.model, self.schema, self.labels = model, model._schema, model._labels
        self.title = type(model).__name__
        self.connect(n_seen)

    def n_heard(self, n_held: int) -> int:
        return self.model.n_learned + n_held

    def teach(self, lessons: np.ndarray) -> None:
        self.model._take(self.lesson_rows(len(lessons)), lessons["code"].copy())

    def ask(self, rows: Rows | None = None, row: int = 0, waiting: Any = None) -> None:
        self.catch_up()
        model, is_steady = self.model, rows is not None
        if rows is None:
            rows = self.schema.last_row()
        is_steady &= model.n_members > 0 or not self.answers  # class shares change with each label
        n_rows = min(model.chunk_size, MAX_AHEAD) if is_steady else 8
        rows = rows.cut(row, min(row + n_rows, rows.size))
        blank = np.zeros((rows.size, 0)), np.full(rows.size, NO_CLASS)
        proba, chosen = model._predict(rows, True) if self.answers else blank
        n_lessons = min(max(model.chunk_size - model._n_buffered, 1), n_rows) if is_steady else 1
        self.make_room(n_lessons, 2 * n_lessons * (len(rows.values) // rows.size + 1))
        answers = {"proba": proba, "chosen": chosen, "n_answers": rows.size}
        self.relay.update(**answers, first=self.n_seen, max_lessons=n_lessons)


def _settle_ties(proba: np.ndarray) -> np.ndarray:
    """Choose codes, and let each lead by a hair so that an argmax in any order agrees."""
    if not proba.size:
        return np.zeros(len(proba), np.int64)
    rows, chosen = np.arange(len(proba)), proba.argmax(axis=1)
    proba[rows, chosen] = np.nextafter(proba[rows, chosen], 1)
    return chosen
