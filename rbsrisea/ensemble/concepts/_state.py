"""All that kernels know of the concepts, and of the tracker that weighs them."""

import numpy as np

from rbsrisea._native.struct import Struct, array, link, links, record, scalar, scratch
from rbsrisea._schema.rows import Rows
from rbsrisea.ensemble._scaler import Scaler
from rbsrisea.ensemble.concepts._memory import Memory
from rbsrisea.ensemble.members._forest import Forest
from rbsrisea.ensemble.output._blend import Blend
from rbsrisea.ensemble.output._shares import Shares

BLIND, RECENT, FIRST_CONCEPT = range(3)  # places among the candidates
VOTES, LINEAR = range(2)  # the inputs of a concept's blend
MAX_FINGERPRINT = 64  # columns

MOMENTS = record(count="f8", mean="f8", variance="f8", centre="f8", precision="f8", offset="f8")
CHUNK_ROW = record(serial="i8", weight="f4", leader="i4", vote="i4", label="i4")


class Candidate(Struct):
    """One account of the rows that are coming in. A dormant concept has no weight."""

    weight: float = scalar(0.0)
    path: float = scalar(0.0)  # the likelihood of the best path that ends here, against the best
    seen: int = scalar()  # whether it has judged a row of this chunk
    likelihoods: np.ndarray = array("f8", "chunk")  # of the labels; 0 for rows it didn't judge
    came_from: np.ndarray = scratch("i4", "chunk")
    # For the row in hand: its logits, its probabilities, and those with the floor for noise.
    scores: np.ndarray = scratch("f8", "3 classes")


LOGITS, RAW, FLOORED = range(3)


class ConceptState(Struct):
    key: int = scalar()  # unlike its place, this never changes
    candidate: Candidate = link(Candidate)
    blend: Blend = link(Blend)
    forest: Forest = link(Forest)
    linear: np.ndarray = array("f4", "classes terms")
    given: np.ndarray = scratch("f8", "given classes")  # the votes of a user's estimators
    memory: Memory = link(Memory)
    counts: np.ndarray = array("i8", "classes")  # rows ever given to it
    fingerprint: np.ndarray = array(MOMENTS, "fingerprint")
    belief: float = scalar(0.0)  # that the latest rows are its own, by their inputs alone
    fit: float = scratch(fill=0.0)  # of the row in hand to the fingerprint
    inputs: np.ndarray = scratch("f4", "2 classes")
    scored: int = scratch(fill=-1)  # the value of `Tracker.n_taken` when it last scored


class Chunk(Struct):
    """The rows learned since the last training."""

    size: int = scalar(limit="chunk")
    due: int = scalar(limit="count")
    rows: np.ndarray = array(CHUNK_ROW, "chunk")
    starts: np.ndarray = array("i8", "starts", below="count")
    columns: np.ndarray = array("u4", "cells")
    values: np.ndarray = array("f8", "cells")
    rest: np.ndarray = array("f4", "chunk classes")  # the output's logits without the concepts
    owners: np.ndarray = scratch("i4", "chunk")  # places among the concepts; −1 for none

    def read(self, start: int, stop: int) -> tuple[Rows, np.ndarray]:
        """Give a run of rows and their labels."""
        starts = self.starts[start : stop + 1]
        run = slice(starts[0], starts[-1])
        rows = Rows(starts - starts[0], self.columns[run].view(np.int32), self.values[run])
        return rows, self.rows["label"][start:stop]


class Tracker(Struct):
    n_rows: int = scalar(limit="count")
    n_classes: int = scalar(limit="classes")
    random: np.ndarray = array("u8", "1")
    scaler: Scaler = link(Scaler)
    shares: Shares = link(Shares)
    chunk: Chunk = link(Chunk)
    concepts: tuple[ConceptState, ...] = links(ConceptState)
    candidates: tuple[Candidate, ...] = links(Candidate)
    n_active: int = scalar(limit="active")
    active: np.ndarray = array("i8", "active", below="concepts")  # the current concept is first
    wariness: float = scalar(0.0)  # of new concepts, while trials cost time and bring nothing
    maturity: float = scalar(1.0)  # below 1 while the current concept may be only a burst
    next_scan: int = scalar()
    scans: float = scalar(0.0)  # the dormant concepts that may still be asked about a row
    recent: np.ndarray = array("f4", "classes terms")  # a linear model of the latest rows
    reads_features: int = scalar()  # 0 where only a user's estimators may

    # For labels that come late.
    delay: int = scalar(limit="count")
    current: int = scalar(limit="last_concept")
    previous: int = scalar(limit="last_concept")
    stay: float = scalar(1.0)  # the chance that the current concept outlasts the delay
    stay_new: float = scalar(1.0)  # the same for one that has just begun
    vote: int = scalar(limit="last_concept")  # the concept that the inputs point to
    vote_run: int = scalar()  # the rows for which they have
    right_votes: float = scalar(0.0)  # of those that went against the labels' concept
    wrong_votes: float = scalar(0.0)

    # The row in hand.
    n_taken: int = scratch()
    size: int = scratch()
    columns: np.ndarray = scratch("u4", "columns")
    dense: np.ndarray = scratch("f8", "columns", np.nan)
    nodes: np.ndarray = scratch("u4", "walks")
    mixture: np.ndarray = scratch("f8", "classes")
    ballots: np.ndarray = scratch("u8", "ballots")  # sorted digests of the rows in `given`
    ballot: int = scratch()
