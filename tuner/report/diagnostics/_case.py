"""The evidence as every diagnostic wants it: in time order, and in the target's own unit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tuner.core.metrics import Vector
from tuner.data.reading.headers import METRES_PER_SECOND
from tuner.data.zones import zone
from tuner.report.evidence.records import Evidence, Model
from tuner.report.sections.section import Section
from tuner.report.statistics import blocks


@dataclass(frozen=True)
class Case:
    evidence: Evidence

    @property
    def models(self) -> list[Model]:
        """The trained ones and the blend by validation error, then the references."""
        return [*self.evidence.contenders, *self.evidence.references.values()]

    @property
    def best(self) -> Model:
        return self.models[0]

    @property
    def noun(self) -> str:
        return self.evidence.noun

    @property
    def timezone(self) -> str:
        return self.evidence.table.recipe["timezone"] or "UTC"

    @property
    def unit(self) -> str:
        return self.evidence.table.description["unit"] or "the target's unit"

    @property
    def forecasts_speed(self) -> bool:
        return self.evidence.table.description["quantity"] == "speed"

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Indexed by place in the table. The wind is that of the time forecast, and NaN where unknown."""
        table = self.evidence.table
        wind = table.series.reindex(table.frame["time"], columns=["wind_speed", "wind_direction"])
        rows = table.frame[["time", "split", "target"]].reset_index(drop=True)
        rows = rows.join(wind.reset_index(drop=True)).astype({"target": float})
        if self.forecasts_speed:
            rows["wind_speed"] = rows["target"] * METRES_PER_SECOND.get(self.unit, 1)
        return rows.assign(time=rows["time"].dt.tz_convert(zone(self.timezone))).sort_values("time")

    @cached_property
    def test(self) -> pd.DataFrame:
        return self.rows[self.rows["split"] == "test"]

    @property
    def actual(self) -> Vector:
        return self.test["target"].to_numpy()

    def forecast(self, model: Model) -> Vector:
        return model.forecasts[self.test.index].astype(np.float64)

    def residuals(self, model: Model) -> Vector:
        return self.actual - self.forecast(model)

    @property
    def block(self) -> int | None:
        return blocks.block_length(len(self.test), self.evidence.steps_ahead)


def does_not_apply(title: str, reason: str) -> Section:
    return Section(title, f"This does not apply: {reason}.")
