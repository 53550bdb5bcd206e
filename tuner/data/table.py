"""The table that the models see, and the steps that make it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.description import describe
from tuner.data.durations import MONTH
from tuner.data.experiment import load_experiment, located
from tuner.data.formulations import (
    AUTO,
    LINEAR,
    WEATHER,
    Candidates,
    Formulation,
    groups_of,
    view_of,
)
from tuner.data.inputs.auto import linear_baseline
from tuner.data.inputs.candidates import linear_forecast
from tuner.data.inputs.scaling import fit_scalers, scaled
from tuner.data.learning import learn
from tuner.data.log import Log
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe, joined_sites
from tuner.data.rows import scheduled_rows, usable_rows
from tuner.data.settings import Experiment
from tuner.data.split import RANGES, FoldEdges, rolling_folds, schedule_folds
from tuner.data.weather.runs import WeatherRuns
from tuner.errors import InputError

MIN_TO_TUNE = 200  # measured steps; monthly records are shorter by nature, and need only make a table


@dataclass(frozen=True)
class Table:
    # `time`, `split`, `target`, `naive`, then the inputs; by range, and by time within each. A schedule's has
    # `site` (if any), `issue_time`, `time`, `split`, `fold`, `target`, `measured`, `naive`, `persistence` and
    # `capacity` before its inputs, and is in order of issue time, site and time.
    frame: pd.DataFrame
    inputs: tuple[str, ...]
    description: dict[str, Any]  # what `tuner inspect` shows, and what a study stores beside the frame
    recipe: Recipe
    # Indexed by time: each measurement and its `..._as_read`, `target_measured`, `abnormal`, `low_output`,
    # and at a fixed horizon `split`.
    series: pd.DataFrame
    # Each fold trains on the rows of `frame` before its train_stop. The first trains on the training range,
    # and together they tile the validation range. A schedule has `week_folds` instead.
    folds: tuple[FoldEdges, ...]
    experiment: Experiment
    weather: list[WeatherRuns]

    @property
    def input_set(self) -> str:
        return self.recipe.input_set

    @property
    def normaliser(self) -> float:
        return self.recipe.normaliser

    @property
    def stored_recipe(self) -> dict[str, Any]:
        return self.recipe.model_dump(mode="json")

    @property
    def source(self) -> str:
        return str(self.description["source"])

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(self.description["notices"])

    @property
    def uses_future_values(self) -> bool:
        return bool(self.description["uses_future_values"])

    @property
    def candidates(self) -> Candidates | None:
        """What a formulation chooses from. Other sets have none."""
        return self.description.get("candidates")

    @property
    def first_formulation(self) -> str:
        """The one that was named, or else the one that a search starts from."""
        named = self.input_set not in (AUTO, WEATHER)
        return (Formulation.parse(self.input_set) if named else Formulation.start(self.candidates or {})).name

    def exported(self) -> pd.DataFrame:
        """As the models see it. The set `auto` itself has every candidate, beside its first baseline."""
        if not self.candidates:
            return self.frame.drop(columns="naive")
        view = view_of(self.inputs, self.candidates, self.first_formulation)
        if self.recipe.schedule:
            return self.frame.filter(["site", "issue_time", "time", "split", "target", *view.inputs])
        frame = self.frame.drop(columns="naive")
        frame.insert(3, "baseline", frame[view.baseline].astype(float) if view.baseline else 0.0)
        return (
            frame if self.input_set == AUTO else frame[["time", "split", "target", "baseline", *view.inputs]]
        )


def load_table(options: DataOptions, *, to_tune: bool = True) -> Table:
    return build_table(load_experiment(options), to_tune=to_tune)


def build_table(experiment: Experiment, *, to_tune: bool = True) -> Table:
    """Data that is too short to tune on can still be looked at, with `to_tune` off."""
    log, asked = Log(), experiment.asked_as
    if asked and located(asked) != asked:
        log.say(f"There is no {asked} here, so the experiment is {located(asked)}.")
    learned = learn(experiment, log)
    if learned.measured < MIN_TO_TUNE and learned.recipe.step != MONTH:
        log.say(
            f"Too few rows to tune on: the target is measured in {learned.measured} time steps, and tuning "
            f"needs at least {MIN_TO_TUNE}. Export a longer period."
        )
        if to_tune:
            raise InputError(log.notices[-1])
    recipe = learned.recipe
    if recipe.schedule:
        frame, candidates = scheduled_rows(learned, schedule_folds(recipe.split), log)
        _check_groups(recipe.input_set, candidates)
        inputs, series = tuple(candidates), joined_sites(learned.series)
        folds: tuple[FoldEdges, ...] = ()
    else:
        frame, candidates = usable_rows(learned, log)
        recipe, frame = _with_fitted_inputs(recipe, frame, candidates)
        inputs, series = tuple(frame.columns[4:]), learned.series[""]
        series = series.assign(split=learned.ranges.range_of(series.index))
        frame, folds = _with_folds(frame, series.index, recipe, log)
    if not recipe.naive_is_last:
        log.say(f"Naive is {recipe.naive_meaning}.")
    description = describe(experiment, learned, frame, inputs, folds, candidates, log)
    return Table(frame, inputs, description, recipe.trimmed(), series, folds, experiment, learned.weather)


def _with_fitted_inputs(
    recipe: Recipe, frame: pd.DataFrame, candidates: Candidates
) -> tuple[Recipe, pd.DataFrame]:
    """What is fitted on the training rows themselves: the linear baseline, or the scalers."""
    if recipe.auto:
        _check_groups(recipe.input_set, candidates)
        linear = linear_baseline(frame, Formulation.start(candidates).inputs(candidates))
        recipe = recipe.model_copy(update={"auto": recipe.auto.model_copy(update={"linear": linear})})
        return recipe, frame.assign(**{LINEAR: linear_forecast(linear, frame)})
    if recipe.scaling or recipe.winsorise:
        scalers = fit_scalers(frame.loc[frame["split"] == "train", frame.columns[4:]], recipe)
        return recipe.model_copy(update={"scalers": scalers}), scaled(frame, scalers)
    return recipe, frame


def _with_folds(
    frame: pd.DataFrame, slots: pd.DatetimeIndex, recipe: Recipe, log: Log
) -> tuple[pd.DataFrame, tuple[FoldEdges, ...]]:
    if not recipe.split.shuffle:
        places = slots.searchsorted(frame["time"])
        return frame, rolling_folds(frame["split"], places, recipe.steps_back, recipe.split.folds)
    log.say("The split is shuffled: models train on rows later than those scored, unlike in real use.")
    frame = pd.concat([frame[frame["split"] == name] for name in RANGES], ignore_index=True)
    return frame, rolling_folds(frame["split"], np.arange(len(frame)), 1, 1)


def _check_groups(name: str, candidates: Candidates) -> None:
    if name not in (AUTO, WEATHER) and (absent := Formulation.parse(name).groups - groups_of(candidates)):
        raise InputError(f"--set {name}: this data has no inputs for '{min(absent)}'. Leave it out.")
