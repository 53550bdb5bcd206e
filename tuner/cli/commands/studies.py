"""`tuner studies`."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from tuner.cli.console import print_json, results, working
from tuner.cli.listing import Entry, print_listing
from tuner.cli.options import Json, Store
from tuner.core.options import DEFAULT_STORE
from tuner.report.text import duration, period

if TYPE_CHECKING:
    from tuner.report.summary import Summary
    from tuner.store.blends import Blend
    from tuner.store.records import Design

OnlyBlends = Annotated[bool, typer.Option("--blends", help="Only the blends, which --json otherwise omits.")]
LONGEST_BRIEF_NAME = 30  # a longer one goes below its study's id


def studies(store: Store = DEFAULT_STORE, only_blends: OnlyBlends = False, as_json: Json = False) -> None:
    """List the studies and the blends in the store, the latest last."""
    from tuner.report.summary import blend_document, summarise
    from tuner.store.ledger import Ledger

    with working("Listing the studies"), Ledger(store) as ledger:
        summaries = {study.id: summarise(ledger, study) for study in ledger.studies()}
        blends = ledger.blends() if only_blends or not as_json else []
        served = {ledger.served_blend(blend.name) for blend in blends if blend.name}
    if as_json and only_blends:
        print_json([blend_document(blend, summaries) | {"served": blend.id in served} for blend in blends])
    elif as_json:
        print_json([summary.document() for summary in summaries.values()])
    else:
        of_studies = [] if only_blends else [_study_entry(summary) for summary in summaries.values()]
        of_blends = [
            each for blend in blends for each in _blend_entries(blend, summaries, blend.id in served)
        ]
        for entries in filter(None, (of_studies, of_blends)):
            print_listing(entries, spare=("Model", "Set", "Fits", "Time", "Strategy", "Last run"))
            results.print()
        if of_studies or of_blends:
            results.print("Val and Test are the tuned model's nRMSE in %.")
        else:
            results.print(f"There are no {'blends' if only_blends else 'studies'} in {store}.")


def _study_entry(summary: "Summary") -> Entry:
    study, design, tuned = summary.study, summary.study.design, summary.reported.get("tuned")
    cells = {
        "Study": f"{study.id} {study.name or ''}".strip(),
        "Data": _source(design),
        "Model": design.model,
        "Set": design.input_set,
        "Strategy": design.strategy,
        "Fits": f"{summary.fits:,}",
        "Time": duration(study.seconds),
        **_errors(tuned.scores if tuned else {}),
        "Status": study.status,
        "Last run": f"{datetime.fromtimestamp(study.touched):%Y-%m-%d %H:%M}",
    }
    name = study.name or ""
    label = name if 0 < len(name) <= LONGEST_BRIEF_NAME else study.id
    brief = _without(cells, "Data", "Status") | {"Study": label}
    notes = [name] if name and label != name else []
    if study.status != "finished":
        notes.append(study.status)
    return Entry(cells, design.task, brief, ", ".join(notes))


def _blend_entries(blend: "Blend", summaries: Mapping[str, "Summary"], is_served: bool) -> Iterator[Entry]:
    for mixture in blend.mixtures:
        members = [(each.weight, summaries[each.study].study.design) for each in mixture.members]
        design = members[0][1]
        cells = {
            "Blend": f"{blend.id} {blend.name or ''}".strip(),
            "Data": _source(design),
            "Horizon": period(design.horizon_seconds),
            "Members": " + ".join(
                f"{weight:.2f} {each.model} ({each.input_set})" for weight, each in members
            ),
            "Time": duration(mixture.search_seconds),
            **_errors(mixture.scores),
            "Status": "served" if is_served else "",
        }
        yield Entry(cells, design.task, _without(cells, "Data", "Horizon", "Members"), cells["Members"])


def _source(design: "Design") -> str:
    return f"{design.source} ({design.caveat})" if design.caveat else design.source


def _errors(scores: Mapping[str, float]) -> dict[str, str]:
    """A study of SearchCV has none: it has its own scorer."""
    keys = {"Val": "val_nrmse", "Test": "test_nrmse"}
    return {name: f"{scores[key]:.4f}" if key in scores else "" for name, key in keys.items()}


def _without(cells: dict[str, str], *headings: str) -> dict[str, str]:
    return {heading: cell for heading, cell in cells.items() if heading not in headings}


PLUGIN = studies
