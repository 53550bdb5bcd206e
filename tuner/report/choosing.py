"""Which studies go into a report."""

from collections.abc import Sequence

from tuner.errors import InputError
from tuner.report.evidence import basis
from tuner.store.ledger import Ledger
from tuner.store.records import Study


def choose(ledger: Ledger, names: Sequence[str]) -> list[Study]:
    """Those named; or else the searches of the latest `tuner study`; or else the latest search."""
    if names:
        return list({study.id: study for study in map(ledger.study, names)}.values())
    roles = {study.id: ledger.reported(study.id) for study in ledger.studies()}
    finished = [study for study in ledger.studies() if roles[study.id]]
    compared = [study for study in finished if "default_count" in roles[study.id]]
    if compared:
        return _run_with_the_last(ledger, compared)
    if not finished:
        raise InputError(f"No search in {ledger.store} has finished. Run one to its end first.")
    return finished[-1:]


def _run_with_the_last(ledger: Ledger, studies: list[Study]) -> list[Study]:
    """The latest search of each model and input set that was run as the last one was."""

    def manner(study: Study) -> tuple[object, ...]:
        return study.design.task, study.design.strategy, study.design.seed

    alike = [study for study in studies if manner(study) == manner(studies[-1])]
    tables = {digest: ledger.table(digest) for digest in {study.design.table for study in alike}}
    bases = [basis(study, tables[study.design.table]) for study in alike]
    latest = {
        (study.design.model, study.design.input_set): study
        for study, each in zip(alike, bases, strict=True)
        if each == bases[-1]
    }
    return sorted(latest.values(), key=lambda study: study.created)
