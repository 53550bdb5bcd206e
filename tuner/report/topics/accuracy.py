"""Every model's errors, beside those of the references."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from tuner.data.formulations import FORMULATION
from tuner.report import canvas
from tuner.report.canvas import GREY, INK, Panel, colour, key, panel_of_rows
from tuner.report.evidence import Evidence
from tuner.report.searches import SearchEvidence
from tuner.report.sections import Finding, ReportTable, Section
from tuner.report.statistics import skills
from tuner.report.text import left_out, listed

MOST_ROWS = 0.95  # of those measured. A test range that keeps fewer may not stand for the whole


def section(evidence: Evidence) -> Section:
    text = (
        "Errors are in % of the normaliser. Skill is how far the error is below that of "
        f"{evidence.phrase(evidence.reference)}, the strongest reference on validation. Bias (nMBE) is "
        f"actual minus {evidence.noun}, so a positive one means that the {evidence.noun}s are too low."
    )
    if mix := evidence.references.get("mix"):
        weight = mix.row.params["naive_weight"]
        text += f" Naive is {evidence.naive_meaning}, and its weight in the mix is {weight:.3f}."
    panels = _both_ranges(evidence)
    return Section(
        "Accuracy",
        text,
        panels,
        [*_scores(evidence), _served(evidence), *members(evidence)],
        findings=[*_as_served(evidence)],
    )


def of_members(evidence: SearchEvidence) -> Section:
    """A schedule's searches, each trained once and before any clipping."""
    text = "Validation is on whole weeks that a model did not train on. Each model here was trained once."
    val, test = evidence.score_names
    records = [
        {"model": model.name, val: model.error, test: model.row.scores[test]}
        | {"val_nrmse": model.row.scores["val_nrmse"], "test_nrmse": model.row.scores["test_nrmse"]}
        | {"train_seconds": model.row.train_seconds}
        for model in evidence.contenders
    ]
    table = ReportTable("scores-models", "Every model", "In %, ranked by validation error.", records)
    return Section("The models", text, _both_ranges(evidence), [table, *members(evidence)])


def _both_ranges(evidence: SearchEvidence) -> list[Panel]:
    return [default_against_tuned(evidence, *each) for each in [("val", "validation"), ("test", "test")]]


def _scores(evidence: Evidence) -> Iterator[ReportTable]:
    titles = {"default": "Default settings", "tuned": "Tuned settings", "other": "Other settings"}
    groups = {"default": "default", "tuned": "tuned", "blend": "tuned"}
    common = (
        f"Errors in %, ranked by validation {evidence.measure}. Each model was timed alone, on one thread."
    )
    notes = {
        "default": _about_defaults(evidence),
        "tuned": "",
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
            yield ReportTable(f"scores-{name}", title, common + notes[name], records, leading=leading)


def _served(evidence: Evidence) -> ReportTable:
    records = [
        {"model": model.name, "test_nrmse": model.row.scores["test_nrmse"]}
        | {"served_nrmse": model.served["normal"]["nrmse"]}
        | {
            f"measured_{name}": model.served["measured"][name]
            for name in ("nrmse", "naive_nrmse", "skill", "rows")
        }
        for model in evidence.contenders
        if model.served
    ]
    note = (
        "Test nRMSE in %. The other tables score a model's own output on the rows that cleaning kept. As "
        "served, it is clipped to what the target can be, and gives way to naive where the model does not "
        "apply. All measured rows include outages and readings that were taken for stuck."
    )
    return ReportTable("scores-served", "As tuner predict serves them", note, records)


def _as_served(evidence: Evidence) -> Iterator[Finding]:
    model = next((each for each in evidence.contenders if each.served), None)
    if not (model and model.served):
        return
    normal, measured = model.served["normal"], model.served["measured"]
    name = evidence.phrase(model)
    detail = f"Its own output has {model.row.scores['test_nrmse']:.4f} %."
    on_all = (
        f"On all {measured['rows']:,} measured rows, {name} has {measured['nrmse']:.4f} % and naive "
        f"{measured['naive_nrmse']:.4f} %."
    )
    if normal["rows"] < MOST_ROWS * measured["rows"]:
        causes = left_out(evidence.searches[0].description["ranges"]["test"].get("left_out", {}))
        yield Finding(
            f"Only {normal['rows']:,} of the test range's rows are scored.",
            f"Cleaning left out {causes or 'the others'}. {on_all}",
            is_reservation=True,
        )
    elif normal["rows"] < measured["rows"]:
        detail += f" {on_all}"
    yield Finding(f"As served, {name} has a test nRMSE of {normal['nrmse']:.4f} %.", detail)


def _about_defaults(evidence: Evidence) -> str:
    note = ""
    if any(each.formulation for each in evidence.searches):
        note += " A default has its winner's formulation."
    for search in evidence.searches:
        params = search.models["default"].row.params
        if changed := [f"{name}={value}" for name, value in params.items() if name != FORMULATION]:
            note += f" For {search.name}, the experiment sets {listed(changed)}."
    return note


def members(evidence: SearchEvidence) -> Iterator[ReportTable]:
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
    yield ReportTable("blend", "What the blend is made of", note, records)


def default_against_tuned(evidence: SearchEvidence, prefix: str, title: str) -> Panel:
    searches, reference = evidence.by_winner, evidence.reference
    assert reference
    names, score = [each.name for each in searches], f"{prefix}_n{evidence.metric}"
    default, tuned = (
        [each.models[role].row.scores[score] for each in searches] for role in ("default", "tuned")
    )
    shows_reference = canvas.is_near(reference.row.scores[score], default + tuned)

    def draw(axes: Axes) -> None:
        colours, places = [colour(evidence, each) for each in searches], range(len(names))
        axes.hlines(places, tuned, default, colours, linewidth=1.2)
        axes.scatter(default, places, 50, "white", edgecolors=colours, linewidths=1.5, zorder=3)
        axes.scatter(tuned, places, 60, colours, edgecolors=INK, linewidths=0.8, zorder=4)
        axes.set(xlabel=f"{title.capitalize()} {evidence.measure}, %", xmargin=0.08)
        axes.xaxis.set_major_locator(canvas.round_ticks(4))
        canvas.rows(axes, names)
        keys = [key("default", "white", "o", mec=INK), key("tuned", GREY, "o", mec=INK)]
        if shows_reference:
            axes.axvline(reference.row.scores[score], color=GREY, linestyle="--", linewidth=1.2)
            keys.append(key(reference.row.role, GREY, linestyle="--"))
        canvas.legend(axes, keys, 3)

    note = "In the order of the winners' validation errors. " if len(names) > 1 else ""
    note += (
        f"The error of {evidence.phrase(reference)} is {evidence.error_text(reference.row.scores[score])}."
    )
    return panel_of_rows(
        f"default-against-tuned-{title}", f"Default against tuned: {title}", note, draw, names
    )
