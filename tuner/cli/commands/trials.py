"""`tuner trials`."""

import sys

from tuner.cli.options import Store, StudyName
from tuner.core.options import DEFAULT_STORE


def trials(study: StudyName = None, store: Store = DEFAULT_STORE) -> None:
    """Write a CSV row for each combination that a study scored."""
    from tuner.report.trials import write_trials
    from tuner.store.ledger import Ledger

    with Ledger(store) as ledger:
        found = ledger.study(study)
        write_trials(found.design, ledger.steps(found.id), sys.stdout)


PLUGIN = trials
