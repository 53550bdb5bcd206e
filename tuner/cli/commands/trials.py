"""`tuner trials`."""

import sys
from io import StringIO

from tuner.cli.console import notify, working
from tuner.cli.options import Store, StudyName
from tuner.core.options import DEFAULT_STORE


def trials(study: StudyName = None, store: Store = DEFAULT_STORE) -> None:
    """Write a CSV row for each combination that a study, or each search of a tuner study, scored."""
    from tuner.report.trials import joint_trials_frame, write_trials
    from tuner.store.ledger import Ledger

    # The rows are held back, or the spinner would run through them on a terminal or in a pager.
    with working("Listing the trials"), Ledger(store) as ledger:
        studies, rows = ledger.named(study), StringIO()
        if len(studies) == 1:
            write_trials(studies[0].design, ledger.steps(studies[0].id), rows)
        else:
            joint_trials_frame(ledger, studies).to_csv(rows, index=False, lineterminator="\n")
    for failed in (each for each in studies if each.status == "failed"):
        notify(
            f"Study {failed.id} ended in an error, so no refit has confirmed its scores. Repeat its command."
        )
    sys.stdout.write(rows.getvalue())


PLUGIN = trials
