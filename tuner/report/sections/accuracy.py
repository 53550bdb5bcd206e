"""Every model's errors, beside those of the references."""

from collections.abc import Iterator

from tuner.core.formulations import FORMULATION
from tuner.report.evidence.records import Evidence
from tuner.report.figures.accuracy import default_against_tuned
from tuner.report.sections.answer import FLATTERED
from tuner.report.sections.section import Section
from tuner.report.sections.table import Table
from tuner.report.statistics.differences import skills
from tuner.report.text import listed


def section(evidence: Evidence) -> Section:
    noun, weight = evidence.noun, evidence.references["mix"].row.params["naive_weight"]
    text = (
        "Errors are in % of the normaliser. Skill is how far the error is below that of "
        f"{evidence.phrase(evidence.reference)}, the strongest reference on validation. Naive is "
        f"{evidence.naive_meaning}, and its weight in the mix is {weight:.3f}. Bias (nMBE) is actual minus "
        f"{noun}, so a positive one means that the {noun}s are too low."
    )
    panels = [default_against_tuned(evidence, *each) for each in [("val", "validation"), ("test", "test")]]
    return Section("Accuracy", text, panels, [*_scores(evidence), *_members(evidence)])


def _scores(evidence: Evidence) -> Iterator[Table]:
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
    leading = ["model", *evidence.score_names, "test_skill_reference", "test_skill", "train_seconds"]
    for name, title in titles.items():
        models = [each for each in evidence.contenders if groups.get(each.row.role, "other") == name]
        records = [
            {"model": model.name, **model.row.scores, **skills(evidence, model)}
            | {"train_seconds": model.row.train_seconds, "engine": model.row.engine}
            | ({"host": model.row.host} if len(evidence.hosts) > 1 else {})
            for model in sorted([*evidence.references.values(), *models], key=lambda model: model.error)
        ]
        if models:
            yield Table(f"scores-{name}", title, common + notes[name], records, leading=leading)


def _members(evidence: Evidence) -> Iterator[Table]:
    if not (mixture := evidence.mixture):
        return
    names = {each.study.id: each.name for each in evidence.searches}
    records = [
        {"member": names[each.study], "weight": each.weight}
        | {score: each.row.scores[score] for score in evidence.score_names}
        | {"train_seconds": each.row.train_seconds}
        for each in sorted(mixture.members, key=lambda each: -each.weight)
    ]
    note = "Each search's winner, with the weights that give the least squared error on validation."
    if unused := [names[each] for each in mixture.studies if names[each] not in evidence.weights]:
        note += f" No weight went to {listed(unused)}."
    yield Table("blend", "What the blend is made of", note, records)
