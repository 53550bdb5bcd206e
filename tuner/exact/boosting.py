"""The boosting loop: allocate once, then draw a subsample and grow a tree, again and again."""

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from tuner.exact.columns import BinLayout, Columns
from tuner.exact.compiling import Array, kernel
from tuner.exact.growing import WAITING_FIELDS, Growth, Rules, grow_tree
from tuner.exact.histogram import Histograms, Weights, fixed_point
from tuner.exact.losses import Loss
from tuner.exact.members import Members
from tuner.exact.sampling import WORDS, draw_bag
from tuner.exact.simd import WIDTH
from tuner.exact.splitting import SORTED_DIRECTLY, Workspace
from tuner.exact.tree import NODE, Tree

_DRAWS_AT_A_TIME = 1024
# On a table with fewer values a tree is so quick that threads would spend their time taking turns in Python.
_SMALL_TABLE, _SMALL_TREES_AT_A_TIME = 300_000, 5
# A squared error must stay finite.
LARGEST_TARGET = 1e150


class Draws(NamedTuple):
    """What choosing a tree's rows reads and writes."""

    state: Array  # the generator's
    words: Array
    tickets: Array
    has_weight: Array  # [group]: see `Members`


def boost(
    columns: Columns,
    loss: Loss,
    baseline: float,
    rules: Rules,
    generator: np.random.RandomState,
    n_trees: int,
) -> Generator[Tree, None, None]:
    """Yield the trees. After the last, leave `generator` where scikit-learn would have left it."""
    layout = columns.layout
    work, growth = _allocate(columns, rules, baseline)
    weights = None if (loss.weights == 1).all() else _allocate_weights(loss.weights, growth.histograms)
    saved: Any = generator.get_state(legacy=False)
    if saved["bit_generator"] != "MT19937":
        raise ValueError("random_state must be None, an integer or a RandomState that uses MT19937.")
    state = np.append(saved["state"]["key"], saved["state"]["pos"]).astype(np.uint32)
    words, tickets = np.empty(2 * _DRAWS_AT_A_TIME, np.uint32), np.empty(_DRAWS_AT_A_TIME, np.int64)
    draws = Draws(state, words, tickets, _as_bits(loss.weights > 0))
    batch = _SMALL_TREES_AT_A_TIME if layout.order.size < _SMALL_TABLE else 1
    most_leaves = min(2 ** min(rules.max_depth, 32), max(rules.n_in_bag // rules.min_leaf, 1))
    forest, shapes = np.empty((batch, 2 * most_leaves - 1), NODE), np.empty((batch, 2), np.int64)
    try:
        for first in range(0, n_trees, batch):
            count = min(batch, n_trees - first)
            if not grow_trees(layout, loss, weights, rules, work, growth, draws, forest[:count], shapes):
                raise ValueError(f"The fit diverged at learning_rate={rules.learning_rate}. Lower it.")
            for room, (n_nodes, depth) in zip(forest, shapes[:count].tolist(), strict=False):
                yield Tree(room[:n_nodes].copy(), depth, columns.n_features)
    finally:
        generator.set_state(saved | {"state": {"key": state[:WORDS], "pos": int(state[WORDS])}})


@kernel
def grow_trees(
    layout: BinLayout,
    loss: Loss,
    weights: Weights | None,
    rules: Rules,
    work: Workspace,
    growth: Growth,
    draws: Draws,
    forest: Array,
    shapes: Array,
) -> bool:
    """Fill each row of `forest` with a tree, and of `shapes` with its node count and depth.

    False if the fit has diverged.
    """
    for tree in range(len(forest)):
        growth.feature_state[0] = draw_bag(
            draws.state, rules.n_in_bag, len(loss.y), work.bag, draws.words, draws.tickets
        )
        # As in scikit-learn, a row of weight zero is drawn but then does not count at all.
        any_row = np.uint64(0)
        for group in range(len(work.bag)):
            work.bag[group] &= draws.has_weight[group]
            any_row |= work.bag[group]
        if not any_row:
            raise ValueError("A tree's subsample has only rows of weight zero. Raise subsample.")
        n_nodes, depth = grow_tree(layout, loss, weights, rules, work, growth, forest[tree])
        shapes[tree, 0], shapes[tree, 1] = n_nodes, depth
        for node in range(n_nodes):
            if not abs(forest[tree, node].value) <= LARGEST_TARGET:
                return False
    return True


def _allocate(columns: Columns, rules: Rules, baseline: float) -> tuple[Workspace, Growth]:
    n_rows, n_features, n_bins = columns.n_rows, columns.n_features, columns.n_bins
    n_levels = min(rules.max_depth, n_rows.bit_length()) + 1
    n_groups = math.ceil(n_rows / WIDTH)
    work = Workspace(
        cells=np.empty(2 * n_rows, np.int64),
        bag=np.full(n_groups, 2**WIDTH - 1, np.uint64),
        gathered=np.empty(2 * n_rows + 1, np.uint32),
        keys=np.empty(SORTED_DIRECTLY, np.float32),
        ties=np.empty(SORTED_DIRECTLY, np.uint32),
        below=np.zeros((n_features, 4, n_bins + 1), np.int64),
        edge_gains=np.empty(n_bins),
        ceilings=np.empty((n_features, n_bins)),
        peaks=np.empty(n_features),
        spans=np.empty((n_features, 2), np.int64),
    )
    growth = Growth(
        predictions=np.full(n_rows, baseline),
        gradients=np.empty(n_rows),
        rows=np.empty(rules.n_in_bag, np.uint32),
        waiting=np.empty((n_levels, WAITING_FIELDS), np.int64),
        histograms=Histograms(
            bins=np.empty((n_levels, n_features, 2 * n_bins), np.int64),
            stops=np.empty((n_levels, n_features), np.int64),
            batch=np.empty(n_features + 1, np.uint32),
        ),
        members=Members(
            bag=work.bag,
            masks=np.zeros((n_levels, n_groups), np.uint64),
            groups=np.empty((n_levels, n_groups), np.uint32),
            counts=np.empty(n_levels, np.int64),
        ),
        features=np.arange(n_features, dtype=np.int64),
        feature_state=np.empty(1, np.uint64),
    )
    return work, growth


def _allocate_weights(weights: Array, like: Histograms) -> Weights:
    cells = np.zeros(2 * len(weights), np.int64)
    cells[::2] = fixed_point(weights)
    return Weights(cells, Histograms(*map(np.empty_like, like)), float(cells[cells > 0].min()))


def _as_bits(flags: Array) -> Array:
    """A bit per row, in the groups of `Members`."""
    padded = np.pad(flags, (0, -len(flags) % WIDTH))
    return np.packbits(padded, bitorder="little").view(np.uint64)
