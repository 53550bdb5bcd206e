"""Stacked convolutions along time. Its `units` are their filters."""

from collections.abc import Mapping
from typing import Any

from tuner.families._kinds import whole
from tuner.families._network import PARAMETERS, Network


class CNN(Network):
    name = "cnn"
    layer = "Conv1D"
    parameters = PARAMETERS | {
        "activation": PARAMETERS["activation"].default("relu"),
        "kernel_size": whole(1, 64).default(3),
    }

    def weights(self, params: Mapping[str, Any], inputs: int, units: int) -> int:
        return (self.defaults | params)["kernel_size"] * inputs * units


PLUGIN = CNN()
