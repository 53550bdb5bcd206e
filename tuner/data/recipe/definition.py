"""What a recipe holds, and what follows from it."""

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

import pandas as pd

from tuner.data.cleaning.combining import SUMMED_OVER_TIME, steps_per_interval
from tuner.data.cleaning.scale import Scale
from tuner.data.cleaning.stuck import Patience
from tuner.data.durations import frequency, spell
from tuner.data.fields import Duration, Wait
from tuner.data.inputs.candidates import AutoInputs
from tuner.data.inputs.scaling import Scaler
from tuner.data.inputs.terms import sources_of
from tuner.data.reading.headers import matching
from tuner.data.reading.sensors import FURTHER, MEASUREMENTS
from tuner.data.schedule import Schedule
from tuner.data.settings import (
    FileConventions,
    InputSet,
    Kind,
    Known,
    LowOutput,
    Preparation,
    WeatherModel,
    later_key,
)
from tuner.data.weather.inputs import WeatherInputs
from tuner.data.weather.runs import Wanted


class Recipe(Preparation):
    step: Duration  # the file's own
    horizon: Wait
    series_kinds: dict[str, Kind]  # by column of the cleaned series
    patience: dict[str, Patience]
    scale: Scale
    known: Known | None
    input_set: str
    inputs: InputSet
    habits: FileConventions = FileConventions()
    known_habits: FileConventions = FileConventions()
    other_weather: tuple[WeatherModel, ...] = later_key(())  # the models after the first, which is `known`
    averages_weather: bool = later_key(False)  # over each slot, since it has several of the weather's steps
    weather_inputs: WeatherInputs | None = later_key()
    # Of a schedule, `horizon` is the longest lead and `scale` the sites' mean. `of_site` gives a site's own.
    schedule: Schedule | None = later_key()
    auto: AutoInputs | None = later_key()
    scalers: dict[str, Scaler] = later_key({})  # by input
    naive_curve: tuple[tuple[float, float], ...] = later_key(())  # wind speeds, each with its usual output

    @property
    def table_step(self) -> timedelta:
        return self.resample or self.step

    @property
    def weather_models(self) -> list[WeatherModel]:
        if not self.known:
            return []
        return [WeatherModel(known=self.known, conventions=self.known_habits), *self.other_weather]

    @property
    def slots_ahead(self) -> int:
        """How many slots after the latest reading can be forecast."""
        return self.horizon // self.table_step + math.ceil(self.delay / self.table_step)

    @property
    def steps_back(self) -> int:
        """How far the latest target that a forecast can use lies behind the slot forecast."""
        return max(self.slots_ahead, 1)

    @property
    def same_time(self) -> list[str]:
        """The series that are read at the slot itself: for an estimate, all that are not the target."""
        roles, target = self.columns.model_dump(), [self.columns.target or ""]
        headers = {name: roles.get(name) or name.removeprefix(FURTHER) for name in self.series_kinds}
        return [name for name, header in headers.items() if self.is_estimate and not matching(header, target)]

    @property
    def draws_on_target(self) -> bool:
        return "target" in sources_of(*self.inputs)

    @property
    def directions(self) -> list[str]:
        return [name for name, kind in self.series_kinds.items() if kind == "direction"]

    @property
    def naive_steps(self) -> int:
        """The age of the value that the naive forecast repeats: the fewest whole seasons that are known."""
        season = (self.seasonal_naive or self.table_step) // self.table_step
        return season * math.ceil(self.steps_back / season)

    @property
    def naive_is_last(self) -> bool:
        return not self.schedule and not self.naive_curve and self.naive_steps == self.steps_back

    @property
    def naive_meaning(self) -> str:
        if self.schedule:
            return "the power curve on the forecast wind"
        if self.naive_is_last:
            return "the last measured value"
        age = spell(self.naive_steps * self.table_step)
        return "the training range's power curve" if self.naive_curve else f"the value {age} earlier"

    @property
    def history(self) -> int:
        """How many steps of readings one forecast draws on."""
        reach = self.auto.reach if self.auto else max(term.reach for term in self.inputs)
        return max(reach, self.naive_steps - self.steps_back + 1)

    @property
    def low_output(self) -> LowOutput | None:
        return self.cleaning.low_output if self.scale.wind_power else None

    @property
    def normaliser(self) -> float:
        is_summed = self.series_kinds["target"] in SUMMED_OVER_TIME
        return self.scale.normaliser * (steps_per_interval(self, self.step) if is_summed else 1)

    @property
    def further(self) -> list[str]:
        """The headers that it reads beyond those of the roles."""
        return further_columns(self.inputs) + (self.auto.further_columns if self.auto else [])

    @property
    def fleet_series(self) -> set[str]:
        """The turbines' own series. Their gaps are the farm's too, so the log does not count them again."""
        return {name for fleet in self.auto.fleets for name in fleet} if self.auto else set()

    def of_site(self, site: str) -> Self:
        """The recipe by which one site's series is cleaned."""
        return self.model_copy(update=dict(self.schedule.sites[site])) if self.schedule else self

    def trimmed(self) -> Self:
        """Without the columns that its inputs do not use, so that a new file need not have them."""
        used = {*MEASUREMENTS, *sources_of(*self.inputs), *self.fleet_series}
        headers = [*filter(None, (getattr(self.columns, role) for role in MEASUREMENTS)), *self.further]

        def by_series(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if name in used}

        def by_header(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if matching(name, headers)}

        return self.model_copy(
            update={
                "series_kinds": by_series(self.series_kinds),
                "patience": by_series(self.patience),
                "kinds": by_header(self.kinds),
                "units": by_header(self.units),
                "cleaning": self.cleaning.model_copy(update={"ranges": by_header(self.cleaning.ranges)}),
            }
        )

    def issue_times(self, slots: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """On the clock of the file's stamps: a forecast uses no row that is stamped later."""
        issued = slots.shift(-(self.horizon // self.table_step), frequency(self.table_step))
        return issued + (self.table_step - self.step) if self.stamps == "start" else issued

    def wanted(self, slots: pd.DatetimeIndex) -> Wanted:
        if not self.averages_weather:
            return Wanted(slots - self.horizon, slots)
        interval = self.table_step if self.stamps == "start" else -self.table_step
        return Wanted(self.issue_times(slots), slots, interval)


def further_columns(terms: InputSet) -> list[str]:
    return list(dict.fromkeys(header for term in terms for header in term.headers))
