"""`tuner trials`."""

import sys
from io import StringIO

from tuner.cli.console import working
from tuner.cli.options import Store, StudyName
from tuner.core.options import DEFAULT_STORE


def trials(study: StudyName = None, store: Store = DEFAULT_STORE) -> None:
    """Write a CSV row for each combination that a study scored."""
    from tuner.report.trials import write_trials
    from tuner.store.ledger import Ledger

    # The rows are held back, or the spinner would run through them on a terminal or in a pager.
    with working("Listing the trials"), Ledger(store) as ledger:
        found = ledger.study(study)
        write_trials(found.design, ledger.steps(found.id), rows := StringIO())
    sys.stdout.write(rows.getvalue())


PLUGIN = trials
