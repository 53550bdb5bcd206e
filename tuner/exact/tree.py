"""A fitted tree, whichever engine trained it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tuner.exact.compiling import Array, kernel, read_only

# A row goes to `left` if its value is at most `threshold`, and otherwise to `left + 1`. A leaf has an
# infinite threshold and points to itself, so every row can take the same number of steps without a branch.
# `value` includes the learning rate. `gain` is the split's decrease in the tree's mean squared error.
NODE = np.dtype(
    [("feature", "<u4"), ("left", "<u4"), ("threshold", "<f8"), ("value", "<f8"), ("gain", "<f8")], align=True
)
_ROWS_AT_A_TIME = 128


@dataclass(frozen=True, eq=False)
class Tree:
    nodes: Array
    depth: int
    n_features: int

    def add_to(self, predictions: Array, X: Array) -> None:
        """Add this tree's output for the finite rows of `X` to `predictions`, in place."""
        if X.dtype != np.float32 or not X.flags.c_contiguous or X.shape[1:] != (self.n_features,):
            raise ValueError(f"X must be a C-ordered float32 matrix with {self.n_features} columns.")
        if predictions.dtype != np.float64 or predictions.shape != (len(X),):
            raise ValueError(f"predictions must be a float64 vector of length {len(X)}, one per row of X.")
        places = np.empty(_ROWS_AT_A_TIME, np.uint32)
        add_output(read_only(self.nodes), self.depth, read_only(X), predictions, places)

    @classmethod
    def from_scikit_learn(cls, tree: Any, learning_rate: float) -> Self:
        """Convert a `DecisionTreeRegressor.tree_`, renumbering its nodes so that siblings are neighbours."""
        parents = np.flatnonzero(tree.children_left >= 0)
        left, right = tree.children_left[parents], tree.children_right[parents]
        place = np.zeros(tree.node_count, np.intp)
        place[left] = 1 + 2 * np.arange(len(parents))
        place[right] = place[left] + 1
        error = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]

        nodes = np.zeros(tree.node_count, NODE)
        nodes["left"], nodes["threshold"] = np.arange(tree.node_count), np.inf
        nodes["value"][place] = learning_rate * tree.value[:, 0, 0]
        nodes["feature"][place[parents]] = tree.feature[parents]
        nodes["left"][place[parents]] = place[left]
        nodes["threshold"][place[parents]] = tree.threshold[parents]
        nodes["gain"][place[parents]] = error[parents] - error[left] - error[right]
        return cls(nodes, int(tree.max_depth), int(tree.n_features))


@kernel
def add_output(nodes: Array, depth: int, X: Array, predictions: Array, places: Array) -> None:
    """Add a tree's output for each row of `X`. `places` is scratch space for one batch."""
    # A batch of rows descends level by level, so that no step waits for the one before it.
    for first in range(0, len(X), len(places)):
        batch, outputs = X[first : first + len(places)], predictions[first:]
        for i in range(len(batch)):
            places[i] = 0
        for _ in range(depth):
            for i in range(len(batch)):
                node = nodes[places[i]]
                places[i] = node.left + (batch[i, node.feature] > node.threshold)
        for i in range(len(batch)):
            outputs[i] += nodes[places[i]].value
