"""The steps of the loop, for one example: score it, observe it, hear its label, and learn it."""

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop import outcomes
from rbsrisea._loop.alerts import cut_at, note_served
from rbsrisea._loop.example import NO_CLASS, has_cells, take_cells, time_of
from rbsrisea._native.jit import inner
from rbsrisea.ensemble import _history
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.concepts._fingerprint import cast_vote, trust
from rbsrisea.ensemble.concepts._scoring import mix, take_row
from rbsrisea.ensemble.concepts._tracker import track
from rbsrisea.ensemble.members._boosted import boosted_logits, gather, keep, offer
from rbsrisea.ensemble.members._sample import FIRST_ROW, MAX_ROWS
from rbsrisea.ensemble.members._wide import wide_logits, wide_step
from rbsrisea.ensemble.output._blend import softmax
from rbsrisea.ensemble.output._output import (
    BOOSTED,
    UNPLACED,
    WIDE,
    conclude,
    fill_inputs,
    learn_output,
    looks_ahead,
    moment,
    note_moment,
)
from rbsrisea.ensemble.output._shares import gain, mean_weight, weigh

SETTLED = 1_000  # rows of silence, by which the latest labels have all but faded
# The places in `State.scored`.
VERSION, SERIAL, VIEW, MIXED = range(4)


@inner
def has_room(state: State) -> bool:
    """Whether every array can take one more row, of any width."""
    chunk, reader, example = state.tracker.chunk, state.reader, state.example
    if state.room != reader.first_id or len(reader.spread) != len(example.columns):
        return False
    sample = state.boosted.sample
    is_sampled = state.boosted.enabled and state.tracker.n_rows >= FIRST_ROW
    return (
        chunk.due <= len(chunk.rows)
        and chunk.starts[chunk.size] + len(example.columns) <= len(chunk.values)
        and (sample.size < len(sample.labels) or sample.size == MAX_ROWS or not is_sampled)
        and _history.has_room(state.history)
        and outcomes.has_room(state.outcomes, example)
    )


@inner
def needs_tending(state: State) -> bool:
    """Whether Python must act before the next step: to train, refit, announce or allocate."""
    chunk = state.tracker.chunk
    due = chunk.size >= chunk.due or state.cued != 0 or state.alerts.until_refit <= 0
    return due or not has_room(state)


@inner
def is_scored(state: State) -> bool:
    """Whether the members' scores in hand are those of the example in hand, by the model as it is.

    Learning changes `version`, and so does every edit from Python.
    """
    return state.scored[VERSION] == state.version and state.scored[SERIAL] == state.example.serial


@inner
def silence(state: State) -> int:
    return max(state.n_seen - state.heard_at - TUNING.grace, 0)


@inner
def score(
    state: State, columns: np.ndarray, values: np.ndarray, now: float, quiet: int, lag: int
) -> bool:
    """Make the next row the example in hand, and answer it. It changes nothing that is saved.

    `quiet` is the rows since the latest label. With a `lag`, the row is judged as the tracker saw
    things then. False means that a user's estimators must vote first.
    """
    tracker, example = state.tracker, state.example
    view = (state.n_labels * (SETTLED + 1) + min(quiet, SETTLED)) * 2 + (lag > 0)
    view = 2 * view + (quiet == UNPLACED)
    known = is_scored(state) and example.serial == state.n_seen and state.scored[VIEW] == view
    if (
        known
        and has_cells(example, columns, values)
        and example.time == time_of(columns, values, now)
    ):
        return True
    take_cells(example, columns, values)
    example.serial, example.time = state.n_seen, time_of(columns, values, now)
    example.n_classes = n_classes = tracker.n_classes
    state.scored[VERSION] = -1
    if not take_row(tracker, columns, values):
        return False
    state.scored[VERSION], state.scored[SERIAL] = state.version, example.serial
    state.scored[VIEW], state.scored[MIXED] = view, not looks_ahead(tracker, quiet)
    if state.scored[MIXED]:
        mix(tracker)
    fill_inputs(state.output, tracker, example, moment(tracker, lag) if lag else 0, quiet)
    _history.describe(state.history, example, quiet + lag)
    if state.wide.enabled:
        wide_logits(
            state.wide, tracker.scaler, state.history, example, example.inputs[WIDE], n_classes
        )
    if state.boosted.enabled:
        gather(state.boosted, example, tracker.dense, example.inputs[WIDE])
        boosted_logits(state.boosted, example.inputs[BOOSTED], n_classes)
    conclude(state.output, tracker, example)
    _decide(state, quiet)
    return True


@inner
def _decide(state: State, quiet: int) -> None:
    """Choose a class by the threshold, and reweigh the probabilities so that it leads."""
    example, weighted, positive = state.example, state.weighted, state.alerts.positive
    cuts, shares = positive >= 0, state.tracker.shares
    for code in range(len(weighted)):
        example.proba[code] = weighted[code] = 0
    rival = rest = 0.0
    mean = mean_weight(shares, state.output.proba, example.n_classes)
    for label in range(example.n_classes):
        code, unweighted = state.codes[label], state.output.proba[label]
        example.proba[code] = proba = unweighted * shares.class_weights[label] / mean
        weighted[code] = proba if cuts else unweighted * gain(shares, label, quiet)
        if code != positive:
            rival, rest = max(rival, proba), rest + proba
    if cuts:  # the positive class leads exactly when its calibrated probability is above the cut
        cut = cut_at(state.alerts, example.time)
        weighted[positive] *= rival / rest * (1 - cut) / cut
    chosen, total = NO_CLASS, 0.0
    for code in state.codes[: example.n_classes]:
        total += weighted[code]
        chosen = code if chosen == NO_CLASS or weighted[code] > weighted[chosen] else chosen
    for code in state.codes[: example.n_classes]:
        tied = code != chosen and weighted[code] >= weighted[chosen] * (1 - 1e-15)
        weighted[code] *= 1 - 4e-15 * tied  # so that an argmax in any order agrees
    for code in state.codes[: example.n_classes]:
        weighted[code] /= total
    example.chosen = chosen


@inner
def observe(state: State, weight: float, spends: bool) -> None:
    """Count the example that was just scored as an event of the stream."""
    tracker, example = state.tracker, state.example
    state.n_seen += 1
    if state.n_seen == 1 and weight:
        state.mean_weight = weight
    # As the store keeps it, so that a row is learned alike whether or not it has waited there.
    example.weight = float(np.float32(min(weight / state.mean_weight, 1e30)))
    state.now = time_of(example.columns[: example.size], example.values[: example.size], np.nan)
    _history.note_row(state.history, example)
    is_timed = spends or state.now == state.now  # a taught row has only its own clock
    if example.chosen != NO_CLASS and (is_timed or not state.alerts.budget):
        note_served(state.alerts, example, spends)
    if example.vote >= 0 and len(tracker.concepts) > 1:
        cast_vote(tracker, example)
        held = tracker.vote_run == TUNING.shortest_return and trust(tracker) > 0.5
        state.cued = held and tracker.concepts[tracker.vote].key != state.announced


@inner
def hear(state: State, code: int, before: int) -> None:
    """The label of the example in hand has arrived, perhaps in place of the one `before`."""
    if state.ranks[code] < 0:
        state.ranks[code] = state.history.n_classes
        state.codes[state.ranks[code]] = code
    undone = state.ranks[before] if before != NO_CLASS else NO_CLASS
    _history.note_label(state.history, state.example, state.ranks[code], undone, state.n_seen)
    state.n_labels += before == NO_CLASS
    state.heard_at = state.n_seen
    state.scored[VIEW] = -1


@inner
def learn(state: State, code: int, before: int) -> bool:
    """Learn the example in hand. False means that a user's estimators must vote first."""
    tracker, example, output = state.tracker, state.example, state.output
    if not example.weight:
        return True
    label, n_classes, fresh = int(state.ranks[code]), tracker.n_classes, is_scored(state)
    if not fresh:
        if not take_row(tracker, example.columns[: example.size], example.values[: example.size]):
            return False
        conclude(output, tracker, example)
    if not (fresh and state.scored[MIXED]):
        mix(tracker)
    state.version += 1
    outcomes.note_outcome(state.outcomes, example, code, before != NO_CLASS)
    given, example.weight = example.weight, weigh(tracker.shares, label, example.weight)
    if before != NO_CLASS:
        counts = tracker.shares.counts
        counts[state.ranks[before]] = max(counts[state.ranks[before]] - example.weight, 0)
    _note_miss(state, label)
    learn_output(output, tracker, example, label)
    if state.boosted.enabled and tracker.n_rows >= FIRST_ROW:
        _sample(state, label, before != NO_CLASS, fresh)
    if state.wide.enabled and label < n_classes:
        _learn_wide(state, label)
    track(tracker, example, label)
    state.alerts.until_refit *= label < n_classes  # a new class may be the positive one
    note_moment(output, tracker)
    example.weight = given
    return True


@inner
def _note_miss(state: State, label: int) -> None:
    proba, shares, n_classes = state.output.proba, state.tracker.shares, state.example.n_classes
    missed = label >= n_classes
    for other in range(n_classes * (not missed)):
        missed |= proba[other] * gain(shares, other, 0) > proba[label] * gain(shares, label, 0)
    shares.misses[label] += missed * state.example.weight


@inner
def _sample(state: State, label: int, corrects: bool, fresh: bool) -> None:
    tracker, example, boosted = state.tracker, state.example, state.boosted
    importance = 1.0  # the more, the rarer its class and the worse it was predicted
    if label < example.n_classes:
        importance -= (state.output.proba[label] + tracker.shares.priors[label]) / 2
    place = offer(boosted, example, label, importance + 1e-3, corrects, tracker.random)
    if place >= 0:
        logits = example.inputs[BOOSTED]
        if not fresh or TUNING.muted:
            gather(boosted, example, tracker.dense, example.inputs[WIDE])
            boosted_logits(boosted, logits, tracker.n_classes)
        keep(boosted, place, example, logits, tracker.n_classes)


@inner
def _learn_wide(state: State, label: int) -> None:
    tracker, example, gradients = state.tracker, state.example, state.output.logits
    n_classes, logits = tracker.n_classes, state.example.inputs[WIDE]
    _history.look_up(state.history, example)
    wide_logits(state.wide, tracker.scaler, state.history, example, logits, n_classes)
    for other in range(n_classes):
        gradients[other] = logits[other] + tracker.shares.log_shares[other]
    softmax(gradients, gradients, n_classes)
    for other in range(n_classes):
        gradients[other] = example.weight * ((other == label) - gradients[other])
    wide_step(state.wide, state.history, example, gradients, n_classes)
