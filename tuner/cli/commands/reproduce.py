"""`tuner reproduce`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.cli.console import print_json, results, working
from tuner.cli.options import Json, Store, StudyName, WorkerCount
from tuner.core.options import DEFAULT_STORE, SearchOptions
from tuner.errors import InputError, TunerError

if TYPE_CHECKING:
    from tuner.store.ledger import Ledger
    from tuner.store.records import Study


def reproduce(
    study: StudyName = None,
    trials: Annotated[int, typer.Option(metavar="N", min=0, help="How many trials to sample.")] = 5,
    workers: WorkerCount = None,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Refit the default, the winner and some trials from the record, and name what has changed."""
    from tuner.store.ledger import Ledger

    with Ledger(store) as ledger:
        studies, options = ledger.named(study), SearchOptions(workers=workers)
        found = [_reproduce(ledger, each, trials, options, is_quiet=as_json) for each in studies]
    if as_json:
        documents = [document for document, _ in found]
        print_json(documents[0] if len(documents) == 1 else documents)
    if faults := [fault for _, fault in found if fault]:
        raise TunerError(" ".join(faults))


def _reproduce(
    ledger: "Ledger", study: "Study", trials: int, options: SearchOptions, *, is_quiet: bool
) -> tuple[dict[str, Any], str | None]:
    """A document for JSON, and how the study differs from its record."""
    from tuner.tuning.reproducing import changes, refit_and_compare

    if not study.design.table:
        raise InputError(
            f"The store holds no data of {study.title}. Run its SearchCV again without the store."
        )
    with working("Refitting"):
        changed = list(changes(study))
        checks = refit_and_compare(ledger, study, trials, options)
    differences = {change.what for change in changed if change.matters}
    differences |= {"scores" for check in checks if not check.agrees}

    if not is_quiet:
        results.print(f"{'Model':<10}{'Score':<12}{'Recorded':>11}{'Now':>11}")
        for check in checks:
            figures = f"{check.recorded:11.7f}{check.found:11.7f}"
            results.print(
                f"{check.model:<10}{check.score:<12}{figures}  {'same' if check.agrees else 'DIFFERS'}"
            )
        for change in changed:
            results.print(f"{change.what.capitalize()}: {change.how}", soft_wrap=True)
        if not differences:
            results.print(f"Study {study.name_or_id} is reproduced.")
    listed = {"checks": [asdict(each) for each in checks], "changes": [asdict(each) for each in changed]}
    fault = f"Study {study.id} differs from its record in: {', '.join(sorted(differences))}."
    return {"study": study.id, "reproduced": not differences, **listed}, fault if differences else None


PLUGIN = reproduce
