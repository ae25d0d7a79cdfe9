"""The records of the global pool."""

from typing import Any, NamedTuple

from rbsrisea.ensemble._state import ConceptState


class Member(NamedTuple):
    """A member that votes. `concept` is None while its concept is on trial."""

    concept: int | None
    kind: str  # "tree", "linear", or the name of a user's own model


class Concept:
    """A situation that the stream has been in: its members, remembered rows and calibration.

    `id` is None while it is on trial, `n_rows` counts the rows that it has learned, and
    `last_row` is how many the model had learned when it last got some.
    """

    def __init__(self, state: ConceptState) -> None:
        self.id: int | None = None
        self.n_rows = 0
        self.last_row = 0
        self.kinds: list[str] = []  # of its members
        self.state = state
        self.credit = 0.0  # the share of its members that is due to be replaced
        self.own_members: list[Any] = []

    @property
    def members(self) -> list[Member]:
        return [Member(self.id, kind) for kind in self.kinds]

    @property
    def n_members(self) -> int:
        return len(self.kinds)

    @property
    def n_remembered(self) -> int:
        return self.state.memory.size

    def __repr__(self) -> str:
        return f"Concept(id={self.id}, n_members={self.n_members}, n_rows={self.n_rows})"
