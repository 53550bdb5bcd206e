"""scikit-learn's ExtraTreesRegressor: a forest whose thresholds are drawn at random."""

from tuner.families._kinds import FLAG
from tuner.families._trees import FOREST, Forest


class ExtraTrees(Forest):
    regressor = "ExtraTreesRegressor"
    is_random = True
    parameters = FOREST | {"bootstrap": FLAG.default(False)}
    quick_settings = {"max_samples": 0.1}
    starts = (
        {"max_samples": 0.5, "max_features": 1.0, "min_samples_leaf": 5, "max_depth": 16},
        {"max_samples": 0.25, "max_features": 0.7, "min_samples_leaf": 3, "max_depth": 16},
    )


PLUGIN = ExtraTrees()
