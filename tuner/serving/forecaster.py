"""From a raw export to a forecast for every slot."""

import logging
import re
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from tuner.data.cells import Source
from tuner.data.durations import spell
from tuner.data.headers import MissingColumn
from tuner.data.log import listed
from tuner.data.recipe import Prepared, apply_recipe
from tuner.errors import InputError
from tuner.families import get_family
from tuner.serving.scoring import Score, score
from tuner.serving.stops import is_overruled
from tuner.store.model_folder import SavedModel

Export: TypeAlias = str | PathLike[str] | pd.DataFrame
Exports: TypeAlias = Export | Sequence[Export]
Notice = Callable[[str], None]

logger = logging.getLogger("tuner")


class Forecaster:
    """A model with its study's preparation. `card` describes both.

    `note` hears what was read and cleaned, and `warn` a missing turbine and why the latest forecast is not
    the model's.
    """

    def __init__(self, saved: SavedModel, note: Notice = logger.info, warn: Notice = logger.warning) -> None:
        refuse_future_values(saved)
        self.card, self._note, self._warn = saved.card, note, warn
        family = get_family(self.card.model)
        try:
            self._predict = family.load(saved.native)
        except Exception as error:  # each library has its own
            written = ", ".join(f"{name} {version}" for name, version in self.card.versions.items())
            raise InputError(
                f"{family.name} cannot load this model ({type(error).__name__}). Install the versions that "
                f"wrote it: {written}."
            ) from error

    def __repr__(self) -> str:
        return f"<Forecaster: {self.card.model} of study {self.card.name or self.card.study}>"

    def predict(self, data: Exports, known: Exports = ()) -> pd.DataFrame:
        """A row for every slot of `data`, and for those after it that the horizon reaches."""
        prepared = self._prepare(data, known)
        forecasts = self._forecast(prepared)
        if forecasts["status"].iloc[-1] != "model":
            self._warn(_why_not_the_model(forecasts.iloc[-1], prepared.inputs.iloc[-1]))
        return forecasts

    def score(self, data: Exports, known: Exports = (), *, include_seen: bool = False) -> Score:
        """Errors beside naive's. The period that trained or chose the model serves only as history."""
        prepared = self._prepare(data, known)
        return score(self._forecast(prepared), prepared.series, self.card, include_seen)

    def _prepare(self, data: Exports, known: Exports) -> Prepared:
        recipe = self.card.recipe
        if not (sources := as_sources(data)):
            raise InputError("There is no data to forecast from. Name an export.")
        try:
            prepared = apply_recipe(recipe, sources, as_sources(known))
        except MissingColumn as missing:
            raise InputError(
                f"{missing.file}: no column '{missing.name}', which the model needs. Export it under that "
                f"header. The file has: {listed(missing.headers)}."
            ) from missing
        except InputError as error:
            if not re.search(r" --(?!known\b)[a-z]", str(error)):
                raise
            raise InputError(
                f"{error} Options are settled when a model is tuned, so export this data as the study's was."
            ) from error
        if (given := len(prepared.series) - recipe.steps_back) < recipe.history:
            raise InputError(
                f"Too little history: the model needs {recipe.history} steps of {spell(recipe.table_step)} "
                f"for one forecast, and the data spans {given}. Export a longer period."
            )
        for notice in prepared.log.notices:
            tell = self._warn if notice in prepared.log.warnings else self._note
            tell(re.sub(r"; --.*", ".", notice))  # without advice on the options of tuning
        return prepared

    def _forecast(self, prepared: Prepared) -> pd.DataFrame:
        recipe, times = self.card.recipe, prepared.series.index
        naive = prepared.inputs["naive"].to_numpy()
        x = prepared.inputs[list(self.card.inputs)].to_numpy(np.float32)
        complete = ~np.isnan(x).any(axis=1) & ~np.isnan(naive)
        model = np.full(len(x), np.nan)
        if complete.any():
            model[complete] = self._predict(np.ascontiguousarray(x[complete]))
        stopped = is_overruled(model, prepared.series, recipe)
        status = np.select([stopped, complete, ~np.isnan(naive)], ["stopped", "model", "fallback"], "none")
        return pd.DataFrame(
            {
                "time": times,
                "forecast": np.where(complete & ~stopped, model, naive),
                "issue_time": recipe.issue_times(times),
                "status": status,
                "measured": prepared.series["target"].to_numpy(),
                "naive": naive,
                "model_forecast": model,
            }
        )


def refuse_future_values(saved: SavedModel) -> None:
    if smoothing := saved.card.recipe.smoothing:
        raise InputError(
            f"Study {saved.card.name or saved.card.study} uses future values ({smoothing.label}), so its "
            "model cannot forecast. Tune one without smoothing."
        )


def as_sources(exports: Exports) -> list[Source]:
    several = [exports] if isinstance(exports, str | PathLike | pd.DataFrame) else exports
    if not isinstance(several, Sequence) or not all(
        isinstance(each, str | PathLike | pd.DataFrame) for each in several
    ):
        raise InputError(f"Give data as a DataFrame, a path or a list of them; got {type(exports).__name__}.")
    return [each if isinstance(each, pd.DataFrame) else Path(each) for each in several]


def _why_not_the_model(forecast: pd.Series, inputs: pd.Series) -> str:
    missing = f"these inputs are missing: {listed(list(inputs.index[inputs.isna()]))}"
    slot = f"{forecast['time']:%Y-%m-%d %H:%M} UTC"
    return {
        "stopped": f"The forecast for {slot} is the last measured value, as the farm is stopped.",
        "fallback": f"The forecast for {slot} is the last measured value, as {missing}.",
        "none": f"There is no forecast for {slot}, as the target has no recent measurement.",
    }[forecast["status"]]
