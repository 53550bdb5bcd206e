"""Choose the studies of a report, write it into the store, and note it there so that MLflow gets it too."""

import importlib
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.report.gathering import incomparable, mismatches
from tuner.store.blends import Blend
from tuner.store.comparisons import ComparisonRecord
from tuner.store.ledger import Ledger
from tuner.store.records import Design, Study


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


def choose(ledger: Ledger, names: Sequence[str]) -> tuple[list[Study], Blend | None]:
    """Those named; or else the latest `tuner study`; or else the latest search."""
    if names:
        studies = {study.id: study for name in names for study in _named(ledger, name)}
        return list(studies.values()), _named_blend(ledger, names)
    roles = {study.id: ledger.reported(study.id) for study in ledger.studies()}
    finished = {study.id: study for study in ledger.studies() if roles[study.id]}
    if not finished:
        raise InputError(f"No search in {ledger.store} has finished. Run one to its end first.")
    # Format 1 did not record which searches ran together, but only those of a `tuner study` have this row.
    runs = [[study] for key, study in finished.items() if "default_count" in roles[key]]
    runs += [[finished[key] for key in record.studies if key in finished] for record in ledger.comparisons()]
    runs = [run for run in runs if run]
    if not runs:
        return list(finished.values())[-1:], None
    earlier = [study for run in runs for study in run]
    pages = [_with_earlier(ledger, page, earlier) for page in by_horizon(ledger, runs[-1])]
    return [study for page in pages for study in page], blend_of(ledger, runs[-1])


def blend_of(ledger: Ledger, studies: Sequence[Study]) -> Blend | None:
    """The latest that was offered exactly these."""
    ids = {study.id for study in studies}
    return next((blend for blend in reversed(ledger.blends()) if set(blend.studies) == ids), None)


def by_horizon(ledger: Ledger, studies: Sequence[Study]) -> list[list[Study]]:
    """The shortest first. Several horizons share a report only if one `tuner study` spanned them."""
    horizons = sorted({study.design.horizon_seconds for study in studies})
    pages = [[study for study in studies if study.design.horizon_seconds == each] for each in horizons]

    def spans_all(record: ComparisonRecord) -> bool:
        return all(any(study.id in record.studies for study in page) for page in pages)

    if len(pages) > 1 and not any(map(spans_all, ledger.comparisons())):
        raise incomparable(pages[0][0], pages[-1][0], "their horizon")
    return pages


def _blend_called(ledger: Ledger, name: str) -> Blend | None:
    """A study of that name comes first."""
    if any(name == study.name for study in ledger.studies()):
        return None
    return next((blend for blend in reversed(ledger.blends()) if name in (blend.name, blend.id)), None)


def _named(ledger: Ledger, name: str) -> list[Study]:
    blend = _blend_called(ledger, name)
    return [ledger.study(each) for each in blend.studies] if blend else ledger.named(name)


def _named_blend(ledger: Ledger, names: Sequence[str]) -> Blend | None:
    called = {name: _blend_called(ledger, name) for name in names}
    blends = {name: blend for name, blend in called.items() if blend}
    if len({blend.id for blend in blends.values()}) > 1:
        raise InputError(f"A report shows one blend, and {', '.join(blends)} are several. Name one of them.")
    return next(iter(blends.values()), None)


def _with_earlier(ledger: Ledger, page: list[Study], earlier: list[Study]) -> list[Study]:
    """With the latest search of each other model, input set and pooling that was run as these were."""
    last = page[-1]

    def is_alike(design: Design) -> bool:
        # The linear model that a study adds is searched as a whole grid, whatever the study's strategy.
        strategy_fits = design.strategy == last.design.strategy or design.model == "linear"
        return strategy_fits and (design.task, design.seed) == (last.design.task, last.design.seed)

    def place(study: Study) -> tuple[str, str, bool]:
        return study.design.model, study.design.input_set, study.is_pooled

    own = {place(study): study for study in page}
    alike = [study for study in earlier if is_alike(study.design) and place(study) not in own]
    found = zip(alike, mismatches(ledger, last, alike), strict=True)
    latest = {place(study): study for study, mismatch in found if not mismatch} | own
    return sorted(latest.values(), key=lambda study: study.created)
