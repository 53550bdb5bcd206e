"""`tuner backtest` from start to end: find the model, forecast its test range, and report."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from tuner.core.options import SearchOptions
from tuner.data.durations import parse_duration
from tuner.errors import InputError
from tuner.report.publishing import publish
from tuner.search.progress import Observer
from tuner.serving.finding import find_version
from tuner.serving.forecaster import checked_levels, clock_named, on_clock
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES
from tuner.serving.saved import SavedModel
from tuner.serving.schedules.backtesting import backtest
from tuner.serving.schedules.calibration import in_units
from tuner.serving.versions import saved_model
from tuner.store.ledger import Ledger
from tuner.store.versions import Versions
from tuner.tuning.study import mirroring


@dataclass(frozen=True)
class BacktestResult:
    forecasts: pd.DataFrame  # with the columns that `predict` gives
    scores: dict[str, Any]  # as `tuner backtest --json` prints them; errors are in percent of the capacity
    report: Path | None


def run_backtest(
    wanted: str | None,
    retrain: str | None,
    quantiles: Iterable[float | str] | None,
    timezone: str | None,
    options: SearchOptions,
    observer: Observer,
) -> BacktestResult:
    every = None if retrain is None else _period(retrain)
    levels = DEFAULT_QUANTILES if quantiles is None else checked_levels(quantiles)
    clock = clock_named(timezone) if timezone else None
    report = None
    with Ledger(options.store) as ledger:
        saved = _tuned_model(ledger, wanted or _latest_name(ledger), observer)
        with ledger.lock(f"{saved.card.id}.backtest"):
            found = backtest(ledger, saved, every, options, observer)
        studies = ledger.named(saved.card.id)
        if options.report:
            observer.stage("Writing the report")
            report = publish(ledger, studies)
        with mirroring(studies[-1], options, observer):
            observer.stage("Writing to MLflow")
    record, issued = found.record, found.forecasts["issue_time"]
    about = {
        "name": record.name,
        "model": record.model,
        "retrain": record.retrain,
        "first_issue": issued.min().isoformat(),
        "last_issue": issued.max().isoformat(),
        "periods": len(record.periods),
        "periods_trained": found.trained,
    }
    return BacktestResult(on_clock(in_units(found.forecasts, levels), clock), about | record.scores, report)


def _latest_name(ledger: Ledger) -> str:
    """That of the study used last, or of the blend that it belongs to."""
    study = ledger.study()
    blends = [blend for blend in ledger.blends() if study.id in blend.studies]
    return (blends[-1].name or blends[-1].id) if blends else study.name_or_id


def _tuned_model(ledger: Ledger, name: str, observer: Observer) -> SavedModel:
    """The served version as it was tuned, since one that was retrained has seen the test range."""
    version = find_version(ledger, name, observer.notice, latest=False)
    while version.parent:
        version = Versions(ledger).of(version.name)[version.parent - 1]
    return saved_model(ledger, version)


def _period(retrain: str) -> timedelta:
    with suppress(ValueError):
        if period := parse_duration(retrain):
            return period
    raise InputError(f"--retrain {retrain}: write a positive time with its unit, such as 7d or 1mo.")
