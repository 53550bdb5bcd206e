"""scikit-learn's RandomForestRegressor. With all inputs at each split, as by default, it is bagging."""

from tuner.families._kinds import FLAG
from tuner.families._trees import FOREST, Forest


class RandomForest(Forest):
    regressor = "RandomForestRegressor"
    is_random = False
    parameters = FOREST | {"bootstrap": FLAG.default(True)}
    quick_settings = {"max_samples": 0.05}
    starts = (
        {"max_samples": 0.2, "max_features": 0.5, "min_samples_leaf": 10, "max_depth": 12},
        {"max_samples": 0.1, "max_features": 0.35, "min_samples_leaf": 5, "max_depth": 12},
    )


PLUGIN = RandomForest()
