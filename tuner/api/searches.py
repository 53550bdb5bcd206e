"""The calls that train. Their imports wait, so that a program that only forecasts starts sooner."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from tuner.api.arguments import Location, Options, data_options, plain, search_options
from tuner.api.results import Result, result, studies_frame
from tuner.core.options import DEFAULT_STORE
from tuner.errors import InputError
from tuner.search.progress import Observer
from tuner.serving.forecaster import Exports, logger

if TYPE_CHECKING:
    from tuner.data.given import AnyTable
    from tuner.tuning.backtesting import BacktestResult


@dataclass(frozen=True)
class Comparison:
    studies: pd.DataFrame  # a row per search, as `tuner.studies` gives them
    blend: str | None  # its id
    blend_scores: pd.DataFrame  # a row per horizon
    report: Path | None  # its folder


class _Logging(Observer):
    def notice(self, message: str) -> None:
        logger.warning(message)

    def news(self, message: str) -> None:
        logger.info(message)


def _log_notices(table: "AnyTable") -> None:
    for notice in table.notices:
        (logger.warning if notice in table.description["warnings"] else logger.info)(notice)


def tune(
    model: str | None = None,
    data: Exports = (),
    *,
    space: Mapping[str, Any] | Location | None = None,
    known: Exports = (),
    outages: Exports = (),
    experiment: Location | None = None,
    store: Location = DEFAULT_STORE,
    **options: Unpack[Options],
) -> Result:
    """Search a model's space, as `tuner tune` does. `space` is a file, or its parameters as a dict."""
    from tuner.tuning import study
    from tuner.tuning.planning import plan_search

    file, parameters = (None, plain(space)) if isinstance(space, Mapping) else (space, None)
    with data_options(data, known, outages, experiment, options) as (asked, are_files):
        plan = plan_search(asked, search_options(file, store, options), model, parameters)
        if not are_files:
            plan.data = None
        _log_notices(plan.table)
        for note in plan.space.notes:
            logger.info(note)
        return result(study.tune(plan, _Logging()).study.id, store=store)


def study(
    experiment: Location | None = None,
    data: Exports = (),
    *,
    model: str | None = None,
    space: Location | None = None,
    known: Exports = (),
    outages: Exports = (),
    store: Location = DEFAULT_STORE,
    **options: Unpack[Options],
) -> Comparison:
    """Tune every model on every input set of an experiment and blend the winners, as `tuner study` does."""
    from tuner.tuning.comparing import compare
    from tuner.tuning.planning import plan_comparison

    if isinstance(space, Mapping):
        raise InputError("space: a study takes a file, or its experiment's `spaces`. Only tune takes a dict.")
    search = search_options(space, store, options)
    with data_options(data, known, outages, experiment, options) as (asked, are_files):
        plans = plan_comparison(asked, search, model)
        if not are_files:
            for plan in plans:
                plan.data = None
        _log_notices(plans[0].table)
        compared = compare(plans, search, _Logging())
    own = studies_frame(compared.studies.values())
    blend, page = compared.document()["blend"], compared.report
    scores = pd.DataFrame(blend["horizons"] if blend else [])
    return Comparison(own, compared.blend.id if compared.blend else None, scores, page and page.parent)


def backtest(
    name: str | None = None,
    *,
    retrain: str | None = None,
    quantiles: Iterable[float | str] | None = None,
    timezone: str | None = None,
    store: Location = DEFAULT_STORE,
    workers: int | None = None,
    backend: str = "local",
    ray_address: str | None = None,
    report: bool = True,
    mlflow: bool = True,
) -> "BacktestResult":
    """Forecast a schedule's test range as a scheduled job would have, as `tuner backtest` does."""
    from tuner.tuning.backtesting import run_backtest

    given = Options(workers=workers, backend=backend, ray_address=ray_address, report=report, mlflow=mlflow)
    return run_backtest(name, retrain, quantiles, timezone, search_options(None, store, given), _Logging())
