"""The calls that read a store."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tuner.api.arguments import Location
from tuner.core.fits import Params
from tuner.core.options import DEFAULT_STORE
from tuner.errors import InputError
from tuner.report.summary import Summary, summarise
from tuner.report.trials import joint_trials_frame
from tuner.serving import retraining
from tuner.serving.finding import find_model
from tuner.serving.forecaster import Exports, Forecaster, logger, request_for
from tuner.serving.listing import list_versions
from tuner.serving.retraining import Retrained
from tuner.store.ledger import Ledger
from tuner.tracking.background import mirroring_versions


@dataclass(frozen=True)
class Result:
    study: str
    name: str | None
    params: Params  # the winner's
    scores: pd.DataFrame  # a row each for naive, mean, mix, default and tuned; errors in percent
    report: Path | None  # its folder


def result(study: str | None = None, *, store: Location = DEFAULT_STORE) -> Result:
    """What `tune` returned, for a study's id or name; by default the latest."""
    with Ledger(Path(store)) as ledger:
        found = ledger.study(study)
        summary, report = summarise(ledger, found), ledger.facts(found.id).get("report")
    if not (rows := summary.reported):
        raise InputError(f"Study {found.name_or_id} has no result yet. Finish it by tuning it again.")
    scores = {role: row.scores | {"train_seconds": row.train_seconds} for role, row in rows.items()}
    scores["tuned"] |= summary.interval_scores
    folder = ledger.store / report["folder"] if report else None
    return Result(found.id, found.name, rows["tuned"].params, pd.DataFrame(scores, dtype=float).T, folder)


def studies(*, store: Location = DEFAULT_STORE) -> pd.DataFrame:
    """A row per study, the latest last, with the keys of `tuner studies --json` joined by underscores."""
    with Ledger(Path(store)) as ledger:
        return studies_frame(summarise(ledger, study) for study in ledger.studies())


def studies_frame(summaries: Iterable[Summary]) -> pd.DataFrame:
    return pd.json_normalize([summary.document() for summary in summaries], sep="_", max_level=1)


def trials(study: str | None = None, *, store: Location = DEFAULT_STORE) -> pd.DataFrame:
    """A row per combination that a study scored, as in `tuner trials`."""
    with Ledger(Path(store)) as ledger:
        return joint_trials_frame(ledger, ledger.named(study))


def load(
    study: Location | None = None, *, store: Location = DEFAULT_STORE, latest: bool = False
) -> Forecaster:
    """The model that `tuner predict` would use, for a study's or a blend's id or name, or a folder."""
    saved, settle = find_model(study, Path(store), logger.warning, latest=latest, to_forecast=True)
    if latest:
        settle = mirroring_versions(Path(store), logger.warning)(settle)
    return Forecaster(saved, after_first_forecast=settle)


def export(
    study: str | None,
    out: Location,
    *,
    store: Location = DEFAULT_STORE,
    refit: bool = False,
    latest: bool = False,
) -> Path:
    """Write a model folder, as `tuner export` does, and return its path."""
    from tuner.serving.exporting import export_model

    export_model(study, Path(out), Path(store), logger.warning, refit=refit, latest=latest)
    return Path(out)


def retrain(
    name: Location,
    data: Exports,
    known: Exports = (),
    *,
    outages: Exports = (),
    store: Location = DEFAULT_STORE,
) -> Retrained:
    """Train a name's model again on newer data, as `tuner retrain` does."""
    request = request_for(data, known, outages, logger.info, logger.warning)
    with mirroring_versions(Path(store), logger.warning):
        return retraining.retrain(name, Path(store), request)


def versions(name: Location, *, serve: int | None = None, store: Location = DEFAULT_STORE) -> pd.DataFrame:
    """A row per version, as in `tuner versions`. `serve` chooses the one that is served."""
    with mirroring_versions(Path(store), logger.warning):
        return pd.DataFrame(list_versions(name, Path(store), logger.warning, serve=serve))
