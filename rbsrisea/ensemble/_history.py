"""What is known of each id: its labels, how often it comes, and its usual numbers.

The whole stream is entity 0. `describe` turns the history of a row's entities into signals, which
are inputs of the long memory. They take a label when it arrives, and never before.
"""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import NO_CLASS, Example, time_of
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, record, roomy, scalar, scratch
from rbsrisea._schema.rows import CLOCK
from rbsrisea.ensemble import _derived

MAX_ENTITIES = 200_000
MAX_COUNTS = 2_000_000  # entities × classes
MAX_SIGNALS = 160
MAX_NORMS = 20  # numbers whose mean is kept for each entity
RIVALS = 8  # entities, of which the least useful makes room
FIRST_NORMS = 20  # the row whose numbers get the stream's norms
STREAM = 0
# An entity's fading counts of each class, and the average of its last few labels.
SHORT, MIDDLE, LONG, LAST_LABELS = range(4)
# The signals of a class are those four. Class 0's place is taken by the ones that need no class.
BURST, HABIT, SINCE_SEEN, SINCE_RARE = range(4)

ENTITY = record(
    key="i8",
    seen_row="f8",
    seen_time="f8",
    label_row="f8",
    rare_row="f8",  # 0 if it has had none but the commonest class
    burst="f4",  # fading counts of its rows
    habit="f4",
    n_rows="f4",
    next="i4",  # in its bucket
)


class History(Struct):
    size: int = scalar(1)
    hand: int = scalar()  # where the next search for an idle entity begins
    n_classes: int = scalar()
    entities: np.ndarray = array(ENTITY, "entities")
    counts: np.ndarray = array("f4", "entities classes 4")
    norms: np.ndarray = array("f4", "entities norms", np.nan)
    weights: np.ndarray = array("f4", "entities weights")  # the wide model's
    buckets: np.ndarray = scratch("i4", "buckets")
    n_values: np.ndarray = array("i8", "ids")  # that each feature has brought, by column − CLOCK
    n_norms: int = scalar()
    norm_columns: np.ndarray = array("i4", str(MAX_NORMS), -1)
    n_pairs: int = scalar()
    # Where each signal stands in an example; −1 until it is first needed.
    n_signals: int = scalar()
    places: np.ndarray = array("i2", "ids classes 4", -1)
    norm_places: np.ndarray = array("i2", f"ids {MAX_NORMS}", -1)
    code_places: np.ndarray = array("i2", "ids", -1)  # the value itself, as its entity's place
    derived: np.ndarray = array(_derived.DERIVED, "derived", below={"place": "signals"})
    tallies: np.ndarray = array("f4", "tallies 2")  # of the pairs among those
    found: np.ndarray = scratch("i4", "ids")  # the entities of the example in hand, or −1
    numbers: np.ndarray = scratch("f4", str(MAX_NORMS))

    def make_room(self, n_ids: int, n_classes: int) -> None:
        length = len(self.entities)
        if self.size + n_ids > length:
            length = min(roomy(self.size + n_ids + self.size // 2, length), MAX_ENTITIES + n_ids)
        sizes = {"entities": length, "classes": n_classes, "weights": n_classes + 1, "ids": n_ids}
        self.grow(sizes | {"norms": self.n_norms})
        if length > len(self.buckets):
            buckets = np.zeros(2 << length.bit_length(), np.int32)
            if self.size > 1:
                _rehash(self, buckets)
            self.buckets = buckets


@inner
def has_room(history: History) -> bool:
    fits = history.size + len(history.found) <= len(history.entities) <= len(history.buckets)
    return fits and history.n_norms == history.norms.shape[1]


@entry
def _rehash(history: History, buckets: np.ndarray) -> None:
    for at in range(1, history.size):
        entity = history.entities[at]
        bucket = entity["key"] & (len(buckets) - 1)
        entity["next"], buckets[bucket] = buckets[bucket], at


@inner
def look_up(history: History, example: Example) -> None:
    """Find the example's entities, for the cells that follow its plain ones."""
    for cell in range(example.n_plain, example.size):
        key, at = np.int64(example.values[cell]), 0
        if example.columns[cell] > CLOCK:
            at = history.buckets[key & (len(history.buckets) - 1)]
            while at and history.entities[at]["key"] != key:
                at = history.entities[at]["next"]
        history.found[cell - example.n_plain] = at if at else -1


@inner
def _fade(rows: float, span: float) -> float:
    spans = rows / span
    if abs(spans) < 0.01:  # the usual case, in which the series is exact enough
        return 1 - spans * (1 - spans / 2)
    return math.exp(np.float32(max(-spans, -60.0)))


@inner
def _time(example: Example) -> float:
    """The row's own clock, or its serial. The machine's time would come with served rows only."""
    size = min(example.n_plain + 1, example.size)
    return time_of(example.columns[:size], example.values[:size], 1.0, float(example.serial))


@inner
def _read_numbers(history: History, example: Example) -> None:
    """The numbers that have norms, on a log scale."""
    cell = 0
    for norm in range(history.n_norms):
        column = history.norm_columns[norm]
        cell = 0 if cell and example.columns[cell - 1] >= column else cell
        while cell < example.n_plain and example.columns[cell] < column:
            cell += 1
        history.numbers[norm] = np.nan
        if cell < example.n_plain and example.columns[cell] == column:
            value = example.values[cell]
            history.numbers[norm] = math.copysign(
                math.log(np.float32(1 + min(abs(value), 1e38))), value
            )


@inner
def describe(history: History, example: Example, silence: int) -> None:
    """Fill in the example's signals. `silence` is how stale the stream's latest labels are."""
    example.n_signals = history.n_signals
    for at in range(history.n_signals):
        example.signals[at] = np.nan
    _derived.describe(history.derived, history.tallies, example)
    _describe_labels(history, example, 0, STREAM, silence)
    look_up(history, example)
    _read_numbers(history, example)
    _describe_numbers(history, example, 0, STREAM)
    for cell in range(example.n_plain, example.size):
        feature, at = example.columns[cell] - CLOCK, history.found[cell - example.n_plain]
        places = history.places[feature, 0]
        if at < 0:
            _signal(example, places[BURST], 0)
            _signal(example, places[HABIT], 0)
            continue
        entity = history.entities[at]
        _describe_labels(history, example, feature, at, 0)
        _signal(example, history.code_places[feature], at)
        if places[BURST] >= 0:
            idle = example.serial - entity["seen_row"]
            _signal(example, places[BURST], entity["burst"] * _fade(idle, TUNING.burst_span))
            _signal(example, places[HABIT], entity["habit"] * _fade(idle, TUNING.habit_span))
            _signal(example, places[SINCE_SEEN], _time(example) - entity["seen_time"])
            if entity["rare_row"]:
                _signal(example, places[SINCE_RARE], example.serial - entity["rare_row"])
            _describe_numbers(history, example, feature, at)


@inner
def _describe_numbers(history: History, example: Example, feature: int, at: int) -> None:
    for norm in range(history.n_norms):
        distance = history.numbers[norm] - history.norms[at, norm]
        _signal(example, history.norm_places[feature, norm], distance)


@inner
def _signal(example: Example, place: int, value: float) -> None:
    if place >= 0:
        example.signals[place] = value


@inner
def _describe_labels(
    history: History, example: Example, feature: int, at: int, silence: int
) -> None:
    """Each class's odds against the rest, as a multiple of its odds in the whole stream."""
    n_classes, counts, overall = history.n_classes, history.counts[at], history.counts[STREAM]
    if n_classes < 2:
        return
    idle = example.serial + silence - history.entities[at]["label_row"]
    n_overall = np.float32(n_classes)
    for label in range(n_classes):
        n_overall += overall[label, LONG]
    for span, rows in enumerate((TUNING.short_span, TUNING.middle_span, TUNING.long_span)):
        if history.places[feature, 1, span] < 0:
            continue
        left, total = _fade(idle, rows), np.float32(0)
        for label in range(n_classes):
            total += counts[label, span]
        for label in range(1, n_classes):
            share = (overall[label, LONG] + 1) / n_overall
            prior = TUNING.rate_prior / min(share, 1 - share)
            own = left * counts[label, span] / share + prior
            rest = left * (total - counts[label, span]) / (1 - share) + prior
            _signal(example, history.places[feature, label, span], own / rest)
    left = _fade(silence, 1 / TUNING.last_labels_rate) if silence else 1.0
    for label in range(1, n_classes):
        share = (overall[label, LONG] + 1) / n_overall
        average = left * counts[label, LAST_LABELS] + (1 - left) * share
        _signal(example, history.places[feature, label, LAST_LABELS], average)


@inner
def note_row(history: History, example: Example) -> None:
    """Count a row that has just been described."""
    _derived.note_row(history.derived, example)
    for cell in range(example.n_plain, example.size):
        feature, at = example.columns[cell] - CLOCK, history.found[cell - example.n_plain]
        key = np.int64(example.values[cell])
        if not feature or key < 0:  # the clock, or a number's tag
            continue
        if at < 0 or history.entities[at]["key"] != key:
            at = _admit(history, key, example.serial)
            history.n_values[feature] += 1
            _place_signals(history, example, feature)
        entity = history.entities[at]
        idle = example.serial - entity["seen_row"]
        entity["n_rows"] += 1
        entity["seen_row"], entity["seen_time"] = example.serial, _time(example)
        entity["habit"] = 1 + entity["habit"] * _fade(idle, TUNING.habit_span)
        if history.places[feature, 0, BURST] < 0:
            continue
        entity["burst"] = 1 + entity["burst"] * _fade(idle, TUNING.burst_span)
        _note_numbers(history, feature, at, min(entity["n_rows"], TUNING.norm_rows))
    _note_numbers(history, 0, STREAM, min(example.serial + 1, TUNING.stream_rows))
    if example.serial == FIRST_NORMS:
        _place_norms(history, example, 0)


@inner
def _note_numbers(history: History, feature: int, at: int, n_rows: float) -> None:
    for norm in range(min(history.n_norms, history.norms.shape[1])):
        value, mean = history.numbers[norm], history.norms[at, norm]
        if value == value and history.norm_places[feature, norm] >= 0:
            history.norms[at, norm] = mean + (value - mean) / n_rows if mean == mean else value


@inner
def _place(history: History, places: np.ndarray, at: int) -> None:
    if places[at] < 0 and history.n_signals < MAX_SIGNALS:
        places[at] = history.n_signals
        history.n_signals += 1


@inner
def _place_label_signals(history: History, feature: int) -> None:
    """A category gets none, and the stream not the slowest: such rates would only tell the date."""
    is_entity = history.places[feature, 0, BURST] >= 0
    for label in range(1, history.n_classes):
        for signal in range(4):
            if is_entity or (not feature and signal != LONG):
                _place(history, history.places[feature, label], signal)


@inner
def _place_signals(history: History, example: Example, feature: int) -> None:
    """A feature becomes an entity once it has brought enough values."""
    if history.places[feature, 0, BURST] < 0 and history.n_values[feature] > TUNING.entity_values:
        for signal in range(4):
            _place(history, history.places[feature, 0], signal)
        _place_norms(history, example, feature)
    _place(history, history.code_places, feature)
    _place_label_signals(history, feature)


@inner
def _place_norms(history: History, example: Example, feature: int) -> None:
    """Pair an entity with the row's numbers, unless there are too many such pairs."""
    n_numbers = 0
    for cell in range(example.n_plain):
        n_numbers += example.values[cell] != 1  # which is what categories and words hold
    if history.n_pairs + n_numbers > TUNING.max_norm_pairs:
        return
    for cell in range(example.n_plain):
        norm = 0
        while norm < history.n_norms and history.norm_columns[norm] != example.columns[cell]:
            norm += 1
        if example.values[cell] != 1 and norm < MAX_NORMS:
            history.norm_columns[norm] = example.columns[cell]
            history.n_norms = max(history.n_norms, norm + 1)
            history.n_pairs += feature > 0
            _place(history, history.norm_places[feature], norm)
    _read_numbers(history, example)


@inner
def _admit(history: History, key: int, row: int) -> int:
    at = history.size
    if at < min(MAX_ENTITIES, MAX_COUNTS // max(history.n_classes, 1)):
        history.size += 1
    else:
        at = _idlest(history, row)
        erase(history, at)
    entity, bucket = history.entities[at], key & (len(history.buckets) - 1)
    entity["key"], entity["seen_row"], entity["label_row"] = key, row, row
    entity["next"], history.buckets[bucket] = history.buckets[bucket], at
    return at


@inner
def _idlest(history: History, row: int) -> int:
    """Of the next few entities, the one unseen for longest, given how often it came."""
    idlest, longest = 1, -1.0
    for _ in range(RIVALS):
        history.hand = history.hand % (history.size - 1) + 1
        entity = history.entities[history.hand]
        idle = (row - entity["seen_row"]) / (1 + entity["habit"] + 10 * (entity["rare_row"] > 0))
        if idle > longest:
            idlest, longest = history.hand, idle
    return idlest


@inner
def erase(history: History, at: int) -> None:
    entities, entity = history.entities, history.entities[at]
    bucket = entity["key"] & (len(history.buckets) - 1)
    before = history.buckets[bucket]
    if before == at:
        history.buckets[bucket] = entity["next"]
    else:
        while before and entities[before]["next"] != at:
            before = entities[before]["next"]
        if before:
            entities[before]["next"] = entity["next"]
    entity["key"] = entity["next"] = entity["burst"] = entity["habit"] = entity["n_rows"] = 0
    entity["seen_row"] = entity["seen_time"] = entity["label_row"] = entity["rare_row"] = 0
    for label in range(history.counts.shape[1]):
        for signal in range(4):
            history.counts[at, label, signal] = 0
    for norm in range(history.norms.shape[1]):
        history.norms[at, norm] = np.nan
    for label in range(history.weights.shape[1]):
        history.weights[at, label] = 0


@inner
def note_label(history: History, example: Example, label: int, before: int, row: int) -> None:
    """Take a label on its arrival, once `row` rows have been seen. It may replace one `before`.

    With `NO_CLASS` for the label, that one is only taken back.
    """
    if label >= history.n_classes:
        history.n_classes = label + 1
        for feature in range(len(history.n_values)):
            if not feature or history.n_values[feature]:
                _place_label_signals(history, feature)
    _derived.note_label(history.derived, history.tallies, example, label, before)
    overall = history.counts[STREAM]
    is_rare = history.n_classes == 1 and 4 * overall[0, LONG] < row  # the others' are yet to come
    is_given = label != NO_CLASS
    for other in range(history.n_classes * is_given):
        is_rare |= overall[other, LONG] > overall[label, LONG]
    look_up(history, example)
    for cell in range(-1, example.size - example.n_plain):
        at = history.found[cell] if cell >= 0 else STREAM
        if at < 0:
            continue
        entity, counts = history.entities[at], history.counts[at]
        idle, total = row - entity["label_row"], np.float32(0)
        for span, rows in enumerate((TUNING.short_span, TUNING.middle_span, TUNING.long_span)):
            left, total = _fade(idle, rows), np.float32(0)
            for other in range(history.n_classes):
                counts[other, span] *= left
                total += counts[other, span]
            if is_given:
                counts[label, span] += 1
            if before != NO_CLASS:
                counts[before, span] = max(counts[before, span] - 1, 0)
        rate = TUNING.last_labels_rate
        for other in range(history.n_classes * is_given):
            if not total:  # its first label moves the average from the stream's share
                counts[other, LAST_LABELS] = _share(history, other)
            counts[other, LAST_LABELS] += rate * ((other == label) - counts[other, LAST_LABELS])
        entity["label_row"] = row
        entity["rare_row"] = row if is_rare and is_given else entity["rare_row"]


@inner
def note_soft_label(
    history: History, example: Example, soft_label: np.ndarray, label: int, age: int, row: int
) -> None:
    """Count an overdue row's soft label, or put its `label` in the place of that.

    That label has been counted as new. It is dated back by the row's `age`, as it is no news.
    """
    look_up(history, example)
    for cell in range(-1, example.size - example.n_plain):
        at = history.found[cell] if cell >= 0 else STREAM
        if at < 0:
            continue
        entity, counts = history.entities[at], history.counts[at]
        for span, rows in enumerate((TUNING.short_span, TUNING.middle_span, TUNING.long_span)):
            left, since = _fade(row - entity["label_row"], rows), _fade(max(age, 0), rows)
            for other in range(history.n_classes):
                change = soft_label[other]
                if label != NO_CLASS:
                    change = ((other == label) - change) * since - (other == label)
                counts[other, span] = max(counts[other, span] * left + change, 0)
        entity["label_row"] = row


@inner
def _share(history: History, label: int) -> float:
    total = 1e-9
    for other in range(history.n_classes):
        total += history.counts[STREAM, other, LONG]
    return history.counts[STREAM, label, LONG] / total
