"""A whole experiment: every model on every input set, default against tuned, and one report."""

import itertools
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tuner.core.options import SearchOptions
from tuner.data.durations import spell
from tuner.data.recipe import Recipe
from tuner.report.publishing import publish
from tuner.report.summary import Summary, blend_document
from tuner.report.text import duration
from tuner.search.progress import Observer
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.strategies import get_strategy
from tuner.tuning.blending import mix
from tuner.tuning.comparisons import comparisons
from tuner.tuning.estimating import estimate
from tuner.tuning.parts import Part
from tuner.tuning.study import Tuned, mirroring, tune
from tuner.workers.local import available_cores


@dataclass(frozen=True)
class Compared:
    results: list[Tuned]
    for_blend: list[Tuned]
    blend: Blend | None
    blend_is_hidden: bool  # by a study of its name
    report: Path | None

    @property
    def summaries(self) -> dict[str, Summary]:
        return {each.summary.study.id: each.summary for each in (*self.results, *self.for_blend)}

    def document(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "studies": [each.document() for each in self.results],
            "blend": self.blend and blend_document(self.blend, self.summaries),
            "report": self.report and str(self.report),
        }


def run_parts(parts: list[Part], search: SearchOptions, observer: Observer) -> Compared:
    if get_strategy(search.strategy).exhaustive and not (search.budget or search.fits):
        _announce_grids(parts, search.workers or available_cores(), observer)
    several_horizons = len({_horizon(part) for part in parts}) > 1
    done: list[tuple[Part, Tuned]] = []
    for number, part in enumerate(parts, 1):
        model, input_set = part.space.family.name, part.table.input_set
        horizon = [_horizon(part)] * several_horizons
        observer.news(", ".join([f"Search {number} of {len(parts)}: {model}", f"set {input_set}", *horizon]))
        name = search.name and "-".join([search.name, model, input_set, *horizon])
        options = replace(search, report=False, name=name)
        if part.is_for_blend:
            options = replace(options, strategy="grid", space=None)
        more = None if part.is_for_blend else partial(comparisons, part)
        done.append((part, tune(part.table, part.space, options, observer, more, part.data)))

    with Ledger(search.store) as ledger:
        groups = [list(group) for _, group in itertools.groupby(done, lambda each: _horizon(each[0]))]
        studies = [[ledger.study(tuned.summary.study.id) for _, tuned in group] for group in groups]
        everything = [study for own in studies for study in own]
        for study in everything:
            ledger.set_fact(study.id, "compared", {"studies": [each.id for each in everything]})
        blend = report = None
        if parts[0].table.experiment.blend and len(parts) > 1:
            observer.stage("Blending the winners")
            mixtures = (
                mix(ledger, own, group[0][0].table) for own, group in zip(studies, groups, strict=True)
            )
            ledger.add_blend(blend := Blend(name=search.name or None, mixtures=tuple(mixtures)))
        if search.report:
            observer.stage("Writing the report")
            report = publish(ledger, everything)
        if blend or report:
            with mirroring(everything[-1], search, observer):
                observer.stage("Writing to MLflow")
        is_hidden = any(search.name in (each.id, each.name or each.id) for each in ledger.studies())
    return Compared(
        [tuned for part, tuned in done if not part.is_for_blend],
        [tuned for part, tuned in done if part.is_for_blend],
        blend,
        is_hidden,
        report,
    )


def _announce_grids(parts: list[Part], workers: int, observer: Observer) -> None:
    observer.stage("Estimating the time")
    seconds = sum(estimate(part.space, part.table, workers).grid_seconds or 0 for part in parts)
    combinations = sum(part.space.combinations or 0 for part in parts if not part.is_for_blend)
    observer.news(
        f"All {combinations:,} combinations take about {duration(seconds)} on {workers} workers, "
        "less what the store holds. After Ctrl-C, the same command continues."
    )


def _horizon(part: Part) -> str:
    return spell(Recipe.model_validate(part.table.recipe).horizon)
