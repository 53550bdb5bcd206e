"""What an experiment's `evaluation` adds to the report: a section for each name."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from tuner.errors import InputError

if TYPE_CHECKING:
    from tuner.report.evidence import Evidence
    from tuner.report.sections import Section

# Each name is a function of its module. A module is imported when it is needed, since statsmodels is slow to.
MODULES = {
    **dict.fromkeys(["metrics", "regimes", "seasons", "bootstrap", "decomposition"], "scores"),
    **dict.fromkeys(["pairwise", "residuals"], "errors"),
    **dict.fromkeys(["power_curve", "means", "wind_rose", "polar", "shift"], "weather"),
    **dict.fromkeys(["learning_curves", "importance", "collinearity"], "training"),
}


def check(names: Iterable[str]) -> None:
    for name in names:
        if name not in MODULES:
            known = ", ".join(sorted(MODULES))
            raise InputError(f"evaluation: there is no diagnostic '{name}'. Choose from: {known}.")


def sections(evidence: "Evidence") -> list["Section"]:
    """One for each name that any of the studies lists, in the order of the lists."""
    lists = (search.facts.get("evaluation", {}).get("names", ()) for search in evidence.searches)
    names = dict.fromkeys(name for each in lists for name in each)
    return [getattr(import_module(f"{__name__}.{MODULES[name]}"), name)(evidence) for name in names]
