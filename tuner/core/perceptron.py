"""A small neural network that learns quantiles. In numpy it trains in less time than Keras takes to start."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tuner.core.metrics import Array, Vector

WARM_UP = 0.05  # the share of the steps over which the learning rate rises; then it falls to nothing
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99  # Adam's
# Drawing noise would take as long as training, so each batch takes a stretch of these rows.
NOISE_ROWS = 4096


@dataclass(frozen=True)
class Training:
    epochs: int
    learning_rate: float
    weight_decay: float
    input_noise: float  # in standard deviations of each input
    batch_size: int
    seed: int


class Perceptron:
    """Layers of rectified units, from standardised inputs to quantiles of a target between 0 and 1.

    `sizes` are the numbers of inputs, of each layer's units, and of quantiles. `values` holds all weights and
    then all biases, so that a step of training changes one array.
    """

    def __init__(self, sizes: Sequence[int], values: Array | None = None) -> None:
        self.sizes = tuple(sizes)
        shapes = list(itertools.pairwise(sizes))
        lengths = [*(rows * columns for rows, columns in shapes), *sizes[1:]]
        self.values = np.zeros(sum(lengths), np.float32) if values is None else values
        pieces = np.split(self.values, np.cumsum(lengths)[:-1])
        self._weights = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=False)]
        self._biases = pieces[len(shapes) :]
        self._all_weights = self.values[: -sum(sizes[1:])]

    def quantiles(self, z: Array) -> Array:
        """A column for each level. They never cross."""
        return np.sort(self._layers(z)[-1]).clip(0, 1)

    def fit(
        self, z: Array, y: Vector, levels: Sequence[float], how: Training, row_weights: Vector | None = None
    ) -> None:
        """Minimise the pinball loss with AdamW."""
        generator = np.random.default_rng(how.seed)
        for weights in self._weights:
            weights[:] = generator.normal(0, 0.5 / len(weights) ** 0.5, weights.shape)
        self._biases[-1][:] = np.quantile(y, levels)

        size = min(how.batch_size, len(y))
        weighing = np.ones(len(y)) if row_weights is None else row_weights / row_weights.mean()
        z, y, weighing, wanted = (np.asarray(each, np.float32) for each in (z, y, weighing / size, levels))
        noise = generator.normal(0, how.input_noise, (NOISE_ROWS + size, z.shape[1])).astype(np.float32)
        gradient = Perceptron(self.sizes)
        mean, squares = np.zeros_like(self.values), np.zeros_like(self.values)
        batches = len(y) // size
        step, steps = 0, how.epochs * batches
        for _ in range(how.epochs):
            for rows in generator.permutation(len(y))[: batches * size].reshape(batches, size):
                first = generator.integers(NOISE_ROWS)
                layers = self._layers(z[rows] + noise[first : first + size])
                slopes = _pinball_slopes(layers[-1], y[rows, None], wanted) * weighing[rows, None]
                self._propagate_back(slopes, layers, gradient)

                step += 1
                rate = how.learning_rate * min(step / (WARM_UP * steps), 1 - (step - 1) / steps)
                mean += (1 - MOMENTUM) * (gradient.values - mean)
                squares += (1 - SQUARES_MOMENTUM) * (gradient.values**2 - squares)
                self.values -= rate * (1 - SQUARES_MOMENTUM**step) ** 0.5 * mean / (np.sqrt(squares) + 1e-8)
                self._all_weights *= max(1 - rate * how.weight_decay, 0)

    def _layers(self, z: Array) -> list[Array]:
        """The inputs, each layer's activations, and the outputs."""
        layers = [z]
        for weights, biases in zip(self._weights[:-1], self._biases, strict=False):
            layers.append(np.maximum(layers[-1] @ weights + biases, 0))
        return [*layers, layers[-1] @ self._weights[-1] + self._biases[-1]]

    def _propagate_back(self, slopes: Array, layers: list[Array], gradient: "Perceptron") -> None:
        for layer in reversed(range(len(self._weights))):
            np.matmul(layers[layer].T, slopes, out=gradient._weights[layer])
            slopes.sum(axis=0, out=gradient._biases[layer])
            if layer:
                slopes = (slopes @ self._weights[layer].T) * (layers[layer] > 0)


def _pinball_slopes(outputs: Array, y: Array, levels: Array) -> Array:
    """An output beyond an end of the range is clipped, so it is right if the target lies at that end."""
    is_right = ((outputs < 0) & (y <= 0)) | ((outputs > 1) & (y >= 1))
    return np.where(is_right, 0, (outputs > y) - levels)
