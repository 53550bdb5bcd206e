"""Write a report into the store, and note it in the record so that MLflow gets it too."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.store.ledger import Ledger
from tuner.store.records import Study

if TYPE_CHECKING:
    from tuner.store.blends import Blend


def publish(
    ledger: Ledger, studies: list[Study], out: Path | None = None, *, blend: "Blend | None" = None
) -> Path:
    """Returns the shortest horizon's HTML file. The blend is by default the latest of these studies."""
    from tuner.report.choosing import blend_of, by_horizon
    from tuner.report.page.writing import write_report

    name = studies[0].id if len(studies) == 1 else digest(sorted(study.id for study in studies))[:10]
    folder, pages = out or ledger.store / "reports" / name, by_horizon(ledger, studies)
    try:
        with ledger.lock(f"report-{name}"):
            page = write_report(ledger, pages, blend or blend_of(ledger, studies), folder)
    except OSError as error:
        if out is None:
            raise
        raise InputError(
            f"Cannot write the report to {out}: {error.strerror}. Name another --out."
        ) from error
    if out is None:
        for study in studies:
            ledger.set_fact(study.id, "report", {"folder": f"reports/{name}", "written": time.time()})
    return page
