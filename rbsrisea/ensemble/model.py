"""RBSRISEA's public face."""

import copy
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from rbsrisea._base.events import Event
from rbsrisea._base.learner import ChunkLearner
from rbsrisea._base.params import is_number, require, require_int
from rbsrisea._estimators import check_model, check_sampler
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.prompt import Answers, Batch, learn_row, learn_rows, predict_row, predict_rows
from rbsrisea._loop.queue import Queue
from rbsrisea._loop.steps import LATER, NOW
from rbsrisea._schema import Labels, Rows, Schema
from rbsrisea._schema.labels import read_labels
from rbsrisea._schema.values import is_missing
from rbsrisea.ensemble import erasure, found, reasons
from rbsrisea.ensemble.concepts.concept import Concept, Member
from rbsrisea.ensemble.ensemble import Ensemble, Settings
from rbsrisea.ensemble.output.threshold import budget, check_threshold
from rbsrisea.ensemble.reasons import Explanation

MAX_MEMORY = 100_000
MAX_MODELS = 3_000
FEW_LABELS = 50
MAX_CATEGORIES = 64  # of a feature, that get columns; all its values get a history


class RBSRISEA(ChunkLearner):
    """An ensemble for imbalanced streams that keeps the models of past concepts and reuses them.

    Parameters
    ----------
    model
        A River or scikit-learn classifier to use in place of the built-in members.
    sampler
        An imbalanced-learn sampler to use in place of Random Balance.
    chunk_size
        The number of labelled rows between two trainings.
    n_models
        The most members that vote at once (the paper's K). Three concepts share them. None means
        63, or 15 with a `model`.
    beta
        A stored concept is reused when its error, 1 − F, is below this number. "auto" decides by
        likelihood instead, and needs no tuning.
    max_concepts
        The most concepts that are stored. With None, no concept is ever forgotten.
    memory
        The number of rows that each concept stores. With 0, no row is kept after its chunk, and
        there is no long memory.
    threshold
        How probabilities become a predicted label: "balanced" (every class weighs the same), "f1",
        an alert rate such as "1%", a budget such as "100/day", or a cut on the calibrated
        probability.
    positive
        The class that alerts are for, with any threshold but "balanced". By default, the rarest.
    label_delay
        How many rows pass between a prediction and its label. By default this is measured.
    seed
        The random seed. The same seed gives the same results.
    entities
        The features that are ids, even if they hold numbers. "auto" takes those that are named
        like `customer_id`, and strings that have many values.
    text
        The features that are free text. "auto" takes those that have held two values of four
        words or more.
    classes
        All the labels that can occur. Any other label is then refused.
    value
        The feature that says what is at stake, such as an amount. A rate or a budget then ranks
        rows by probability times value, and scores include the value caught.
    base_score
        The feature that holds another model's probability of the positive class. It is the answer
        from the first row, until labels show how to do better. Unless the labels are False and
        True, or 0 and 1, give `classes` and `positive` too.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).random((6000, 4))
    >>> summer = np.arange(6000) // 1500 % 2 == 0
    >>> y = np.where(summer, X[:, 0], X[:, 1]) > 0.9
    >>> model = RBSRISEA(seed=1)
    >>> proba, labels = model.test_then_train(X, y)
    >>> [(event.kind, event.concept) for event in model.events]
    [('new', 0), ('new', 1), ('recurring', 0), ('recurring', 1)]
    >>> model.predict_one({0: 0.5, 1: 0.97, 2: 0.5, 3: 0.5})
    True
    """

    _saved_as: ClassVar[dict[str, str]] = ChunkLearner._saved_as | {
        "_ensemble": "ensemble",
        "_last_batch": "last_batch",
    }
    _takes_weights = True
    _last_batch = (0, 0)  # the rows learned before and after it

    def __init__(
        self,
        model: Any = None,
        sampler: Any = None,
        chunk_size: int = 100,
        n_models: int | None = None,
        beta: float | str = "auto",
        max_concepts: int | None = 20,
        memory: int = 1600,
        threshold: float | str = "balanced",
        positive: Any = None,
        label_delay: int | None = None,
        seed: int | None = None,
        entities: str | Iterable[Hashable] = "auto",
        text: str | Iterable[Hashable] = "auto",
        classes: Iterable[Any] | None = None,
        value: Hashable = None,
        base_score: Hashable = None,
    ) -> None:
        super().__init__(chunk_size, seed)
        check_model(model)
        check_sampler(sampler)
        require_int("n_models", n_models, 1, MAX_MODELS, optional=True)
        holds = 0 <= beta <= 1 if is_number(beta) else beta == "auto"  # type: ignore[operator]
        require("beta", beta, holds, '"auto" or a number from 0 to 1')
        require_int("max_concepts", max_concepts, 1, optional=True)
        require_int("memory", memory, 0, MAX_MEMORY)
        self.model = model
        self.sampler = sampler
        self.n_models = n_models
        self.beta = beta
        self.max_concepts = max_concepts
        self.memory = memory
        self.entities = _listed("entities", entities, "auto", '"auto" or a list of features')
        self.text = _listed("text", text, "auto", '"auto" or a list of features')
        classes = _listed("classes", classes, None, "a list of labels, or None")
        if base_score is not None:
            classes, positive = _two_classes(base_score, classes, positive)
        self._labels = Labels(classes)
        # A user's estimators have no history to tell the later categories by.
        limits = () if model is not None else (MAX_CATEGORIES, False)
        self._schema = Schema(self.entities, self.text, *limits)
        counts = int(chunk_size), n_models and int(n_models), beta, max_concepts, int(memory)
        self._ensemble = Ensemble(
            Settings(model, sampler, *counts), self._schema, self._labels, seed
        )
        if base_score is not None:
            self._edit(lambda: self._ensemble.start_from(base_score, positive))
        self.threshold = threshold
        self.positive = positive
        self.label_delay = label_delay
        self.value = value

    def _get_params(self) -> dict[str, Any]:
        declared = self._labels.names if self._labels.closed else None
        delay = None if self._ensemble.state.follows_delay else self.label_delay
        return super()._get_params() | {"classes": declared, "label_delay": delay}

    def __repr__(self) -> str:
        """River would show the labels that were learned, and the delay that was measured."""
        given = self._get_params()
        lines = r"(?m)^  (classes|label_delay)=.*$"
        return re.sub(lines, lambda line: f"  {line[1]}={given[line[1]]}", super().__repr__())

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"threshold", "positive", "label_delay", "value"}

    @property
    def threshold(self) -> float | str:
        return self._ensemble.threshold.rule

    @threshold.setter
    def threshold(self, threshold: float | str) -> None:
        check_threshold(threshold)
        self._edit(lambda: self._ensemble.threshold.change(threshold, self.positive))

    @property
    def positive(self) -> Any:
        return self._ensemble.threshold.named

    @positive.setter
    def positive(self, label: Any) -> None:
        holds = label is None or (label.__hash__ is not None and not is_missing(label))
        require("positive", label, holds, "a label, or None")
        if label is not None and self._labels.closed:
            require("positive", label, label in self._labels.codes, "one of the classes")
        if self.base_score is not None:
            scored = self._labels.names[self._ensemble.state.codes[1]]
            require("positive", label, label == scored, f"{scored!r}, which base_score is for")
        self._edit(lambda: self._ensemble.threshold.change(self.threshold, label))

    @property
    def value(self) -> Hashable:
        return self._ensemble.threshold.value

    @value.setter
    def value(self, name: Hashable) -> None:
        require("value", name, isinstance(name, Hashable), "the name of a feature, or None")
        self._edit(lambda: self._ensemble.weigh_by(name))

    @property
    def base_score(self) -> Hashable:
        return self._schema.base_score

    @property
    def label_delay(self) -> int | None:
        state = self._ensemble.state
        return state.tracker.delay or (None if state.follows_delay else 0)

    @label_delay.setter
    def label_delay(self, rows: int | None) -> None:
        require_int("label_delay", rows, 0, 10**12, optional=True)
        self._edit(lambda: self._ensemble.expect(rows))

    @property
    def positive_class(self) -> Any:
        """The class that `threshold` concerns: `positive`, or else the one found to be rarest."""
        with self._lock:
            code = self._ensemble.threshold.code
            return self._labels.names[code] if code >= 0 else self.positive

    @property
    def feature_kinds(self) -> dict[Any, str]:
        """What each feature is taken for, and each trend, pair or difference that was found."""
        with self._lock:
            given, derived = self._schema.kinds(), self._ensemble.state.history.derived
            return given | found.kinds(self._schema, derived) | given  # a user's name stays theirs

    @property
    def class_shares(self) -> dict[Any, float]:
        """Each class's share of the last 25,000 rows or so."""
        with self._lock:
            state = self._ensemble.state
            counts = state.tracker.shares.counts * state.tracker.shares.class_weights
            counts /= max(counts.sum(), 1e-9)
            shares = dict(zip(state.codes.tolist(), counts.tolist(), strict=True))
            return {label: shares.get(self._labels.codes[label], 0.0) for label in self.classes}

    @property
    def active_pool(self) -> list[Member]:
        """E: the concepts' members that vote now."""
        with self._lock:
            return [member for concept in self._ensemble.pool.voters for member in concept.members]

    @property
    def global_pool(self) -> list[Concept]:
        """G: the stored concepts that have been announced."""
        with self._lock:
            return [concept for concept in self._ensemble.pool.concepts if concept.id is not None]

    @property
    def concept(self) -> int | None:
        """The id of the concept that was last announced."""
        announced = self._ensemble.announcer.announced
        return announced.id if announced else None

    @property
    def events(self) -> list[Event]:
        """The latest 1,000 announcements of new and recurring concepts."""
        with self._lock:
            return list(self._ensemble.announcer.events)

    @property
    def n_events(self) -> int:
        return self._ensemble.announcer.n_events

    @property
    def drift_detected(self) -> bool:
        """Whether the last row or batch that was learned announced a change of concept."""
        with self._lock:
            before, after = self._last_batch
            before = before if after == self.n_learned else self.n_learned - 1
            return self.n_events > 1 and self._ensemble.announcer.events[-1].row > before

    @property
    def n_learned(self) -> int:
        return self._ensemble.state.n_labels

    @property
    def n_trained(self) -> int:
        """The members that were ever trained for a concept."""
        return self._ensemble.n_trained

    @property
    def n_members(self) -> int:
        """The members that the concepts store."""
        with self._lock:
            return sum(concept.n_members for concept in self._ensemble.pool.concepts)

    def predict_proba_one(
        self, x: Mapping[Any, Any], calibrated: bool = False, **kwargs: Any
    ) -> dict[Any, float]:
        """Map each label to its probability: reweighted by `threshold`, or else `calibrated`."""
        with self._lock:
            return predict_row(self._ensemble, x, calibrated)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn one row. Only the ratios of the weights matter."""
        with self._lock:
            try:
                code = self._labels.codes[y]
            except KeyError, TypeError:
                code = None
            usual = code is not None and type(x) is dict and w == 1 and self._held is None
            if not (usual and learn_row(self._ensemble, x, code, 1.0)):  # type: ignore[arg-type]
                self._require_clock()
                code = self._encode_one(x, y, w)
                self._release()
                learn_row(self._ensemble, None, code, float(w))

    def flush(self) -> None:
        """Learn any labels held back, and train on the open chunk before it is full."""
        with self._lock:
            self._release()
            self._edit(self._ensemble.close_chunk)

    def explain_one(self, x: Mapping[Any, Any], label: Any = None) -> Explanation:
        """Split a row's calibrated log-odds among its features.

        They are the log-odds of `label`. By default that is the positive class of two, or the
        predicted class of more.
        """
        with self._lock:
            return reasons.explain(self._ensemble, x, label)

    def debug_one(self, x: Mapping[Any, Any]) -> str:
        """`explain_one` as a table."""
        with self._lock:
            ready = self._ensemble.state.tracker.n_classes > 1
            return str(self.explain_one(x)) if ready else "Two classes have yet to be learned."

    def importances(self, concept: int | None = None) -> dict[Any, float]:
        """Each feature's share of what the model goes by in a concept, by default the present."""
        with self._lock:
            found = self._find(self.concept if concept is None else concept)
            return self._edit(lambda: reasons.importances(self._ensemble, found))

    def name_concept(self, concept: int, name: str | None) -> None:
        """Give a stored concept a name, such as "black friday"."""
        require("name", name, name is None or isinstance(name, str), "a string, or None")
        self._find(concept).name = name

    def pin_concept(self, concept: int, pinned: bool = True) -> None:
        """Keep a concept from being merged or forgotten when the pool is full."""
        self._find(concept).pinned = bool(pinned)

    def delete_concept(self, concept: int) -> None:
        """Drop a stored concept, with its members and its rows."""
        self._edit(lambda: self._ensemble.delete(self._find(concept)))

    def forget(self, feature: Hashable, value: Any) -> int:
        """Erase the stored rows and the history of one entity, and return how many rows went.

        Members that were trained on those rows stay, until they are replaced.
        """
        with self._lock:
            return self._forget([], feature, value)

    def _find(self, concept: Any) -> Concept:
        known = {each.id: each for each in self.global_pool}
        require("concept", concept, concept in known, f"one of the stored concepts {list(known)}")
        return known[concept]

    def _edit(self, change: Any) -> Any:
        with self._lock:
            return self._ensemble.edit(change)

    def _require_clock(self) -> None:
        if self._schema.clock is None and budget(self.threshold).alerts:
            raise ValueError(
                f"threshold={self.threshold!r} needs a clock: use a Service, or give time="
            )

    def _new_learner(self, queue: Queue) -> Ensemble:
        return self._ensemble

    def _forget(self, loops: list[Loop], feature: Hashable, value: Any) -> int:
        held = [Loop(self, self._held)] if self._held else []
        return erasure.forget(self._ensemble, loops + held, feature, value)

    def _predict(self, rows: Rows, calibrated: bool) -> Answers:
        """Answer without the latest labels' evidence, unless there is little else yet."""
        moment = LATER if self.n_learned >= FEW_LABELS else NOW
        return predict_rows(self._ensemble, rows, calibrated, moment)

    def _run(self, batch: Batch, calibrated: bool | None) -> Answers:
        return learn_rows(self._ensemble, batch, calibrated)

    def _test_then_train(self, batch: Batch, delay: int, calibrated: bool | None) -> Answers:
        if self._ensemble.state.alerts.budget or delay:
            self._require_clock()
        before = self.n_learned
        answers = super()._test_then_train(batch, delay, calibrated)
        self._last_batch = before, self.n_learned
        return answers

    def _test_then_train_one(
        self, x: dict[Any, Any], y: Any, calibrated: bool
    ) -> tuple[np.ndarray, np.ndarray] | None:
        ensemble, labels = self._ensemble, self._labels
        state = ensemble.state
        try:
            (code,) = map(labels.codes.__getitem__, read_labels(y))
        except KeyError, TypeError, ValueError:
            return None
        if self._held or state.alerts.budget or not self._schema.knows(x):
            return None
        proba = predict_row(ensemble, x, calibrated)
        before, chosen = state.n_labels, state.example.chosen
        if not proba or chosen < 0:
            return None
        learn_row(ensemble, None, code, 1.0)
        self._last_batch = before, before + 1
        return np.array([[*proba.values()]]), labels.decode(np.array([chosen]))

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        if not include_attributes:
            return super().clone(new_params)
        twin, changes = copy.deepcopy(self), dict(new_params or {})  # River's way would part them
        if "seed" in changes:
            require_int("seed", changes["seed"], 0, optional=True)
            twin.seed = changes.pop("seed")
            twin._ensemble.reseed(twin.seed)
        twin.mutate(changes)
        return twin

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # two models can't share the kernels' state


def _two_classes(base_score: Any, classes: Any, positive: Any) -> tuple[list[Any], Any]:
    """A base score answers before any label has come, so the classes can't wait to be learned."""
    require("base_score", base_score, isinstance(base_score, Hashable), "the name of a feature")
    if classes is None:
        classes = [0, 1] if type(positive) is int else [False, True]
    positive = max(classes) if positive is None and set(classes) == {0, 1} else positive
    if len(set(classes)) != 2 or positive not in classes:
        raise ValueError(
            "base_score is the probability of one of two classes, so name them: such as "
            'classes=["genuine", "fraud"] and positive="fraud"'
        )
    return classes, positive


def _listed(name: str, value: Any, otherwise: Any, expected: str) -> Any:
    if type(value) is type(otherwise) and value == otherwise:
        return value
    require(name, value, isinstance(value, Iterable) and not isinstance(value, str), expected)
    return value if type(value) in (list, tuple) else list(value)
