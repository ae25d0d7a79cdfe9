"""Replace the long memory's oldest tree by one that is fitted to what the others get wrong.

Its splits come from rows drawn by the size of their gradients, and its leaves from all the rows.
"""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner, total
from rbsrisea._native.lanes import LANES, load, spread, store, where_above
from rbsrisea._native.random import below, uniform
from rbsrisea._native.struct import Struct, scratch
from rbsrisea.ensemble import _silence
from rbsrisea.ensemble._silence import Silence
from rbsrisea.ensemble.members._boosted import DEPTH, LEAVES, Boosted
from rbsrisea.ensemble.members._sample import BINS, GROUP, MAX_ROWS, Sample, bin_of

MAX_SOURCES = 256
MAX_DRAWN = 8_192
HISTOGRAM = BINS * LANES
CERTAIN_BITS = 20
CERTAIN = 1 << CERTAIN_BITS  # a chance of 1, as a whole number
UNITS = 2**29  # in all the gradients and curvatures
ROWS, DRAWN = str(MAX_ROWS), str(MAX_DRAWN + 1)


class Booster(Struct):
    """Working space."""

    weights: np.ndarray = scratch("f4", ROWS)
    totals: np.ndarray = scratch("f4", ROWS)
    proba: np.ndarray = scratch("f4", f"classes {ROWS}")
    gradients: np.ndarray = scratch("f4", ROWS)
    curvatures: np.ndarray = scratch("f4", ROWS)
    sizes: np.ndarray = scratch("f4", ROWS)
    shares: np.ndarray = scratch("i4", ROWS)  # the chance of being drawn
    leaves: np.ndarray = scratch("u1", ROWS)
    sums: np.ndarray = scratch("i8", f"4 {LEAVES}")
    covers: np.ndarray = scratch("f4", str(2 * LEAVES))
    chances: np.ndarray = scratch("f4", str(MAX_SOURCES))
    n_lanes: int = scratch()
    sources: np.ndarray = scratch("u1", str(LANES))  # of each lane
    n_drawn: int = scratch()
    drawn: np.ndarray = scratch("u4", ROWS)
    # A gradient and a curvature, as 32-bit multiples of `unit`, so that one addition sums both.
    unit: float = scratch(fill=1.0)
    pairs: np.ndarray = scratch("i8", ROWS)
    drawn_pairs: np.ndarray = scratch("i8", DRAWN)
    bins: np.ndarray = scratch("u1", f"{DRAWN} {LANES}")
    nodes: np.ndarray = scratch("u1", DRAWN)
    histograms: np.ndarray = scratch("i8", f"{LEAVES} {HISTOGRAM}")
    unpacked: np.ndarray = scratch("f4", str(2 * HISTOGRAM))
    lanes: np.ndarray = scratch("u1", str(LEAVES))  # each node's split
    cuts: np.ndarray = scratch("u1", str(LEAVES))
    counted: np.ndarray = scratch("u1", str(2 * LEAVES))  # the smaller child; the other follows


@entry
def rebin(sample: Sample, edges: np.ndarray) -> None:
    for start in range(0, sample.size, 64):  # a few rows at a time, which stay in the cache
        for source in range(len(edges)):
            own = edges[source]
            for row in range(start, min(start + 64, sample.size)):
                sample.bins[source, row] = bin_of(own, sample.table[row, source])
    for source in range(len(edges)):
        for at in range(BINS):
            sample.edges[source, at] = edges[source, at]


@entry
def boost(
    boosted: Boosted,
    booster: Booster,
    silence: Silence,
    offsets: np.ndarray,
    n_classes: int,
    random: np.ndarray,
) -> None:
    """`offsets` are the classes' logits without trees."""
    sample, tree = boosted.sample, boosted.n_grown % len(boosted.splits)
    first = int(n_classes <= 2)
    for label in range(first, n_classes):
        _take_out(boosted, tree, label)
    _weigh(sample, booster)
    _predict(sample, booster, offsets, n_classes)
    target = first + boosted.n_grown % (n_classes - first)  # the classes take turns at the splits
    _differentiate(sample, booster, silence, target, n_classes)
    _choose_sources(boosted, booster, random)
    _draw(sample, booster, random)
    _grow(boosted, booster, tree)
    _find_leaves(sample, booster)
    for label in range(first, n_classes):
        if n_classes > 2:
            _differentiate(sample, booster, silence, label, n_classes)
        _fit_values(boosted, booster, tree, label)
        _put_in(boosted, booster, tree, label)
    boosted.n_grown += 1
    boosted.size = max(boosted.size, tree + 1)


@inner
def _take_out(boosted: Boosted, tree: int, label: int) -> None:
    values, margins = boosted.values[label, tree, LEAVES:], boosted.sample.margins[label]
    leaves, at = boosted.sample.leaves[tree // GROUP], tree % GROUP
    for row in range(boosted.sample.size * (tree < boosted.size)):
        margins[row] -= values[leaves[row, at] % LEAVES]


@inner
def _put_in(boosted: Boosted, booster: Booster, tree: int, label: int) -> None:
    values, margins = boosted.values[label, tree, LEAVES:], boosted.sample.margins[label]
    leaves, at = boosted.sample.leaves[tree // GROUP], tree % GROUP
    for row in range(boosted.sample.size):
        leaves[row, at] = leaf = booster.leaves[row]
        margins[row] += values[leaf]


@inner
def _find_leaves(sample: Sample, booster: Booster) -> None:
    """Take all rows through one node at a time, which vectorises. A right turn sets a bit."""
    leaves = booster.leaves[: sample.size]
    for row in range(len(leaves)):
        leaves[row] = 0
    for level in range(DEPTH):
        for node in range(1 << level, 2 << level):
            cut, bins = booster.cuts[node], sample.bins[booster.sources[booster.lanes[node]]]
            left = np.uint8((node << (DEPTH - level)) - LEAVES)
            right = np.uint8(left + (LEAVES >> (level + 1)))
            for row in range(len(leaves) * (cut < BINS)):
                leaves[row] = right if (leaves[row] == left) & (bins[row] > cut) else leaves[row]


@inner
def _weigh(sample: Sample, booster: Booster) -> None:
    kept = np.float32(math.exp((sample.aged_at - sample.n_offered) / TUNING.sample_span))
    sample.aged_at = sample.n_offered
    bar = np.float32(math.exp(sample.bar - sample.n_offered / TUNING.sample_span))
    for row in range(sample.size):
        sample.weights[row] *= kept
        booster.weights[row] = max(sample.weights[row], bar * sample.rarities[row])


@inner
def _exp(value: np.float32) -> np.float32:
    """Within 2% from −8 to 8. Unlike the library's, it vectorises."""
    small = max(min(value, np.float32(20)), np.float32(-20)) * np.float32(1 / 64)
    result = np.float32(1) + small + small * small * np.float32(0.5)
    for _ in range(6):
        result *= result
    return result


@inner
def _predict(sample: Sample, booster: Booster, offsets: np.ndarray, n_classes: int) -> None:
    """Fill in `proba`, still to be divided by `totals`."""
    totals = booster.totals[: sample.size]
    for row in range(len(totals)):
        totals[row] = n_classes <= 2
    for label in range(n_classes <= 2, n_classes):
        offset = np.float32(offsets[label] - offsets[0] * (n_classes <= 2))
        margins, proba = sample.margins[label], booster.proba[label]
        for row in range(len(totals)):
            proba[row] = _exp(margins[row] + offset)
            totals[row] += proba[row]


@inner
def _differentiate(
    sample: Sample, booster: Booster, silence: Silence, label: int, n_classes: int
) -> None:
    odds, own = booster.proba[label], np.uint8(label)
    for row in range(sample.size):
        proba, weight = odds[row] / booster.totals[row], booster.weights[row]
        booster.gradients[row] = weight * (np.float32(sample.labels[row] == own) - proba)
        booster.curvatures[row] = weight * proba * (np.float32(1) - proba)
        booster.sizes[row] = abs(booster.gradients[row]) + booster.curvatures[row]
    for row in range(sample.size * sample.has_silent):
        if sample.silent[row] and booster.weights[row]:
            _differentiate_silent(sample, booster, silence, row, label, n_classes)
    booster.unit = (float(total(booster.sizes[: sample.size])) + 1e-20) / UNITS
    scale = np.float32(1 / booster.unit)
    for row in range(sample.size):
        booster.pairs[row] = _pack(scale * booster.gradients[row], scale * booster.curvatures[row])


@inner
def _differentiate_silent(
    sample: Sample, booster: Booster, silence: Silence, row: int, label: int, n_classes: int
) -> None:
    """Its soft label follows its age, and the trees as they are now."""
    at = _silence.bin_of(np.int32(_silence.age_of(silence, sample.serials[row])))  # serials wrap
    total = silence.survival[0, at] * (n_classes <= 2)
    for other in range(n_classes <= 2, n_classes):
        total += booster.proba[other, row] * silence.survival[other, at]
    error = silence.survival[label, at] / total - 1 / booster.totals[row]
    booster.gradients[row] = booster.weights[row] * booster.proba[label, row] * error
    booster.curvatures[row] *= _silence.contrast(silence, at, n_classes)
    booster.sizes[row] = abs(booster.gradients[row]) + booster.curvatures[row]


@inner
def _choose_sources(boosted: Boosted, booster: Booster, random: np.ndarray) -> None:
    """Draw a source for each lane. Those that have lately given the most gain come up most."""
    chances = booster.chances[: len(boosted.sources)]
    for source in range(len(chances)):
        chances[source] = math.sqrt(boosted.gains[source]) + TUNING.source_floor
    booster.n_lanes = min(len(chances), LANES)
    for lane in range(LANES):
        booster.sources[lane] = 0
    for lane in range(booster.n_lanes):
        left, chosen = uniform(random) * float(total(chances)), 0
        for source in range(len(chances)):
            chosen = source if chances[source] > 0 and left >= 0 else chosen
            left -= chances[source]
        booster.sources[lane], chances[chosen] = chosen, 0
        boosted.gains[chosen] *= TUNING.source_kept


@inner
def _pack(gradient: np.float32, curvature: np.float32) -> int:
    return int((np.int64(np.int32(gradient)) << 32) + np.int64(np.int32(curvature)))


@inner
def _draw(sample: Sample, booster: Booster, random: np.ndarray) -> None:
    """Choose the rows that the splits are sought among, by systematic sampling."""
    sizes, shares, drawn = booster.sizes, booster.shares, booster.drawn
    wanted = min(max(TUNING.split_share * sample.size, TUNING.least_split_rows), MAX_DRAWN - 2)
    scale = np.float32(CERTAIN * wanted / (booster.unit * UNITS))
    for row in range(sample.size):
        shares[row] = np.int32(min(sizes[row] * scale + np.float32(0.5), np.float32(CERTAIN)))
    progress = below(random, CERTAIN)
    for row in range(sample.size):  # a row is drawn as the sum passes a whole number
        drawn[progress >> CERTAIN_BITS] = row
        progress += shares[row]
    n = booster.n_drawn = min(progress >> CERTAIN_BITS, MAX_DRAWN)
    per_unit = np.float32(CERTAIN / booster.unit)
    for at in range(n):
        row = drawn[at]
        weight = per_unit / np.float32(shares[row])
        booster.drawn_pairs[at] = _pack(
            weight * booster.gradients[row], weight * booster.curvatures[row]
        )
    for lane in range(0, LANES, 4):
        a, b = sample.bins[booster.sources[lane]], sample.bins[booster.sources[lane + 1]]
        c, d = sample.bins[booster.sources[lane + 2]], sample.bins[booster.sources[lane + 3]]
        for at in range(n * (lane < booster.n_lanes)):
            own, row = booster.bins[at], drawn[at]
            own[lane], own[lane + 1], own[lane + 2], own[lane + 3] = a[row], b[row], c[row], d[row]


@inner
def _grow(boosted: Boosted, booster: Booster, tree: int) -> None:
    """Level by level. Of two children, the smaller is counted and the other is what is left."""
    nodes, listed = booster.nodes, booster.drawn
    n_listed = booster.n_drawn
    for at in range(n_listed):
        nodes[at], listed[at] = 1, at
    booster.counted[1] = 1
    for level in range(DEPTH):
        _count(booster, level, n_listed)
        n_splits = 0
        for node in range(1 << level, 2 << level):
            booster.lanes[node], booster.cuts[node] = 0, BINS
            booster.counted[2 * node] = booster.counted[2 * node + 1] = 0
            gain = _split(booster, node) if node == 1 or booster.cuts[node // 2] < BINS else 0.0
            source, cut = booster.sources[booster.lanes[node]], booster.cuts[node]
            threshold = boosted.sample.edges[source, cut] if gain else np.inf
            boosted.splits[tree, node], boosted.thresholds[tree, node] = source, threshold
            boosted.gains[source] += gain * (1 - TUNING.source_kept)
            n_splits += gain > 0
        n_listed = 0
        for at in range(booster.n_drawn if n_splits and level < DEPTH - 1 else 0):
            own = nodes[at]
            child = np.uint8(own + own + (booster.bins[at, booster.lanes[own]] > booster.cuts[own]))
            nodes[at], listed[n_listed] = child, at
            n_listed += booster.counted[child]


@inner
def _count(booster: Booster, level: int, n_listed: int) -> None:
    histograms = booster.histograms
    for node in range(1 << level, 2 << level):
        for place in range(HISTOGRAM if booster.counted[node] else 0):
            histograms[node, place] = 0
    for at in booster.drawn[:n_listed]:
        own, pair = histograms[booster.nodes[at]], booster.drawn_pairs[at]
        for lane in range(0, booster.n_lanes, 4):
            for offset in range(4):
                own[LANES * booster.bins[at, lane + offset] + lane + offset] += pair
    for node in range(max(1 << level, 2), 2 << level):
        parent, own, other = histograms[node // 2], histograms[node], histograms[node ^ 1]
        for place in range(HISTOGRAM if booster.counted[node] else 0):
            other[place] = parent[place] - own[place]


@inner
def _split(booster: Booster, node: int) -> float:
    """Find the cut with the greatest gain, in sixteen sources at once. Return that gain, or 0."""
    pairs, sums, unit = booster.histograms[node], booster.unpacked, np.float32(booster.unit)
    for place in range(HISTOGRAM):
        sums[place] = unit * np.float32(np.int32(pairs[place] >> 32))
        sums[HISTOGRAM + place] = unit * np.float32(np.int32(pairs[place]))
    zero, ridge, least = (
        spread(0),
        spread(TUNING.l2_regularization),
        spread(TUNING.min_hessian_to_split),
    )
    gradient = curvature = left_gradient = left_curvature = gains = cuts = balances = zero
    for place in range(0, HISTOGRAM, LANES):
        gradient, curvature = (
            gradient + load(sums, place),
            curvature + load(sums, HISTOGRAM + place),
        )
    unsplit = gradient * gradient / (curvature + ridge)
    for cut in range(BINS - 1):
        left_gradient = left_gradient + load(sums, LANES * cut)
        left_curvature = left_curvature + load(sums, HISTOGRAM + LANES * cut)
        right_gradient, right_curvature = gradient - left_gradient, curvature - left_curvature
        gain = left_gradient * left_gradient / (left_curvature + ridge) - unsplit
        gain = gain + right_gradient * right_gradient / (right_curvature + ridge)
        gain = where_above(left_curvature, least, gain, zero)
        gain = where_above(right_curvature, least, gain, zero)
        cuts = where_above(gain, gains, spread(cut), cuts)
        balances = where_above(gain, gains, left_curvature - right_curvature, balances)
        gains = where_above(gain, gains, gain, gains)
    store(sums, 0, gains)
    store(sums, LANES, cuts)
    store(sums, 2 * LANES, balances)
    highest = 0.0
    for lane in range(booster.n_lanes):
        if sums[lane] > max(highest, TUNING.least_gain):
            highest, is_left = sums[lane], sums[2 * LANES + lane] < 0
            booster.lanes[node], booster.cuts[node] = lane, sums[LANES + lane]
            booster.counted[2 * node], booster.counted[2 * node + 1] = is_left, not is_left
    return highest


@inner
def _fit_values(boosted: Boosted, booster: Booster, tree: int, label: int) -> None:
    """A Newton step in each leaf. An inner node gets its leaves' mean, for explanations."""
    sums, covers, values = booster.sums, booster.covers, boosted.values[label, tree]
    for row in range(boosted.sample.size):  # four sums a leaf, so that no addition waits
        sums[row & 3, booster.leaves[row]] += booster.pairs[row]
    for leaf in range(LEAVES):
        pair = 0
        for part in range(4):
            pair, sums[part, leaf] = pair + sums[part, leaf], 0
        gradient, curvature = booster.unit * (pair >> 32), booster.unit * np.int32(pair)
        step = max(min(gradient / (curvature + TUNING.l2_regularization), 4.0), -4.0)
        values[LEAVES + leaf], covers[LEAVES + leaf] = TUNING.boosted_rate * step, curvature + 1e-9
    for node in range(LEAVES - 1, 0, -1):
        left, right = 2 * node, 2 * node + 1
        covers[node] = covers[left] + covers[right]
        values[node] = (covers[left] * values[left] + covers[right] * values[right]) / covers[node]
