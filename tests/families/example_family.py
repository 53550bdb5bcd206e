"""Huber regression. Copied to tuner/families/huber.py, this is all that `--model huber` needs."""

import json

import numpy as np

from tuner.families._kinds import number
from tuner.families._whole import Whole


class Huber(Whole):
    distributions = ("scikit-learn",)
    parameters = {"epsilon": number(1).default(1.35), "alpha": number().default(0.0001)}

    def estimator(self, params, seed):
        from sklearn.linear_model import HuberRegressor  # here, so that only workers wait for it

        return HuberRegressor(**params, max_iter=1000)

    def tree_cost(self, params):
        return 5000  # roughly the milliseconds of a fit on the bundled farm

    def save(self, estimator, path):
        path.write_text(json.dumps([estimator.intercept_, *estimator.coef_]))

    def load(self, model):
        intercept, *weights = json.loads(model)
        return lambda x: x @ np.array(weights) + intercept


PLUGIN = Huber()
