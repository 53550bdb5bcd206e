"""`tuner reproduce`."""

from dataclasses import asdict
from typing import Annotated

import typer

from tuner.cli.console import print_json, results, working
from tuner.cli.options import Json, Store, StudyName, WorkerCount
from tuner.core.options import DEFAULT_STORE, SearchOptions
from tuner.errors import TunerError


def reproduce(
    study: StudyName = None,
    trials: Annotated[int, typer.Option(metavar="N", min=0, help="How many trials to sample.")] = 5,
    workers: WorkerCount = None,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Refit the default, the winner and some trials from the record, and name what has changed."""
    from tuner.store.ledger import Ledger
    from tuner.tuning.reproducing import changes, refit_and_compare

    with Ledger(store) as ledger, working("Refitting"):
        found = ledger.study(study)
        changed = list(changes(found))
        checks = refit_and_compare(ledger, found, trials, SearchOptions(workers=workers))
    differences = {change.what for change in changed if change.matters}
    differences |= {"scores" for check in checks if not check.agrees}

    if as_json:
        listed = {"checks": [asdict(each) for each in checks], "changes": [asdict(each) for each in changed]}
        print_json({"study": found.id, "reproduced": not differences, **listed})
    else:
        results.print(f"{'Model':<10}{'Score':<12}{'Recorded':>11}{'Now':>11}")
        for check in checks:
            figures = f"{check.recorded:11.7f}{check.found:11.7f}"
            results.print(
                f"{check.model:<10}{check.score:<12}{figures}  {'same' if check.agrees else 'DIFFERS'}"
            )
        for change in changed:
            results.print(f"{change.what.capitalize()}: {change.how}", soft_wrap=True)
        if not differences:
            results.print(f"Study {found.name or found.id} is reproduced.")
    if differences:
        raise TunerError(f"Study {found.id} differs from its record in: {', '.join(sorted(differences))}.")


PLUGIN = reproduce
