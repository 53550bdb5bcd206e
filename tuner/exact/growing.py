"""Grow one tree, depth first, and add its output to the training predictions."""

from typing import NamedTuple

import numpy as np

from tuner.exact import histogram
from tuner.exact.columns import TIE, BinLayout
from tuner.exact.compiling import Array, step
from tuner.exact.histogram import NOT_HELD, SUM, GradientScale, Histograms, Weights, weight_of
from tuner.exact.losses import SQUARED_ERROR, Loss, fill_gradients, leaf_value
from tuner.exact.members import Members, divide, fill_root, list_sampled, settle
from tuner.exact.sampling import draw_feature
from tuner.exact.splitting import NO_GAIN, SORTED_DIRECTLY, Node, NodeSplit, Workspace, best_split, no_split

# scikit-learn leaves a node alone when its variance is at most this, whatever the target's scale.
_PURE = float(np.finfo(np.float64).eps)

# A waiting node: its index in the tree, depth, weight, sum of gradients, and start and stop in `Growth.rows`.
WAITING_FIELDS = 6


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
    gradients: Array  # [row]
    rows: Array  # the subsample, node by node; two sibling leaves are listed only if their values need it
    waiting: Array  # [level, field]
    histograms: Histograms
    members: Members
    features: Array
    feature_state: Array


@step
def grow_tree(
    layout: BinLayout,
    loss: Loss,
    weights: Weights | None,
    rules: Rules,
    work: Workspace,
    growth: Growth,
    nodes: Array,
) -> tuple[int, int]:
    """Fit the gradients of the subsample in `work.bag`, into `nodes`. Return their count and the depth."""
    limit = fill_gradients(loss, growth.predictions, growth.gradients)
    scale = histogram.fill_cells(growth.gradients, weights, work.cells)
    # A plain mean is at hand in the sums. Any other leaf value is worked out from the leaf's rows.
    leaves_need_rows = loss.kind != SQUARED_ERROR or weights is not None
    waiting, members = growth.waiting, growth.members
    fill_root(members, len(loss.y))
    n_sampled = list_sampled(members, 0, growth.rows)
    root_weight, root_total = _totals(work.cells, weights, growth.rows[:n_sampled])
    _store(waiting[0], (0, 0, root_weight, root_total, 0, n_sampled))
    _forget(growth.histograms, weights, 0)
    level, n_nodes, deepest = 0, 1, 0
    while level >= 0:
        index, depth, weight, total, start, stop = waiting[level]
        rows = growth.rows[start:stop]
        split = _search(layout, weights, rules, work, growth, scale, level)
        record = nodes[index]
        record.feature, record.value = split.feature, total / weight * scale.unit * rules.learning_rate
        if split.gain == NO_GAIN:
            if leaves_need_rows:
                record.value = leaf_value(loss, growth.predictions, rows, limit) * rules.learning_rate
            record.left, record.threshold, record.gain = index, np.inf, 0.0
            settle(members, level, record.value, growth.predictions)
            level, deepest = level - 1, max(deepest, depth)
            continue
        record.left, record.threshold = n_nodes, split.threshold
        record.gain = split.gain * weight / root_weight * scale.unit * scale.unit

        n_left, left_weight, left_total = split.left
        left = (n_nodes, depth + 1, left_weight, left_total)
        right = (n_nodes + 1, depth + 1, weight - left_weight, total - left_total)
        left_is_larger = 2 * n_left > len(rows)
        n_larger = max(n_left, len(rows) - n_left)
        larger, smaller = (left, right) if left_is_larger else (right, left)
        _store(waiting[level], (*larger, start, start + n_larger))
        _store(waiting[level + 1], (*smaller, start + n_larger, stop))
        divide(members, level, layout.values[split.feature], split.threshold, left_is_larger)
        if leaves_need_rows or _may_split(rules, depth + 1, n_larger):
            list_sampled(members, level, rows)
            list_sampled(members, level + 1, rows[n_larger:])
            _forget(growth.histograms, weights, level + 1)
        level, n_nodes = level + 1, n_nodes + 2
    return n_nodes, deepest


@step
def _search(
    layout: BinLayout,
    weights: Weights | None,
    rules: Rules,
    work: Workspace,
    growth: Growth,
    scale: GradientScale,
    level: int,
) -> NodeSplit:
    """The best split of the node that waits on `level`, with a gain of NO_GAIN if it is to be a leaf."""
    _, depth, weight, total, start, stop = growth.waiting[level]
    rows, histograms = growth.rows[start:stop], growth.histograms
    if not _may_split(rules, depth, len(rows)):
        return no_split(NO_GAIN)
    if weights is None:
        is_pure = _is_pure(work.cells, rows, total, scale.unit)
    else:
        is_pure = _is_pure_with_weights(growth.gradients, weights, rows, weight)
    if is_pure:
        return no_split(NO_GAIN)
    features = growth.features[: _choose_features(layout.values, rows, rules.max_features, growth)]
    if len(rows) > SORTED_DIRECTLY:
        histogram.update(histograms, level, features, layout.offsets, work.cells, growth.rows, start, stop)
        if weights is not None:
            histogram.update(
                weights.histograms, level, features, layout.offsets, weights.cells, growth.rows, start, stop
            )
    masks = growth.members.masks[level]
    node = Node(rows, masks, level, weight, total / weight, rules.min_leaf, histograms.bins[level])
    return best_split(layout, work, weights, scale, node, features)


@step
def _totals(cells: Array, weights: Weights | None, rows: Array) -> tuple[int, int]:
    weight = total = 0
    for i in range(len(rows)):
        weight += weight_of(weights, rows[i])
        total += cells[2 * rows[i] + SUM]
    return weight, total


@step
def _forget(histograms: Histograms, weights: Weights | None, level: int) -> None:
    for feature in range(histograms.stops.shape[1]):
        histograms.stops[level, feature] = NOT_HELD
        if weights is not None:
            weights.histograms.stops[level, feature] = NOT_HELD


@step
def _store(place: Array, fields: tuple[int, ...]) -> None:
    for i, field in enumerate(fields):
        place[i] = field


@step
def _may_split(rules: Rules, depth: int, n_rows: int) -> bool:
    return depth < rules.max_depth and n_rows >= rules.min_split


@step
def _is_pure(cells: Array, rows: Array, total: int, unit: float) -> bool:
    # Taking off the mean's whole part in integers gives equal gradients a spread of exactly zero.
    whole, remainder = divmod(total, len(rows))
    spread = 0.0
    for row in rows:
        deviation = (cells[2 * row + SUM] - whole - remainder / len(rows)) * unit
        spread += deviation * deviation
        if spread > _PURE * len(rows):
            return False
    return True


@step
def _is_pure_with_weights(gradients: Array, weights: Weights, rows: Array, node_weight: int) -> bool:
    # Welford's running variance, which is exactly zero for equal gradients.
    mean, seen, spread = gradients[rows[0]], 0, 0.0
    for row in rows:
        weight, deviation = weight_of(weights, row), gradients[row] - mean
        share = weight / (seen + weight)
        spread += deviation * deviation * share * (seen / node_weight)
        mean, seen = mean + deviation * share, seen + weight
        if spread > _PURE:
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
