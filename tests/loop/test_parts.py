"""The store, its index, the schedule and the queue, against plain references."""

import copy
import heapq
import threading

import numpy as np
import pytest

from rbsrisea._loop import pages, schedule, slots, store
from rbsrisea._loop import queue as queueing
from rbsrisea._loop.copying import Copy
from rbsrisea._loop.delays import Delays, note_delay
from rbsrisea._loop.example import NO_CLASS, Example, take_cells
from rbsrisea._loop.ids import Hasher
from rbsrisea._native.entry import entry

put, get, drop = map(entry, (store.put, store.get, store.drop))
take, add_key, find = map(entry, (slots.take, slots.add_key, slots.find))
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


class Filled:
    """A store, beside a dict of what it should hold under each key."""

    def __init__(self, seed):
        self.rng, self.store, self.example = np.random.default_rng(seed), store.Store(), blank()
        self.kept = {}

    def add(self, width):
        rng, example, key = self.rng, self.example, int(self.rng.integers(1, 2**63))
        columns = np.sort(rng.choice(2**15 + 9_000, width, replace=False))
        take_cells(example, columns, rng.normal(size=width) * 1e100)
        example.update(serial=key % 999, time=rng.random(), weight=0.5, chosen=key % 3)
        example.update(n_signals=key % 10, n_classes=key % 4)
        for numbers in (example.signals, example.inputs, example.proba):
            numbers[:] = rng.random(numbers.shape)
        self.store.make_room(example)
        put(self.store, slot := take(self.store.slots, slots.OPEN), example)
        add_key(self.store.slots, slot, key)
        self.kept[key] = contents(example)

    def remove(self, key):
        drop(self.store, find(self.store.slots, key))
        del self.kept[key]
        assert find(self.store.slots, key) == slots.NO_SLOT

    def check(self, rows):
        rows.make_room(self.example)
        assert rows.slots.lengths[slots.OPEN] == len(self.kept)
        for key, expected in self.kept.items():
            get(rows, find(rows.slots, key), self.example)
            assert contents(self.example) == expected


@pytest.mark.parametrize("seed", range(3))
def test_the_store_gives_back_what_it_took_and_wipes_what_it_drops(seed):
    filled = Filled(seed)
    for _ in range(400):
        filled.add(filled.rng.integers(41))
        if filled.rng.random() < 0.7:
            filled.remove(int(filled.rng.choice(list(filled.kept))))
    assert 50 < len(filled.kept) > filled.store.slots.n_slots / 2
    filled.check(filled.store)
    for key in list(filled.kept):
        filled.remove(key)
    own = filled.store.pages
    assert own.n_used == 0 and not any(block.pages.any() for block in own.blocks)


def test_a_store_grows_by_blocks_and_is_copied_as_it_stands_at_the_end():
    filled = Filled(0)
    while len(filled.store.slots.shelves) < 2:
        filled.add(3)
    early = Copy(filled.store, threading.Lock())
    for key in list(filled.kept)[::50]:
        filled.remove(key)
    n_blocks = len(filled.store.pages.blocks)
    while len(filled.store.pages.blocks) == n_blocks:
        filled.add(40)
    assert {len(block.pages) for block in filled.store.pages.blocks} == {pages.BLOCK}
    copied = early.finish()
    filled.check(filled.store)
    drop(filled.store, find(filled.store.slots, next(iter(filled.kept))))
    filled.check(copy.deepcopy(copied))


def test_ids_that_differ_get_different_keys():
    ids = [*range(-300, 300), *map(str, range(300)), "", "\0", "é" * 40, "\ud800", 2**63, 2**64]
    ids += ["a" * length for length in range(1, 80)] + [(1, "a"), ("1", "a"), 10**30]
    hasher = Hasher(salt=7)
    assert len({*map(hasher.key, ids)}) == len(ids)
    assert hasher.key(np.int64(5)) == hasher.key(5) != Hasher(salt=8).key(5)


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
            self.example.serial, self.queue.clock.now = serial, serial
            self.queue.make_room(self.example)
            self.slots.append(enqueue(self.queue, self.example, serial + 1))
        self.queue.n_seen = n_rows

    def label(self, serial, code=1):
        resolve(self.queue, self.slots[serial], code)
        return self.learned()

    def learned(self):
        queue, serials = self.queue, []
        queue.allowance = 10**6
        while (task := next_task(queue, True))[0] != queueing.NOTHING:
            if task[0] == queueing.TAKE_DEFAULT:
                resolve(queue, task[1], queue.default_label)
            elif task[0] == queueing.TAKE_TURN:
                serials.append(self.slots.index(task[1]))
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


def test_a_withdrawn_row_holds_none_up():
    waiting = Waiting(3, patience=np.inf)
    assert waiting.label(1) == [] and waiting.label(0, NO_CLASS) == [1]
    assert waiting.label(0) == [0]


def test_silence_becomes_the_default_label_at_its_deadline():
    waiting = Waiting(10, patience=np.inf, default_label=0, default_after=6.0)
    assert waiting.label(5) == [0, 1, 2, 3]
    waiting.queue.clock.now = 10
    assert waiting.learned() == [4, 5]


def test_the_delay_is_the_median_of_the_latest():
    delays, note = Delays(), entry(note_delay)
    for rows in [3] * 2_000 + [40, 50, 50, 50, 900] * 1_000:
        note(delays, 0, 0, rows, 2.0 * rows)
        if rows == 40:
            note(delays, 1, 0, 0, 0.0)  # a rare class's early label
    assert delays.median == 50
