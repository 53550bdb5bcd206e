"""What `mlflow.pyfunc.load_model` calls for a model that tuner logged."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from tuner.data.reading.stamps import JOIN
from tuner.data.settings import FileConventions, WeatherModel
from tuner.serving.card import Card
from tuner.serving.forecaster import Forecaster
from tuner.serving.saved import SavedModel

KNOWN = "known."  # before the headers of inputs known in advance


class Forecasts(pd.DataFrame):
    """MLflow's server writes its JSON from `to_dict`, and JSON has null where pandas has NaN."""

    def to_dict(self, *arguments: Any, **options: Any) -> Any:
        return self.astype(object).where(self.notna(), None).to_dict(*arguments, **options)


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self._forecaster = Forecaster(SavedModel.read(folder))

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """MLflow passes one frame, so inputs known in advance are further rows under headers of their own."""
        is_known = rows.columns.str.startswith(KNOWN)
        if not is_known.any():
            return Forecasts(self._forecaster.predict(rows))
        measured = _unstacked(rows.loc[:, ~is_known])
        known = rows.loc[:, is_known].rename(columns=lambda header: header.removeprefix(KNOWN))
        weather = []
        for model in self._forecaster.card.first_member.recipe.weather_models:
            has_values = known.filter(_as_written(model.known.columns, model.conventions)).notna()
            weather.append(_unstacked(known[has_values.any(axis="columns")].filter(_weather_headers(model))))
        weather = [runs for runs in weather if not runs.empty]
        return Forecasts(self._forecaster.predict(() if measured.empty else measured, weather))


def input_headers(card: Card) -> list[str]:
    """All the columns that the model may read. MLflow drops any other."""
    headers = []
    for recipe in (member.recipe for member in card.members.values()):
        names = [recipe.columns.time, recipe.site, recipe.columns.turbine, *recipe.kinds]
        if recipe.auto:  # even those that are dead, and so have no kind
            names += recipe.auto.further_columns
        if recipe.status:
            names.append(recipe.status.column)
        headers += _as_written(names, recipe.habits)
        headers += [KNOWN + header for model in recipe.weather_models for header in _weather_headers(model)]
    return list(dict.fromkeys(headers))


def _weather_headers(model: WeatherModel) -> list[str]:
    known = model.known
    keys = [known.time, known.issued, known.hours_ahead, known.site]
    return _as_written([*keys, *known.columns], model.conventions)


def _as_written(names: Iterable[str | None], conventions: FileConventions) -> list[str]:
    """A recipe joins the headers of a stamp that has several, and says "none" of a role without one."""
    headers = (header for name in names if name and name != "none" for header in name.split(JOIN))
    return list(dict.fromkeys(conventions.spellings.get(header, header) for header in headers))


def _unstacked(part: pd.DataFrame) -> pd.DataFrame:
    """The other part's rows left gaps, which turned whole numbers such as turbines' into fractions."""
    own = part.dropna(how="all")
    whole_numbers = own.select_dtypes("float").convert_dtypes().select_dtypes("integer")
    return own.assign(**whole_numbers)


def _load_pyfunc(folder: str) -> ServedModel:
    return ServedModel(Path(folder))
