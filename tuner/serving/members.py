"""One trained estimator, applied to prepared inputs or trained again."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.core.fits import Refit, own_params
from tuner.core.metrics import Vector
from tuner.core.problem import Fold
from tuner.data.durations import time_grid
from tuner.data.recipe import Prepared, Recipe, has_inputs
from tuner.data.weather.runs import oldest_runs
from tuner.errors import InputError
from tuner.families import get_family
from tuner.serving.blocks import map_blocks
from tuner.serving.card import MemberCard
from tuner.serving.likeness import measurements
from tuner.store.provenance import provenance


@dataclass(frozen=True)
class Output:
    """What a model made of an export. Its inputs are left behind, as they are most of the memory."""

    series: pd.DataFrame
    naive: Vector
    forecasts: Vector  # NaN where the inputs are not those that the study would have had
    missing: list[str]  # the inputs that the last slot lacks
    run_ages: Vector  # in hours, of the weather runs
    measurements: pd.DataFrame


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
        complete[: _warm_up(recipe)] = False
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
        return Output(
            prepared.series, naive, forecasts, missing, ages, measurements(prepared.series, inputs, recipe)
        )


def _warm_up(recipe: Recipe) -> int:
    """The slots in which the windows of the set auto have a value, though they reach back beyond the file."""
    return recipe.steps_back + recipe.history - 1 if recipe.auto else 0


def is_normal(series: pd.DataFrame, card: MemberCard) -> pd.Series:
    """The slots that the member's study would train on or score, if they have its inputs."""
    normal = ~(series["low_output"] | series["abnormal"])
    for terms in card.other_sets:
        normal &= has_inputs(series, card.recipe, terms)
    return normal


def new_rows(card: MemberCard, prepared: Prepared) -> pd.DataFrame:
    series, inputs = prepared.series, prepared.inputs
    usable = (
        is_normal(series, card) & series["target"].notna() & inputs[_used(card)].notna().all(axis="columns")
    )
    usable.iloc[: _warm_up(card.recipe)] = False
    return training_frame(card, series, inputs[usable])


def training_frame(card: MemberCard, series: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """For the slots of `inputs`: `time`, the `measurements`, and what the member takes."""
    rows = measurements(series, inputs, card.recipe)
    return rows.drop(columns=_used(card), errors="ignore").join(inputs[_used(card)]).reset_index()


def _used(card: MemberCard) -> list[str]:
    return list(dict.fromkeys([*card.inputs, *filter(None, [card.baseline])]))


def trained_again(card: MemberCard, rows: pd.DataFrame) -> tuple[MemberCard, bytes]:
    """On a `training_frame`. If the farm has outgrown its scale, that grows with it."""
    from tuner.data.folds import frame_problem  # here, as a forecast does without these
    from tuner.workers import Job
    from tuner.workers.training import Trainer

    change = rows["target"] - rows[card.baseline].astype(float) if card.baseline else rows["target"]
    problem = frame_problem(rows.assign(target=change), card.inputs, (Fold(slice(None), slice(0)),))
    trained = Trainer(Job(get_family(card.model), problem)).refit(Refit(own_params(card.params), card.seed))
    recipe, scale = card.recipe, card.recipe.scale
    if not recipe.capacity and (growth := rows["target"].nlargest(3).min() / recipe.normaliser) > 1:
        limits = (scale.limits[0], growth * scale.limits[1]) if not recipe.cleaning.ranges else scale.limits
        scale = scale.model_copy(update={"normaliser": growth * scale.normaliser, "limits": limits})
    changes = {
        "seen_from": rows["time"].min().to_pydatetime(),
        "seen_until": time_grid(rows["time"].max(), 2, recipe.table_step)[-1].to_pydatetime(),
        "versions": provenance()["versions"],
        "recipe": recipe.model_copy(update={"scale": scale}),
    }
    return card.model_copy(update=changes), trained.model
