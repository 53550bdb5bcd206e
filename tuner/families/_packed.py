"""scikit-learn's trees in a tenth of their size, with the same forecasts."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tuner.core.fits import Matrix
from tuner.core.metrics import Vector

LEAF = -1
# A leaf's value, its share of the splits' thresholds, and two nodes' inputs of up to 2 bytes each.
BYTES_PER_LEAF = 16
# So many pairs of a tree and a row descend together: few enough to stay in the processor's cache.
DESCENTS = 2**15


@dataclass(frozen=True, eq=False)
class PackedTrees:
    """Each tree's nodes lie level by level, which implies where a split's children are."""

    sizes: NDArray[np.intp]  # each tree's number of nodes
    inputs: NDArray[np.signedinteger]  # the column that each node tests, or LEAF
    thresholds: NDArray[np.float32]  # of the splits
    values: Vector  # of the leaves

    @classmethod
    def of(cls, tree: Any) -> Self:
        """From a `DecisionTreeRegressor.tree_`."""
        children = np.column_stack([tree.children_left, tree.children_right])
        is_split, levels = children[:, 0] >= 0, [np.array([0])]
        while len(parents := levels[-1][is_split[levels[-1]]]):
            levels.append(children[parents].ravel())
        nodes = np.concatenate(levels)
        is_split = is_split[nodes]
        # Inputs are float32, so the nearest float32 at or below a threshold parts them as it does.
        exact = tree.threshold[nodes[is_split]]
        near = exact.astype(np.float32)
        return cls(
            np.array([len(nodes)]),
            np.where(is_split, tree.feature[nodes], LEAF).astype(np.min_scalar_type(-tree.n_features)),
            np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near),
            tree.value[nodes[~is_split], 0, 0],
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **{each.name: getattr(self, each.name) for each in fields(self)})

    @classmethod
    def read(cls, model: bytes) -> Self:
        return cls(**np.load(io.BytesIO(model)))

    def predict(self, x: Matrix) -> Vector:
        """The trees' mean, added up in their order."""
        x = np.ascontiguousarray(x, np.float32)
        roots, children, tested = self._links
        total, pairs = np.zeros(len(x)), len(roots) * len(x)
        for first in range(0, pairs, DESCENTS):
            trees, rows = np.divmod(np.arange(first, min(first + DESCENTS, pairs)), len(x))
            places, starts = roots[trees].astype(np.intp), rows * x.shape[1]
            moving = np.flatnonzero(places >= 0)
            while len(moving):
                splits = places.take(moving)
                goes_right = x.take(starts.take(moving) + tested.take(splits)) > self.thresholds.take(splits)
                places[moving] = reached = children.take(2 * splits + goes_right)
                moving = moving[reached >= 0]
            np.add.at(total, rows, self.values[~places])
        return total / len(roots)

    @cached_property
    def _links(self) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.signedinteger]]:
        """The roots, each split's two children, and its input. The nth split is n, and the nth leaf ~n."""
        is_split = self.inputs != LEAF
        places = np.where(is_split, is_split.cumsum(dtype=np.int32) - 1, -(~is_split).cumsum(dtype=np.int32))
        roots = self.sizes.cumsum() - self.sizes
        return places[roots], np.delete(places, roots), self.inputs[is_split]
