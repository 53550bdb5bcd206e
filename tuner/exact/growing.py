"""Grow one tree, depth first, and add its output to the training predictions."""

from typing import NamedTuple

import numpy as np

from tuner.exact import histogram
from tuner.exact.columns import TIE, Layout
from tuner.exact.compiling import Array, copy, kernel, step
from tuner.exact.histogram import SUM
from tuner.exact.sampling import draw_feature
from tuner.exact.splitting import NO_GAIN, SORTED_DIRECTLY, Node, Split, Workspace, best_split
from tuner.exact.tree import add_output

# scikit-learn leaves a node alone when its variance is at most this, whatever the target's scale.
_PURE = float(np.finfo(np.float64).eps)

# A waiting node: its index in the tree, depth, sum of residuals, and start and stop in `Growth.rows`.
WAITING_FIELDS = 5


class Rules(NamedTuple):
    learning_rate: float
    max_depth: int
    min_leaf: int
    min_split: int  # at least twice min_leaf
    max_features: int
    n_in_bag: int


class Growth(NamedTuple):
    """The arrays that growing a tree writes, allocated once per fit.

    The smaller child is always grown first, so at most log2(rows) + 1 nodes wait, however deep the tree.
    A node's level on that stack is also the index of its histogram and, plus one, the label of its rows.
    """

    predictions: Array  # [row]
    rows: Array  # the subsample, grouped by node, and then the rows left out
    waiting: Array  # [level, field]
    histograms: Array  # [level, feature, SUM or TALLY, edge]
    block_cells: Array
    features: Array
    feature_state: Array
    nodes: Array  # the tree, as tree.NODE records


@kernel
def grow_tree(layout: Layout, y: Array, rules: Rules, work: Workspace, growth: Growth) -> tuple[int, int]:
    """Fit the residuals of the subsample that `draw_bag` chose. Return the tree's node count and depth."""
    scale = histogram.fill_cells(y, growth.predictions, work.cells)
    cells, waiting, histograms = work.cells, growth.waiting, growth.histograms
    histogram.build(layout.offsets, cells, growth.rows[: rules.n_in_bag], growth.block_cells, histograms[0])
    _store(waiting[0], (0, 0, histograms[0, 0, SUM, -1], 0, rules.n_in_bag))
    level, n_nodes, deepest = 0, 1, 0
    while level >= 0:
        index, depth, total, start, stop = waiting[level]
        rows = growth.rows[start:stop]
        mean = total / len(rows)
        split = Split(NO_GAIN, 0, 0.0, 0, 0)
        if _may_split(rules, depth, len(rows)) and not _is_pure(cells, rows, total, scale.unit):
            features = growth.features[: _choose_features(layout.values, rows, rules.max_features, growth)]
            node = Node(rows, level + 1, mean, rules.min_leaf, histograms[level])
            split = best_split(layout, work, scale, node, features)

        record = growth.nodes[index]
        record.feature, record.value = split.feature, mean * scale.unit * rules.learning_rate
        if split.gain == NO_GAIN:
            record.left, record.threshold, record.gain = index, np.inf, 0.0
            _settle(rows, record.value, growth.predictions, work.labels)
            level, deepest = level - 1, max(deepest, depth)
            continue
        record.left, record.threshold = n_nodes, split.threshold
        record.gain = split.gain * len(rows) / rules.n_in_bag * scale.unit * scale.unit

        _partition(rows, layout.values[split.feature], split.threshold, work.gathered)
        middle = start + split.left_count
        left = (n_nodes, depth + 1, split.left_sum, start, middle)
        right = (n_nodes + 1, depth + 1, total - split.left_sum, middle, stop)
        left_is_smaller = 2 * split.left_count <= len(rows)
        _store(waiting[level], right if left_is_smaller else left)
        _store(waiting[level + 1], left if left_is_smaller else right)

        smaller = rows[: split.left_count] if left_is_smaller else rows[split.left_count :]
        n_larger = len(rows) - len(smaller)
        if _may_split(rules, depth + 1, n_larger) and n_larger > SORTED_DIRECTLY:
            for row in smaller:
                work.labels[row] = level + 2
            histogram.build(layout.offsets, cells, smaller, growth.block_cells, histograms[level + 1])
            histogram.subtract(histograms[level], histograms[level + 1])
        level, n_nodes = level + 1, n_nodes + 2
    left_out = growth.rows[rules.n_in_bag :]
    add_output(growth.nodes, deepest, layout.values.T, left_out, growth.predictions, work.gathered)
    return n_nodes, deepest


@step
def _store(place: Array, fields: tuple[int, ...]) -> None:
    for i, field in enumerate(fields):
        place[i] = field


@step
def _may_split(rules: Rules, depth: int, n_rows: int) -> bool:
    return depth < rules.max_depth and n_rows >= rules.min_split


@step
def _is_pure(cells: Array, rows: Array, total: int, unit: float) -> bool:
    # Taking off the mean's whole part in integers gives equal residuals a spread of exactly zero.
    whole, remainder = divmod(total, len(rows))
    spread = 0.0
    for row in rows:
        deviation = (cells[2 * row + SUM] - whole - remainder / len(rows)) * unit
        spread += deviation * deviation
        if spread > _PURE * len(rows):
            return False
    return True


@step
def _choose_features(values: Array, rows: Array, max_features: int, growth: Growth) -> int:
    """Draw features to the front and count them: `max_features`, and more while all are constant."""
    features = growth.features
    if max_features >= len(features):
        return len(features)
    n_drawn, any_varies = 0, False
    while n_drawn < max_features or (n_drawn < len(features) and not any_varies):
        feature = draw_feature(features, n_drawn, growth.feature_state)
        any_varies = any_varies or _varies(values[feature], rows)
        n_drawn += 1
    return n_drawn


@step
def _varies(values: Array, rows: Array) -> bool:
    lowest = highest = values[rows[0]]
    for row in rows:
        lowest, highest = min(lowest, values[row]), max(highest, values[row])
        if highest > lowest + TIE:
            return True
    return False


@step
def _partition(rows: Array, values: Array, threshold: float, spare: Array) -> None:
    """Move the rows that go left to the front, keeping their order. Writing twice saves a branch."""
    n_left = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        rows[n_left] = spare[np.uint64(i) - n_left] = row
        n_left += np.uint64(values[row] <= threshold)
    copy(spare, rows[n_left:])


@step
def _settle(rows: Array, value: float, predictions: Array, labels: Array) -> None:
    """Give a leaf's rows its value, and free their label for the next node on that level."""
    for i in range(len(rows)):
        row = rows[i]
        predictions[row] += value
        labels[row] = 0
