"""All that a search knows of its data: a table of numbers, folds of it, and what to minimise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuner.core.fits import VIEW, Matrix, Params, Rows, digest
from tuner.core.metrics import Metric, Vector

RowNumbers = slice | NDArray[np.intp]
# From the actual values, their forecasts and their weights, to a value for each of an objective's names.
Scorer = Callable[[Vector, Vector, Vector | None], Sequence[float]]


class Fold(NamedTuple):
    """Any rows to train on, and any to score."""

    train: RowNumbers
    scored: RowNumbers


@dataclass(frozen=True)
class View:
    """The columns that a model gets. It learns the target minus the column `baseline`."""

    inputs: tuple[str, ...]
    baseline: str | None = None


@dataclass(frozen=True)
class Objective:
    """What a search minimises: the column `metric` of its curves.

    Every curve has the columns rmse and mae. A `scorer` adds one for each of `names`. Stored fits are found
    by those names, so another scorer needs other names. Workers get it by pickle.
    """

    metric: Metric = "rmse"
    scorer: Scorer | None = None
    names: tuple[str, ...] = ()
    # The scorer's values are averaged over the folds by their rows, or else as scikit-learn does it.
    weighs_folds_equally: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows that no choice may depend on, such as a test range, are never here."""

    x: Any  # an array, or a data frame
    y: Vector
    folds: tuple[Fold, ...]
    inputs: tuple[str, ...] = ()  # the columns' names, which views refer to
    weights: Vector | None = None  # in training and in scoring
    objective: Objective = Objective()
    baseline: str | None = None  # without views: a column that is no input, and that forecasts are added to
    # If so, each fit names its view among its parameters. Workers get this by pickle.
    views: Callable[[str], View] | None = None

    def view(self, params: Params) -> View:
        if self.views:
            return self.views(str(params[VIEW]))
        return View(tuple(name for name in self.inputs if name != self.baseline), self.baseline)

    def x_of(self, numbers: RowNumbers) -> Matrix:
        return self.x.iloc[numbers] if hasattr(self.x, "iloc") else self.x[numbers]

    def rows(self, fold: Fold, view: View | None = None) -> Rows:
        """By default with every column, and the target itself."""
        view = view or View(self.inputs)

        def part(numbers: RowNumbers) -> tuple[Matrix, Vector]:
            x, baseline = self.viewed(self.x_of(numbers), view)
            return x, self.y[numbers] - baseline if view.baseline else self.y[numbers]

        weights = (None if self.weights is None else self.weights[numbers] for numbers in fold)
        return Rows(*part(fold.train), *part(fold.scored), view.inputs, *weights)

    def viewed(self, x: Matrix, view: View) -> tuple[Matrix, Vector]:
        """A model's inputs, and the baseline that its forecasts are added to."""
        baseline = np.zeros(x.shape[0])
        if view.baseline:
            baseline += x[:, self.inputs.index(view.baseline)]
        if view.inputs != self.inputs:
            x = x.take([self.inputs.index(name) for name in view.inputs], axis=1)
        return x, baseline

    @cached_property
    def training_sizes(self) -> list[int]:
        return [len(self.y[fold.train]) for fold in self.folds]

    @cached_property
    def digest(self) -> str:
        """Equal for problems whose fits give equal curves. What a problem does not use adds nothing to it."""
        parts: list[Any] = [self.rows(fold).digest for fold in self.folds]
        if self.baseline:
            parts.append(self.inputs.index(self.baseline))
        if self.objective.scorer:
            parts.append([self.objective.names, self.objective.weighs_folds_equally])
        if len(set(self.training_sizes)) < len(self.folds):
            parts.append("folds of one size")  # up to 0.3.0 these were mixed up, so those fits are not found
        return digest(*parts)
