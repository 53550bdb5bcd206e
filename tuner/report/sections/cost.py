"""What the searches and their models cost."""

from collections.abc import Iterable

from tuner.report.evidence.records import Evidence, Search
from tuner.report.figures.canvas import Panel
from tuner.report.figures.cost import progress, totals
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table
from tuner.report.statistics import searches
from tuner.report.statistics.searches import Cost


def section(evidence: Evidence, headline: Panel) -> Section:
    costs = {search: searches.cost(search) for search in evidence.searches}
    panels = [headline, progress(evidence), totals(evidence, costs)]
    return Section("Cost", "", panels, [_costs(evidence, costs), _reference_times(evidence)])


def _costs(evidence: Evidence, costs: dict[Search, Cost]) -> Table:
    records = []
    for search, cost in costs.items():
        records.append(
            {"search": search.name, "combinations": len(search.trials), "fits": len(search.steps)}
            | {"fits_reused": sum(step.reused for step in search.steps)}
            | {"fits_failed": sum(bool(step.error) for step in search.steps)}
            | {"train_seconds": search.models["tuned"].seconds}
            | {"search_seconds": search.study.search_seconds, "shared_seconds": cost.shared}
            | {"separate_seconds": cost.separate, "whole_space_seconds": cost.whole_space}
            | {"engine": _names(step.engine for step in search.steps)}
            | {"host": _names(step.host for step in search.steps)}
        )
    if (blend := evidence.blend) and evidence.mixture:
        spent = evidence.mixture.search_seconds
        records.append({"search": blend.name, "train_seconds": blend.seconds, "search_seconds": spent})
    note = (
        "The training time is the winner's. The wall clock covers all workers, and a reused fit takes none "
        "of it. The other times are one-thread training, with the binning counted for every fit. A "
        "combination's time is read off the fit that it shares with others."
    )
    if any(cost.whole_space for cost in costs.values()):
        note += " The whole grid is scaled up from the combinations that were scored, so it is too low if "
        note += "the search preferred quick settings."
    if blend:
        note += " The blend took all the searches that it was offered, and no fit of its own."
    leading = ["search", "combinations", "fits", "search_seconds"]
    return Table("search-costs", "What the searches cost", note, records, leading=leading)


def _names(names: Iterable[str | None]) -> str:
    return ", ".join(sorted({name for name in names if name}))


def _reference_times(evidence: Evidence) -> Table:
    records = []
    for search in evidence.searches:
        fact = search.facts.get("reference_time", {})
        for role in ("default", "tuned"):
            model = search.models[role]
            # A larger budget may have found another winner since.
            if role not in fact or (role == "tuned" and fact["refit"] != model.row.refit):
                continue
            timed, trees, alone = fact[role]["timed_trees"], fact[role]["trees"], "measured alone"
            how = alone if timed == trees else f"extrapolated from the first {timed} of {trees} trees"
            records += [
                {"model": model.name, "engine": model.row.engine, "train_seconds": model.seconds}
                | {"timing": alone, "host": model.row.host},
                {"model": model.name, "engine": fact["library"], "train_seconds": fact[role]["seconds"]}
                | {"timing": how, "host": fact["host"]},
            ]
    note = "The same settings and rows, on one thread, in the library that tuner's engine stands in for."
    return Table("reference-times", "Time in the reference library", note, records)
