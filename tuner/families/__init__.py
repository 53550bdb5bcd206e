"""One model library per module: its parameters, which are inert when, and how it trains and saves."""

from tuner.core.plugins import load_plugin, plugin_names
from tuner.families._base import Family

__all__ = ["Family", "family_names", "get_family"]


def family_names() -> list[str]:
    return plugin_names(__name__)


def get_family(name: str) -> Family:
    family: Family = load_plugin(__name__, name.lower(), "model")
    family.check_installed()
    return family
