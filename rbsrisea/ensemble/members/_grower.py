"""Grow a randomised tree on a draw, trying sixteen columns at once."""

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.jit import inner
from rbsrisea._native.lanes import LANES, Lanes, load, spread, store, where_above
from rbsrisea._native.random import below
from rbsrisea._native.struct import Struct, link, scratch
from rbsrisea.ensemble.members._draw import Draw
from rbsrisea.ensemble.members._forest import MAX_DEPTH, MAX_NODES, Forest

GAP = -1e30  # stands for a gap when cuts are drawn, so that a cut can part gaps from values
STEPS = np.random.default_rng(0).uniform(0.05, 0.95, 1024 + LANES).astype(np.float32)


class Grower(Struct):
    """A node holds, for each class, the run of `draw.rows` from `starts` to `stops`."""

    draw: Draw = link(Draw)
    starts: np.ndarray = scratch("i8", f"{MAX_NODES} classes")
    stops: np.ndarray = scratch("i8", f"{MAX_NODES} classes")
    depths: np.ndarray = scratch("i8", str(MAX_NODES))
    weights: np.ndarray = scratch("f4", "classes")
    purities: np.ndarray = scratch("f4", str(LANES))
    cuts: np.ndarray = scratch("f4", str(LANES))
    blocks: np.ndarray = scratch("f4", str(LANES))


@inner
def grow(grower: Grower, forest: Forest, random: np.ndarray) -> None:
    """Replace the oldest tree, breadth first, so that the limit on nodes cuts evenly."""
    draw, tree = grower.draw, forest.n_grown % len(forest.nodes)
    forest.n_grown += 1
    forest.size = max(forest.size, tree + 1)
    votes, nodes = forest.votes[tree], forest.nodes[tree]
    end = 0
    for label in range(votes.shape[1]):
        votes[0, label] = 0
    for at in range(draw.n_present):
        grower.starts[0, at], grower.stops[0, at] = end, end + draw.sizes[at]
        end += draw.sizes[at]
        votes[0, draw.labels[at]] = 1 / draw.n_present
    for at in range(draw.n_present):
        grower.weights[at] = end / (draw.n_present * draw.sizes[at])
    grower.depths[0] = 0
    node, n_nodes = 0, 1
    while node < n_nodes:
        own = nodes[node]
        own["child"], own["threshold"] = node, np.inf
        if n_nodes + 2 <= len(nodes) and grower.depths[node] < MAX_DEPTH:
            lane, cut = _find_split(grower, node, random)
            if lane >= 0:
                # The margin covers float32's rounding, so that equal values stay on one side.
                own["threshold"] = draw.centres[lane] + (cut + abs(cut) * 3e-7) / draw.scales[lane]
                own["column"], own["child"] = draw.columns[lane], n_nodes
                _partition(grower, node, n_nodes, lane, cut)
                for child in range(n_nodes, n_nodes + 2):
                    grower.depths[child] = grower.depths[node] + 1
                    _vote(grower, votes, node, child)
                n_nodes += 2
        node += 1


@inner
def _find_split(grower: Grower, node: int, random: np.ndarray) -> tuple[int, np.float32]:
    """Choose by Gini among random cuts. A node that stays a leaf gets the lane −1."""
    draw, starts, stops = grower.draw, grower.starts[node], grower.stops[node]
    size = n_mixed = 0
    for at in range(draw.n_present):
        size += stops[at] - starts[at]
        n_mixed += stops[at] > starts[at]
    if n_mixed < 2 or size < TUNING.smallest_split:
        return -1, np.float32(0)
    table, width, zero, one = draw.table, draw.table.shape[1], spread(0), spread(1)
    n_blocks = (draw.n_lanes + LANES - 1) // LANES
    best = zero, zero, zero
    # Three sets of cuts share each pass over the rows, so that their additions overlap.
    for _ in range(int(n_blocks**0.5 + 0.5)):
        block_a, cuts_a = _draw_cuts(grower, node, n_mixed, n_blocks, random)
        block_b, cuts_b = _draw_cuts(grower, node, n_mixed, n_blocks, random)
        block_c, cuts_c = _draw_cuts(grower, node, n_mixed, n_blocks, random)
        sums_a = sums_b = sums_c = zero, zero, zero, zero
        for at in range(draw.n_present):
            a = b = c = zero
            for row in draw.rows[starts[at] : stops[at]]:
                a = a + where_above(load(table, row * width + block_a), cuts_a, one, zero)
                b = b + where_above(load(table, row * width + block_b), cuts_b, one, zero)
                c = c + where_above(load(table, row * width + block_c), cuts_c, one, zero)
            count = spread(stops[at] - starts[at])
            sums_a, sums_b = _add_class(sums_a, a, count), _add_class(sums_b, b, count)
            sums_c = _add_class(sums_c, c, count)
        best = _purer(best, sums_a, block_a, cuts_a)
        best = _purer(best, sums_b, block_b, cuts_b)
        best = _purer(best, sums_c, block_c, cuts_c)
    store(grower.purities, 0, best[0])
    store(grower.blocks, 0, best[1])
    store(grower.cuts, 0, best[2])
    lane, highest = -1, np.float32(0)
    for other in range(LANES):
        if grower.purities[other] > highest:
            lane, highest = other, grower.purities[other]
    if lane < 0:
        return -1, np.float32(0)
    return int(grower.blocks[lane]) + lane, grower.cuts[lane]


@inner
def _draw_cuts(
    grower: Grower, node: int, n_mixed: int, n_blocks: int, random: np.ndarray
) -> tuple[int, Lanes]:
    """Pick a block of columns, and a cut in each between two rows of different classes."""
    table, gap, block = grower.draw.table, spread(GAP), LANES * below(random, n_blocks)
    first = below(random, n_mixed)
    second = first + 1 + below(random, n_mixed - 1)
    second -= n_mixed * (second >= n_mixed)
    a = load(table, _any_row(grower, node, first, random) * table.shape[1] + block)
    b = load(table, _any_row(grower, node, second, random) * table.shape[1] + block)
    a, b = where_above(a, gap, a, gap), where_above(b, gap, b, gap)
    return block, a + (b - a) * load(STEPS, below(random, len(STEPS) - LANES))


@inner
def _add_class(sums: tuple[Lanes, ...], above: Lanes, count: Lanes) -> tuple[Lanes, ...]:
    """Sum the classes' counts, and their squares, on either side of the cuts."""
    rest = count - above
    return sums[0] + above, sums[1] + above * above, sums[2] + rest, sums[3] + rest * rest


@inner
def _purer(
    best: tuple[Lanes, ...], sums: tuple[Lanes, ...], block: int, cuts: Lanes
) -> tuple[Lanes, ...]:
    """Keep each lane's best purity, with its block and its cut."""
    purity = sums[1] / sums[0] + sums[3] / sums[2]  # NaN, and so not above, where a side is empty
    return (
        where_above(purity, best[0], purity, best[0]),
        where_above(purity, best[0], spread(block), best[1]),
        where_above(purity, best[0], cuts, best[2]),
    )


@inner
def _any_row(grower: Grower, node: int, rank: int, random: np.ndarray) -> int:
    """Pick a row of the class that has the given rank among those in the node."""
    at = -1
    while rank >= 0:
        at += 1
        rank -= grower.stops[node, at] > grower.starts[node, at]
    start, stop = grower.starts[node, at], grower.stops[node, at]
    return int(grower.draw.rows[start + below(random, stop - start)])


@inner
def _partition(grower: Grower, node: int, child: int, lane: int, cut: np.float32) -> None:
    table, place = grower.draw.table, np.uint32(lane)
    for at in range(grower.draw.n_present):
        start, stop = grower.starts[node, at], grower.stops[node, at]
        rows = grower.draw.rows[start:stop]
        n_below = np.uint32(0)
        for other in range(len(rows)):
            row = rows[other]
            rows[other] = rows[n_below]
            rows[n_below] = row
            n_below = np.uint32(n_below + (not table[row, place] > cut))
        grower.starts[child, at], grower.stops[child, at] = start, start + n_below
        grower.starts[child + 1, at], grower.stops[child + 1, at] = start + n_below, stop


@inner
def _vote(grower: Grower, votes: np.ndarray, parent: int, node: int) -> None:
    """Weigh the classes equally, whatever sizes were drawn, and lean towards the parent."""
    draw, pull = grower.draw, np.float32(TUNING.parent_pull)
    total = pull
    for label in range(votes.shape[1]):
        votes[node, label] = pull * votes[parent, label]
    for at in range(draw.n_present):
        mass = np.float32(grower.stops[node, at] - grower.starts[node, at]) * grower.weights[at]
        votes[node, draw.labels[at]] += mass
        total += mass
    for label in range(votes.shape[1]):
        votes[node, label] /= total
