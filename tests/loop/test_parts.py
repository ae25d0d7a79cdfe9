"""The store, the schedule and the queue, against plain references."""

import heapq

import numpy as np
import pytest

from rbsrisea._loop import queue as queueing
from rbsrisea._loop import schedule, store
from rbsrisea._loop.delays import Delays, note_delay
from rbsrisea._loop.example import Example, take_cells
from rbsrisea._native.entry import entry

put, get, drop, append = map(entry, (store.put, store.get, store.drop, store.append))
push, pop = entry(schedule.push), entry(schedule.pop)
enqueue, resolve = entry(queueing.enqueue), entry(queueing.resolve)
next_task, finish = entry(queueing.next_task), entry(queueing.finish)


def blank():
    return Example({"spread": 40, "signals": 9, "inputs": 4, "classes": 3})


def contents(example):
    size, inputs = example.size, example.inputs[:, : example.n_classes]
    arrays = example.columns[:size], example.values[:size], example.signals[: example.n_signals]
    numbers = example.serial, example.time, example.weight, example.chosen, example.n_plain
    return numbers, [each.tolist() for each in (*arrays, inputs, example.proba)]


@pytest.mark.parametrize("seed", range(3))
def test_the_store_gives_back_what_it_took_and_wipes_what_it_drops(seed):
    rng, rows, example, kept = np.random.default_rng(seed), store.Store(), blank(), {}
    for serial in range(400):
        columns = np.sort(rng.choice(2**15 + 9_000, rng.integers(41), replace=False))
        take_cells(example, columns, rng.normal(size=len(columns)) * 1e100)
        example.update(serial=serial, time=rng.random(), weight=0.5, chosen=serial % 3)
        example.update(n_signals=rng.integers(10), n_classes=rng.integers(4))
        for numbers in (example.signals, example.inputs, example.proba):
            numbers[:] = rng.random(numbers.shape)
        rows.make_room(example)
        append(rows, store.OPEN, slot := put(rows, example))
        assert slot not in kept
        kept[slot] = contents(example)
        if rng.random() < 0.7:
            drop(rows, slot := int(rng.choice(list(kept))))
            del kept[slot]
    assert rows.size == len(kept) > 50 and len(rows.slots) < 2 * len(kept)
    for slot, expected in kept.items():
        get(rows, slot, example)
        assert contents(example) == expected
        drop(rows, slot)
    assert rows.n_used == 0 and not any(block.pages.any() for block in rows.blocks)


def test_the_store_keeps_its_rows_as_it_grows_by_blocks():
    rng, rows, example, kept = np.random.default_rng(0), store.Store(), blank(), {}
    while len(rows.blocks) < 3:
        take_cells(example, np.arange(40), rng.normal(size=40))
        rows.make_room(example)
        append(rows, store.OPEN, slot := put(rows, example))
        kept[slot] = contents(example)
    assert rows.sound and [len(block.pages) for block in rows.blocks] == [store.BLOCK] * 3
    for slot, expected in kept.items():
        get(rows, slot, example)
        assert contents(example) == expected


def test_the_schedule_is_a_stable_heap():
    rng, ours, plain = np.random.default_rng(0), schedule.Schedule({"entries": 500}), []
    for serial in range(500):
        due = float(rng.integers(20))
        push(ours, due, serial, serial + 2, serial % 3)
        heapq.heappush(plain, (due, serial, serial + 2, serial % 3))
        while plain and (rng.random() < 0.4 or serial == 499):
            assert pop(ours) == heapq.heappop(plain)[1:]
    assert ours.size == 0


class Waiting:
    """A queue of empty rows, which are known by their serials."""

    def __init__(self, n_rows, patience, **settings):
        self.queue, self.example, self.slots = queueing.Queue(**settings), blank(), []
        self.queue.delays.update(patience=patience, n_to_skip=10**9)
        for serial in range(n_rows):
            self.example.serial, self.queue.now = serial, serial
            self.queue.make_room(self.example)
            self.slots.append(enqueue(self.queue, self.example, True, False))

    def label(self, serial, code=1):
        resolve(self.queue, self.slots[serial], code, len(self.slots))
        return self.learned()

    def learned(self):
        queue, serials = self.queue, []
        queue.allowance = 10**6
        while (task := next_task(queue))[0] != queueing.NOTHING:
            if task[0] == queueing.TAKE_DEFAULT:
                resolve(queue, task[1], queue.default_label, len(self.slots))
            else:
                serials.append(int(queue.store.slots["serial"][task[1]]))
                finish(queue, task[1], self.example)
        return serials


@pytest.mark.parametrize("seed", range(3))
def test_rows_are_learned_in_their_own_order_as_soon_as_those_before_are_in(seed):
    waiting, labelled, learned = Waiting(60, patience=np.inf), set(), []
    for serial in np.random.default_rng(seed).permutation(60).tolist():
        labelled.add(serial)
        learned += waiting.label(serial)
        assert learned == list(range(min(set(range(61)) - labelled)))
    assert (waiting.queue.n_waiting, waiting.queue.n_held) == (0, 0)


def test_an_overdue_row_holds_none_up_and_is_learned_when_its_label_comes():
    waiting = Waiting(10, patience=5.0)
    assert waiting.label(3) == [3]
    assert waiting.label(7) == []  # rows 5 and 6 are not overdue yet
    assert waiting.label(0) == [0]
    assert waiting.label(6) == [] and waiting.label(5) == [5, 6, 7]
    assert waiting.label(5) == [] and waiting.label(5, code=0) == [5]
    assert waiting.queue.n_corrected == 1


def test_silence_becomes_the_default_label_at_its_deadline():
    waiting = Waiting(10, patience=np.inf, default_label=0, default_after=6.0)
    assert waiting.label(5) == [0, 1, 2, 3]
    waiting.queue.now = 10
    assert waiting.learned() == [4, 5]


def test_the_oldest_rows_expire_past_the_limit():
    queue = Waiting(10, patience=0.0, max_waiting=4).queue
    slots = queue.store.slots
    assert sorted(slots["serial"][slots["state"] > 0]) == [6, 7, 8, 9]
    assert (queue.n_waiting, queue.n_expired) == (4, 6)


def test_the_delay_is_the_median_of_the_latest():
    delays, note = Delays(), entry(note_delay)
    for rows in [3] * 2_000 + [40, 50, 50, 50, 900] * 1_000:
        note(delays, 0, rows, 2.0 * rows)
        if rows == 40:
            note(delays, 1, 0, 0.0)  # a rare class's early label
    assert delays.median == 50
