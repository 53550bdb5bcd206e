"""scikit-learn's SVR, on standardised inputs and target, at a bounded cost."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from tuner.core.metrics import Vector
from tuner.families._base import Inert
from tuner.families._kinds import POSITIVE, number, one_of, whole
from tuner.families._standardised import STANDARDISE, Array, Regressor, Standardised, in_blocks

DEFAULT_SAMPLES, DEFAULT_ITERATIONS = 10_000, 100_000
_USED_BY = {"gamma": ("rbf", "poly", "sigmoid"), "degree": ("poly",), "coef0": ("poly", "sigmoid")}


class SupportVectorRegressor(Regressor):
    def _learn(self, z: Array, y: Vector, row_weights: Vector | None) -> dict[str, Any]:
        from sklearn.svm import SVR

        level, unit = self._scale(y)
        shuffled = np.random.RandomState(self.settings["random_state"]).permutation(len(y))
        sample = np.sort(shuffled[: self.settings["max_samples"]])
        z, gamma = z[sample], self.settings["gamma"]
        if isinstance(gamma, str):  # as the library does, which does not publish the result
            gamma = 1 / z.shape[1] / ((z.var() or 1) if gamma == "scale" else 1)
        own = self._own("kernel", "degree", "coef0", "C", "epsilon", "tol", "max_iter")
        sample_weight = None if row_weights is None else row_weights[sample]
        machine = SVR(**own, gamma=gamma).fit(z, (y[sample] - level) / unit, sample_weight)
        return {
            "vectors": machine.support_vectors_,
            "weights": unit * machine.dual_coef_[0],
            "intercept": unit * machine.intercept_[0] + level,
            "gamma": gamma,
        }

    def _forecast(self, z: Array) -> Vector:
        """By matrix products, which are several times as fast as the library's loop."""
        from sklearn.metrics.pairwise import pairwise_kernels

        vectors, weights, intercept = (self.learnt[name] for name in ("vectors", "weights", "intercept"))
        if not len(vectors):  # every target lies within epsilon
            return np.full(len(z), intercept)
        shape = self._own("degree", "coef0") | {"gamma": float(self.learnt["gamma"])}
        kernel = partial(pairwise_kernels, metric=self.settings["kernel"], filter_params=True, **shape)
        return intercept + in_blocks(lambda rows: kernel(rows, vectors) @ weights, z, len(vectors))


class Svr(Standardised):
    regressor = SupportVectorRegressor
    takes_weights = True
    library = "sklearn.svm"
    caveat = (
        f"SVR trains on a seeded sample of at most max_samples rows ({DEFAULT_SAMPLES:,} unless set) and "
        f"stops after max_iter steps ({DEFAULT_ITERATIONS:,} unless set), where scikit-learn has no bounds."
    )
    parameters = {
        "kernel": one_of("rbf", "linear", "poly", "sigmoid").default("rbf"),
        "C": POSITIVE.default(1),
        "epsilon": number().default(0.1),
        "gamma": (POSITIVE | one_of("scale", "auto")).default("scale"),
        "degree": whole(1, 10).default(3),
        "coef0": number(-1000, 1000).default(0),
        "tol": POSITIVE.default(1e-3),
        "max_samples": whole(2, 50_000).default(DEFAULT_SAMPLES),
        "max_iter": whole(1, 1_000_000).default(DEFAULT_ITERATIONS),
        **STANDARDISE,
    }
    coupled = frozenset({"kernel", *_USED_BY})
    quick_settings = {"max_samples": 2000}
    starts = ({"C": 3, "epsilon": 0.1, "gamma": 0.01, "max_samples": DEFAULT_SAMPLES},)

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        kernel = params.get("kernel", "rbf")
        for name, kernels in _USED_BY.items():
            if name in params and kernel not in kernels:
                yield Inert(name, f"has no effect with the {kernel} kernel")

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        rows = params.get("max_samples", DEFAULT_SAMPLES)
        gamma = 1.0 if params.get("kernel") == "linear" else params.get("gamma", "scale")
        # The harder it must bend to the rows, the more steps it takes.
        steps = rows * (1.4 + 6 * params.get("C", 1) * (0.05 if isinstance(gamma, str) else gamma))
        return 20 + rows * (0.03 + 1.4e-5 * min(steps, params.get("max_iter", DEFAULT_ITERATIONS)))


PLUGIN = Svr()
