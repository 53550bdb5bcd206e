"""The report's tables."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from tuner.core.formulations import FORMULATION
from tuner.core.metrics import skill
from tuner.report.evidence.records import Evidence, Model, Search
from tuner.report.sections.answer import FLATTERED, GOOD_WITHIN, recommend
from tuner.report.sections.table import Table
from tuner.report.statistics import searches
from tuner.report.statistics.blocks import LEVEL, RESAMPLES
from tuner.report.statistics.differences import Difference, Differences, skill_by_part
from tuner.report.text import counted, listed

Record = dict[str, Any]


def recommendations(evidence: Evidence) -> Table:
    val = f"val_n{evidence.metric}"
    records = [
        {"need": need, "model": model.name, val: model.error, **skills(evidence, model)}
        | {"train_seconds": model.seconds, "search_seconds": model.search_seconds or None}
        | {"engine": model.row.engine, "host": model.row.host}
        for need, model in recommend(evidence).items()
    ]
    note = (
        "Chosen on validation error and time alone. Good and quick is the quickest to obtain within "
        f"{GOOD_WITHIN} % of the best error. The time to obtain a tuned model includes its search."
        + " That of the blend includes the searches of all the models that it was offered."
        * bool(evidence.blend)
    )
    return Table("recommendations", "Recommendations", note, records)


def scores(evidence: Evidence) -> Iterator[Table]:
    titles = {"default": "Default settings", "tuned": "Tuned settings", "other": "Other settings"}
    groups = {"default": "default", "tuned": "tuned", "blend": "tuned"}
    common = (
        f"Errors in %, ranked by validation {evidence.measure}. Each model was timed alone, on one thread."
    )
    is_formulated = any(each.formulation for each in evidence.searches)
    changed = "".join(
        f" For {search.name}, the experiment sets {listed(own)}."
        for search in evidence.searches
        if (own := [f"{k}={v}" for k, v in search.models["default"].row.params.items() if k != FORMULATION])
    )
    notes = {
        "default": " A default has its winner's formulation." * is_formulated + changed,
        "tuned": f" {FLATTERED}" * bool(evidence.blend),
        "other": " These are the experiment's named settings, and defaults with only their tree count tuned.",
    }
    for name, title in titles.items():
        models = [each for each in evidence.contenders if groups.get(each.row.role, "other") == name]
        records = [
            {"model": model.name, **model.row.scores, **skills(evidence, model)}
            | {"train_seconds": model.row.train_seconds, "engine": model.row.engine}
            | ({"host": model.row.host} if len(evidence.hosts) > 1 else {})
            for model in sorted([*evidence.references.values(), *models], key=lambda model: model.error)
        ]
        if models:
            yield Table(f"scores-{name}", title, common + notes[name], records)


def skills(evidence: Evidence, model: Model) -> Record:
    """On the test range, over the strongest reference and over naive."""
    _, score = evidence.score_names
    return {
        column: None if model is other else skill(model.row.scores[score], other.row.scores[score])
        for column, other in [("test_skill_reference", evidence.reference), ("test_skill", evidence.naive)]
    }


def members(evidence: Evidence) -> Table:
    mixture, (val, test) = evidence.mixture, evidence.score_names
    names = {each.study.id: each.name for each in evidence.searches}
    records, note = [], ""
    if mixture:
        records = [
            {"member": names[each.study], "weight": each.weight}
            | {
                val: each.row.scores[val],
                test: each.row.scores[test],
                "train_seconds": each.row.train_seconds,
            }
            for each in sorted(mixture.members, key=lambda each: -each.weight)
        ]
        used = {each.study for each in mixture.members}
        unused = [names[each] for each in mixture.studies if each not in used]
        note = "Each search's winner, with the weights that give the least squared error on validation."
        note += f" No weight went to {listed(unused)}." if unused else ""
    return Table("blend", "What the blend is made of", note, records)


def significance(evidence: Evidence, differences: Differences) -> Iterator[Table]:
    def records(group: Iterable[Difference]) -> list[Record]:
        return [
            {"model": each.model.name, "against": each.other.name, "verdict": each.verdict, "gain": each.gain}
            | {"gain_low": each.low, "gain_high": each.high, "p_alone": each.p_alone, "p_holm": each.p}
            for each in group
        ]

    groups = [
        ("tuning", "Tuned against default", differences.tuning),
        ("blend", "The blend against the best single model", differences.blend),
        ("reference", f"Against {evidence.phrase(evidence.reference)}", differences.stronger),
        ("naive", f"Against {evidence.phrase(evidence.naive)}", differences.naive),
        ("models", "Between the tuned models", differences.models),
    ]
    note = "Gain is how far the model's test error is below the other's. The verdict follows the adjusted p."
    return (Table(f"tests-{name}", title, note, records(group)) for name, title, group in groups if group)


def method(evidence: Evidence, differences: Differences) -> str:
    rows = counted(len(evidence.test), "test row")
    if differences.block is None:
        return f"At this horizon, {rows} are too few to test a difference."
    tests = len(differences.everything)
    return (
        f"Differences are judged on the {rows}, which no choice has seen. Each interval is from "
        f"{RESAMPLES:,} bootstrap resamples in blocks of {differences.block:,} rows, and holds for its own "
        "comparison alone. The p-values are from Diebold-Mariano tests that allow for autocorrelation over "
        f"the same span, adjusted by Holm's method for all {tests} comparisons. A difference is significant "
        f"below {LEVEL:g}."
        + " The test rows lie among the training rows in time, so none of this shows how a model does in a "
        "new period." * evidence.is_interleaved
    )


def seeds(evidence: Evidence) -> Table:
    records = []
    for model in _defaults_and_winners(evidence):
        others = evidence.search_of(model).models.values()
        repeats = [each for each in others if each.is_reseeded and each.row.role.startswith(model.row.role)]
        if repeats:
            record: Record = {"model": model.name, "seeds": 1 + len(repeats)}
            for score in evidence.score_names:
                values = [each.row.scores[score] for each in (model, *repeats)]
                record |= {f"{score}_lowest": min(values), f"{score}_highest": max(values)}
            records.append(record)
    note = "The same settings, trained again. Settings that sample nothing give the same model on any seed."
    return Table("seeds", "Spread over seeds", note, records)


def parts(evidence: Evidence) -> Table:
    models = [*_defaults_and_winners(evidence), *filter(None, [evidence.blend])]
    by_model = {model.name: skill_by_part(evidence, model) for model in models}
    records = [
        {"model": name, **{f"skill_part_{part}": gain for part, gain in enumerate(gains, 1)}}
        for name, gains in by_model.items()
    ]
    starts = listed([f"{time:%Y-%m-%d %H:%M}" for time in next(iter(by_model.values())).index])
    note = (
        f"How far {evidence.measure} is below that of {evidence.phrase(evidence.reference)}, in %. The parts "
        f"are equal and begin at {starts}."
    )
    return Table("test-parts", "Skill in each part of the test range", note, records)


def _defaults_and_winners(evidence: Evidence) -> list[Model]:
    return [search.models[role] for search in evidence.searches for role in ("default", "tuned")]


def costs(evidence: Evidence) -> Table:
    records = []
    for search in evidence.searches:
        cost = search.cost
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
    if blend := evidence.blend:
        records.append(
            {"search": blend.name, "train_seconds": blend.seconds, "search_seconds": blend.search_seconds}
        )
    note = (
        "The training time is the winner's. The wall clock covers all workers, and a reused fit takes none "
        "of it. The other times are "
        "one-thread training, with the binning counted for every fit. A combination's time is read off the "
        "fit that it shares with others. The whole grid is scaled up from the combinations that were "
        "scored, so it is too low if the search preferred quick settings."
        + " The blend took all the searches that it was offered, and no fit of its own."
        * bool(blend)
    )
    return Table("search-costs", "What the searches cost", note, records)


def _names(names: Iterable[str | None]) -> str:
    return ", ".join(sorted({name for name in names if name}))


def reference_times(evidence: Evidence) -> Table:
    records = []
    for search in evidence.searches:
        fact = search.reference_time or {}
        for role in filter(fact.__contains__, ("default", "tuned")):
            model, timed, trees = search.models[role], fact[role]["timed_trees"], fact[role]["trees"]
            alone = "measured alone"
            how = alone if timed == trees else f"extrapolated from the first {timed} of {trees} trees"
            records += [
                {
                    "model": model.name,
                    "engine": engine,
                    "train_seconds": seconds,
                    "timing": text,
                    "host": host,
                }
                for engine, seconds, text, host in [
                    (model.row.engine, model.seconds, alone, model.row.host),
                    (fact["library"], fact[role]["seconds"], how, fact["host"]),
                ]
            ]
    note = "The same settings and rows, on one thread, in the library that tuner's engine stands in for."
    return Table("reference-times", "Time in the reference library", note, records)


def parameters(search: Search) -> Table:
    design, winner = search.design, search.models["tuned"].row.params
    named = [each for each in search.models.values() if each.row.role != "default" and not each.is_reseeded]
    named = [each for each in named if each.row.params.keys() - {FORMULATION}]
    named.sort(key=lambda model: model.row.role != "tuned")
    # A setting that the user named has an ending, so that it cannot take the place of another column.
    settings = {
        each.settings + "_settings" * (not each.row.role.startswith(("default", "tuned"))): each.row.params
        for each in named
    }
    library, chosen = search.study.provenance.get("defaults", {}), search.models["default"].row.params
    # Where the experiment changed a default, a blank would claim that value for settings that lack it.
    unchanged = {name: library.get(name, "library's own") for name in chosen}
    edges = searches.edges(design, winner)
    records = [
        {"parameter": name, "default": _setting(library | chosen, name, "library's own")}
        | {column: _setting(unchanged | params, name, "") for column, params in settings.items()}
        | {"edge_of_space": edges.get(name), "importance": search.importances.get(name)}
        | {"space": _dimension(design.space["parameters"].get(name))}
        for name in dict.fromkeys(name for params in (*settings.values(), chosen) for name in params)
        if name != FORMULATION
    ]
    note = (
        "A blank setting is the default. Importance is the share of the variance in the trials' ranks that "
        "a parameter explains and the others do not."
        + " This search has too few fits to give it." * search.importances.empty
        + f" Only the trials on the winner's formulation count: {search.formulation}."
        * bool(search.formulation)
    )
    return Table(f"parameters-{search.file_name}", f"Parameters of {search.name}", note, records)


def _setting(params: dict[str, Any], name: str, otherwise: str) -> Any:
    value = params.get(name, otherwise)
    return "None" if value is None else value


def _dimension(dimension: dict[str, Any] | None) -> str:
    if dimension is None:
        return ""
    if "values" not in dimension:
        return f"{dimension['min']:g} to {dimension['max']:g}"
    values = list(map(str, dimension["values"]))
    return ", ".join(values if len(values) <= 10 else [*values[:3], "...", values[-1]])


def data(evidence: Evidence) -> Iterator[Table]:
    about, frame = evidence.table.description, evidence.table.frame
    inputs = {
        f"{'candidates' if each.formulation else 'inputs'} of set {each.design.input_set}": ", ".join(
            each.inputs
        )
        for each in evidence.searches
    }
    items = {
        "file": evidence.design.source,
        **{f"{role.replace('_', ' ')} column": name for role, name in about["columns"].items() if name},
        "normaliser": f"{evidence.design.normaliser:,.6g} ({about['normaliser_source'].replace('_', ' ')})",
        "validation folds": len(evidence.searches[0].study.provenance["folds"]),
        **inputs,
    }
    records: list[Record] = [{"item": item, "value": str(value)} for item, value in items.items()]
    yield Table("data", "What was read", "Errors are in % of the normaliser.", records)

    records = [
        {"range": name, "from": f"{times.min():%Y-%m-%d %H:%M %Z}", "to": f"{times.max():%Y-%m-%d %H:%M %Z}"}
        | {"rows": len(times)}
        for name, times in frame.groupby("split", sort=False)["time"]
    ]
    yield Table("ranges", "Ranges", "Every model is scored on the same rows.", records)

    records = [{"rule": rule, "count": count} for rule, count in about["cleaning"].items() if count]
    yield Table("cleaning", "Cleaning", "The values or rows that each rule touched.", records)

    records = [{"notice": notice} for notice in about["notices"]]
    yield Table("notices", "Notices", "What tuner said as it read the data.", records)


def record(evidence: Evidence) -> Table:
    records = [
        {"search": search.name, "study": search.study.name or search.study.id}
        | {"strategy": search.design.strategy, "seed": search.design.seed}
        | {"repeatable": "yes" if search.study.repeatable else "no", "version": search.design.model_version}
        | {"started": f"{pd.Timestamp(search.study.created, unit='s'):%Y-%m-%d %H:%M} UTC"}
        | {"driver": "{host}: {processor}, {cores} cores".format(**search.study.provenance["hardware"])}
        for search in evidence.searches
    ]
    caveats = {search.study.provenance["caveat"] or "" for search in evidence.searches}
    note = " ".join(["To refit a study and compare, run: tuner reproduce STUDY.", *sorted(caveats)])
    return Table("record", "The searches", note, records)
