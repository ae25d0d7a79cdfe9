"""What a family of members does in Python. Its state is a struct, and its scoring a kernel."""

from typing import ClassVar

import numpy as np

from rbsrisea._schema import Rows
lazy from rbsrisea.ensemble._state import State
lazy from rbsrisea.ensemble.concepts.concept import Concept

# A score is explained by sources: a cell's column, or a signal of the history counted from here.
FIRST_SIGNAL = 2**16


class Family:
    """Members of one kind. They belong to each concept, or to the whole stream.

    A family holds settings only. It is made again from the model's parameters after loading.
    """

    input: ClassVar[str]  # of a concept's blend, or of the output's

    def enable(self, state: State) -> None:
        """Switch on its kernels."""

    def train(self, state: State, concept: Concept, at_once: bool) -> int:
        """Act at a chunk's end, for the running concept. Return the members that were trained.

        `at_once` asks for some members even if none is due.
        """
        return 0

    def prepare(self, state: State, concept: Concept, rows: Rows) -> None:
        """Do in Python what its kernel will need to score these rows."""

    def explain(self, state: State, concept: Concept | None) -> tuple[np.ndarray, np.ndarray]:
        """Split its score of the example in hand, leaving out what no feature accounts for.

        Returns sources, as numbered above, and a line of class logits for each.
        """
        return np.zeros(0, int), np.zeros((0, state.example.n_classes))
