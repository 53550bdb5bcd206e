"""The calls that train. Their imports wait, so that a program that only forecasts starts sooner."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from tuner.api.arguments import Location, Options, data_options, plain, search_options
from tuner.api.results import Result, result, studies_frame
from tuner.core.options import DEFAULT_STORE
from tuner.errors import InputError
from tuner.search.progress import Observer
from tuner.serving.forecaster import Exports, logger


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


def tune(
    model: str | None = None,
    data: Exports = (),
    *,
    space: Mapping[str, Any] | Location | None = None,
    known: Exports = (),
    experiment: Location | None = None,
    store: Location = DEFAULT_STORE,
    **options: Unpack[Options],
) -> Result:
    """Search a model's space, as `tuner tune` does. `space` is a file, or its parameters as a dict."""
    from tuner.data.experiment import load_experiment
    from tuner.data.table import load_table
    from tuner.families import get_family
    from tuner.space import parse_space
    from tuner.tuning.settings import choose_space
    from tuner.tuning.study import tune as tune_table

    search = search_options(None if isinstance(space, Mapping) else space, store, options)
    with data_options(data, known, experiment, options) as (asked, are_files):
        if not isinstance(space, Mapping):
            chosen = choose_space(model, search.space, load_experiment(asked))
        elif model:
            chosen = parse_space({"parameters": plain(space)}, get_family(model))
        else:
            raise InputError("Name a model, as in tune('lightgbm', ...).")
        table = load_table(asked)
    for notice in (*table.notices, *chosen.notes):
        logger.info(notice)
    tuned = tune_table(table, chosen, search, _Logging(), data=asked if are_files else None)
    return result(tuned.summary.study.id, store=store)


def study(
    experiment: Location | None = None,
    data: Exports = (),
    *,
    model: str | None = None,
    space: Location | None = None,
    known: Exports = (),
    store: Location = DEFAULT_STORE,
    **options: Unpack[Options],
) -> Comparison:
    """Tune every model on every input set of an experiment and blend the winners, as `tuner study` does."""
    from tuner.tuning.parts import plan_parts
    from tuner.tuning.running import run_parts

    if isinstance(space, Mapping):
        raise InputError("space: a study takes a file, or its experiment's `spaces`. Only tune takes a dict.")
    search = search_options(space, store, options)
    with data_options(data, known, experiment, options) as (asked, are_files):
        parts = [part if are_files else replace(part, data=None) for part in plan_parts(asked, search, model)]
    for notice in parts[0].table.notices:
        logger.info(notice)
    compared = run_parts(parts, search, _Logging())
    own = studies_frame(compared.summaries.values())
    blend, page = compared.document()["blend"], compared.report
    scores = pd.DataFrame(blend["horizons"] if blend else [])
    return Comparison(own, compared.blend.id if compared.blend else None, scores, page and page.parent)
