"""One model that many threads can share."""

import contextlib
import copy
import logging
import os
import pkgutil
import secrets
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path
from time import sleep
from typing import Any, Self

import numpy as np

from rbsrisea import checkpoint
from rbsrisea._base.events import Event
from rbsrisea._base.learner import ChunkLearner
from rbsrisea._base.params import require
from rbsrisea._loop import replay
from rbsrisea._loop.copying import Copy
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.receipt import Receipt
from rbsrisea._loop.river import RiverModel
from rbsrisea._loop.steps import check_weight
from rbsrisea._loop.store import Store
from rbsrisea._loop.table import Table
from rbsrisea._loop.times import read_times
from rbsrisea._schema.labels import read_labels
from rbsrisea.ensemble import RBSRISEA, reasons
from rbsrisea.ensemble.reasons import Explanation
from rbsrisea.serving import forking, scores
from rbsrisea.serving.announcing import Announcements
from rbsrisea.serving.health import describe, positive_class
from rbsrisea.serving.past import read_now, take_columns
from rbsrisea.serving.prediction import Prediction, Reproduced, as_predictions, check_served
from rbsrisea.serving.redeploy import apply_parameters
from rbsrisea.serving.rollback import roll_back
from rbsrisea.serving.saving import Files, Forked, Timer
from rbsrisea.serving.settings import MAX_WAITING, MAX_WAITING_BYTES, Settings, read_span
from rbsrisea.serving.snapshots import KEEP, Retention
from rbsrisea.serving.warming import warm_up

log = logging.getLogger("rbsrisea.checkpoint")
SLICE = 500  # rows that `advance` learns at a time
OPENING = "rbsrisea.serving.opening:Opening"  # by name, as it imports this module
NO_LOG = "{} needs the log of a service from Service.open"
FilePath = str | os.PathLike[str]
_as_tuple = tuple.__new__  # a named tuple's own constructor is a Python function


class Service:
    """Predicts rows, matches late labels to them, and reports drift. Any thread may call it.

    A new service loads or compiles the model's code at once, so that no request has to wait.

    Parameters
    ----------
    model
        One of rbsrisea's stream models, or any River classifier; `RBSRISEA()` by default. From now
        on, use it only through `hold`.
    time
        The clock: the feature that gives each row's time. Every row must then have it. Without
        it, a duration or a budget such as "100/day" uses the machine's time.
    time_unit
        The unit of the numbers in `time`, such as "ms", "h" or "d". A duration or a budget needs
        it, unless the feature holds dates, or counts seconds or their fractions since 1970.
    default_label
        The label of a row that has had none for the time `default_after`.
    default_after
        A duration such as "7d", a timedelta, or a number. A number counts units of the clock, or
        rows if there is no `time`.
    cooldown
        The time after an alert in which further alerts are suppressed, written like
        `default_after`. Such rows get the most probable other class, and spend no budget.
    cooldown_by
        A feature, such as the machine, whose values each have their own cooldown.
    max_waiting, max_waiting_bytes
        The most rows that are stored for a label or a correction, and the most bytes that their
        values may take. Beyond either limit, a random sample of the rows is kept.
    on_drift
        Called with each `Event` that the model announces.
    name
        The name of this service in Python's logging and in Prometheus.

    Examples
    --------
    >>> service = Service(RBSRISEA(seed=1))
    >>> for order in range(500):
    ...     amount = order * 37 % 100
    ...     answer = service.predict({"amount": amount}, id=order)
    ...     matched = service.label(order, "fraud" if amount > 90 else "genuine")
    >>> service.predict({"amount": 97}).label
    'fraud'
    >>> service.health()["n_learned"]
    500
    """

    parent_version: str | None  # the version that was loaded, or rolled back to
    _files: Files
    _timer: Timer | None
    _trusted: bool
    _is_bare = True  # whether it holds the model itself, and isn't a layer around a service

    def __init__(
        self,
        model: Any = None,
        *,
        time: Hashable = None,
        time_unit: Any = None,
        default_label: Any = None,
        default_after: Any = None,
        cooldown: Any = None,
        cooldown_by: Hashable = None,
        max_waiting: int = MAX_WAITING,
        max_waiting_bytes: int = MAX_WAITING_BYTES,
        on_drift: Callable[[Event], object] | None = None,
        name: Any = None,
    ) -> None:
        self._model = RBSRISEA() if model is None else model
        check_served(self._model)
        warm_up(self._model)
        self.name = name
        is_ours = isinstance(self._model, ChunkLearner)
        self._loop = Loop(self._model if is_ours else RiverModel(self._model))
        self._loop.queue.outcomes.limit = scores.KEPT
        self._n_unmatched = self._n_erasures = 0
        self._attach(on_drift, None)
        limits, quiet = (max_waiting, max_waiting_bytes), (cooldown, cooldown_by)
        self._configure(Settings(time, default_label, default_after, *limits, time_unit, *quiet))

    @classmethod
    def open(
        cls,
        path: FilePath,
        model: Any = None,
        *,
        log: str | None = "sqlite",
        save_every: Any = None,
        keep: Any = KEEP,
        on_drift: Callable[[Event], object] | None = None,
        trusted: bool = False,
        **settings: Any,
    ) -> Service:
        """Continue from the checkpoint of a service or a model, or start a new one.

        Each call is written to a log before it returns, so a killed process loses nothing. All
        processes that open the same log serve one model.

        Parameters
        ----------
        path
            The checkpoint. It doesn't have to exist.
        model
            The model to start with if there is no checkpoint. If there is one, the saved model
            takes any new `threshold`, `positive`, `value` or `label_delay` from this one. Any
            other changed parameter is refused, except `seed`, which is ignored.
        log
            "sqlite" is a file beside the checkpoint. A URL such as "redis://host:6379/0" can be
            shared by many machines. With None there is no log, and only one process may open it.
        save_every
            The time between saves, as "1m" or in seconds. With a log, saving is automatic.
        keep
            The snapshots to keep for `rollback`: a duration that they should cover, or a number
            of the latest saves.
        trusted
            Whether the checkpoint may hold pickles, which a classifier of your own needs.
        settings
            `time`, `default_label` and so on, as for `Service`. A setting that you leave out keeps
            its saved value. `log`, `save_every`, `keep` and `on_drift` are not saved.
        """
        seconds = None if save_every is None else read_span("save_every", save_every)[0]
        require("on_drift", on_drift, on_drift is None or callable(on_drift), "a function or None")
        opening = pkgutil.resolve_name(OPENING)(
            Path(path), model, settings, Retention(keep), trusted
        )
        if log is None:
            return opening.without_log(seconds, on_drift)
        return opening.with_log(log, seconds, on_drift)

    # `predict` and `label` cost a few microseconds, so they avoid every needless call.
    def predict(self, x: Mapping[Any, Any], id: Hashable = None, w: float = 1.0) -> Prediction:
        """Predict a row. With an `id` it waits for `label`, and is then learned with weight `w`."""
        if w != 1.0:
            w = self._read_weight(w)
        loop = self._loop
        with self._lock:
            answer = _as_tuple(Prediction, loop.serve(x, id, w))
            self.n_changes += 1
            answer.version = f"{self._run}-{self.n_changes}"
            if id is None:
                self._n_looks += 1
        if loop.eventful:
            self._announce()
        return answer

    def label(self, id: Hashable, y: Any) -> Receipt:
        """Give or correct the label of the row with this `id`. None means that it is unknowable.

        The receipt is false if no row has changed, and its `status` says why.
        """
        loop = self._loop
        with self._lock:
            taken = loop.label(id, y)
            self.n_changes += 1
            if not taken:
                self._n_unmatched += 1
                self._n_looks += taken.status != "unknown"  # which waits for its row
        if loop.eventful:
            self._announce()
        return taken

    def learn(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn a row with its label. If the row was predicted recently, it counts only once."""
        w = 1.0 if w == 1.0 else self._read_weight(w)
        with self._lock:
            self._loop.teach(x, y, w)
            self.n_changes += 1
        if self._loop.eventful:
            self._announce()

    def predict_many(self, X: Any) -> list[Prediction]:
        """Predict an array, a frame or a list of dicts, as `predict` would its rows."""
        with self._changing():
            self._n_looks += 1
            return self._predictions(replay.replay(self._loop, X, None))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn a batch, as `learn` would its rows. Other calls wait until it is done."""
        with self._changing():
            replay.teach(self._loop, X, y, w)

    def replay(
        self, X: Any, y: Any, *, label_time: Any = None, id: Any = None, w: Any = 1.0
    ) -> None:
        """Predict past rows in order, and give each label at its time, as in live service.

        Each argument after `X` is a sequence with a value for each row, or the name of a column of
        `X`. A named column is not used as a feature. A row gets no label if its label or its
        `label_time` is missing. Without `label_time`, each label arrives at once. Rows that have
        an `id` can be labelled or corrected afterwards.
        """
        X, (y, times, ids, w) = take_columns(X, y=y, label_time=label_time, id=id, w=w)
        y, ids = read_labels(y), None if ids is None else read_labels(ids)
        with self._changing():
            loop = self._loop
            if not loop.has_clock and (times is not None or loop.wall_clock):
                raise ValueError("past events need their own clock: give the service time=")
            replay.find_unit(loop, X)
            times = -np.inf if times is None else read_times("label_time", times, loop.unit)
            replay.replay(loop, X, y, label_times=times, ids=ids, w=w)

    def advance(self, time: Any = None) -> None:
        """Let time pass without a row, so that overdue rows get the default label.

        `time` is a value of the clock. Leave it out if the service uses the machine's time.
        """
        with self._lock:
            now = read_now(self._loop, time)
        while True:
            with self._changing():
                if not self._loop.advance(now, SLICE):
                    return
            sleep(0)  # so that a request can have the lock

    def explain(self, x: Mapping[Any, Any], label: Any = None, id: Any = None) -> Explanation:
        """Split a row's log-odds among its features. This doesn't count as a row of the stream.

        If the row was predicted recently, or is stored under `id`, this explains the answer that
        it got. For any other row, it explains the answer that the model would give now.
        """
        if not isinstance(self._model, RBSRISEA):
            raise ValueError(f"{type(self._model).__name__} gives no reasons; only RBSRISEA does")
        with self._lock:
            was_served = self._loop.fetch(x, id)
            if id is not None and not was_served:
                raise ValueError(f"no row with these features is stored under the id {id!r:.60}")
            explanation = reasons.explain(self._model._ensemble, x, label, was_served)
        self._announce()
        return explanation

    def forget(self, feature: Hashable, value: Any) -> int:
        """Erase one entity's rows, with their ids, and its history. Return the number of rows.

        A service from `open` saves at once, rewrites its snapshots, and empties its log.
        Members that were trained on those rows stay, until they are replaced.
        """
        with self._forgetting:
            with self._lock:
                n_rows = self._loop.forget(feature, value)
                self._set_counts([{}, {}])  # features' names may also identify the entity
                self._n_erasures += 1
                self.n_changes += 1
            if self._files.home:
                self.save()
                self._files.revise(
                    lambda each: self._forget_in(each, feature, value), self._trusted
                )
        self._announce()
        return n_rows

    def _forget_in(self, earlier: Service, feature: Hashable, value: Any) -> bool:
        if is_due := earlier._n_erasures < self._n_erasures:
            if feature in earlier._loop.schema.places:
                earlier._loop.forget(feature, value)
            earlier._n_erasures += 1
        return is_due

    @contextlib.contextmanager
    def hold(self) -> Iterator[Any]:
        """Lock the model for a `with` block, in which you can read it or change its settings."""
        with self._changing():
            try:
                yield self._model
            finally:
                self._configure(self._settings)  # a budget needs a clock

    @property
    def version(self) -> str:
        """The name of the present state: a random code, and the number of calls under that code."""
        return f"{self._run}-{self.n_changes}"

    def health(self) -> dict[str, Any]:
        """Describe the service, in a dict that can be written as JSON.

        A value is None if the model has no such thing.

        | Key | Meaning |
        |---|---|
        | `warnings`, `warning_kinds` | What is wrong, in sentences, and the kind of each |
        | `inputs` | For each feature: its `missing` and `usual_missing` shares, and its `shift` |
        | `unknown_features` | How often each new feature name has appeared |
        | `mistyped_features` | How often each feature has had a value of the wrong kind |
        | `model` | The model's class |
        | `n_seen`, `n_learned` | The rows seen, and those whose labels have arrived |
        | `class_shares` | Each class's share of the recent labels |
        | `concept`, `concept_name` | The concept that was announced last |
        | `n_events`, `last_event` | The number of announcements, and the latest one |
        | `active_pool` | The number of members that vote now |
        | `global_pool`, `n_members` | The numbers of stored concepts, and of their members |
        | `threshold` | The rule that turns probabilities into alerts |
        | `positive` | The class that the scores are for: the one named, or the rarer of two |
        | `answers` | How often each class was predicted |
        | `alert_rate` | The share of predictions that were of the positive class |
        | `n_quiet` | Alerts that the cooldown has suppressed |
        | `scores`, `n_scored` | The metrics of the latest labelled rows, and their number |
        | `labelled_share` | The share of the rows in that period that have a label |
        | `against` | How the model compares with its `base_score` |
        | `label_delay`, `observed_delay` | The model's setting, and the median delay, in rows |
        | `n_waiting` | Rows that wait for a label |
        | `n_unreported` | An estimate of the positive labels that are still to come for them |
        | `n_held` | Labelled rows that wait until the rows before them are learned |
        | `n_defaulted`, `n_corrected` | Default labels given, and labels corrected |
        | `n_withdrawn` | Rows whose outcome will never be known |
        | `n_unmatched` | Labels that changed nothing |
        | `n_early_labels` | Labels that wait for their rows |
        | `n_expired`, `kept_share` | Rows that a full store has dropped, and the share it keeps |
        | `n_stray_times` | Times that the clock has ignored as wrong |
        | `log` | Whether the log is `available`, and its number of workers, `n_replicas` |
        | `memory_bytes`, `waiting_bytes` | The sizes of the model, and of the stored rows |
        """
        with self._lock:
            loop = self._loop
            facts = describe(self._model, loop) | {"n_unmatched": self._n_unmatched, "log": None}
            (rows, proba), n_seen = loop.queue.outcomes.latest(), loop.n_seen
            stakes = loop.queue.outcomes.latest_stakes() if loop.learner.has_stakes else None
            positive = loop.labels.codes.get(positive_class(self._model, loop))
            base = getattr(self._model, "base_score", None), facts["threshold"]
        facts["against"] = None
        if base[0] is not None and stakes is not None and positive is not None:
            facts["against"] = scores.against_base(rows, proba, stakes, n_seen, positive, *base)
        return facts | scores.recent_scores(rows, proba, n_seen, positive, stakes)

    def save(self, path: FilePath | None = None) -> None:
        """Save the model with its rows, by default where it was opened from.

        Other calls wait only while a copy is taken.
        """
        if (path := self._files.home if path is None else path) is None:
            raise ValueError("save needs a path, as this service wasn't opened from one")
        self._files.write(Path(path), self)

    @property
    def snapshots(self) -> list[Path]:
        """The snapshots that `keep` has kept, the oldest first."""
        return self._files.snapshots

    def rollback(
        self, snapshot: FilePath | None = None, *, since: Any = None, until: Any = None
    ) -> None:
        """Undo wrong labels. Alerts that a budget has spent stay spent.

        Parameters
        ----------
        snapshot
            Go back to the model in one of this service's checkpoints. The labels that came since
            are dropped, and the rows that wait now stay.
        since, until
            Or, with a log, drop only the labels that arrived in this period, and keep all rows and
            other labels. Each is a `version`, or a datetime in the machine's time. A datetime
            without a zone is local time.
        """
        if snapshot is None or since is not None or until is not None:
            raise ValueError(NO_LOG.format("a rollback without a snapshot"))
        self._roll_back(checkpoint.load(snapshot, self._trusted), snapshot)

    def reproduce(self, version: str, row: int = 0) -> Reproduced:
        """Return the answer that had this `version`, with its request and its reasons.

        It applies the log again from a snapshot. For a batch, `row` is the row's position in it.
        """
        raise ValueError(NO_LOG.format("reproduce"))

    def _roll_back(self, saved: Any, snapshot: FilePath) -> None:
        earlier = saved if isinstance(saved, Service) else Service(saved)
        with self._changing():
            if earlier._n_erasures < self._n_erasures:
                raise ValueError(f"{snapshot} may hold rows that forget has erased since")
            roll_back(self._model, self._loop, earlier._model, earlier._loop)
            self._configure(self._settings)
            self._run, self.parent_version = secrets.token_hex(4), earlier.parent_version
            log.info("version %s goes back to %s", self.version, self.parent_version)

    def close(self) -> None:
        """Save any changes where it was opened from, and let other processes have the file."""
        if self._timer:
            self._timer.stop()
            self._timer = None
        if self._files.home:
            self._save_changes()
        self._files.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _configure(self, settings: Settings) -> None:
        self._settings = settings.apply(self._loop)

    def _redeploy(self, model: Any) -> None:
        """Take the parameters of a model that a restart has passed."""
        with self._lock:
            self.n_changes += apply_parameters(self._model, model)
            self._configure(self._settings)

    @property
    def _counts(self) -> tuple[dict[Hashable, int], ...]:
        """The counts of unknown and mistyped features. Without a log, a restart clears them."""
        return self._loop.unknown, self._loop.schema.mistyped

    def _set_counts(self, counts: Any) -> None:
        for own, given in zip(self._counts, counts, strict=False):
            own.clear()
            own.update(given)

    def _read_weight(self, w: Any) -> float:
        check_weight(w, self._loop.learner.takes_weights, self._loop.learner.title)
        return float(w)

    def _save_changes(self) -> None:
        if self._loop.wall_clock and self._loop.queue.n_waiting:
            self.advance()
        if not self._files.holds(self.n_changes):
            self.save()

    def _predictions(self, table: Table) -> list[Prediction]:
        answers = as_predictions(self._loop.labels, table.proba, table.chosen)
        version = self.version
        for answer in answers:
            answer.version = version
        return answers

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            self.n_changes += 1
            yield
        self._announce()

    def _announce(self) -> None:
        with self._lock:
            self._loop.eventful = False
            self._announcements.collect(self._model)
        self._announcements.deliver(self.name, self.on_drift)

    def _attach(self, on_drift: Callable[[Event], object] | None, parent: str | None) -> None:
        """Set up what belongs to this process, and is not saved."""
        require("on_drift", on_drift, on_drift is None or callable(on_drift), "a function or None")
        self.on_drift = on_drift
        self.n_changes = 0  # since it was made or loaded
        self._n_looks = 0  # the calls among those that stored no row and learned nothing
        self._run, self.parent_version = secrets.token_hex(4), parent
        self._lock = self._loop.model._lock
        self._loop.watch()
        self._announcements = Announcements(self._model)
        self._files, self._trusted, self._forgetting = Files(), False, threading.Lock()
        self._timer = None
        forking.watch(self)

    @contextlib.contextmanager
    def _forking(self) -> Iterator[None]:
        parent = os.getpid()
        with contextlib.nullcontext() if isinstance(self._lock, Forked) else self._lock:
            yield
        if os.getpid() != parent and (home := self._files.claimed_home):
            self._lock, self._files, self._timer = Forked(home), Files(), None

    def __getstate__(self) -> dict[str, Any]:
        """Requests wait only while the model is copied, and the rows that changed a moment ago."""
        rows = Copy(self._loop.queue.store, self._lock)
        with self._lock:
            store, placeholder = rows.finish(), {id(self._loop.queue.store): Store()}
            self._copied = self.version if self.n_changes else self.parent_version or self.version
            state: dict[str, Any] = copy.deepcopy(
                {"model": self._model, "loop": self._loop}, placeholder
            ) | {
                "name": self.name,
                "settings": self._settings._asdict(),
                "version": self._copied,
                "n_unmatched": self._n_unmatched,
                "n_erasures": self._n_erasures,
                "counts": [*map(dict, self._counts)],
            }
        state["loop"].queue.store = store
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._model, self._loop, self.name = state["model"], state["loop"], state["name"]
        self._n_unmatched, self._n_erasures = state["n_unmatched"], state["n_erasures"]
        self._settings, self._saved_counts = Settings(**state["settings"]), state.get("counts", ())
        self._attach(None, state["version"])
