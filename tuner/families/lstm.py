"""Stacked long short-term memory layers."""

from collections.abc import Mapping
from typing import Any

from tuner.families._network import Network


class LSTM(Network):
    layer = "LSTM"

    def weights(self, params: Mapping[str, Any], inputs: int, units: int) -> int:
        return 4 * (inputs + units) * units


PLUGIN = LSTM()
