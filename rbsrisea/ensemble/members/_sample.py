"""The long memory's rows: a bounded sample that prefers the rare, the hard and the recent.

It is priority sampling. A row's priority is its importance over a uniform draw, and the lowest
priority makes room. Weights undo the preference for importance, but not that for recent rows.
"""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import Example
from rbsrisea._native.jit import inner
from rbsrisea._native.lanes import LANES, count_above, load, spread
from rbsrisea._native.random import uniform
from rbsrisea._native.struct import Struct, array, record, scalar
from rbsrisea._schema.rows import CLOCK

MAX_ROWS = 32_768 - 48  # at a power of two, a row's values would all share a cache set
FIRST_ROW = 120  # earlier ones aren't sampled, so that a model with few rows stays small
BINS = 64
GROUP = 16  # trees whose leaves lie together, so that storing a row touches little memory
RANKED = record(priority="f8", place="u2")


class Sample(Struct):
    """A value's bin is the number of its source's edges below it, and so 0 for a gap."""

    size: int = scalar(limit="rows")
    n_offered: int = scalar()
    has_silent: int = scalar()  # whether it ever took a row without a label
    aged_at: int = scalar()  # the rows offered when the weights last faded
    bar: float = scalar(-np.inf)  # the logarithm of the highest priority that was turned away
    table: np.ndarray = array("f4", "rows width")  # with room for more sources
    bins: np.ndarray = array("u1", "sources rows")
    edges: np.ndarray = array("f4", f"sources {BINS}", np.inf)
    labels: np.ndarray = array("u1", "rows", below="classes")
    weights: np.ndarray = array("f4", "rows")  # which fade with age
    rarities: np.ndarray = array("f4", "rows")  # 1 / importance
    margins: np.ndarray = array("f4", "classes rows")  # the sum of the trees
    leaves: np.ndarray = array("u1", f"groups rows {GROUP}")  # each row's, in each tree
    silent: np.ndarray = array("u1", "rows")  # 1 for a row whose label is overdue
    serials: np.ndarray = array("u4", "rows")
    ids: np.ndarray = array("u4", "rows ids")  # the low bits of their hashes, to erase them by
    heap: np.ndarray = array(RANKED, "rows", below={"place": "rows"})


@inner
def find_place(sample: Sample, importance: float, random: np.ndarray) -> int:
    """The place for a new row, or −1 if it isn't taken."""
    sample.n_offered += 1
    odds = importance / (1 - uniform(random))
    priority = math.log(np.float32(odds)) + sample.n_offered / TUNING.sample_span
    heap = sample.heap
    if sample.size < MAX_ROWS:
        place = at = sample.size
        sample.size += 1
        while at and heap[(at - 1) // 2]["priority"] > priority:
            heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    else:
        place, at = int(heap[0]["place"]), 0
        sample.bar = max(sample.bar, min(priority, heap[0]["priority"]))
        if priority <= heap[0]["priority"]:
            return -1
        while 2 * at + 1 < sample.size:
            child = 2 * at + 1
            child += heap[min(child + 1, sample.size - 1)]["priority"] < heap[child]["priority"]
            if priority <= heap[child]["priority"]:
                break
            heap[at], at = heap[child], child
    heap[at]["place"], heap[at]["priority"] = place, priority
    return place


@inner
def bin_of(edges: np.ndarray, value: np.float32) -> int:
    count = 0
    for start in range(0, BINS, LANES):
        count += count_above(spread(value), load(edges, start))
    return count


@inner
def store(sample: Sample, place: int, row: np.ndarray, example: Example) -> None:
    for source in range(len(row)):
        sample.table[place, source] = row[source]
        sample.bins[source, place] = bin_of(sample.edges[source], row[source])
    sample.serials[place], sample.weights[place] = example.serial, example.weight
    sample.silent[place] = 0
    for feature in range(sample.ids.shape[1]):
        sample.ids[place, feature] = 0
    for cell in range(example.n_plain, example.size):
        if example.columns[cell] > CLOCK:
            sample.ids[place, example.columns[cell] - CLOCK] = np.int64(example.values[cell])


@inner
def withdraw_at(sample: Sample, place: int, serial: int) -> None:
    """Take all weight from a row, unless another has its place."""
    if place < sample.size and sample.serials[place] == np.uint32(serial):
        sample.weights[place] = sample.rarities[place] = 0


@inner
def withdraw(sample: Sample, serial: int) -> None:
    for place in range(sample.size):
        withdraw_at(sample, place, serial)
