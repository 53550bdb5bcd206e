"""Write a report into the store, and note it in the record so that MLflow gets it too."""

import time
from pathlib import Path

from tuner.fits import digest
from tuner.store.ledger import Ledger
from tuner.store.records import Study


def publish(ledger: Ledger, studies: list[Study], out: Path | None = None) -> Path:
    """Returns the HTML file."""
    name = studies[0].id if len(studies) == 1 else digest(sorted(study.id for study in studies))[:10]
    folder = out or ledger.store / "reports" / name
    if out is None:
        for study in studies:
            ledger.set_fact(study.id, "report", {"folder": f"reports/{name}", "written": time.time()})
    return folder / "report.html"
