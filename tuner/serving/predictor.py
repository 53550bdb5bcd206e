"""What a `Forecaster` asks of a saved model, whether that forecasts fixed horizons or a schedule."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import pandas as pd

from tuner.data.cleaning.outages import Outages
from tuner.data.log import Log
from tuner.data.reading.cells import Source
from tuner.data.recipe import Recipe
from tuner.serving.saved import SavedModel
from tuner.serving.scoring import Score
from tuner.store.ledger import Ledger

Notice = Callable[[str], None]
# Under keys that the predictor chooses. Each row has a `time` and a target.
TrainingRows = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Request:
    """The files of one call, and who hears what became of them."""

    data: Sequence[Source]
    known: Sequence[Source]
    note: Notice
    warn: Notice
    outage_files: Sequence[Source] = ()
    at: pd.Timestamp | Literal["latest"] | None = None  # only the forecast issued then is wanted
    _told: set[str] = field(default_factory=set)
    _outages: dict[tuple[str | None, ...], Outages] = field(default_factory=dict)

    @property
    def moment(self) -> pd.Timestamp | None:
        """Nothing that arrived later may be used."""
        return self.at if isinstance(self.at, pd.Timestamp) else None

    def asked_for(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        """All rows, or those of the last forecast that had been issued by `at`."""
        if self.at is None:
            return forecasts
        issued = forecasts["issue_time"]
        latest = issued[issued <= self.moment].max() if self.moment else issued.max()
        return forecasts[issued == latest].reset_index(drop=True)

    def outages(self, recipe: Recipe) -> Outages:
        """Read as the recipe's own data is, and only once."""
        if (reading := (recipe.timezone, recipe.date_format, recipe.site)) not in self._outages:
            log, sites = Log(), list(recipe.schedule.sites) if recipe.schedule else [""]
            turbines = [each for site in sites for each in recipe.of_site(site).turbines]
            self._outages[reading] = Outages.read(
                self.outage_files, recipe, recipe.habits, sites, turbines, log
            )
            self.tell(log)
        return self._outages[reading]

    def without_outages(self, rows: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
        is_out = pd.Series(False, rows.index)
        for site, own in rows.groupby(rows.get("site", pd.Series("", rows.index))):
            outages = self.outages(recipe).of(str(site), recipe.of_site(str(site)).turbines)
            is_out[own.index] = outages.cover(own["time"], recipe.table_step, recipe.stamps)
        return rows[~is_out]

    def tell(self, log: Log) -> None:
        """Each notice once, and without its advice on the options of tuning."""
        for notice in log.notices:
            if notice not in self._told:
                self._told.add(notice)
                tell = self.warn if notice in log.warnings else self.note
                tell(re.sub(r"; --.*", ".", notice))


class Predictor(Protocol):
    @property
    def has_quantiles(self) -> bool: ...

    def predict(self, request: Request, levels: Sequence[float]) -> pd.DataFrame:
        """With `time`, `issue_time`, `forecast`, `status`, `measured` and a column for each level.

        It may have more rows than the request has `asked_for`.
        """

    def score(self, request: Request, include_seen: bool) -> Score: ...

    def stored_rows(self, ledger: Ledger) -> TrainingRows:
        """Those of its studies' tables, in all ranges."""

    def training_rows(self, request: Request) -> TrainingRows:
        """Those of the request's files, with the same columns."""

    def retrained(self, rows: TrainingRows) -> SavedModel:
        """With the same settings and weights."""
