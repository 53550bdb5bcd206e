"""A network's Keras layers, and its training loop compiled by JAX. Importing this takes seconds.

Weights are passed in and out, and never kept in the layers, so all fits of one shape share the compiled code.
"""

import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from tuner.core.fits import Matrix
from tuner.core.metrics import Vector
from tuner.errors import TunerError
from tuner.families._network_estimator import Architecture, Layout

_ENVIRONMENT = {
    "KERAS_BACKEND": "jax",
    "KERAS_HOME": os.devnull,  # or it reads and writes ~/.keras
    "JAX_PLATFORMS": "cpu",
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
    "PJRT_NPROC": "1",  # the size of XLA's own thread pools, which ignore OMP_NUM_THREADS
}


@contextmanager
def _without_matplotlib() -> Iterator[None]:
    """Keras imports it if it can, which is slow and writes a font cache into the user's home."""
    imported = sys.modules.setdefault("matplotlib", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if not imported:
            del sys.modules["matplotlib"]


with patch.dict(os.environ, _ENVIRONMENT), _without_matplotlib():
    import jax
    import keras

    jax.devices()  # starts the pools

if keras.backend.backend() != "jax":
    raise TunerError("This program imported Keras with another back end. Set KERAS_BACKEND=jax before that.")

# Rows reach the compiled code in blocks of a fixed size, so that it serves tables of any length.
TRAINING_BLOCK, FORECAST_BLOCK = 4096, 256
KEPT_SHAPES = 32


class State(NamedTuple):
    weights: list[Any]
    dropout_seeds: list[Any]
    optimizer: list[Any]


class Compiled:
    """Takes rows as a table has them. `layout` gives the column of each step and series."""

    def __init__(self, architecture: Architecture, layout: Layout) -> None:
        self._layout, self._loss = np.array(layout), keras.losses.get(architecture.loss)
        self._model = keras.Sequential([keras.Input(self._layout.shape), *_layers(architecture)])
        self._optimizer = keras.optimizers.Adam()
        self._optimizer.build(self._model.trainable_variables)
        self._train_block, self._forecast_block = jax.jit(self._steps), jax.jit(self._forecast)

    def first_state(self, generator: np.random.Generator) -> State:
        with threadpool_limits(1):  # more threads could round differently
            weights = [_first_weights(each, generator) for each in self._model.trainable_variables]
        return State(
            weights,
            [generator.integers(2**31, size=2, dtype=np.uint32) for _ in self._model.non_trainable_variables],
            [np.array(each.value) for each in self._optimizer.variables],
        )

    def train(self, state: State, rate: float, x: Matrix, y: Matrix, batch_size: int) -> State:
        """One pass over the rows, in their order."""
        block = math.ceil(TRAINING_BLOCK / batch_size) * batch_size
        for start in range(0, len(y), block):
            inputs, targets = x[start : start + block], y[start : start + block]
            batches = (_in_batches(each, block, batch_size) for each in (inputs, targets))
            state = self._train_block(state, np.float32(rate), len(targets), *batches)
        return jax.device_get(state)

    def predict(self, weights: list[Any], x: Matrix) -> Vector:
        blocks = _in_batches(x, (len(x) // FORECAST_BLOCK + 1) * FORECAST_BLOCK, FORECAST_BLOCK)
        weights = jax.device_put(weights)
        return np.concatenate([self._forecast_block(weights, each) for each in blocks], dtype=float)[: len(x)]

    def _forecast(self, weights: list[Any], x: Any) -> Any:
        unused_seeds = [each.value for each in self._model.non_trainable_variables]
        return self._model.stateless_call(weights, unused_seeds, x[:, self._layout])[0][:, 0]

    def _steps(self, state: State, rate: Any, rows: Any, x: Any, y: Any) -> State:
        """Only the first `rows` of the batches are real. The rest have no share in the loss."""
        batch_size = y.shape[1]

        def step(batch: Any, state: State) -> State:
            is_real = np.arange(batch_size) < rows - batch * batch_size
            return self._step(state, rate, x[batch][:, self._layout], y[batch], is_real / is_real.sum())

        return jax.lax.fori_loop(0, -(-rows // batch_size), step, state)

    def _step(self, state: State, rate: Any, x: Any, y: Any, shares: Any) -> State:
        def loss(weights: list[Any]) -> tuple[Any, list[Any]]:
            forecasts, seeds = self._model.stateless_call(weights, state.dropout_seeds, x, training=True)
            return (self._loss(y[:, None], forecasts) * shares).sum(), seeds

        gradients, seeds = jax.grad(loss, has_aux=True)(state.weights)
        iterations, _, *moments = state.optimizer
        weights, optimizer = self._optimizer.stateless_apply(
            [iterations, rate, *moments], gradients, state.weights
        )
        return State(weights, seeds, optimizer)


compiled = lru_cache(KEPT_SHAPES)(Compiled)


def _in_batches(values: Matrix, rows: int, batch_size: int) -> Matrix:
    """Filled up with zeros to so many rows."""
    filled = np.zeros((rows, *values.shape[1:]), np.float32)
    filled[: len(values)] = values
    return filled.reshape(-1, batch_size, *values.shape[1:])


class _Conv1D(keras.layers.Conv1D):
    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        """As matrix products: inside a compiled loop, XLA's own convolution trains more slowly."""
        steps = inputs.shape[1] - len(kernel) + 1
        return sum(inputs[:, tap : tap + steps] @ kernel[tap] for tap in range(len(kernel)))


def _layers(architecture: Architecture) -> Iterable[Any]:
    layers, blank = keras.layers, {"kernel_initializer": "zeros"}  # until `_first_weights`
    hidden = blank | {"activation": architecture.activation}
    for depth, width in enumerate(architecture.widths, 1):
        if architecture.layer == "Conv1D":
            yield _Conv1D(width, architecture.kernel_size, padding="causal", **hidden)
        else:
            recurrent, is_last = getattr(layers, architecture.layer), depth == architecture.layers
            yield recurrent(width, return_sequences=not is_last, recurrent_initializer="zeros", **hidden)
        if architecture.dropout:
            yield layers.Dropout(architecture.dropout, seed=0)
    yield layers.Flatten()
    if architecture.dense_units:
        yield layers.Dense(architecture.dense_units, **hidden)
    yield layers.Dense(1, **blank)


def _first_weights(variable: Any, generator: np.random.Generator) -> Matrix:
    """From the distributions that Keras uses. Its own draws are compiled anew for each shape and seed."""
    shape = tuple(variable.shape)
    if variable.name == "kernel":
        limit = math.sqrt(6 / (math.prod(shape[:-2]) * sum(shape[-2:])))
        return generator.uniform(-limit, limit, shape).astype(np.float32)
    if variable.name == "recurrent_kernel":
        orthogonal, triangle = np.linalg.qr(generator.normal(size=shape[::-1]))
        return (orthogonal * np.sign(triangle.diagonal())).T.astype(np.float32)
    return np.array(variable.value)
