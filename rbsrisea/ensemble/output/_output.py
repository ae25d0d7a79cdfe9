"""The last blend. It weighs the concepts, the stream's own members and the latest labels."""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import Example
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, link, record, scalar, scratch
from rbsrisea.ensemble.concepts._fingerprint import trust
from rbsrisea.ensemble.concepts._scoring import score_concept
from rbsrisea.ensemble.concepts._state import FLOORED, Tracker
from rbsrisea.ensemble.concepts._tracker import heaviest
from rbsrisea.ensemble.output._base import TERM
from rbsrisea.ensemble.output._blend import Blend, combine, note_gradients, softmax

# The blend's inputs. Append a new one: waiting rows and checkpoints hold them by place.
INPUTS = ("leader", "other", "oddness", "last_label", "run", "wide", "boosted", "level")
LEADER, OTHER, ODDNESS, LAST_LABEL, RUN, WIDE, BOOSTED, LEVEL = range(len(INPUTS))
AVERAGE_RATES = (1.0, 0.25)  # of the two moving averages of the labels, `LAST_LABEL` and `RUN`
LEVEL_SPANS = (1, 20)  # in delays
N_MOMENTS = 8
UNPLACED = 10**12  # the silence before a row of a table, which may come at any time

OUTLOOK = record(stay="f8", leader="i4", other="i4")


class Output(Struct):
    """The outlook and the averages are kept for a few past moments; moment 0 is now.

    A row that was never served is judged as things stood `delay` rows ago, as it would have been.
    """

    blend: Blend = link(Blend)
    outlooks: np.ndarray = array(OUTLOOK, str(N_MOMENTS + 1))
    averages: np.ndarray = array("f8", f"{N_MOMENTS + 1} 2 classes")
    levels: np.ndarray = array("f8", "2 classes")  # the fast and the slow mean of the evidence
    n_levels: int = scalar()
    base: np.ndarray = array(TERM, "base")  # empty without a base score
    logits: np.ndarray = scratch("f8", "classes")
    proba: np.ndarray = scratch("f8", "classes")


def anchors(delay: int) -> list[float]:
    """The weights that the blend starts from. The later labels are, the more the long run counts.

    An input's are `NAME_weight` and `late_NAME_weight` in the tuning, or else 0.
    """
    late = delay / (delay + TUNING.half_late)
    return [
        (1 - late) * getattr(TUNING, f"{name}_weight", 0.0)
        + late * getattr(TUNING, f"late_{name}_weight", 0.0)
        for name in INPUTS
    ]


def ridge(delay: int) -> float:
    """How firmly the weights are tied to their anchors."""
    return max(min(TUNING.output_ridge + delay, TUNING.most_output_ridge), TUNING.output_ridge)


@inner
def moment(tracker: Tracker, lag: int) -> int:
    step = tracker.delay // (N_MOMENTS - 2) + 1
    return 1 + max(tracker.n_rows - lag, 0) // step % N_MOMENTS


@inner
def note_moment(output: Output, tracker: Tracker) -> None:
    """Bring the present moment up to date with the tracker."""
    now, leader = output.outlooks[0], heaviest(tracker)
    now["leader"], now["other"], now["stay"] = leader, tracker.current, tracker.stay_new
    if leader == tracker.current:
        now["other"], now["stay"] = tracker.previous, tracker.stay
    if len(tracker.active) == 1:
        now["other"] = leader
    if tracker.delay:
        then = moment(tracker, 0)
        output.outlooks[then] = now
        for at in range(len(AVERAGE_RATES)):
            for label in range(tracker.n_classes):
                output.averages[then, at, label] = output.averages[0, at, label]


@inner
def looks_ahead(tracker: Tracker, silence: int) -> bool:
    """Whether the latest labels are so old that the mixture's short-lived evidence is stale."""
    return tracker.delay + silence > TUNING.short_delay and len(tracker.concepts) > 0


@inner
def _add_concept(tracker: Tracker, place: int, chance: float, evidence: np.ndarray) -> None:
    if chance > 0.02:
        concept = tracker.concepts[place]
        score_concept(tracker, concept)
        for label in range(tracker.n_classes):
            odds = concept.candidate.scores[FLOORED, label] / tracker.shares.priors[label]
            evidence[label] += chance * math.log(np.float32(odds))


@inner
def _add_proven(tracker: Tracker, leader: int, chance: float, evidence: np.ndarray) -> None:
    """A few labels may have put the leader ahead. A table relies on it as far as it is proven."""
    own, current = tracker.concepts[leader].candidate, tracker.concepts[tracker.current].candidate
    lead = math.log(max(own.weight / (current.weight + 1e-9), 1.0))
    rest = chance * (1 - min(lead / TUNING.clear_lead, 1.0) ** 2)
    _add_concept(tracker, leader, chance - rest, evidence)
    _add_concept(tracker, tracker.current, rest * tracker.maturity, evidence)
    _add_concept(tracker, tracker.previous, rest * (1 - tracker.maturity), evidence)


@inner
def fill_inputs(
    output: Output, tracker: Tracker, example: Example, then: int, silence: int
) -> None:
    """Fill in the inputs that come from the tracker, which has mixed unless it looks ahead."""
    n_classes, inputs, shares = tracker.n_classes, example.inputs, tracker.shares
    example.leader = example.vote = -1
    for label in range(n_classes):
        inputs[LEADER, label] = inputs[OTHER, label] = 0
    if looks_ahead(tracker, silence):
        outlook, cued = output.outlooks[then], trust(tracker) * (then == 0)
        stay = (1 - cued) * outlook["stay"]
        if silence == UNPLACED:
            _add_proven(tracker, outlook["leader"], stay, inputs[LEADER])
        else:
            _add_concept(tracker, outlook["leader"], stay, inputs[LEADER])
        _add_concept(tracker, outlook["other"], (1 - cued) * (1 - outlook["stay"]), inputs[OTHER])
        _add_concept(tracker, tracker.vote, cued, inputs[LEADER])
        if then == 0:
            example.leader = tracker.concepts[outlook["leader"]].key
            example.vote = tracker.concepts[tracker.vote].key
    else:
        for label in range(n_classes):
            odds = np.float32(tracker.mixture[label] / shares.priors[label])
            inputs[LEADER, label] = math.log(odds)
    for at, rate in enumerate(AVERAGE_RATES):
        left = (math.exp(-rate * silence) if silence else 1.0) / (1 + rate * tracker.delay / 5)
        for label in range(n_classes):
            inputs[LAST_LABEL + at, label] = left * output.averages[then, at, label]
    # Members follow a burst only once its labels have come, when it is mostly over.
    lateness = tracker.delay / (tracker.delay + TUNING.level_delay)
    for label in range(n_classes):
        inputs[LEVEL, label] = lateness * (output.levels[0, label] - output.levels[1, label])
    # The rarer a class, the less is known of where it lives, and the more an odd row suggests it.
    oddness = math.log(np.float32((tracker.scaler.oddness + 1) / 2)) * tracker.reads_features
    for label in range(n_classes):
        inputs[ODDNESS, label] = -oddness * shares.log_shares[label]


@inner
def note_level(output: Output, tracker: Tracker, example: Example) -> None:
    """Follow the mean of the evidence that rows are served with."""
    output.n_levels += tracker.delay > 0
    for label in range(example.n_classes * (tracker.delay > 0)):
        evidence = 0.0
        for at in range(LEVEL):
            evidence += output.blend.coefficients[at] * example.inputs[at, label]
        for at, span in enumerate(LEVEL_SPANS):
            n_rows = min(span * tracker.delay, output.n_levels)
            output.levels[at, label] += (evidence - output.levels[at, label]) / n_rows


@inner
def conclude(output: Output, tracker: Tracker, example: Example) -> None:
    """Turn the example's inputs into calibrated probabilities."""
    n_classes = example.n_classes
    if TUNING.muted:
        for at in range(len(example.inputs)):
            for label in range(n_classes * (TUNING.muted >> at & 1)):
                example.inputs[at, label] = 0
    offsets = tracker.shares.log_shares
    combine(output.blend.coefficients, example.inputs, offsets, output.logits, n_classes)
    softmax(output.logits, output.proba, n_classes)


@inner
def learn_output(output: Output, tracker: Tracker, example: Example, label: int) -> None:
    """Grade the inputs that the example had when it was served. It has just been concluded."""
    chunk, shares, inputs, blend = tracker.chunk, tracker.shares, example.inputs, output.blend
    n_classes, row = example.n_classes, chunk.size
    for other in range(tracker.n_classes):
        chunk.rest[row, other] = shares.log_shares[other]
    for other in range(n_classes):
        concepts = blend.coefficients[LEADER] * inputs[LEADER, other]
        concepts += blend.coefficients[OTHER] * inputs[OTHER, other]
        chunk.rest[row, other] = output.logits[other] - concepts
    if label < n_classes:
        note_gradients(blend, inputs, output.proba, row, label, example.weight, n_classes)
    for other in range(tracker.n_classes * (label < tracker.n_classes)):
        run = ((other == label) - shares.priors[other]) * (1 - shares.log_shares[other])
        for at, rate in enumerate(AVERAGE_RATES):
            output.averages[0, at, other] += rate * (run - output.averages[0, at, other])
