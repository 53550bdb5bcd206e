"""The report's first words: which model to take, whether tuning paid, and what to be careful of."""

import math

from tuner.core.metrics import skill
from tuner.report.evidence import Evidence, ScoredModel
from tuner.report.sections import Finding, ReportTable
from tuner.report.statistics import LEVEL, Difference, Differences, skills
from tuner.report.text import counted, duration, listed, relative
from tuner.report.topics.parameters import edges

# "Good" is within this percentage of the best validation error.
GOOD_WITHIN = 1
FLATTERED = "The blend's weights were fitted on validation, which flatters its error there."


def _recommended(evidence: Evidence) -> dict[str, ScoredModel]:
    """From validation errors and times alone. A tuned model's time includes its search."""
    best = evidence.contenders[0]
    # The time spent on choosing a default's count is not recorded, so it cannot compete on time.
    timed = [model for model in evidence.contenders if model is best or model.row.role != "default_count"]
    timed.sort(key=lambda model: model.seconds + model.search_seconds)
    good = next(model for model in timed if model.error <= best.error * (1 + GOOD_WITHIN / 100))
    return {"Most accurate": best, "Good and quick": good, "Fastest": timed[0]}


def recommendations(evidence: Evidence) -> ReportTable:
    val, _ = evidence.score_names
    records = [
        {"need": need, "model": model.name, val: model.error, **skills(evidence, model)}
        | {"train_seconds": model.seconds, "search_seconds": model.search_seconds or None}
        | {"engine": model.row.engine, "host": model.row.host}
        for need, model in _recommended(evidence).items()
    ]
    note = (
        "Chosen on validation error and time alone. Good and quick is the quickest to obtain within "
        f"{GOOD_WITHIN} % of the best error. The time to obtain a tuned model includes its search, where a "
        "fit reused from another study counts with its training time, spread over the cores."
    )
    if evidence.blend:
        note += " That of the blend includes the searches of all the models that it was offered."
    return ReportTable("recommendations", "Recommendations", note, records)


def findings(evidence: Evidence, differences: Differences) -> list[Finding]:
    found = [_choice(evidence), _tuning(evidence, differences), _reference(evidence, differences)]
    found += [_blend(evidence, each) for each in differences.blend]
    if differences.models:
        found.append(_models(differences))
    return found


def _choice(evidence: Evidence) -> Finding:
    best, reference = evidence.contenders[0], evidence.reference
    name, flattered = evidence.phrase(best), f" {FLATTERED}" if best is evidence.blend else ""
    error = f"{best.error:.4f} %, against {reference.error:.4f} % for {evidence.phrase(reference)}"
    if best.error >= reference.error:
        detail = f"The best model on validation is {name}, whose {evidence.measure} is {error}."
        return Finding(f"Keep {evidence.phrase(reference)}.", detail)
    search = f", after a search of {duration(best.search_seconds)}" if best.search_seconds else ""
    headline = f"The best is {name}, but it {evidence.caveat}." if evidence.caveat else f"Take {name}."
    cost = f"It trains in {duration(best.seconds)}{search}."
    if best is not evidence.blend and best.row.role != "tuned":
        cost += " predict serves winners only: to use it, tune a space of its values alone."
    return Finding(headline, f"It has the lowest validation {evidence.measure}: {error}.{flattered} {cost}")


def _tuning(evidence: Evidence, differences: Differences) -> Finding:
    pairs = differences.tuning
    gains = [skill(each.model.error, each.other.error) or 0 for each in pairs]
    paid = [each.model.family for each in pairs if each.verdict == "better"]
    seconds = duration(sum(each.model.search_seconds for each in pairs))
    if paid:
        headline = "Tuning paid." if len(paid) == len(pairs) else f"Tuning paid for {listed(paid)}."
    elif max(gains) <= 0 or all(each.verdict == "worse" for each in pairs):
        headline = "Tuning did not pay."
    else:
        headline = "Tuning is not shown to pay."
    if len(pairs) == 1:
        return Finding(
            headline,
            f"After {seconds} of search, the winner's validation {evidence.measure} is "
            f"{relative(gains[0])} the default's. {_on_test(evidence, pairs[0])}",
        )
    return Finding(
        headline,
        f"The searches took {seconds} and gained {_span(gains)} over the defaults on validation, and "
        f"{_span([each.gain for each in pairs])} on the test range. {_tally(pairs, 'winner', 'the default')}",
    )


def _reference(evidence: Evidence, differences: Differences) -> Finding:
    best, naive = differences.reference[0], differences.naive[0]
    beside = (
        _on_test(evidence, naive)
        if math.isnan(naive.gain)
        else f"Its skill over naive is {naive.gain:+.2f} %."
    )
    subject = "The blend" if best.model is evidence.blend else "The best model"
    if best.verdict == "better":
        headline = f"{subject} beats the strongest reference."
    elif best.gain > 0:
        headline = f"{subject} is not shown to beat the strongest reference."
    else:
        headline = f"{subject} does not beat the strongest reference on the test range."
    sentences = [
        f"That is {evidence.phrase(best.other)}, by validation error. Naive is {evidence.naive_meaning}.",
        _on_test(evidence, best, subject.lower() + "'s"),
        beside if differences.stronger else "",
        _tally(differences.reference, "reported model", "that reference"),
    ]
    return Finding(headline, " ".join(filter(None, sentences)))


def _blend(evidence: Evidence, difference: Difference) -> Finding:
    if len(evidence.weights) == 1:
        return Finding("Blending adds nothing.", f"All the weight went to {listed([*evidence.weights])}.")
    headlines = {
        "better": "The blend beats the best single model.",
        "worse": "The blend is worse than the best single model.",
    }
    shares = listed([f"{100 * weight:.0f} % {name}" for name, weight in evidence.weights.items()])
    return Finding(
        headlines.get(difference.verdict, "The blend is not shown to beat the best single model."),
        f"It is {shares}. {_on_test(evidence, difference)}",
    )


def _models(differences: Differences) -> Finding:
    pairs, leader = differences.models, differences.models[0].model
    apart = sum(each.is_significant for each in pairs)
    if not apart:
        return Finding(
            "The tuned models cannot be told apart.",
            "No pair of them differs significantly on the test range, so their order may be chance."
            if differences.block
            else "The test range has too few rows to tell.",
        )
    rivals = [each for each in pairs if each.model is leader]
    phrases = {"better": "is better than", "worse": "is worse than"}
    by_phrase: dict[str, list[str]] = {}
    for each in rivals:
        by_phrase.setdefault(phrases.get(each.verdict, "cannot be told from"), []).append(each.other.family)
    standing = "; it ".join(f"{phrase} {listed(names)}" for phrase, names in by_phrase.items())
    return Finding(
        f"The tuned models differ in {apart} of {counted(len(pairs), 'pair')}.",
        f"On the test range, {leader.family} {standing}.",
    )


def _on_test(evidence: Evidence, difference: Difference, whose: str = "its") -> str:
    other = evidence.phrase(difference.other)
    if math.isnan(difference.gain):
        return f"On the test range, {other} is perfect."
    size = f"On the test range {whose} error is {relative(difference.gain)} that of {other}"
    if math.isnan(difference.p):
        return f"{size}, but there are too few rows to tell whether that is chance."
    ending = "that is significant"
    if difference.verdict == "cannot be told apart":
        # Without the reason, an interval that excludes zero would seem to contradict the verdict.
        reason = ", once all the report's comparisons are allowed for" if difference.p_alone < LEVEL else ""
        ending = f"the two cannot be told apart{reason}"
    if math.isnan(difference.low):
        return f"{size}: {ending}."
    return f"{size} (gain {difference.low:+.2f} to {difference.high:+.2f} %): {ending}."


def _tally(pairs: list[Difference], noun: str, other: str) -> str:
    if math.isnan(pairs[0].p):
        return ""
    better, worse = (sum(each.verdict == verdict for each in pairs) for verdict in ("better", "worse"))
    text = f"Of {counted(len(pairs), noun)}, {better or 'none'} significantly beat {other}"
    return f"{text} and {worse} did significantly worse." if worse else f"{text}."


def _span(gains: list[float]) -> str:
    known = [gain for gain in gains if not math.isnan(gain)] or [0]
    return f"{min(known):+z.1f} to {max(known):+z.1f} %"


def cautions(evidence: Evidence) -> list[Finding]:
    found = []
    if evidence.is_shuffled:
        found.append(
            Finding(
                "The split is shuffled, so these errors are too low for a new period.",
                "The test rows lie among the training rows in time, and neighbours resemble each other.",
            )
        )
    ends = {each.name: edges(each.design, each.models["tuned"].row.params) for each in evidence.by_winner}
    if on_edge := [name for name in ends if ends[name]]:
        parameters = listed([*ends[on_edge[0]]])
        others = f" {len(on_edge)} of the {len(ends)} winners are on an edge." if len(on_edge) > 1 else ""
        found.append(
            Finding(
                "A winner sits on the edge of its space.",
                f"The winner of {on_edge[0]} is at an end of the values of {parameters}.{others} "
                "Where a parameter allows it, a wider space may do better.",
            )
        )
    steps = [step for each in evidence.searches for step in each.steps]
    if reused := [step.seconds for step in steps if step.reused]:
        found.append(
            Finding(
                "Search times leave out reused fits.",
                f"The store already held {len(reused):,} of {counted(len(steps), 'fit')}. Training those "
                f"took at least {duration(sum(reused))} on one thread. Only the Cost section leaves "
                "them out: the findings and the recommendations count them.",
            )
        )
    if len(evidence.hosts) > 1:
        found.append(
            Finding(
                f"Times come from {len(evidence.hosts)} hosts.",
                "Times compare only within a host. Tables and figures mark where each was taken.",
            )
        )
    if unfinished := [each.name for each in evidence.searches if each.study.status != "finished"]:
        found.append(
            Finding(
                "A larger budget has not finished.",
                f"For {listed(unfinished)}, the winner is that of the last budget that did.",
            )
        )
    return found
