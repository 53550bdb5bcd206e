"""A small Gaussian process: what a fit that has not been run would score, and how sure that is."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from tuner.strategies._cube import Array

# Medians of the log-normal priors, for inputs from 0 to 1 and outputs of about unit variance.
LENGTH, SIGNAL, NOISE = 1.0, 1.0, 0.05


class Surrogate:
    """Matérn 5/2 with a length for each input, so that it learns which parameters matter."""

    def __init__(self, inputs: int) -> None:
        self._prior = np.log([*[LENGTH] * inputs, SIGNAL, NOISE])
        self._logs = self._prior

    def adapt(self, x: Array, y: Array) -> None:
        """Move the lengths, the signal and the noise to their most probable values."""
        squares = (x[:, None] - x).reshape(-1, x.shape[1]) ** 2
        bounds = np.column_stack([self._prior - 4, self._prior + 4])
        self._logs = minimize(
            self._surprise,
            self._logs,
            (squares, y),
            "L-BFGS-B",
            jac=True,
            bounds=bounds,
            options={"maxiter": 12},
        ).x

    def predict(self, x: Array, y: Array, at: Array) -> tuple[Array, Array]:
        """The mean and the deviation. Rows of `x` beyond `y` are running fits, which narrow the latter."""
        *lengths, signal, noise = np.exp(self._logs)
        x, at = x / lengths, at / lengths
        factor = np.linalg.cholesky(signal * _matern(cdist(x, x)) + noise * np.eye(len(x)))
        shares = solve_triangular(factor, signal * _matern(cdist(x, at)), lower=True, check_finite=False)
        known = len(y)
        mean = solve_triangular(factor[:known, :known], y, lower=True) @ shares[:known]
        return mean, np.sqrt(signal + noise - (shares**2).sum(axis=0))

    def _surprise(self, logs: Array, squares: Array, y: Array) -> tuple[float, Array]:
        """The negative log posterior, and its gradient."""
        lengths, (signal, noise), eye = np.exp(logs[:-2]), np.exp(logs[-2:]), np.eye(len(y))
        distances = np.sqrt(squares @ lengths**-2).reshape(eye.shape)
        covariance = signal * _matern(distances)
        factor = cho_factor(covariance + noise * eye)
        inverse = cho_solve(factor, eye)
        weights = inverse @ y
        pull = (inverse - np.outer(weights, weights)) / 2
        slopes = signal * 5 / 3 * (1 + 5**0.5 * distances) * np.exp(-(5**0.5) * distances)
        by_length = (pull * slopes).ravel() @ squares / lengths**2
        gradient = np.array([*by_length, (pull * covariance).sum(), noise * np.trace(pull)])
        strayed = logs - self._prior
        return y @ weights / 2 + np.log(np.diag(factor[0])).sum() + strayed @ strayed / 2, gradient + strayed


def _matern(distances: Array) -> Array:
    scaled = 5**0.5 * distances
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)
