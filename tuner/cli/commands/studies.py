"""`tuner studies`."""

from datetime import datetime

from tuner.cli.console import print_json, results
from tuner.cli.options import Json, Store
from tuner.options import DEFAULT_STORE
from tuner.report.text import duration


def studies(store: Store = DEFAULT_STORE, as_json: Json = False) -> None:
    """List the studies in the store, the latest last."""
    from rich.table import Column, Table

    from tuner.report.summary import summarise
    from tuner.store.ledger import Ledger

    with Ledger(store) as ledger:
        summaries = [summarise(ledger, study) for study in ledger.studies()]
    if as_json:
        print_json([summary.document() for summary in summaries])
        return
    headings = (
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
    table = Table(
        *(Column(each, overflow="fold") for each in headings), box=None, pad_edge=False, collapse_padding=True
    )
    for summary in summaries:
        study, design, tuned = summary.study, summary.study.design, summary.reported.get("tuned")
        table.add_row(
            f"{study.id} {study.name or ''}".strip(),
            f"{design.source} ({design.caveat})" if design.caveat else design.source,
            *(design.model, design.input_set, design.strategy),
            f"{summary.fits:,}",
            duration(study.seconds),
            *(f"{tuned.scores[name]:.4f}" if tuned else "" for name in ("val_nrmse", "test_nrmse")),
            study.status,
            f"{datetime.fromtimestamp(study.touched):%Y-%m-%d %H:%M}",
        )
    if not results.is_terminal:
        results.width = 1000  # a line per study, for grep
    results.print(table)
    results.print("Val and Test are the tuned model's nRMSE in %.")


PLUGIN = studies
