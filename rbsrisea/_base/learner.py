"""What all the stream models share: River's interface, by rows and by batches."""

import abc
import copy
import copyreg
import threading
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from river.base import Classifier

from rbsrisea._base.params import require_int
from rbsrisea._base.saved import Saved
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.prompt import Answers, Batch
from rbsrisea._loop.queue import Queue
from rbsrisea._loop.replay import replay_batch
from rbsrisea._loop.steps import Learner, check_weight, read_weights
from rbsrisea._schema import Labels, Rows, Schema
from rbsrisea._schema.labels import read_labels, refuse_sorted
from rbsrisea._schema.names import check_batch
from rbsrisea._schema.tables import frame_like, lone_row, n_rows, read_table, series_like

MAX_CHUNK_SIZE = 100_000


class ChunkLearner(Saved, Classifier):
    """A classifier that trains whenever a chunk of rows has filled. Threads may share it."""

    _saved_as: ClassVar[dict[str, str]] = {
        "_schema": "schema",
        "_labels": "labels",
        "_held": "held",
    }
    _working: ClassVar[tuple[str, ...]] = ("_lock", "_given")
    _takes_weights = False
    _given: tuple[str, ...] = ()
    _held: Queue | None = None  # the rows whose labels `test_then_train` holds back

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Note the parameters that are named, so that a default can be told from a choice."""
        model = super().__new__(cls)
        model._given = tuple(kwargs)
        return model

    def __init__(self, chunk_size: int, seed: int | None) -> None:
        require_int("chunk_size", chunk_size, 4, MAX_CHUNK_SIZE)
        require_int("seed", seed, 0, optional=True)
        self.chunk_size = chunk_size
        self.seed = seed
        self._schema = Schema()
        self._labels = Labels()
        self._lock = threading.RLock()  # even predictions share working space

    def _attach(self) -> None:
        self._lock, self._given = threading.RLock(), ()

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """River would copy the attributes one by one, and so break the references among them."""
        twin = super().clone(new_params)
        if include_attributes:
            fresh = {*self._get_params(), *["_rng"] * ("seed" in (new_params or {}))}
            learned = vars(copy.deepcopy(self))
            vars(twin).update({name: learned[name] for name in learned if name not in fresh})
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        with self._lock:
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """Hand pickle a copy, since other threads may learn while it writes."""
        return copyreg.__newobj__, (type(self),), copy.deepcopy(self).__getstate__()  # type: ignore[attr-defined]

    @abc.abstractmethod
    def _predict(self, rows: Rows, calibrated: bool) -> tuple[np.ndarray, np.ndarray]:
        """Give probabilities, with a column per class code, and the chosen codes."""

    @abc.abstractmethod
    def _run(self, batch: Batch, calibrated: bool | None) -> Answers:
        """Learn rows whose labels are prompt. Answer each first, unless `calibrated` is None."""

    def _test_then_train(self, batch: Batch, delay: int, calibrated: bool | None) -> Answers:
        """Answer as `_predict` does, with the code −1 for rows that came before any label."""
        if not delay:
            self._release()
            return self._run(batch, calibrated)
        loop = Loop(self, self._held)
        self._held, entries = loop.queue, loop.queue.schedule.entries
        entries["due"] = entries["serial"] + delay + 1
        table = replay_batch(loop, batch, delay, bool(calibrated))
        return table.proba, table.chosen

    def _release(self) -> None:
        if self._held:
            Loop(self, self._held).finish()
            self._held = None

    def _test_then_train_one(
        self, x: dict[Any, Any], y: Any, calibrated: bool
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """A fast path for a batch of one row. None means that it doesn't apply, and did nothing."""
        return None

    @abc.abstractmethod
    def _new_learner(self, queue: Queue) -> Learner:
        """The model's steps, for the loop that has this queue."""

    @abc.abstractmethod
    def flush(self) -> None:
        """Learn any labels that are held back, and train now, without waiting for a full chunk."""

    @property
    @abc.abstractmethod
    def n_learned(self) -> int:
        """The number of rows learned."""

    @property
    def classes(self) -> list[Any]:
        """The labels seen, sorted."""
        return list(self._labels.classes)

    @property
    def feature_kinds(self) -> dict[Any, str]:
        """How each feature is read: number, category, entity, text, time or clock."""
        with self._lock:
            return self._schema.kinds()

    @property
    def mistyped(self) -> dict[Any, int]:
        """For each feature, how many values were not of its kind, since the model was loaded."""
        with self._lock:
            return dict(self._schema.mistyped)

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_many(self, X: Any, y: Any, w: Any = 1.0, *, allow_sorted: bool = False) -> None:
        """Learn a batch, exactly as `learn_one` would learn its rows.

        A first batch that is sorted by label is refused, unless you `allow_sorted`.
        """
        with self._lock:
            batch = self._encode(X, y, w, may_be_sorted=allow_sorted or self.n_learned > 0)
            self._test_then_train(batch, 0, None)

    def predict_proba_many(self, X: Any, calibrated: bool = False) -> Any:
        """Give a column of probabilities per entry of `classes`, in the kind of table given."""
        with self._lock:
            proba, chosen = self._predict(self._encode_features(X), calibrated)
            proba[chosen < 0] = 1 / max(len(self._labels), 1)
            return frame_like(X, proba[:, self._labels.order], self._labels.classes)

    def predict_many(self, X: Any) -> Any:
        """Give each row's most probable label; None before the first label was learned."""
        with self._lock:
            chosen = self._predict(self._encode_features(X), False)[1]
            answered = not (chosen < 0).any()
            return series_like(
                X, self._labels.decode(chosen) if answered else np.full(len(chosen), None)
            )

    def test_then_train(
        self, X: Any, y: Any, delay: int = 0, calibrated: bool = False, w: Any = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predict each row, then learn the row that came `delay` rows before it.

        Returns the probabilities, with a column per entry of `classes`, and the predicted labels,
        which `calibrated` doesn't change. Rows predicted before any label was learned get equal
        probabilities and the first class. Labels still held back at the end stay in the model: the
        next call goes on from there, and `flush` or any `learn_` method releases them.
        """
        if type(delay) is not int or delay < 0:
            require_int("delay", delay, 0)
        with self._lock:
            labels = self._labels
            usual = not delay and type(w) is float and w == 1
            if (
                usual
                and (x := lone_row(X))
                and (found := self._test_then_train_one(x, y, calibrated))
            ):
                return found
            proba, chosen = self._test_then_train(
                self._encode(X, y, w), int(delay), bool(calibrated)
            )
            if len(chosen) and chosen[0] < 0:
                proba[chosen < 0], chosen[chosen < 0] = 1 / len(labels), labels.order[0]
            return proba.take(labels.order, axis=1), labels.decode(chosen)

    def _encode_features(self, X: Any) -> Rows:
        table = read_table(X)
        check_batch(self._schema, table, learning=False)
        return self._schema.encode(table)

    def _encode(self, X: Any, y: Any, w: Any = 1.0, may_be_sorted: bool = True) -> Batch:
        """Check a whole labelled batch before any of it is taken in."""
        table, labels = read_table(X), read_labels(y)
        if n_rows(table) != len(labels):
            raise ValueError(f"X has {n_rows(table):,} rows, but y has {len(labels):,} labels")
        new = self._labels.find_new(labels)
        weights = read_weights(w, len(labels), self._takes_weights, type(self).__name__)
        if not may_be_sorted:
            refuse_sorted(labels)
        check_batch(self._schema, table, learning=True)
        rows = self._schema.encode(table, learn=True)
        self._labels.add(new)
        return Batch(rows, self._labels.encode(labels), weights)

    def _encode_one(self, x: Mapping[Any, Any], y: Any, w: Any) -> int:
        """Check a labelled row, leave its cells in the schema's reader, and give its code."""
        check_weight(w, self._takes_weights, type(self).__name__)
        new = self._labels.find_new([y])
        self._schema.read(x, learn=True)
        self._labels.add(new)
        return self._labels.codes[y]
