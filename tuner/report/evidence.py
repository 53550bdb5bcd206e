"""The searches with the rows that they were scored on: a table's, or a schedule's forecasts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tuner.core.metrics import Vector
from tuner.data.reading.headers import METRES_PER_SECOND
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.data.recipe import Recipe
from tuner.data.schedule import Schedule
from tuner.data.zones import zone
from tuner.report.searches import ScoredModel, SearchEvidence
from tuner.serving.schedules.scores import rated
from tuner.store.ledger import StoredTable
from tuner.store.records import GIVEN

SCORED_COLUMNS = ["time", "split", "target", "naive"]


@dataclass(frozen=True, kw_only=True)
class Evidence(SearchEvidence):
    table: StoredTable  # without the inputs, in which alone the searches' tables differ

    @property
    def reference(self) -> ScoredModel:
        strongest = super().reference
        assert strongest, "a table always has its references"
        return strongest

    @property
    def has_series(self) -> bool:
        """A table that the user made has no series behind it, and so no recipe, step or wind."""
        return self.design.input_set != GIVEN

    @property
    def step_seconds(self) -> float:
        return self.table.description["step_seconds"]

    @property
    def naive(self) -> ScoredModel:
        return self.references["naive"]

    @property
    def naive_meaning(self) -> str:
        return self.table.description.get("naive", "the last measured value")

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.table.recipe)

    @property
    def everything(self) -> list[ScoredModel]:
        return [*self.contenders, *self.references.values()]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """In the order of time, indexed by their place in the table. The wind is NaN where it is unknown."""
        rows = self.table.frame.reset_index(drop=True).astype({"target": float})
        if not self.has_series:
            rows = rows.assign(wind_speed=np.nan, wind_direction=np.nan)
            return rows.sort_values("time", kind="stable") if "time" in rows else rows
        wind = self.table.series.reindex(rows["time"], columns=["wind_speed", "wind_direction"])
        rows = rows.join(wind.reset_index(drop=True))
        if self.forecasts_speed:
            rows["wind_speed"] = rows["target"] * METRES_PER_SECOND.get(self.target_unit, 1)
        return rows.assign(local_time=rows["time"].dt.tz_convert(zone(self.timezone))).sort_values("time")

    @cached_property
    def test(self) -> pd.DataFrame:
        return self.rows[self.rows["split"] == "test"]

    @property
    def actual(self) -> Vector:
        return self.test["target"].to_numpy()

    @property
    def timezone(self) -> str:
        return self.recipe.timezone or "UTC"

    @property
    def forecasts_speed(self) -> bool:
        return self.table.description.get("quantity") == "speed"

    @property
    def target_unit(self) -> str:
        return self.table.description.get("unit") or "the target's unit"

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """The `start`, `end` and `rows` of each."""
        return self.table.frame.groupby("split", sort=False)["time"].agg(start="min", end="max", rows="size")

    @property
    def is_shuffled(self) -> bool:
        """Whether the test rows are scattered among the others in time."""
        return self.has_series and self.recipe.split.shuffle

    @property
    def is_output(self) -> bool:
        return self.table.description.get("quantity") in ("power", "energy")

    @property
    def level_unit(self) -> str:
        return "% of the normaliser" if self.is_output else self.target_unit

    def level(self, values: Any) -> Any:
        """Of the target, for showing. A share of the highest means something for output alone."""
        return self.percent(values) if self.is_output else values

    def test_forecasts(self, model: ScoredModel) -> Vector:
        return model.forecasts[self.test.index].astype(np.float64)

    def test_residuals(self, model: ScoredModel) -> Vector:
        return self.actual - self.test_forecasts(model)


@dataclass(frozen=True, kw_only=True)
class ScheduleEvidence(SearchEvidence):
    recipe: Recipe
    served: ScoredModel  # the blend if there is one, since a backtest is of that; or else the best winner
    forecasts: pd.DataFrame  # of its backtest, in shares of the capacity
    retrain: str | None

    @property
    def schedule(self) -> Schedule:
        assert self.recipe.schedule
        return self.recipe.schedule

    @property
    def title(self) -> str:
        return f"{self.design.target}, {self.schedule.in_words}"

    @cached_property
    def _rated(self) -> pd.DataFrame:
        return rated(self.forecasts)

    @cached_property
    def sites(self) -> pd.DataFrame:
        """The rows with a forecast and a measurement, with their pinball loss and coverage."""
        return self._rated[self._rated["site"] != TOTAL_SITE]

    @cached_property
    def total(self) -> pd.DataFrame:
        """The same for the sum of the sites. Empty if there is only one."""
        return self._rated[self._rated["site"] == TOTAL_SITE]

    def local(self, times: Any) -> pd.DatetimeIndex:
        """On the schedule's clock, without a zone."""
        return pd.DatetimeIndex(times).tz_convert(self.schedule.clock).tz_localize(None)
