"""The report's first words: whether tuning paid, which model to take, and at what cost."""

import math
from dataclasses import dataclass

from tuner.metrics import skill
from tuner.report.differences import Difference, Differences
from tuner.report.evidence import Evidence, Model
from tuner.report.searches import edges
from tuner.report.statistics import LEVEL
from tuner.report.text import counted, duration, listed

# "Good" is within this percentage of the best validation error.
GOOD_WITHIN = 1


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str


def recommend(evidence: Evidence) -> dict[str, Model]:
    """From validation errors and times alone. A tuned model's time includes its search."""
    best = evidence.ranking[0]
    # The time spent on choosing a default's tree count is not recorded, so it cannot compete on time.
    timed = [model for model in evidence.ranking if model is best or model.row.role != "default_count"]
    timed.sort(key=lambda model: model.seconds + model.search_seconds)
    good = next(model for model in timed if model.error <= best.error * (1 + GOOD_WITHIN / 100))
    return {"Most accurate": best, "Good and quick": good, "Fastest": timed[0]}


def findings(evidence: Evidence, differences: Differences) -> list[Finding]:
    found = [_choice(evidence), _tuning(evidence, differences), _naive(evidence, differences)]
    if differences.models:
        found.append(_models(differences))
    return found + _cautions(evidence)


def _choice(evidence: Evidence) -> Finding:
    best, naive = evidence.ranking[0], evidence.naive
    error = f"{best.error:.4f} % against naive's {naive.error:.4f} %"
    if best.error >= naive.error:
        detail = f"The best validation {evidence.measure} is that of {best.name}: {error}."
        return Finding("Keep the naive forecast.", detail)
    search = f", after a search of {duration(best.search_seconds)}" if best.search_seconds else ""
    headline = (
        f"The best is {best.name}, but it {evidence.caveat}." if evidence.caveat else f"Take {best.name}."
    )
    cost = f"It trains in {duration(best.seconds)}{search}."
    return Finding(headline, f"It has the lowest validation {evidence.measure}: {error}. {cost}")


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
            f"{_relative(gains[0])} the default's. {_on_test(pairs[0])}",
        )
    return Finding(
        headline,
        f"The searches took {seconds} and gained {_span(gains)} over the defaults on validation, and "
        f"{_span([each.gain for each in pairs])} on the test range. {_tally(pairs, 'winner', 'the default')}",
    )


def _naive(evidence: Evidence, differences: Differences) -> Finding:
    best = differences.naive[0]
    if best.verdict == "better":
        headline = "The best model beats the naive forecast."
    elif best.gain > 0:
        headline = "The best model is not shown to beat the naive forecast."
    else:
        headline = "The best model does not beat the naive forecast on the test range."
    return Finding(headline, f"{_on_test(best)} {_tally(differences.naive, 'reported model', 'naive')}")


def _models(differences: Differences) -> Finding:
    pairs, leader = differences.models, differences.models[0].model
    apart = sum(each.verdict in ("better", "worse") for each in pairs)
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


def _cautions(evidence: Evidence) -> list[Finding]:
    found = []
    ends = {each.name: edges(each.design, each.models["tuned"].row.params) for each in evidence.by_winner}
    if on_edge := [name for name, parameters in ends.items() if parameters]:
        others = f" Of the {len(ends)} winners, {len(on_edge)} do: see Parameters." * (len(on_edge) > 1)
        found.append(
            Finding(
                "A winner sits on the edge of its space.",
                f"That of {on_edge[0]} does in {listed(list(ends[on_edge[0]]))}.{others} Where a parameter "
                "allows it, a wider space may do better.",
            )
        )
    steps = [step for each in evidence.searches for step in each.steps]
    if reused := [step.seconds for step in steps if step.reused]:
        found.append(
            Finding(
                "Search times leave out reused fits.",
                f"The store already held {len(reused):,} of {counted(len(steps), 'fit')}. Training those "
                f"took at least {duration(sum(reused))} on one thread.",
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


def _on_test(difference: Difference) -> str:
    if math.isnan(difference.gain):
        return "The other forecast is perfect on the test range."
    size = f"On the test range its error is {_relative(difference.gain)} that of {difference.other.name}"
    if math.isnan(difference.p):
        return f"{size}, but there are too few rows to tell whether that is chance."
    ending = "that is significant"
    if difference.verdict == "cannot be told apart":
        # Without the reason, an interval that excludes zero would seem to contradict the verdict.
        reason = ", once all the report's comparisons are allowed for" * (difference.p_alone < LEVEL)
        ending = f"the two cannot be told apart{reason}"
    if math.isnan(difference.low):
        return f"{size}: {ending}."
    return f"{size} (gain {difference.low:+.2f} to {difference.high:+.2f} %): {ending}."


def _tally(pairs: list[Difference], noun: str, other: str) -> str:
    if math.isnan(pairs[0].p):
        return ""
    better, worse = (sum(each.verdict == verdict for each in pairs) for verdict in ("better", "worse"))
    return (
        f"Of {counted(len(pairs), noun)}, {better or 'none'} significantly beat {other}"
        + f" and {worse} did significantly worse" * bool(worse)
        + "."
    )


def _relative(gain: float) -> str:
    return f"{abs(gain):.2f} % {'below' if gain >= 0 else 'above'}"


def _span(gains: list[float]) -> str:
    known = [gain for gain in gains if not math.isnan(gain)] or [0]
    return f"{min(known):+.1f} to {max(known):+.1f} %"
