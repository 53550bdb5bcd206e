"""One search method per module. A strategy decides what to fit next, and never fits or stores anything."""

from tuner.core.plugins import load_plugin, plugin_names
from tuner.strategies._base import Proposal, Strategy

__all__ = ["Proposal", "Strategy", "get_strategy", "strategy_names"]


def strategy_names() -> list[str]:
    return plugin_names(__name__)


def get_strategy(name: str) -> type[Strategy]:
    return load_plugin(__name__, name.lower(), "strategy")
