"""LightGBM's binned data, shared between fits wherever each would have built the same.

While it bins, LightGBM drops every column that cannot fill two leaves, and its random draws of columns and
thresholds depend on which are left. So the smallest leaf matters to binning, but only if it drops a column.
"""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tuner.core.fits import Params, Rows

BINNING = ("max_bin", "min_data_in_bin", "subsample_for_bin", "linear_tree")
# Those that only a user's own estimator can have.
FIXED_BINNING = (
    *("random_state", "data_random_seed", "categorical_feature", "max_bin_by_feature", "feature_pre_filter"),
    *("use_missing", "zero_as_missing", "enable_bundle", "is_enable_sparse"),
)
_KEPT_LEAF_SIZES = 4
_BIN_SAMPLE = 200_000
_ROWS_PER_CONFLICT = 10_000
_TINY = 1e-15  # up to this, LightGBM takes a parameter for zero


class SharedBins:
    def __init__(self, rows: Rows, binning: Params) -> None:
        self.rows = rows
        self._datasets = lru_cache(_KEPT_LEAF_SIZES)(partial(_datasets, rows, binning))
        # If a large leaf drops no column, no smaller one does, and all of them give the same data.
        large_leaf = len(rows.y_train) // 16
        train, _ = self._datasets(large_leaf)
        self._shared_up_to = large_leaf if all(bins_by_column(train)) else -1

    def datasets_for(self, params: Params) -> tuple[Any, Any]:
        """The training and validation rows, as the estimator would bin them for these parameters."""
        return self._datasets(max(_smallest_leaf(params), self._shared_up_to))


def was_binned_wrongly(params: Mapping[str, Any], rows: Rows) -> bool:
    """Whether version 0.3.0 may have trained this fit with a column that mattered, and that LightGBM drops.

    It goes by counts, since binning here would delay every proposal. Where they leave doubt, it says yes.
    """
    x, leaf = rows.x_train, params.get("min_child_samples", 20)
    if not isinstance(x, np.ndarray) or x.dtype != np.float32:
        return False  # it took no other data
    is_constant = rows.distinct_from_median == 0
    rarest = min(rows.distinct_from_median[~is_constant], default=0)
    kept_all = 8 * leaf <= rarest and params.get("max_bin", 255) >= 8
    leaf_then, leaf_now = 0 if kept_all else leaf, _smallest_leaf(params)
    if leaf_then == leaf_now:
        return False

    draws_by_column = bool(params.keys() & {"colsample_bytree", "feature_fraction_bynode", "extra_trees"})
    if draws_by_column and leaf_then == 0 and x[0, is_constant].any():  # a column of zeros is always dropped
        return True
    binned_share = min(params.get("subsample_for_bin", _BIN_SAMPLE) / len(x), 1)
    needed = max(leaf_now, params.get("min_data_in_bin", 3), 0 if binned_share == 1 else 20)
    if kept_all and 8 * needed <= rarest * binned_share:
        return False  # every column that varies can fill two leaves
    # One that cannot is never split, unless LightGBM only estimates its rows or bundles it with conflicts.
    is_estimated = binned_share < 1 or params.get("boosting_type") == "goss"
    return draws_by_column or is_estimated or len(x) >= _ROWS_PER_CONFLICT


def _smallest_leaf(params: Mapping[str, Any]) -> int:
    """`min_child_samples`, raised as LightGBM raises it."""
    leaf = params.get("min_child_samples", 20)
    if params.get("path_smooth", 0) > _TINY:
        return max(leaf, 2)
    if params.get("min_child_weight", 1e-3) <= _TINY:
        return max(leaf, 1)
    return leaf


def _datasets(rows: Rows, binning: Params, leaf: int) -> tuple[Any, Any]:
    train = _training_set(rows, binning, leaf)
    return train, train.create_valid(rows.x_validation, rows.y_validation, params=train.params).construct()


def _training_set(rows: Rows, binning: Params, leaf: int) -> Any:
    import lightgbm

    settings = {**binning, "min_child_samples": leaf, "num_threads": 1, "verbose": -1}
    return lightgbm.Dataset(
        rows.x_train, rows.y_train, weight=rows.train_weights, params=settings
    ).construct()


def bins_by_column(dataset: Any) -> list[int]:
    """A column that was dropped has none."""
    return [dataset.feature_num_bin(column) for column in range(dataset.num_feature())]
