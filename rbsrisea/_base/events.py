"""What a model announces."""

from typing import Any, NamedTuple

MAX_EVENTS = 1_000  # the event log keeps the latest ones


class _Announcement(NamedTuple):
    row: int
    kind: str
    concept: int


class Event(_Announcement):
    """A concept was found (`"new"`) or came back (`"recurring"`), after `row` labels were learned.

    It unpacks as `(row, kind, concept)`. `RBSRISEA` also fills in the attributes below.

    Attributes
    ----------
    time
        The clock at the announcement, in seconds since 1970 if it shows dates. None without one.
    basis
        The evidence for the announcement: `"labels"` or `"inputs"`.
    features
        The few features whose effect on the label changed most, the most changed first.
    position
        How many rows the model had seen, with or without their labels.
    name
        In the result of `prequential`, the name that the concept has been given, if any.
    """

    time: float | None = None
    basis: str = "labels"
    features: tuple[Any, ...] = ()
    position: int | None = None
    name: str | None = None

    def described(self, **details: Any) -> Event:
        """A copy with these attributes."""
        event = Event(*self)
        vars(event).update(vars(self), **details)
        return event

    def to_dict(self) -> dict[str, Any]:
        details = {name: getattr(self, name) for name in ("time", "basis", "position")}
        return self._asdict() | details | {"features": list(self.features)}
