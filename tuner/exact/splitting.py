"""Find a node's best split: bound every bin, then scan only the bins that could still win.

With n rows in the node, k of them on the left, and D the left rows' summed deviation from the node's
mean, a split lowers the squared error by n * D**2 / (k * (n - k)). A "gain" here leaves out the factor n.
With sample weights, n and k are sums of weights. docs/architecture.md proves the bound.
"""

import math
from typing import NamedTuple

import numpy as np

from tuner.exact.columns import TIE, BinLayout
from tuner.exact.compiling import Array, bits, from_bits, step
from tuner.exact.histogram import SUM, TALLY, WEIGHT, GradientScale, Weights, accumulate, weight_of
from tuner.exact.members import is_sampled
from tuner.exact.simd import WIDTH, above, count_ones

# Up to this many rows, sorting a node costs less than reading its histogram.
SORTED_DIRECTLY = 2 * WIDTH
NO_GAIN = -1.0


class Node(NamedTuple):
    rows: Array
    masks: Array  # [group]: see `Members`
    level: int
    weight: int
    mean: float
    min_leaf: int
    bins: Array  # [feature, 2 * bin + SUM or TALLY], not filled for a node that is sorted directly


class Side(NamedTuple):
    """The totals of the rows on one side of a split."""

    n_rows: int
    weight: int
    gradient: int


class NodeSplit(NamedTuple):
    gain: float
    feature: int
    threshold: float
    left: Side


class Workspace(NamedTuple):
    """What a search reads besides the columns, and the scratch space that it writes."""

    cells: Array  # [2 * row + SUM or TALLY]
    bag: Array  # [group]: see `Members`
    gathered: Array  # room for all rows, twice, and one more
    keys: Array  # the values of rows being sorted
    ties: Array  # [place]: how many of those rows have claimed it
    below: Array  # [feature, SUM, TALLY, WEIGHT or its unused pair, edge]: the node's totals below each edge
    edge_gains: Array  # [bin]
    ceilings: Array  # [feature, bin]
    peaks: Array  # [feature]: its highest ceiling
    spans: Array  # [feature, start or stop]: the bins that leave enough rows on both sides


@step
def no_split(gain: float) -> NodeSplit:
    """What a search starts from: only a higher gain replaces it."""
    return NodeSplit(gain, 0, 0.0, Side(0, 0, 0))


@step
def best_split(
    layout: BinLayout,
    work: Workspace,
    weights: Weights | None,
    scale: GradientScale,
    node: Node,
    features: Array,
) -> NodeSplit:
    """The best split on any of `features`. Its gain is NO_GAIN if none is allowed."""
    best = no_split(NO_GAIN)
    if len(node.rows) <= SORTED_DIRECTLY:
        rows = work.gathered[: len(node.rows)]
        for feature in features:
            _sort(node.rows, layout.values[feature], work, rows)
            best = _scan(layout.values, work.cells, weights, node, feature, rows, Side(0, 0, 0), best)
        return best

    # The best split at a bin's edge is the floor that a bin's ceiling must pass.
    count_mask = (1 << scale.count_bits) - 1
    floor, edge_feature, edge = NO_GAIN, 0, 0
    for feature in features:
        accumulate(node.bins[feature], work.below[feature])
        if weights is not None:
            accumulate(weights.histograms.bins[node.level, feature], work.below[feature, WEIGHT:])
        tallies = work.below[feature, TALLY]
        start = _first_edge_with(tallies, count_mask, node.min_leaf) - 1
        stop = _first_edge_with(tallies, count_mask, len(node.rows) - node.min_leaf + 1)
        gains, ceilings = work.edge_gains[start:stop], work.ceilings[feature, start:stop]
        divisible = layout.divisible[feature, start:]
        gain, peak = _bound(node, weights, scale, work.below[feature], start, divisible, gains, ceilings)
        work.peaks[feature], work.spans[feature, 0], work.spans[feature, 1] = peak, start, stop
        if gain > floor:
            floor, edge_feature, edge = gain, feature, start + 1
            while work.edge_gains[edge - 1] < gain:
                edge += 1

    best = no_split(floor)
    for feature in features:
        if work.peaks[feature] <= best.gain:
            continue
        ceilings, below = work.ceilings[feature], work.below[feature]
        for b in range(work.spans[feature, 0], work.spans[feature, 1]):
            if ceilings[np.uint64(b)] > best.gain:
                before = _left_of(below, weights, count_mask, b)
                rows = work.gathered[: (below[TALLY, b + 1] & count_mask) - before.n_rows]
                _gather(layout, work, node, feature, b, rows)
                best = _scan(layout.values, work.cells, weights, node, feature, rows, before, best)
    if best.gain > floor or floor == NO_GAIN:
        return best
    threshold = _threshold_at_edge(layout, work, node, count_mask, edge_feature, edge)
    return NodeSplit(
        floor, edge_feature, threshold, _left_of(work.below[edge_feature], weights, count_mask, edge)
    )


@step
def _left_of(below: Array, weights: Weights | None, count_mask: int, edge: int) -> Side:
    n_rows = below[TALLY, edge] & count_mask
    return Side(n_rows, n_rows if weights is None else below[WEIGHT, edge], below[SUM, edge])


@step
def _first_edge_with(tallies: Array, count_mask: int, count: int) -> int:
    """The lowest edge that has at least `count` of the node's rows below it, by bisection."""
    edge, remaining = 0, len(tallies) - 1
    while remaining > 1:
        half = remaining >> 1
        edge += half * (tallies[np.uint64(edge + half)] & count_mask < count)
        remaining -= half
    return edge + 1


@step
def _bound(
    node: Node,
    weights: Weights | None,
    scale: GradientScale,
    below: Array,
    start: int,
    divisible: Array,
    gains: Array,
    ceilings: Array,
) -> tuple[float, float]:
    """Write each bin's gain at its upper edge and a ceiling on those inside. Return the highest of each."""
    n, mean, count_mask = float(len(node.rows)), node.mean, (1 << scale.count_bits) - 1
    fewest, most = float(node.min_leaf), n - node.min_leaf
    sums, tallies, sums_of_weights = below[SUM][start:], below[TALLY][start:], below[WEIGHT][start:]
    best_gain = peak = bits(NO_GAIN)
    for b in range(len(ceilings)):
        before, after = float(tallies[b] & count_mask), float(tallies[b + 1] & count_mask)
        first, last = max(before + 1, fewest), min(after - 1, most)
        # The weight under the bin, inside it, up to its end and over it. `least` is the lowest product of
        # the two sides' weights that a split inside it can have.
        if weights is None:
            under, inside, up_to, over = before, after - before, after, n - after
            least = min(first * (n - first), last * (n - last))
        else:
            # Each is rounded from an exact sum, so that an empty bin repeats the gain before it exactly.
            lower, upper = sums_of_weights[b], sums_of_weights[b + 1]
            under, inside, up_to, over = (
                float(lower),
                float(upper - lower),
                float(upper),
                float(node.weight - upper),
            )
            head, tail = weights.lightest * (first - before), weights.lightest * (after - last)
            middle = max(inside - head - tail, 0.0)
            least = min((under + head) * (middle + tail + over), (under + head + middle) * (tail + over))

        sum_before, sum_after = float(sums[b]), float(sums[b + 1])
        entering, leaving = sum_before - under * mean, sum_after - up_to * mean
        gain = leaving * leaving / (up_to * over)

        squares = ((tallies[b + 1] - tallies[b]) >> scale.count_bits) * scale.square_unit
        spread = squares - mean * (2 * (sum_after - sum_before) - inside * mean)
        reach = (abs(entering + leaving) + math.sqrt(inside * spread)) / 2
        ceiling = reach * reach / least

        has_inside = (first <= last) & divisible[b]
        gains[b] = gain = gain if (fewest <= after) & (after <= most) else NO_GAIN
        ceilings[b] = ceiling = ceiling if has_inside else NO_GAIN
        best_gain, peak = max(best_gain, bits(gain)), max(peak, bits(ceiling))
    return from_bits(best_gain), from_bits(peak)


@step
def _gather(layout: BinLayout, work: Workspace, node: Node, feature: int, b: int, rows: Array) -> None:
    """Fill `rows` with the node's rows in one bin, sorted, from the bin or the node, whichever is quicker."""
    presorted = layout.order[feature, layout.edges[feature, b] : layout.edges[feature, b + 1]]
    gathered, found = work.gathered, np.uint64(0)
    if len(presorted) <= 2 * len(node.rows) or len(rows) > SORTED_DIRECTLY:
        for i in range(len(presorted)):
            row = presorted[i]
            gathered[found] = row
            found += is_sampled(node.masks, work.bag, row)
    else:
        offsets, unsorted = layout.offsets[feature], gathered[len(rows) :]
        for i in range(len(node.rows)):
            row = node.rows[i]
            unsorted[found] = row
            found += np.uint64(offsets[row] == 2 * b)
        _sort(unsorted[:found], layout.values[feature], work, rows)


@step
def _sort(rows: Array, values: Array, work: Workspace, target: Array) -> None:
    """Place each of a few rows by counting those above it, which takes no unpredictable branch."""
    keys, ties, padded = work.keys, work.ties, (len(rows) + WIDTH - 1) // WIDTH * WIDTH
    for i in range(padded):
        keys[i], ties[i] = -np.inf, 0
    for i in range(len(rows)):
        keys[i] = values[rows[i]]
    for i in range(len(rows)):
        n_above = np.uint64(0)
        for first in range(0, padded, WIDTH):
            n_above += count_ones(above(keys, first, keys[i]))
        ties[n_above] += 1
        target[np.uint64(len(rows)) - n_above - ties[n_above]] = rows[i]


@step
def _scan(
    values: Array,
    cells: Array,
    weights: Weights | None,
    node: Node,
    feature: int,
    rows: Array,
    before: Side,
    best: NodeSplit,
) -> NodeSplit:
    """Try every split between sorted `rows`, which have the rows of `before` on their left."""
    count, weight, total = before
    for i in range(min(len(rows) - 1, len(node.rows) - node.min_leaf - count)):
        count += 1
        weight += weight_of(weights, rows[i])
        total += cells[2 * rows[i] + SUM]
        deviation = total - weight * node.mean
        gain = deviation * deviation / (float(weight) * (node.weight - weight))
        if gain > best.gain and count >= node.min_leaf:
            low, high = values[feature, rows[i]], values[feature, rows[i + 1]]
            if high > low + TIE:
                best = NodeSplit(gain, feature, _midpoint(low, high), Side(count, weight, total))
    return best


@step
def _threshold_at_edge(
    layout: BinLayout, work: Workspace, node: Node, count_mask: int, feature: int, edge: int
) -> float:
    """Place the threshold between the node's own values on each side of a bin's edge."""
    tallies, values = work.below[feature, TALLY], layout.values[feature]
    # Of edges with equal gains the lowest was kept, so only the bins above it can be empty.
    upper = edge
    while tallies[upper + 1] == tallies[edge]:
        upper += 1
    rows = work.gathered[: (tallies[edge] - tallies[edge - 1]) & count_mask]
    _gather(layout, work, node, feature, edge - 1, rows)
    low = values[rows[-1]]
    rows = work.gathered[: (tallies[upper + 1] - tallies[upper]) & count_mask]
    _gather(layout, work, node, feature, upper, rows)
    return _midpoint(low, values[rows[0]])


@step
def _midpoint(low: float, high: float) -> float:
    return low / 2.0 + high / 2.0
