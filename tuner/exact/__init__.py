"""Gradient boosting with scikit-learn's exact splits at histogram speed. See docs/engine.md."""

from tuner.exact.columns import Columns
from tuner.exact.estimator import ExactGradientBoostingRegressor, warm_up
from tuner.exact.tree import Tree

__all__ = ["Columns", "ExactGradientBoostingRegressor", "Tree", "warm_up"]
