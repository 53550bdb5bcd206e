"""Log a study's winner as an MLflow model that takes a raw export, as `tuner predict` does."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

from tuner.data.reading.stamps import JOIN
from tuner.data.recipe import Recipe
from tuner.serving.card import Card
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES, quantile_name
from tuner.serving.pyfunc import KNOWN
from tuner.serving.saved import SavedModel
from tuner.store.ledger import Ledger
from tuner.store.provenance import DEEP_LIBRARIES
from tuner.store.records import Reported, Study
from tuner.tracking.connection import import_mlflow

OUTPUTS = {
    "time": "datetime",
    "forecast": "double",
    "issue_time": "datetime",
    "status": "string",
    **dict.fromkeys(["measured", "naive", "model_forecast"], "double"),
}


def log_model(ledger: Ledger, study: Study, row: Reported) -> None:
    """Into the active run."""
    mlflow, saved = import_mlflow(), SavedModel.of_study(ledger, study, row)
    with tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*input example")  # one would put the user's rows in the model
        saved.write(folder := Path(temporary, "model"))
        mlflow.pyfunc.log_model(
            name="model",
            loader_module="tuner.serving.pyfunc",
            data_path=str(folder),
            signature=_signature(mlflow, saved.card),
            # Named, because MLflow would otherwise load the model in another process to find out.
            pip_requirements=_requirements(saved.card, study),
        )


def _requirements(card: Card, study: Study) -> list[str]:
    deep = () if "keras" in study.design.model_version else DEEP_LIBRARIES
    unneeded = ("python", "tuner", "ray", *deep)
    return [
        f"{name}=={version}" for name, version in card.first_member.versions.items() if name not in unneeded
    ]


def _signature(mlflow: Any, card: Card) -> Any:
    types = mlflow.types
    # Of any type, since MLflow refuses whole numbers as doubles, and an export may hold either, or text.
    inputs = [types.ColSpec(types.schema.AnyType(), header) for header in _headers(card.first_member.recipe)]
    outputs = [types.ColSpec(kind, name) for name, kind in OUTPUTS.items()]
    if card.horizons[0].intervals:
        outputs += [types.ColSpec("double", quantile_name(level)) for level in DEFAULT_QUANTILES]
    return mlflow.models.ModelSignature(types.Schema(inputs), types.Schema(outputs))


def _headers(recipe: Recipe) -> list[str]:
    def given(*names: str | None) -> list[str]:
        return [name for name in names if name and name != "none"]

    def times(*names: str | None) -> list[str]:
        return [header for name in given(*names) for header in name.split(JOIN)]

    headers = times(recipe.columns.time) + given(recipe.columns.turbine, *recipe.kinds)
    if recipe.auto:  # even those that are dead, and so have no kind
        headers += recipe.auto.further_columns
    if recipe.status:
        headers.append(recipe.status.column)
    headers = [recipe.habits.spellings.get(header, header) for header in headers]
    if known := recipe.known:
        ahead = (*times(known.time, known.issued), *known.columns)
        headers += [KNOWN + recipe.known_habits.spellings.get(header, header) for header in ahead]
    return list(dict.fromkeys(headers))
