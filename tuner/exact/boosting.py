"""The boosting loop: allocate once, then draw a subsample and grow a tree, again and again."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np

from tuner.exact.columns import Columns
from tuner.exact.compiling import Array
from tuner.exact.growing import WAITING_FIELDS, Growth, Rules, grow_tree
from tuner.exact.histogram import Histograms, Weights, fixed_point
from tuner.exact.losses import Loss
from tuner.exact.members import Members
from tuner.exact.sampling import WORDS, draw_bag
from tuner.exact.simd import WIDTH
from tuner.exact.splitting import SORTED_DIRECTLY, Workspace
from tuner.exact.tree import NODE, Tree

_DRAWS_AT_A_TIME = 1024
# A squared error must stay finite.
LARGEST_TARGET = 1e150


def boost(
    columns: Columns, loss: Loss, baseline: float, rules: Rules, generator: np.random.RandomState
) -> Generator[Tree, None, None]:
    """Yield trees without end. Once closed, leave `generator` where scikit-learn would have left it."""
    layout = columns.layout
    work, growth = _allocate(columns, rules, baseline)
    weights = None if (loss.weights == 1).all() else _allocate_weights(loss.weights, growth.histograms)
    has_weight = _as_bits(loss.weights > 0)
    words, tickets = np.empty(2 * _DRAWS_AT_A_TIME, np.uint32), np.empty(_DRAWS_AT_A_TIME, np.int64)
    saved: Any = generator.get_state(legacy=False)
    if saved["bit_generator"] != "MT19937":
        raise ValueError("random_state must be None, an integer or a RandomState that uses MT19937.")
    state = np.append(saved["state"]["key"], saved["state"]["pos"]).astype(np.uint32)
    try:
        while True:
            seed = draw_bag(state, rules.n_in_bag, columns.n_rows, work.bag, words, tickets)
            growth.feature_state[0] = seed
            # As in scikit-learn, a row of weight zero is drawn but then does not count at all.
            if weights is not None and not np.bitwise_and(work.bag, has_weight, out=work.bag).any():
                raise ValueError("A tree's subsample has only rows of weight zero. Raise subsample.")
            n_nodes, depth = grow_tree(layout, loss, weights, rules, work, growth)
            nodes = growth.nodes[:n_nodes].copy()
            if not np.abs(nodes["value"]).max() <= LARGEST_TARGET:
                raise ValueError(f"The fit diverged at learning_rate={rules.learning_rate}. Lower it.")
            yield Tree(nodes, depth, columns.n_features)
    finally:
        generator.set_state(saved | {"state": {"key": state[:WORDS], "pos": int(state[WORDS])}})


def _allocate(columns: Columns, rules: Rules, baseline: float) -> tuple[Workspace, Growth]:
    n_rows, n_features, n_bins = columns.n_rows, columns.n_features, columns.n_bins
    n_levels = min(rules.max_depth, n_rows.bit_length()) + 1
    most_leaves = min(2 ** min(rules.max_depth, 32), max(rules.n_in_bag // rules.min_leaf, 1))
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
        nodes=np.empty(2 * most_leaves - 1, NODE),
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
