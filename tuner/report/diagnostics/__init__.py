"""What an experiment's `evaluation` adds to the report: a module per name, whose `PLUGIN` makes a section."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tuner.core.plugins import load_plugin, plugin_names
from tuner.errors import InputError

if TYPE_CHECKING:
    from tuner.report.evidence.records import Evidence
    from tuner.report.sections.section import Section


def check(names: Iterable[str]) -> None:
    known = plugin_names(__name__)
    for name in names:
        if name not in known:
            raise InputError(f"evaluation: there is no diagnostic '{name}'. Choose from: {', '.join(known)}.")


def sections(evidence: "Evidence") -> list["Section"]:
    """One for each name that any of the studies lists, in the order of the lists."""
    from tuner.report.diagnostics._case import Case

    lists = (search.facts.get("evaluation", {}).get("names", ()) for search in evidence.searches)
    case, names = Case(evidence), dict.fromkeys(name for each in lists for name in each)
    return [load_plugin(__name__, name, "diagnostic")(case) for name in names]
