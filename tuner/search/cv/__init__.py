"""`SearchCV`: the search on any estimator and table, with scikit-learn's interface. See docs/searchcv.md."""

from tuner.search.cv.estimator import SearchCV

__all__ = ["SearchCV"]
