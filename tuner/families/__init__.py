"""One model library per module: its parameters, which are inert when, and how it trains and saves."""

from tuner.core.plugins import load_plugin, plugin_names
from tuner.families._base import Family
from tuner.families._booster import Booster

__all__ = ["Booster", "Family", "booster_of", "family_names", "get_family"]

# By package and class, so that no library is imported. A subclass may train differently, and is left out.
_BOOSTERS = {
    ("lightgbm", "LGBMRegressor"): "lightgbm",
    ("xgboost", "XGBRegressor"): "xgboost",
    ("catboost", "CatBoostRegressor"): "catboost",
    ("sklearn", "GradientBoostingRegressor"): "gbdt",
    ("tuner", "ExactGradientBoostingRegressor"): "gbdt",
}


def family_names() -> list[str]:
    return plugin_names(__name__)


def get_family(name: str) -> Family:
    family: Family = load_plugin(__name__, name.lower(), "model")
    family.check_installed()
    return family


def booster_of(estimator: object) -> Booster | None:
    """The family that trains a user's own estimator, if there is one."""
    package = type(estimator).__module__.partition(".")[0]
    name = _BOOSTERS.get((package, type(estimator).__name__))
    family = get_family(name) if name else None
    return family if isinstance(family, Booster) else None
