"""Give a file's rows to what a checkpoint holds: a model learns them, a service replays them."""

from typing import Any

from rbsrisea._schema.batches import names
from rbsrisea.cli.saved import Features
from rbsrisea.cli.summary import listed
from rbsrisea.evaluate.feed import labelled_rows
from rbsrisea.serving import Service


class Teacher:
    """`clock` has the settings of a `Service`, and `label_time`. With any, `saved` is a service."""

    def __init__(self, saved: Any, model: Any, clock: dict[str, Any]) -> None:
        settings = dict(clock)
        self.label_time = settings.pop("label_time", None)
        self.time = settings.get("time", model._schema.clock)
        if self.label_time and self.time is None:
            raise ValueError("--label-time needs --time, the name of the clock's column")
        if isinstance(saved, Service):
            saved._configure(saved._settings._replace(**settings))
        elif settings or self.time is not None:
            saved = Service(saved, **settings)
        self.saved, self.model = saved, model
        self.serves = isinstance(saved, Service)
        self.has_default = self.serves and saved._settings.default_label is not None
        if "default_after" in settings and saved._loop.wall_clock:
            raise ValueError("a duration in --default-after needs --time")
        self._replays = self.time is not None or (self.has_default and not saved._loop.wall_clock)

    @property
    def n_waiting(self) -> int:
        return self.saved._loop.queue.n_waiting if self.serves else 0

    def check(self, X: Any, features: Features) -> None:
        """A forgotten --label-time would make that column a feature, which gives the label away."""
        forgotten = (
            self._replays and self.label_time is None and self.saved._loop.queue.schedule.size
        )
        if forgotten and (new := [name for name in names(X) if name not in features.names]):
            raise ValueError(
                f"the checkpoint was learned with --label-time, and {listed(new)} would now "
                "become a feature: give --label-time again, or --drop"
            )

    def teach(self, X: Any, y: Any) -> None:
        if self._replays:
            self.saved.replay(X, y, label_time=self.label_time)
        else:  # the command judges the whole file's order, and the model could judge one batch's
            self.model.learn_many(*labelled_rows(X, y), allow_sorted=True)
