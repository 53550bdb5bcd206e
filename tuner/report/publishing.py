"""Choose the studies of a report, write it into the store, and note it there so that MLflow gets it too."""

import importlib
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.report.gathering import incomparable, mismatches
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import Study


def publish(
    ledger: Ledger, studies: list[Study], out: Path | None = None, *, blend: Blend | None = None
) -> Path:
    """Returns the shortest horizon's HTML file. The blend is by default the latest of these studies."""
    import_matplotlib_quietly()  # only now, since it takes a second
    from tuner.report.page import write_report

    name = studies[0].id if len(studies) == 1 else digest(sorted(study.id for study in studies))[:10]
    folder, pages = out or ledger.store / "reports" / name, by_horizon(ledger, studies)
    try:
        with ledger.lock(f"report-{name}"):
            files = write_report(ledger, pages, blend or blend_of(ledger, studies), folder)
    except OSError as error:
        if out is None:
            raise
        raise InputError(
            f"Cannot write the report to {out}: {error.strerror}. Name another --out."
        ) from error
    if out is None:
        for own, file in zip(pages, files, strict=True):
            fact = {"folder": file.parent.relative_to(ledger.store).as_posix(), "written": time.time()}
            for study in own:
                ledger.set_fact(study.id, "report", fact)
    return files[0]


def import_matplotlib_quietly() -> None:
    """Its first import on a machine would tell the user about its font cache."""
    log = logging.getLogger("matplotlib")
    level = log.level
    log.setLevel(logging.ERROR)
    importlib.import_module("matplotlib.font_manager")
    log.setLevel(level)


class Choice(NamedTuple):
    studies: list[Study]
    blend: Blend | None = None


def choose(ledger: Ledger, names: Sequence[str]) -> Choice:
    """Those named; or else the latest `tuner study`; or else the latest search."""
    if names:
        return _named(ledger, names)
    roles = {study.id: ledger.reported(study.id) for study in ledger.studies()}
    finished = [study for study in ledger.studies() if roles[study.id]]
    if not finished:
        raise InputError(f"No search in {ledger.store} has finished. Run one to its end first.")
    recorded = {each for record in ledger.comparisons() for each in record.studies}
    compared = [
        study
        for study in finished
        if study.id in recorded or "default_count" in roles[study.id]  # format 1 has no comparisons
    ]
    if not compared:
        return Choice(finished[-1:])
    by_id = {study.id: study for study in finished}
    latest = [by_id[each] for each in _runs(ledger, compared[-1])[0] if each in by_id]
    pages = by_horizon(ledger, latest)
    return Choice(
        [study for page in pages for study in _with_earlier(ledger, page, compared)], blend_of(ledger, latest)
    )


def blend_of(ledger: Ledger, studies: Sequence[Study]) -> Blend | None:
    """The latest that was offered exactly these."""
    ids = {study.id for study in studies}
    return next((blend for blend in reversed(ledger.blends()) if set(blend.studies) == ids), None)


def by_horizon(ledger: Ledger, studies: Sequence[Study]) -> list[list[Study]]:
    """The shortest first. Several horizons share a report only if one `tuner study` spanned them."""
    horizons = sorted({study.design.horizon_seconds for study in studies})
    pages = [[study for study in studies if study.design.horizon_seconds == each] for each in horizons]
    runs = (run for study in pages[0] for run in _runs(ledger, study))
    if not any(all(any(study.id in run for study in page) for page in pages) for run in runs):
        raise incomparable(pages[0][0], pages[-1][0], "their horizon")
    return pages


def _runs(ledger: Ledger, study: Study) -> list[list[str]]:
    """The searches of each `tuner study` that this one is known to be part of, the latest first."""
    runs = [*(list(record.studies) for record in reversed(ledger.comparisons())), [study.id]]
    return [run for run in runs if study.id in run]


def _named(ledger: Ledger, names: Sequence[str]) -> Choice:
    blends = {key: blend for blend in ledger.blends() for key in (blend.name, blend.id)}
    taken = {study.name for study in ledger.studies()}
    named = {name: blends[name] for name in names if name in blends and name not in taken}
    wanted = [each for name in names for each in (named[name].studies if name in named else [name])]
    studies = {study.id: study for name in wanted for study in ledger.named(name)}
    if len({blend.id for blend in named.values()}) > 1:
        raise InputError(f"A report shows one blend, and {', '.join(named)} are several. Name one of them.")
    return Choice(list(studies.values()), next(iter(named.values()), None))


def _with_earlier(ledger: Ledger, page: list[Study], compared: list[Study]) -> list[Study]:
    """With the latest search of each other model and input set that was run as these were."""

    def manner(study: Study) -> tuple[object, ...]:
        return study.design.task, study.design.strategy, study.design.seed

    def place(study: Study) -> tuple[str, str]:
        return study.design.model, study.design.input_set

    last, own = page[-1], {place(study): study for study in page}
    alike = [study for study in compared if manner(study) == manner(last) and place(study) not in own]
    found = zip(alike, mismatches(ledger, last, alike), strict=True)
    latest = {place(study): study for study, mismatch in found if not mismatch} | own
    return sorted(latest.values(), key=lambda study: study.created)
