"""What the neural networks share. Epochs take the place of trees."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from tuner.core.fits import Matrix, Params, Rows
from tuner.core.metrics import Vector
from tuner.errors import InputError
from tuner.families._base import Family, Inert, Watch
from tuner.families._kinds import FRACTION, POSITIVE, TREES, Kind, number, one_of, whole
from tuner.families._network_estimator import Architecture, NetworkRegressor

# Of the bundled farm's set 1, which costs are stated for.
_ROWS, _STEPS, _SERIES = 82_000, 6, 5

PARAMETERS = {
    "epochs": TREES,
    "units": whole(1, 1024).default(32),
    "layers": whole(1, 8).default(1),
    "taper": FRACTION.default(1),
    "dense_units": whole(0, 1024).default(0),
    "activation": one_of("tanh", "relu").default("tanh"),
    "dropout": number(0, 1, below=True).default(0),
    "loss": one_of("mse", "mae").default("mse"),
    "learning_rate": POSITIVE.default(0.001),
    "learning_rate_decay": FRACTION.default(1),
    "batch_size": whole(1, 8192).default(32),
}


class Network(Family):
    layer: ClassVar[str]  # the name of its class in Keras
    distributions = ("keras", "jax", "jaxlib")
    count_parameter = "epochs"
    default_count = 20
    model_file = "model.npz"
    parameters: ClassVar[Mapping[str, Kind]] = PARAMETERS
    aliases = {"filters": "units", "hidden_size": "units", "num_layers": "layers", "lr": "learning_rate"}
    coupled = frozenset({"layers", "taper"})
    quick_settings = {"units": 16, "batch_size": 512}
    starts = (
        {"units": 16, "layers": 1, "dense_units": 0, "dropout": 0, "batch_size": 256}
        | {"learning_rate": 0.01, "learning_rate_decay": 0.8},
    )

    def inert(self, params: Mapping[str, Any]) -> Iterator[Inert]:
        if "taper" in params and params.get("layers", 1) == 1:
            yield Inert("taper", "has no effect with one layer")

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        network = self.estimator(params, 0)
        widths = network.architecture.widths
        products = sum(self.weights(params, *pair) for pair in zip([_SERIES, *widths], widths, strict=False))
        per_batch = 0.02 * len(widths) + 8e-6 * products
        per_step = 2e-5 * sum(widths) + 3e-8 * products
        return _ROWS * (per_batch / network.batch_size + _STEPS * per_step)

    @abstractmethod
    def weights(self, params: Mapping[str, Any], inputs: int, units: int) -> int:
        """Of one layer."""

    def check_installed(self) -> None:
        if not all(map(find_spec, self.distributions)):
            raise InputError(
                f"{self.name} needs Keras and JAX, which are in the extra 'deep'. "
                "Run pip install --upgrade keras jax, or make deep in a checkout."
            )

    def load_library(self) -> None:
        import_module("tuner.families._network_keras")

    def compile(self, params: Params, rows: Rows) -> None:
        """By training on one batch, too gently to diverge."""
        network = self.estimator(params | {"epochs": 1, "learning_rate": 0}, 0)
        network.fit(rows.x_train[: network.batch_size], rows.y_train[: network.batch_size], rows.inputs)

    def estimator(self, params: Mapping[str, Any], seed: int) -> NetworkRegressor:
        settings: dict[str, Any] = {**self.defaults, **params}
        shape = {each.name: settings.pop(each.name) for each in fields(Architecture) if each.name in settings}
        return NetworkRegressor(Architecture(self.layer, **shape), **settings, random_state=seed)

    def fitted(self, estimator: NetworkRegressor, rows: Rows) -> NetworkRegressor:
        return estimator.fit(rows.x_train, rows.y_train, rows.inputs)

    def train(self, prepared: Rows, params: Params, seed: int, trees: int, watch: Watch) -> None:
        network = self.estimator(params | self.counted(trees), seed)
        for _ in network.fit_by_epoch(prepared.x_train, prepared.y_train, prepared.inputs):
            if watch(lambda: network.predict(prepared.x_validation)):
                break

    def save(self, estimator: NetworkRegressor, path: Path) -> None:
        estimator.save(path)

    def load(self, model: bytes) -> Callable[[Matrix], Vector]:
        return NetworkRegressor.load(model).predict
