"""Whether the differences on the test range are more than chance."""

from collections.abc import Iterable, Iterator

from tuner.report.evidence.records import Evidence, Model
from tuner.report.figures.accuracy import gains
from tuner.report.sections.section import Section
from tuner.report.sections.table import Record, Table
from tuner.report.statistics.blocks import LEVEL, RESAMPLES
from tuner.report.statistics.differences import Difference, Differences, skill_by_part
from tuner.report.text import counted, listed


def section(evidence: Evidence, differences: Differences) -> Section:
    against = [
        ("default", "default", differences.tuning),
        ("reference", evidence.phrase(evidence.reference), differences.stronger),
        ("naive", "naive", differences.naive),
    ]
    tuning, *others = _tests(evidence, differences)
    return Section(
        "Is it real?",
        _method(evidence, differences),
        [gains(evidence, f"gain-over-{name}", other, pairs) for name, other, pairs in against if pairs],
        [tuning, _parts(evidence), _seeds(evidence)],
        [Section(each.title, tables=[each], is_open=len(each.records) < 8) for each in others],
    )


def _tests(evidence: Evidence, differences: Differences) -> Iterator[Table]:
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
        + " The test rows lie among the training rows in time, so none of this shows how a model does in a "
        "new period." * evidence.is_shuffled
    )


def _seeds(evidence: Evidence) -> Table:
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


def _parts(evidence: Evidence) -> Table:
    models = [*_defaults_and_winners(evidence), *filter(None, [evidence.blend])]
    by_model = {model.name: skill_by_part(evidence, model) for model in models}
    records = [
        {"model": name, **{f"skill_part_{part}": gain for part, gain in enumerate(gains, 1)}}
        for name, gains in by_model.items()
    ]
    starts = listed([f"{time:%Y-%m-%d %H:%M %Z}" for time in next(iter(by_model.values())).index])
    note = (
        f"How far {evidence.measure} is below that of {evidence.phrase(evidence.reference)}, in %. The parts "
        f"are equal and begin at {starts}."
    )
    return Table("test-parts", "Skill in each part of the test range", note, records)


def _defaults_and_winners(evidence: Evidence) -> list[Model]:
    return [search.models[role] for search in evidence.searches for role in ("default", "tuned")]
