"""One trained estimator, applied to prepared inputs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.core.blocks import map_blocks
from tuner.core.metrics import Vector
from tuner.data.recipe import Prepared
from tuner.data.weather.runs import oldest_runs
from tuner.errors import InputError
from tuner.families import get_family
from tuner.serving.card import MemberCard


@dataclass(frozen=True)
class Output:
    """What a model made of an export. Its inputs are left behind, as they are most of the memory."""

    series: pd.DataFrame
    naive: Vector
    forecasts: Vector  # NaN where the inputs are not those that the study would have had
    missing: list[str]  # the inputs that the last slot lacks
    run_ages: Vector  # in hours, of the weather runs


class LoadedMember:
    def __init__(self, card: MemberCard, estimator: bytes) -> None:
        self.card, family = card, get_family(card.model)
        self._takes_blocks = family.predicts_in_blocks
        try:
            self._predict = family.load(estimator)
        except Exception as error:  # each library has its own
            written = ", ".join(f"{name} {version}" for name, version in self.card.versions.items())
            raise InputError(
                f"{family.name} cannot load this model ({type(error).__name__}). Install the versions that "
                f"wrote it: {written}."
            ) from error

    def apply(self, prepared: Prepared) -> Output:
        inputs, recipe = prepared.inputs, self.card.recipe
        naive = inputs["naive"].to_numpy(copy=True)
        columns = [inputs[name].to_numpy(np.float32) for name in self.card.inputs]
        complete = ~np.logical_or.reduce([np.isnan(column) for column in columns])
        if self.card.baseline:
            complete &= inputs[self.card.baseline].notna().to_numpy()
        if recipe.auto:  # its windows have a value even where they reach back beyond the file's start
            complete[: recipe.steps_back + recipe.history - 1] = False
        rows = np.flatnonzero(complete)

        def predict(block: slice) -> Vector:
            return self._predict(np.column_stack([column[rows[block]] for column in columns]))

        baseline = inputs[self.card.baseline].to_numpy(np.float32) if self.card.baseline else 0.0
        forecasts = np.where(complete, baseline, np.nan).astype(float)
        if len(rows):
            blocks = map_blocks(predict, len(rows)) if self._takes_blocks else [predict(slice(None))]
            forecasts[rows] += np.concatenate(blocks)
        missing = list(inputs.columns[inputs.iloc[-1].isna()])
        ages = oldest_runs(prepared.weather, recipe.wanted(prepared.series.index))
        return Output(prepared.series, naive, forecasts, missing, ages)
