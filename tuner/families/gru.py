"""Stacked gated recurrent units."""

from collections.abc import Mapping
from typing import Any

from tuner.families._network import Network


class GRU(Network):
    layer = "GRU"

    def weights(self, params: Mapping[str, Any], inputs: int, units: int) -> int:
        return 3 * (inputs + units) * units


PLUGIN = GRU()
