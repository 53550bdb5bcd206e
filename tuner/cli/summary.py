"""The table that ends a search."""

import json
from pathlib import Path

from rich import box
from rich.table import Table as Grid

from tuner.cli.console import results
from tuner.data.table import Table
from tuner.metrics import skill
from tuner.report.summary import Summary
from tuner.report.text import duration
from tuner.tuning import Tuned


def print_summary(tuned: Tuned, table: Table) -> None:
    summary, study = tuned.summary, tuned.summary.study
    design, winner = study.design, summary.reported["tuned"]
    results.print(
        f"\n{design.model}, set {design.input_set}, study {study.name or study.id}\n{design.task}\n"
    )
    results.print(_scores(summary))
    results.print(f"\nErrors are in % of {design.normaliser:,.6g}. Skill is how far nRMSE is below naive's.")
    if removed := table.description["cleaning"].get("low_output"):
        results.print(f"{removed:,} rows of low output in strong wind were removed as targets.")
    if summary.default_wins:
        results.print("The default beats the winner on validation: tuning did not pay.")

    engine = f" ({winner.engine} engine)" if winner.engine != design.model else ""
    results.print(f"\nWinning parameters{engine}")
    for name, value in winner.params.items():
        results.print(f"  {name}: {value if isinstance(value, str) else json.dumps(value)}")
    results.print(f"\n{_coverage(summary, tuned.fits_run)}")
    if tuned.report:
        print_report(tuned.report)


def print_report(path: Path) -> None:
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    results.print(f"Report: {shown}", soft_wrap=True)


def print_comparison(summaries: list[Summary]) -> None:
    """The table that ends a whole experiment."""
    results.print(f"\n{summaries[0].study.design.task}\n")
    grid = _grid(["Model", "Set"], ["Default", "Tuned", "Default", "Tuned", "Skill", "Training", "Search"])
    for column, title in zip(grid.columns[2:7], ["Val", "Val", "Test", "Test", "Test"], strict=True):
        column.header = f"{title}\n{column.header}"
    naive = summaries[0].reported["naive"].scores
    scores = ("val_nrmse", "test_nrmse")
    grid.add_row("naive", "", *(cell for name in scores for cell in (f"{naive[name]:.4f}", "")))
    for summary in summaries:
        design, default, tuned = summary.study.design, summary.reported["default"], summary.reported["tuned"]
        grid.add_row(
            design.model,
            design.input_set,
            *(f"{row.scores[name]:.4f}" for name in scores for row in (default, tuned)),
            _skill(tuned.scores["test_nrmse"], naive["test_nrmse"]),
            f"{tuned.train_seconds:.2f} s",
            duration(summary.study.search_seconds),
        )
    results.print(grid)
    results.print("\nErrors are nRMSE in %. Skill over naive and training time are the tuned model's.")


def _grid(labels: list[str], figures: list[str]) -> Grid:
    grid = Grid(*labels, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in figures:
        grid.add_column(heading, justify="right", overflow="fold")
    return grid


def _skill(error: float, naive: float) -> str:
    gain = skill(error, naive)
    return "" if gain is None else f"{gain:+.2f} %"


def _scores(summary: Summary) -> Grid:
    grid = _grid(["Range", "Model"], ["nRMSE", "nMAE", "nMBE", "Skill", "Training"])
    naive = summary.reported["naive"].scores
    for title, prefix in [("validation", "val"), ("test", "test")]:
        for row in summary.reported.values():
            is_naive = row.train_seconds is None
            grid.add_row(
                title if is_naive else "",
                row.role,
                *(f"{row.scores[f'{prefix}_{name}']:.4f}" for name in ("nrmse", "nmae", "nmbe")),
                "" if is_naive else _skill(row.scores[f"{prefix}_nrmse"], naive[f"{prefix}_nrmse"]),
                "" if is_naive or prefix == "test" else f"{row.train_seconds:.2f} s",
            )
    return grid


def _coverage(summary: Summary, fits_run: int) -> str:
    study, total = summary.study, summary.study.design.combinations
    scored = f"{summary.combinations:,} combinations"
    if total:
        scored = (
            f"{summary.combinations:,} of {total:,} combinations ({100 * summary.combinations / total:.3g} %)"
        )
    kinds = {
        "reused": summary.fits - fits_run,
        "stopped early": summary.fits_stopped,
        "failed": len(summary.failures),
    }
    details = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    fits = f"{summary.fits:,} fit{'s' * (summary.fits != 1)}" + (f" ({details})" if details else "")
    return f"Scored {scored} in {duration(study.seconds)},\nwith {fits}."
