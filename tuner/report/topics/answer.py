"""The report's first words: which model to take, how to forecast with it, and what tuning gained."""

import math
import shlex
from dataclasses import dataclass
from typing import NamedTuple

from tuner.core.metrics import skill
from tuner.data.recipe import Recipe
from tuner.report.evidence import Evidence, ScheduleEvidence
from tuner.report.searches import GOOD_WITHIN, ScoredModel, SearchEvidence, worse_by
from tuner.report.sections import Finding, ReportTable
from tuner.report.statistics import Difference, Differences, skills
from tuner.report.text import counted, duration, listed, relative
from tuner.report.topics.significance import on_test
from tuner.serving.schedules.scores import measures


@dataclass(frozen=True)
class Answer:
    choice: Finding
    tuning: Finding
    code: str = ""  # what puts the choice to use
    lead: str = ""  # the words before that, if it needs any


class Recommendation(NamedTuple):
    needs: str
    model: str
    facts: str


def of_table(evidence: Evidence, differences: Differences) -> Answer:
    return Answer(_choice(evidence, differences), _tuning(evidence, differences), *_serving(evidence))


def of_arrays(evidence: SearchEvidence) -> Answer:
    """Of a `SearchCV`, which has no test range and no default."""
    search = evidence.by_winner[0]
    winner, usual = search.models["tuned"], search.trials["error"].median()
    score = (
        f"Its mean cross-validated score is {winner.row.scores['val_score']:.5g}. The plots show the loss, "
        "which is how far a score is from perfect."
    )
    scored = counted(sum(len(each.trials) for each in evidence.searches), "combination")
    cost = _search_time([each.models["tuned"] for each in evidence.searches])
    return Answer(
        Finding(f"Take {search.name} with these settings.", score),
        Finding(
            f"In {cost}, {scored} were scored.",
            f"The winner's loss is {winner.error:.5g}, and their median {usual:.5g}.",
        ),
        _keywords(winner),
    )


def of_schedule(evidence: ScheduleEvidence, against: dict[str, Difference]) -> Answer:
    """`against` is the served forecast's difference from each other column."""
    scores, tuning = measures(evidence.sites), against["default"]
    choice = Finding(
        f"Take {evidence.phrase(evidence.served)}.",
        f"Its test nRMSE is {scores['nrmse']:.2f} % of capacity, {relative(against['naive'].gain)} that of a "
        f"power curve, and its pinball loss is {scores['pinball']:.3f} %.",
    )
    subject = "Tuning with retraining" if evidence.retrain else "Tuning"
    verdicts = {"better": "paid", "worse": "did not pay"}
    cost = _search_time([each.models["tuned"] for each in evidence.searches])
    gained = Finding(
        f"{subject} {verdicts.get(tuning.verdict, 'is not shown to pay')}.",
        f"After {cost}, the test nRMSE is {relative(tuning.gain)} that with default settings.",
    )
    return Answer(choice, gained, _command(evidence, evidence.served, evidence.recipe, "--at", "now"))


def _choice(evidence: Evidence, differences: Differences) -> Finding:
    best, reference = evidence.best, evidence.reference
    name, other = evidence.phrase(best), evidence.phrase(reference)
    if evidence.caveat:
        return Finding(f"The best on validation is {name}, but it {evidence.caveat}.", "")
    if best.error >= reference.error:
        errors = f"{reference.error:.4f} %, and that of the best model, {name}, is {best.error:.4f} %"
        return Finding(f"Keep {other}.", f"Its validation {evidence.measure} is {errors}.")
    _, test = evidence.score_names
    gain = differences.reference[0].gain
    beside = "" if math.isnan(gain) else f", which is {relative(gain)} that of {other}"
    error = f"{best.row.scores[test]:.3f} %{beside}"
    return Finding(
        f"Take {name}.", f"It is the best on validation, and its test {evidence.measure} is {error}."
    )


def _serving(evidence: Evidence) -> tuple[str, str]:
    """The command that serves the choice, or else its settings; and the words that lead to that."""
    if evidence.caveat:
        return "", ""
    model = evidence.best_served
    if not evidence.has_series:
        winner = evidence.by_winner[0].models["tuned"]
        return _keywords(winner), f"The settings of {winner.name}:"
    command = _command(evidence, model, evidence.recipe)
    if model is not evidence.best:
        return command, f"Only tuned models are served. The best of them is {evidence.phrase(model)}:"
    return command, "To use that model all the same:" if model.error >= evidence.reference.error else ""


def _keywords(model: ScoredModel) -> str:
    from tuner.search.cv.family import UNSET  # which would import scikit-learn for every report

    return ", ".join(f"{name}={value!r}" for name, value in model.row.params.items() if value != UNSET)


def _command(evidence: SearchEvidence, model: ScoredModel, recipe: Recipe, *options: str) -> str:
    words = ["tuner", "predict", evidence.called(model), "--data", "FILE"]
    for _ in recipe.weather_models:
        words += ["--known", "FILE"]
    words += options
    if evidence.store_option:
        words += ["--store", evidence.store_option]
    return shlex.join(words)


def _tuning(evidence: Evidence, differences: Differences) -> Finding:
    pairs = differences.tuning
    gains = [skill(each.model.error, each.other.error) or 0 for each in pairs]
    paid = [each.model.family for each in pairs if each.verdict == "better"]
    if paid:
        headline = "Tuning paid." if len(paid) == len(pairs) else f"Tuning paid for {listed(paid)}."
    elif max(gains) <= 0 or all(each.verdict == "worse" for each in pairs):
        headline = "Tuning did not pay."
    else:
        headline = "Tuning is not shown to pay."
    cost = _search_time([each.model for each in pairs])
    if len(pairs) == 1:
        gained = f"the winner's validation error is {relative(gains[0])} the default's"
        return Finding(headline, f"After {cost}, {gained}. {on_test(evidence, pairs[0])}")
    gained = (
        f"{_span(gains)} over their defaults on validation and {_span([each.gain for each in pairs])} on test"
    )
    return Finding(headline, f"In {cost}, the models gained {gained}.")


def _span(gains: list[float]) -> str:
    known = [gain for gain in gains if not math.isnan(gain)] or [0]
    return f"{min(known):z.1f} to {max(known):z.1f} %"


def _search_time(models: list[ScoredModel]) -> str:
    text = f"{duration(sum(each.search_seconds for each in models))} of search"
    if reused := sum(each.reused_seconds for each in models):
        text += f" (and reused fits worth {duration(reused)})"
    return text


def recommended(evidence: SearchEvidence) -> dict[str, ScoredModel]:
    """From validation errors and times alone."""
    best = evidence.best
    # The time spent on choosing a default's count is not recorded, so it cannot compete on time.
    timed = [model for model in evidence.contenders if model is best or model.row.role != "default_count"]
    timed.sort(key=lambda model: model.seconds + model.search_seconds + model.reused_seconds)
    good = next(model for model in timed if model.error <= worse_by(best.error, GOOD_WITHIN))
    return {"Most accurate": best, "Good and quick": good, "Fastest": timed[0]}


def cards(evidence: SearchEvidence) -> list[Recommendation]:
    """A model that meets several needs has one card."""
    needs: dict[ScoredModel, list[str]] = {}
    for need, model in recommended(evidence).items():
        needs.setdefault(model, []).append(need)
    return [
        Recommendation(" · ".join(own), model.name, _facts(evidence, model)) for model, own in needs.items()
    ]


def _facts(evidence: SearchEvidence, model: ScoredModel) -> str:
    error = f"Validation {evidence.measure} {evidence.error_text(model.error)}"
    if evidence.reference and model.error >= evidence.reference.error:
        error += f", no better than {evidence.phrase(evidence.reference)}"
    cost = f"Trains in {duration(model.seconds)}"
    if len(evidence.hosts) > 1:
        cost += f" on {model.row.host}"
    if model.row.role == "default_count":
        cost += ", once its tree count is chosen"
    elif model.search_seconds or model.reused_seconds:
        cost += f", after {_search_time([model])}"
    return f"{error}. {cost}."


def recommendations(evidence: SearchEvidence) -> ReportTable:
    val, _ = evidence.score_names
    records = [
        {"need": need, "model": model.name, val: model.error}
        | (skills(evidence, model) if isinstance(evidence, Evidence) else {})
        | {"train_seconds": model.seconds, "search_seconds": model.search_seconds or None}
        | {"reused_seconds": model.reused_seconds or None, "engine": model.row.engine, "host": model.row.host}
        for need, model in recommended(evidence).items()
    ]
    note = f"Good means within {GOOD_WITHIN} % of the best error. Quick and fastest count the search too."
    return ReportTable("recommendations", "Recommendations", note, records)
