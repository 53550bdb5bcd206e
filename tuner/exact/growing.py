"""Grow one tree, depth first, and add its output to the training predictions."""

from typing import NamedTuple

import numpy as np

from tuner.exact import histogram
from tuner.exact.columns import TIE, Layout
from tuner.exact.compiling import Array, kernel, step
from tuner.exact.histogram import NOT_HELD, SUM, Histograms, Scale
from tuner.exact.members import Members, divide, fill_root, list_sampled, settle
from tuner.exact.sampling import draw_feature
from tuner.exact.splitting import NO_GAIN, SORTED_DIRECTLY, Node, Split, Workspace, best_split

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
    A node's level on that stack is also the index of its histograms and its members.
    """

    predictions: Array  # [row]
    rows: Array  # the subsample, node by node; not kept up for two sibling leaves
    waiting: Array  # [level, field]
    histograms: Histograms
    members: Members
    features: Array
    feature_state: Array
    nodes: Array  # the tree, as tree.NODE records


@kernel
def grow_tree(layout: Layout, y: Array, rules: Rules, work: Workspace, growth: Growth) -> tuple[int, int]:
    """Fit the residuals of the subsample that `draw_bag` chose. Return the tree's node count and depth."""
    scale = histogram.fill_cells(y, growth.predictions, work.cells)
    waiting, members = growth.waiting, growth.members
    fill_root(members, len(y))
    list_sampled(members, 0, growth.rows)
    _store(waiting[0], (0, 0, _sum(work.cells, growth.rows), 0, rules.n_in_bag))
    _forget(growth.histograms.stops[0])
    level, n_nodes, deepest = 0, 1, 0
    while level >= 0:
        index, depth, total, start, stop = waiting[level]
        rows = growth.rows[start:stop]
        split = _search(layout, rules, work, growth, scale, level)
        record = growth.nodes[index]
        record.feature, record.value = split.feature, total / len(rows) * scale.unit * rules.learning_rate
        if split.gain == NO_GAIN:
            record.left, record.threshold, record.gain = index, np.inf, 0.0
            settle(members, level, record.value, growth.predictions)
            level, deepest = level - 1, max(deepest, depth)
            continue
        record.left, record.threshold = n_nodes, split.threshold
        record.gain = split.gain * len(rows) / rules.n_in_bag * scale.unit * scale.unit

        left, right = (n_nodes, depth + 1, split.left_sum), (n_nodes + 1, depth + 1, total - split.left_sum)
        left_is_larger = 2 * split.left_count > len(rows)
        n_larger = max(split.left_count, len(rows) - split.left_count)
        larger, smaller = (left, right) if left_is_larger else (right, left)
        _store(waiting[level], (*larger, start, start + n_larger))
        _store(waiting[level + 1], (*smaller, start + n_larger, stop))
        divide(members, level, layout.values[split.feature], split.threshold, left_is_larger)
        if _may_split(rules, depth + 1, n_larger):
            list_sampled(members, level, rows)
            list_sampled(members, level + 1, rows[n_larger:])
            _forget(growth.histograms.stops[level + 1])
        level, n_nodes = level + 1, n_nodes + 2
    return n_nodes, deepest


@step
def _search(layout: Layout, rules: Rules, work: Workspace, growth: Growth, scale: Scale, level: int) -> Split:
    """The best split of the node that waits on `level`, with a gain of NO_GAIN if it is to be a leaf."""
    _, depth, total, start, stop = growth.waiting[level]
    rows, histograms = growth.rows[start:stop], growth.histograms
    if not _may_split(rules, depth, len(rows)) or _is_pure(work.cells, rows, total, scale.unit):
        return Split(NO_GAIN, 0, 0.0, 0, 0)
    features = growth.features[: _choose_features(layout.values, rows, rules.max_features, growth)]
    if len(rows) > SORTED_DIRECTLY:
        histogram.update(histograms, level, features, layout.offsets, work.cells, growth.rows, start, stop)
    node = Node(rows, growth.members.masks[level], total / len(rows), rules.min_leaf, histograms.bins[level])
    return best_split(layout, work, scale, node, features)


@step
def _sum(cells: Array, rows: Array) -> int:
    total = 0
    for i in range(len(rows)):
        total += cells[2 * rows[i] + SUM]
    return total


@step
def _forget(stops: Array) -> None:
    for feature in range(len(stops)):
        stops[feature] = NOT_HELD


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
