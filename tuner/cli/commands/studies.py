"""`tuner studies`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from tuner.cli.console import print_json, results
from tuner.cli.options import Json, Store
from tuner.core.options import DEFAULT_STORE
from tuner.report.text import duration

if TYPE_CHECKING:
    from tuner.report.summary import Summary
    from tuner.store.blends import Blend
    from tuner.store.records import Design

OnlyBlends = Annotated[bool, typer.Option("--blends", help="Only the blends, which --json otherwise omits.")]
STUDY_HEADINGS = (
    "Study",
    "Data",
    "Model",
    "Set",
    "Strategy",
    "Fits",
    "Time",
    "Val",
    "Test",
    "Status",
    "Last run",
)
BLEND_HEADINGS = ("Blend", "Data", "Horizon", "Members", "Time", "Val", "Test", "Status")


def studies(store: Store = DEFAULT_STORE, only_blends: OnlyBlends = False, as_json: Json = False) -> None:
    """List the studies and the blends in the store, the latest last."""
    from tuner.report.summary import blend_document, summarise
    from tuner.store.ledger import Ledger

    with Ledger(store) as ledger:
        summaries = {study.id: summarise(ledger, study) for study in ledger.studies()}
        blends = ledger.blends()
        served = {ledger.served_blend(blend.name) for blend in blends if blend.name}
    if as_json and only_blends:
        print_json([blend_document(blend, summaries) | {"served": blend.id in served} for blend in blends])
    elif as_json:
        print_json([summary.document() for summary in summaries.values()])
    else:
        if not only_blends:
            _print_table(STUDY_HEADINGS, map(_study_row, summaries.values()))
            results.print("Val and Test are the tuned model's nRMSE in %." + "\n" * bool(blends))
        if blends or only_blends:
            rows = (row for blend in blends for row in _blend_rows(blend, summaries, blend.id in served))
            _print_table(BLEND_HEADINGS, rows)


def _study_row(summary: "Summary") -> list[str]:
    study, design, tuned = summary.study, summary.study.design, summary.reported.get("tuned")
    return [
        f"{study.id} {study.name or ''}".strip(),
        _source(design),
        *(design.model, design.input_set, design.strategy),
        f"{summary.fits:,}",
        duration(study.seconds),
        *_errors(tuned.scores if tuned else {}),
        study.status,
        f"{datetime.fromtimestamp(study.touched):%Y-%m-%d %H:%M}",
    ]


def _blend_rows(blend: "Blend", summaries: Mapping[str, "Summary"], is_served: bool) -> Iterator[list[str]]:
    from tuner.data.durations import spell

    for mixture in blend.mixtures:
        members = [(each.weight, summaries[each.study].study.design) for each in mixture.members]
        design = members[0][1]
        yield [
            f"{blend.id} {blend.name or ''}".strip(),
            _source(design),
            spell(timedelta(seconds=design.horizon_seconds)),
            " + ".join(f"{weight:.2f} {each.model} ({each.input_set})" for weight, each in members),
            duration(mixture.search_seconds),
            *_errors(mixture.scores),
            "served" * is_served,
        ]


def _source(design: "Design") -> str:
    return f"{design.source} ({design.caveat})" if design.caveat else design.source


def _errors(scores: Mapping[str, float]) -> list[str]:
    return [f"{scores[name]:.4f}" if scores else "" for name in ("val_nrmse", "test_nrmse")]


def _print_table(headings: Sequence[str], rows: Iterable[list[str]]) -> None:
    from rich.table import Column, Table

    table = Table(
        *(Column(each, overflow="fold") for each in headings), box=None, pad_edge=False, collapse_padding=True
    )
    for row in rows:
        table.add_row(*row)
    if not results.is_terminal:
        results.width = 1000  # a line per study, for grep
    results.print(table)


PLUGIN = studies
