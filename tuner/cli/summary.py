"""The table that ends a search."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table as TextTable

from tuner.cli.console import notify, results
from tuner.core.metrics import skill
from tuner.data.given import AnyTable
from tuner.data.options import DataOptions
from tuner.data.references import REFERENCES
from tuner.report.summary import ComparisonSummary, Summary
from tuner.report.text import counted, duration, left_out, listed
from tuner.store.records import GIVEN

if TYPE_CHECKING:
    from tuner.store.blends import Mixture

LEAST_COLUMNS = 3
UNBOUNDED = 1000


def print_summary(summary: Summary, table: AnyTable) -> None:
    study = summary.study
    design, winner = study.design, summary.reported["tuned"]
    results.print(
        f"\n{_model(summary)}, set {design.input_set}, study {study.name_or_id}\n{_task(summary)}\n"
    )
    _print_grid(_scores(summary))
    normaliser = "each site's capacity" if summary.schedule else f"{design.normaliser:,.6g}"
    results.print(f"\nErrors are in % of {normaliser}. Skill is against {_reference(summary)}.")
    _print_intervals(summary.interval_scores, summary)
    _print_rows(table.description["ranges"])
    _print_served("the winner", summary.served)
    _say_if_behind("The winner", winner.scores, summary)
    if summary.default_wins:
        results.print("The default beats the winner on validation: tuning did not pay.")

    engine = f" ({winner.engine} engine)" if winner.engine != design.model else ""
    results.print(f"\nWinning parameters{engine}")
    for name, value in winner.params.items():
        results.print(f"  {name}: {value if isinstance(value, str) else json.dumps(value)}")
    results.print(f"\n{_coverage(summary)}")
    if used := summary.budget_use:
        outlook = "may well" if used.more_may_help else "are unlikely to"
        results.print(
            f"It came within 0.1 % of its best at fit {used.fits_needed:,}. More fits {outlook} help."
        )
    if summary.report:
        print_report(summary.report)


def suggest_auto(table: AnyTable, data: DataOptions) -> None:
    """To a user who has the paper's inputs on a file of their own."""
    if data.data and not table.uses_future_values and table.input_set in ("1", "2"):
        notify("Try --set auto: it searches the inputs too, which often gains more than tuning does.")


def print_report(path: Path) -> None:
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    results.print(f"Report: {shown}", soft_wrap=True)


def print_comparison(compared: ComparisonSummary) -> None:
    """The tables that end a whole experiment, one for each horizon."""
    by_task: dict[str, list[Summary]] = {}
    for summary in compared.studies.values():
        by_task.setdefault(_task(summary), []).append(summary)
    mixtures = compared.blend.mixtures if compared.blend else [None] * len(by_task)
    for (task, summaries), mixture in zip(by_task.items(), mixtures, strict=True):
        designs = {each.study.id: each.study.design for each in summaries}
        sets = {design.input_set for design in designs.values()}
        if len(sets) > 1:
            heading, names = task, {key: f"{each.model} {each.input_set}" for key, each in designs.items()}
        else:
            heading, names = f"{task}, set {min(sets)}", {each.study.id: _model(each) for each in summaries}
        results.print(f"\n{heading}\n")
        _print_grid(_ranking(summaries, names, mixture))
        results.print(f"\nErrors are nRMSE in %. Skill is against {_reference(summaries[0])}.")
        _print_rows(summaries[0].ranges or {})
        gaining = [each for each in summaries if each.budget_use and each.budget_use.more_may_help]
        if gaining:
            results.print(f"More fits may well help {listed([names[each.study.id] for each in gaining])}.")
        else:
            results.print("More fits are unlikely to help.")
        if mixture:
            terms = (f"{each.weight:.2f} {names[each.study]}" for each in mixture.members)
            results.print(f"Blend: {' + '.join(terms)}.")
            _print_intervals(mixture.scores, summaries[0])
            _print_served("the blend", mixture.served)
            _say_if_behind("The blend", mixture.scores, summaries[0])
    if (name := compared.blend_name) and summaries[0].study.design.input_set != GIVEN:
        files = "--data FILE --known FILE --at now" if summaries[0].schedule else "--data FILE"
        results.print(f"\nForecast with the blend: tuner predict {shlex.quote(name)} {files}", soft_wrap=True)
        if summaries[0].schedule:
            results.print(f"Replay the test range: tuner backtest {shlex.quote(name)} --retrain 1mo")
    if compared.report:
        print_report(compared.report)


def _ranking(summaries: list[Summary], names: Mapping[str, str], mixture: "Mixture | None") -> TextTable:
    grid = _grid(["Model"], ["Default", "Tuned", "Default", "Tuned", "Skill", "Train", "Search"])
    for column, title in zip(grid.columns[1:6], ["Val", "Val", "Test", "Test", "Test"], strict=True):
        column.header = f"{title}\n{column.header}"
    first = summaries[0]

    def errors(default: Mapping[str, float], tuned: Mapping[str, float]) -> list[str]:
        names = ("val_nrmse", "test_nrmse")
        return [f"{scores[name]:.4f}" if scores else "" for name in names for scores in (default, tuned)]

    def gain(scores: Mapping[str, float], training: float | None, search: float) -> list[str]:
        reference = first.reported[first.reference].scores["test_nrmse"]
        return [_skill(scores["test_nrmse"], reference), f"{training:.2f} s", duration(search)]

    for role, row in first.distinct.items():
        if role in REFERENCES:
            grid.add_row(role, *errors(row.scores, {}))
    for summary in summaries:
        default, tuned = summary.reported["default"], summary.reported["tuned"]
        costs = gain(tuned.scores, tuned.train_seconds, summary.study.search_seconds)
        grid.add_row(names[summary.study.id], *errors(default.scores, tuned.scores), *costs)
    if mixture:
        costs = gain(mixture.scores, mixture.train_seconds, mixture.search_seconds)
        grid.add_row("blend", *errors({}, mixture.scores), *costs)
    return grid


def _print_rows(ranges: Mapping[str, Any]) -> None:
    if not any(each.get("left_out") for each in ranges.values()):
        return
    counts = [f"{each['rows']:,} of {each['measured']:,} in {name}" for name, each in ranges.items()]
    results.print(f"Measured rows used: {listed(counts)}.")
    if causes := left_out(ranges["test"]["left_out"]):
        results.print(f"Left out of the test range: {causes}.")


def _print_served(subject: str, served: Mapping[str, Any] | None) -> None:
    if not served:
        return
    normal, measured = served["normal"], served["measured"]
    text = f"As tuner predict serves it, {subject} has a test nRMSE of {normal['nrmse']:.4f} %"
    if measured["rows"] > normal["rows"]:
        text += (
            f"; on all {measured['rows']:,} measured rows it has {measured['nrmse']:.4f} %, and naive "
            f"{measured['naive_nrmse']:.4f} %"
        )
    results.print(f"{text}.")


def _say_if_behind(subject: str, scores: Mapping[str, float], summary: Summary) -> None:
    error = f"test_n{summary.study.design.metric}"
    if scores[error] > summary.reported[summary.reference].scores[error]:
        results.print(f"{subject} does worse than {_reference(summary)} on the test range.")


def _model(summary: Summary) -> str:
    model = summary.study.design.model
    return f"{model} pooled" if summary.study.is_pooled else model


def _task(summary: Summary) -> str:
    design = summary.study.design
    return f"{design.source}: {design.target}, {summary.schedule}" if summary.schedule else design.task


def _reference(summary: Summary) -> str:
    name = REFERENCES[summary.reference]
    return re.sub("(the )?naive( forecast)?", "the power curve", name) if summary.schedule else name


def _print_intervals(scores: Mapping[str, float], summary: Summary) -> None:
    if "test_coverage" not in scores:
        return
    quantiles = "P1 to P99" if summary.schedule else "P10, P50 and P90"
    results.print(
        f"P10 to P90 covers {scores['test_coverage']:.1f} % of the test range; "
        f"the mean pinball loss of {quantiles} is {scores['test_pinball']:.4f} %."
    )


def _grid(labels: list[str], figures: list[str]) -> TextTable:
    grid = TextTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in labels:
        grid.add_column(heading, overflow="fold")
    for heading in figures:
        grid.add_column(heading, justify="right", overflow="fold")
    return grid


def _print_grid(grid: TextTable) -> None:
    """A narrow terminal loses the last columns, rather than having every figure broken over two lines."""

    def width() -> int:
        return results.measure(grid, options=results.options.update_width(UNBOUNDED)).maximum

    while results.is_terminal and len(grid.columns) > LEAST_COLUMNS and width() > results.width:
        grid.columns.pop()
    grid.width = width()
    results.print(grid, crop=False)


def _skill(error: float, reference: float) -> str:
    gain = skill(error, reference)
    return "" if gain is None else f"{gain:+.2f} %"


def _scores(summary: Summary) -> TextTable:
    grid = _grid(["Range", "Model"], ["nRMSE", "nMAE", "nMBE", "Skill", "Training"])
    reference = summary.reported[summary.reference].scores
    for title, prefix in [("validation", "val"), ("test", "test")]:
        for place, row in enumerate(summary.distinct.values()):
            is_reference = row.train_seconds is None
            grid.add_row(
                "" if place else title,
                row.role,
                *(f"{row.scores[f'{prefix}_{name}']:.4f}" for name in ("nrmse", "nmae", "nmbe")),
                "" if is_reference else _skill(row.scores[f"{prefix}_nrmse"], reference[f"{prefix}_nrmse"]),
                "" if is_reference or prefix == "test" else f"{row.train_seconds:.2f} s",
            )
    return grid


def _coverage(summary: Summary) -> str:
    study, total = summary.study, summary.study.design.combinations
    scored = f"{summary.combinations:,} combinations"
    if total:
        scored = (
            f"{summary.combinations:,} of {total:,} combinations ({100 * summary.combinations / total:.3g} %)"
        )
    kinds = {
        "reused": summary.fits - (summary.fits_run or 0),
        "stopped early": summary.fits_stopped,
        "failed": len(summary.failures),
    }
    details = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    fits = counted(summary.fits, "fit") + (f" ({details})" if details else "")
    return f"Scored {scored} in {duration(study.seconds)},\nwith {fits}."
