"""Stacked convolutions along time. Its `units` are their filters."""

from collections.abc import Mapping
from typing import Any

from tuner.families._kinds import whole
from tuner.families._network import PARAMETERS, Network

_KERNEL_SIZE = 3


class CNN(Network):
    layer = "Conv1D"
    parameters = PARAMETERS | {
        "activation": PARAMETERS["activation"].default("relu"),
        "kernel_size": whole(1, 64).default(_KERNEL_SIZE),
    }

    def tree_cost(self, params: Mapping[str, Any]) -> float:
        """Measured: about twice what a recurrent layer of as many weights takes."""
        return 2 * super().tree_cost(params)

    def weights(self, params: Mapping[str, Any], inputs: int, units: int) -> int:
        return params.get("kernel_size", _KERNEL_SIZE) * inputs * units


PLUGIN = CNN()
