"""Whether the differences on the test range are more than chance."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from matplotlib.axes import Axes

from tuner.report import canvas
from tuner.report.canvas import INK, Panel, key, panel_of_rows
from tuner.report.evidence import Evidence
from tuner.report.searches import ScoredModel
from tuner.report.sections import TEST_PARTS, Finding, Record, ReportTable, Section
from tuner.report.statistics import LEVEL, RESAMPLES, Difference, Differences, gain_over, losses
from tuner.report.text import counted, listed, relative


def section(evidence: Evidence, differences: Differences) -> Section:
    against = [
        ("default", "default", differences.tuning),
        ("reference", evidence.phrase(evidence.reference), differences.stronger),
        ("naive", evidence.naive.name, differences.naive),
    ]
    tuning, *others = _tests(evidence, differences)
    return Section(
        "Is it real?",
        _method(evidence, differences),
        [gains(evidence, f"gain-over-{name}", other, pairs) for name, other, pairs in against if pairs],
        [tuning, _parts(evidence), _seeds(evidence)],
        [Section(each.title, tables=[each], is_open=len(each.records) < 8) for each in others],
        findings=_findings(evidence, differences),
    )


def _findings(evidence: Evidence, differences: Differences) -> list[Finding]:
    found = [_reference(evidence, differences), *(_blend(evidence, each) for each in differences.blend)]
    if differences.models:
        found.append(_models(differences))
    return found


def _reference(evidence: Evidence, differences: Differences) -> Finding:
    best, naive = differences.reference[0], differences.naive[0]
    beside = (
        on_test(evidence, naive)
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
        on_test(evidence, best, subject.lower() + "'s"),
        beside if differences.stronger else "",
        _tally(differences.reference, "reported model", "that reference"),
    ]
    return Finding(headline, " ".join(filter(None, sentences)), is_reservation=best.verdict != "better")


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
        f"It is {shares}. Those weights were fitted on validation, which flatters its error there. "
        + on_test(evidence, difference),
        is_reservation=evidence.best is evidence.blend and difference.verdict != "better",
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


def on_test(evidence: Evidence, difference: Difference, whose: str = "its") -> str:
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


def _tests(evidence: Evidence, differences: Differences) -> Iterator[ReportTable]:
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
    return (
        ReportTable(f"tests-{name}", title, note, records(group)) for name, title, group in groups if group
    )


def _method(evidence: Evidence, differences: Differences) -> str:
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
    )


def _seeds(evidence: Evidence) -> ReportTable:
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
    return ReportTable("seeds", "Spread over seeds", note, records)


def _parts(evidence: Evidence) -> ReportTable:
    models = [*_defaults_and_winners(evidence), *filter(None, [evidence.blend])]
    records = [
        {"model": model.name}
        | {f"skill_part_{part}": gain for part, gain in enumerate(skill_by_part(evidence, model), 1)}
        for model in models
    ]
    note = f"How far {evidence.measure} is below that of {evidence.phrase(evidence.reference)}, in %."
    if "time" in evidence.test:
        starts = [evidence.test["time"].iloc[part[0]] for part in _test_parts(evidence)]
        note += (
            f" The parts are equal and begin at {listed([f'{each:%Y-%m-%d %H:%M %Z}' for each in starts])}."
        )
    return ReportTable("test-parts", "Skill in each part of the test range", note, records)


def _defaults_and_winners(evidence: Evidence) -> list[ScoredModel]:
    return [search.models[role] for search in evidence.searches for role in ("default", "tuned")]


def skill_by_part(evidence: Evidence, model: ScoredModel) -> list[float]:
    """The gain over the strongest reference in consecutive parts of the test range."""
    own, other = losses(evidence, model), losses(evidence, evidence.reference)
    return [
        float(gain_over(own[part].mean(), other[part].mean(), evidence.metric))
        for part in _test_parts(evidence)
    ]


def _test_parts(evidence: Evidence) -> list[np.ndarray]:
    return np.array_split(np.arange(len(evidence.test)), TEST_PARTS)


def gains(evidence: Evidence, name: str, other: str, pairs: list[Difference]) -> Panel:
    """Of the winners and the blend among these."""
    pairs = [each for each in pairs if each.model.row.role == "tuned" or each.model is evidence.blend]
    names = [each.model.family or each.model.name for each in pairs]

    def draw(axes: Axes) -> None:
        draw_gains(axes, names, pairs, [canvas.model_colour(evidence, each.model) for each in pairs])
        axes.set(xlabel=f"Gain in test {evidence.measure}, %")

    note = "Bars are 95 % intervals, where the rows allow them. Right of the line, the tuned model is better."
    return panel_of_rows(name, f"Tuned against {other}", note, draw, names)


def draw_gains(axes: Axes, names: list[str], pairs: list[Difference], colours: list[str]) -> None:
    """A row for each, with its interval."""
    places, faces = range(len(names)), np.where([each.is_significant for each in pairs], colours, "white")
    axes.axvline(0, color=INK, linewidth=1)
    axes.hlines(places, [each.low for each in pairs], [each.high for each in pairs], colours, linewidth=2)
    axes.scatter(
        [each.gain for each in pairs], places, 45, faces, edgecolors=colours, linewidths=1.5, zorder=3
    )
    axes.xaxis.set_major_locator(canvas.round_ticks(6))
    canvas.rows(axes, names)
    canvas.legend(axes, [key("significant", INK, "o"), key("not significant", "white", "o", mec=INK)], 2)
