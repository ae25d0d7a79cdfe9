"""The steps of the loop, for one example: score it, observe it, hear its label, and learn it."""

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop import outcomes
from rbsrisea._loop.alerts import cut_for, note_served
from rbsrisea._loop.example import NO_CLASS, has_cells, number_in, take_cells, time_of
from rbsrisea._loop.queue import FEW_ROWS
from rbsrisea._loop.steps import AS_SERVED, EARLIER, LATER, NOW
from rbsrisea._native.jit import inner
from rbsrisea.ensemble import _history, _silence
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.concepts._fingerprint import cast_vote, trust
from rbsrisea.ensemble.concepts._scoring import mix, take_row
from rbsrisea.ensemble.concepts._tracker import track
from rbsrisea.ensemble.members._boosted import boosted_logits, gather, keep, offer
from rbsrisea.ensemble.members._sample import FIRST_ROW, MAX_ROWS, withdraw, withdraw_at
from rbsrisea.ensemble.members._wide import wide_logits, wide_step
from rbsrisea.ensemble.output import _base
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
    note_level,
    note_moment,
)
from rbsrisea.ensemble.output._shares import MAX_WEIGHT, gain, mean_weight, weigh


@inner
def _is_sampled(state: State) -> bool:
    return state.boosted.enabled > 0 and state.tracker.n_rows >= FIRST_ROW


@inner
def has_room(state: State) -> bool:
    """Whether every array can take one more row, of any width."""
    chunk, reader, example = state.tracker.chunk, state.reader, state.example
    if state.room != reader.first_id or len(reader.spread) != len(example.columns):
        return False
    sample = state.boosted.sample
    return (
        chunk.due <= len(chunk.rows)
        and chunk.starts[chunk.size] + len(example.columns) <= len(chunk.values)
        and (sample.size < len(sample.labels) or sample.size == MAX_ROWS or not _is_sampled(state))
        and _history.has_room(state.history)
        and outcomes.has_room(state.outcomes, example)
    )


def is_ready(state: State) -> bool:
    """Or else Python must act before the next step: to train, refit, announce or allocate."""
    chunk = state.tracker.chunk
    due = chunk.size >= chunk.due or state.cued != 0 or state.alerts.until_refit <= 0
    return not due and has_room(state)


def n_seen(state: State) -> int:
    return state.n_seen


@inner
def _revision(state: State) -> int:
    """It changes whenever the members do: with each row learned, and each edit from Python."""
    return state.tracker.n_rows + state.n_edits


@inner
def _is_scored(state: State) -> bool:
    """Whether the working space holds the current example's scores, by the model as it is."""
    is_same = state.scored_serial == state.example.serial and not state.example.is_restored
    return is_same and state.scored_revision == _revision(state)


@inner
def _take_example(state: State) -> bool:
    """Hand the example to the members. False means that a user's estimators must vote first."""
    example = state.example
    taken = take_row(state.tracker, example.columns[: example.size], example.values[: example.size])
    state.scored_serial, state.scored_revision = example.serial if taken else -1, _revision(state)
    return taken


@inner
def _read_stakes(state: State) -> None:
    example, reader = state.example, state.reader
    absent = 0.0 if reader.sparse else np.nan
    example.value = number_in(example, reader.value_column, absent)
    example.base_score = number_in(example, reader.base_column, absent)


def score(state: State, columns: np.ndarray, values: np.ndarray, time: float, when: int) -> bool:
    tracker, example = state.tracker, state.example
    quiet = UNPLACED if when == LATER else max(state.n_seen - state.heard_at - TUNING.grace, 0)
    lag = tracker.delay if when == EARLIER else 0
    when = NOW if when == EARLIER and not lag else when
    time = time_of(columns, values, state.reader.clock_unit, time)
    if (
        _is_scored(state)
        and (example.serial, example.time) == (state.n_seen, time)
        and (state.scored_silence, state.scored_moment) == (quiet, when)
        and when != AS_SERVED
        and has_cells(example, columns, values)
    ):
        return True
    take_cells(example, columns, values)
    _read_stakes(state)
    example.serial, example.time = state.n_seen, time
    example.is_imputed = example.is_restored = False
    example.n_classes = n_classes = tracker.n_classes
    state.scored_silence, state.scored_moment = quiet, when
    if not _take_example(state):
        return False
    state.is_mixed = not looks_ahead(tracker, quiet)
    if state.is_mixed:
        mix(tracker)
    fill_inputs(state.output, tracker, example, moment(tracker, lag) if lag else 0, quiet)
    if when == AS_SERVED:
        _history.look_up(state.history, example)
    else:
        _history.describe(state.history, example, quiet + lag)
    if state.wide.enabled:
        wide_logits(
            state.wide, tracker.scaler, state.history, example, example.inputs[WIDE], n_classes
        )
    if state.boosted.enabled:
        gather(state.boosted, example, tracker.dense, example.inputs[WIDE])
        boosted_logits(state.boosted, example.inputs[BOOSTED], n_classes)
    conclude(state.output, tracker, example)
    if not np.isnan(example.base_score):
        _correct_base(state)
    _decide(state, quiet)
    return True


@inner
def _correct_base(state: State) -> None:
    """Put the corrected base score in the place of the ensemble's own answer."""
    output = state.output
    output.proba[1] = _base.answer(output.base, output.logits, state.tracker.shares, state.example)
    output.proba[0] = 1 - output.proba[1]


@inner
def _has_only_reports(state: State) -> bool:
    """Whether labels are few and out of order, so that their one class may be the rare one."""
    is_uneven = state.n_labels > state.tracker.n_rows or state.n_seen - state.heard_at > FEW_ROWS
    return is_uneven and state.n_seen > max(FEW_ROWS, 4 * state.n_labels)


@inner
def _decide(state: State, quiet: int) -> None:
    """Choose a class by the threshold, and reweigh the probabilities so that it leads."""
    example, weighted, positive = state.example, state.example.weighted, state.alerts.positive
    cuts, shares = positive >= 0, state.tracker.shares
    for code in range(len(weighted)):
        example.proba[code] = weighted[code] = 0
    if example.n_classes == 1 and _has_only_reports(state):
        example.chosen = NO_CLASS
        return
    rival = rest = 0.0
    mean = mean_weight(shares, state.output.proba, example.n_classes)
    for label in range(example.n_classes):
        code, unweighted = state.codes[label], state.output.proba[label]
        example.proba[code] = proba = unweighted * shares.class_weights[label] / mean
        weighted[code] = proba if cuts else unweighted * gain(shares, label, quiet)
        if code != positive:
            rival, rest = max(rival, proba), rest + proba
    if cuts:  # the positive class leads exactly when its calibrated probability is above the cut
        cut = cut_for(state.alerts, example)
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


def observe(state: State, spends: bool, now: float, lead: float) -> None:
    tracker, example, unit = state.tracker, state.example, state.reader.clock_unit
    state.n_seen += 1
    state.now = time_of(
        example.columns[: example.size], example.values[: example.size], unit, np.nan
    )
    _history.note_row(state.history, example)
    note_level(state.output, tracker, example)
    is_timed = spends or state.now == state.now  # a taught row has only its own clock
    if example.chosen != NO_CLASS and (is_timed or not state.alerts.budget):
        note_served(state.alerts, example, spends, now, lead)
    if example.vote >= 0 and len(tracker.concepts) > 1:
        cast_vote(tracker, example)
        held = tracker.vote_run == TUNING.shortest_return and trust(tracker) > 0.5
        state.cued = held and tracker.concepts[tracker.vote].key != state.announced


def hear(state: State, code: int, before: int) -> None:
    if code != NO_CLASS and state.ranks[code] < 0:
        state.ranks[code] = state.history.n_classes
        state.codes[state.ranks[code]] = code
    label, undone = _rank(state, code), _rank(state, before)
    _history.note_label(state.history, state.example, label, undone, state.n_seen)
    state.n_labels += (before == NO_CLASS) - (code == NO_CLASS)
    state.heard_at = state.n_seen
    if before == NO_CLASS and code != NO_CLASS:
        state.silence.n_early[label] += 1


def expect(state: State, delay: int) -> None:
    tracker = state.tracker
    if state.follows_delay and tracker.delay != delay:
        tracker.delay, tracker.stay = delay, tracker.stay if delay else 1.0
        note_moment(state.output, tracker)


@inner
def _rank(state: State, code: int) -> int:
    return NO_CLASS if code == NO_CLASS else int(state.ranks[code])


@inner
def _unlearn(state: State, code: int, before: int) -> None:
    """Take a wrong label back, as far as that can be done."""
    example, shares, rank = state.example, state.tracker.shares, _rank(state, before)
    outcomes.note_outcome(state.outcomes, example, code, True)
    shares.counts[rank] = max(shares.counts[rank] - example.weight / shares.class_weights[rank], 0)
    withdraw(state.boosted.sample, example.serial)


def learn(state: State, code: int, before: int) -> bool:
    tracker, example, output = state.tracker, state.example, state.output
    label, n_classes, fresh = _rank(state, code), tracker.n_classes, _is_scored(state)
    _read_stakes(state)
    # After a rollback, a row may have been served by a model that knew more classes.
    example.n_classes = min(example.n_classes, n_classes)
    teaches = example.weight > 0 and code != NO_CLASS
    if teaches and not fresh and not _take_example(state):
        return False
    if teaches and not tracker.n_rows:
        state.mean_weight = example.weight
    example.weight = min(example.weight / state.mean_weight, 1e30)
    if before != NO_CLASS:
        _unlearn(state, code, before)
    elif code != NO_CLASS:
        _silence.note_label(state.silence, example.serial, label)
        _silence.note_turn(state.silence, example.serial, max(n_classes, label + 1))
    if not teaches:
        return True
    example.is_imputed &= before == NO_CLASS
    if example.is_imputed:
        withdraw_at(state.boosted.sample, example.place, example.serial)
        _count_soft_label(state, label)
    has_base = not np.isnan(example.base_score)
    if has_base or not fresh:
        conclude(output, tracker, example)
    if not (fresh and state.is_mixed):
        mix(tracker)
    if before == NO_CLASS:
        outcomes.note_outcome(state.outcomes, example, code, False)
    example.weight = weigh(tracker.shares, label, example.weight)
    learn_output(output, tracker, example, label)
    if has_base:
        _correct_base(state)
        _base.learn(output.base, output.logits, tracker.shares, example, label)
    _note_miss(state, label)
    if _is_sampled(state):
        importance = 1.0  # the more, the rarer its class and the worse it was predicted
        if label < example.n_classes:
            importance -= (output.proba[label] + tracker.shares.priors[label]) / 2
        _sample(state, label, importance, fresh)
    if state.wide.enabled and label < n_classes:
        _learn_wide(state, label)
    track(tracker, example, label)
    state.alerts.until_refit *= label < n_classes  # a new class may be the positive one
    note_moment(output, tracker)
    return True


@inner
def _note_miss(state: State, label: int) -> None:
    proba, shares, n_classes = state.output.proba, state.tracker.shares, state.example.n_classes
    missed = label >= n_classes
    for other in range(n_classes * (not missed)):
        missed |= proba[other] * gain(shares, other, 0) > proba[label] * gain(shares, label, 0)
    shares.misses[label] += missed * state.example.weight


@inner
def _sample(state: State, label: int, importance: float, fresh: bool) -> int:
    """Offer the example to the long memory. Return its place there, or −1."""
    tracker, example, boosted = state.tracker, state.example, state.boosted
    place = offer(boosted, example, label, importance + 1e-3, tracker.random)
    if place >= 0:
        logits = example.inputs[BOOSTED]
        if not fresh or TUNING.muted:
            gather(boosted, example, tracker.dense, example.inputs[WIDE])
            boosted_logits(boosted, logits, tracker.n_classes)
        keep(boosted, place, example, logits, tracker.n_classes)
    return place


@inner
def _learn_wide(state: State, label: int) -> None:
    """An overdue row is learned in two parts: its soft label, and then what that got wrong."""
    tracker, example, gradients = state.tracker, state.example, state.output.logits
    n_classes, logits = tracker.n_classes, state.example.inputs[WIDE]
    _history.look_up(state.history, example)
    wide_logits(state.wide, tracker.scaler, state.history, example, logits, n_classes)
    for other in range(n_classes):
        gradients[other] = logits[other] + tracker.shares.log_shares[other]
    softmax(gradients, gradients, n_classes)
    for other in range(n_classes):
        soft = state.silence.soft_label[other]
        target = soft if label == NO_CLASS else 1.0 * (other == label)
        gradients[other] = example.weight * (
            target - (soft if example.is_imputed else gradients[other])
        )
    wide_step(state.wide, state.history, example, gradients, n_classes)


@inner
def _count_soft_label(state: State, label: int) -> None:
    example, silence = state.example, state.silence
    _silence.soften(silence, example.proba, state.codes, state.history.n_classes)
    age = _silence.age_of(silence, example.serial)
    _history.note_soft_label(state.history, example, silence.soft_label, label, age, state.n_seen)


def impute(state: State) -> None:
    """Let the stream's members learn from a row's silence, where one class is slower."""
    example, silence, n_classes = state.example, state.silence, state.tracker.n_classes
    _silence.note_turn(silence, example.serial, n_classes)
    if not (_is_sampled(state) and example.n_classes > 1 and example.weight > 0):
        return
    if _silence.contrast(silence, _silence.JUST_OVERDUE, n_classes) < TUNING.least_contrast:
        return
    example.weight = min(example.weight / state.mean_weight, MAX_WEIGHT)
    _take_example(state)
    state.scored_serial = -1
    _count_soft_label(state, NO_CLASS)
    news = 0.0
    for label in range(n_classes):
        news += abs(silence.soft_label[label] - example.proba[state.codes[label]]) / 2
    place = _sample(state, 0, news, False)
    if place >= 0:
        state.boosted.sample.has_silent = state.boosted.sample.silent[place] = 1
    _learn_wide(state, NO_CLASS)
    example.is_imputed, example.place = True, max(place, 0)


STEPS = {
    step.__name__: step for step in (is_ready, n_seen, score, observe, hear, expect, learn, impute)
}
