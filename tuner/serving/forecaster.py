"""From a raw export to a forecast for every slot."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias

import pandas as pd

from tuner.data.reading.cells import Source
from tuner.data.zones import zone
from tuner.errors import InputError
from tuner.serving.card import Card
from tuner.serving.horizons import FixedHorizons
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES, quantile_name
from tuner.serving.planned import with_outages
from tuner.serving.predictor import Notice, Predictor, Request
from tuner.serving.saved import SavedModel
from tuner.serving.schedules.forecasts import ScheduledForecasts
from tuner.serving.scoring import Score

Export: TypeAlias = str | PathLike[str] | pd.DataFrame
Exports: TypeAlias = Export | Sequence[Export]

logger = logging.getLogger("tuner")


class Forecaster:
    """A saved model, ready to forecast. `card` describes it, and `members` its estimators.

    `note` hears what was read and cleaned, and `warn` a missing turbine and why the latest forecast is not
    the model's.
    """

    def __init__(
        self,
        saved: SavedModel,
        note: Notice = logger.info,
        warn: Notice = logger.warning,
        after_first_forecast: Callable[[], None] | None = None,
    ) -> None:
        refuse_future_values(saved.card)
        self.card, self.members, self._note, self._warn = saved.card, saved.card.members, note, warn
        self._predictor, self._after_first_forecast = predictor_of(saved), after_first_forecast
        recipe = self.card.first_member.recipe
        if any(member.recipe.is_estimate for member in self.members.values()):
            warn("This model estimates from readings of the same moment. It does not forecast.")
        if recipe.split.shuffle:
            warn("Its study's split was shuffled, so its scores and intervals are too good for a new period.")

    def __repr__(self) -> str:
        return f"<Forecaster: {self.card.title}>"

    def predict(
        self,
        data: Exports = (),
        known: Exports = (),
        *,
        outages: Exports = (),
        quantiles: Iterable[float | str] | None = None,
        at: str | datetime | None = None,
        timezone: str | None = None,
    ) -> pd.DataFrame:
        """A row for every slot of `data`, and for those after it that the horizon reaches.

        A blend has those rows for each of its horizons, so its last rows are the latest forecast of each.
        `at` is a time, "now" or "latest", and gives only the forecast issued then, from what was known then.
        `timezone` is the clock of the stamps that come back, and of an `at` without an offset.
        """
        levels, clock = self._levels(quantiles), clock_named(timezone) if timezone else None
        recipe = self.card.first_member.recipe
        local = clock_named(timezone or recipe.timezone or "UTC")
        request = replace(request_for(data, known, outages, self._note, self._warn), at=_moment(at, local))
        forecasts = request.asked_for(self._predictor.predict(request, levels))
        if forecasts.empty:
            raise InputError(
                f"--at {at}: the data begins too late for a forecast then. Export an earlier period."
            )
        forecasts = on_clock(with_outages(forecasts, request.outages(recipe), recipe), clock)
        if self._after_first_forecast:
            self._after_first_forecast()
            self._after_first_forecast = None
        return forecasts

    def score(
        self, data: Exports, known: Exports = (), *, outages: Exports = (), include_seen: bool = False
    ) -> Score:
        """Errors beside naive's. The period that trained or chose the model serves only as history."""
        return self._predictor.score(request_for(data, known, outages, self._note, self._warn), include_seen)

    def _levels(self, quantiles: Iterable[float | str] | None) -> Sequence[float]:
        if quantiles is None:
            return DEFAULT_QUANTILES if self._predictor.has_quantiles else ()
        if (levels := checked_levels(quantiles)) and not self._predictor.has_quantiles:
            raise InputError(
                f"The {self.card.title} was stored without intervals, so it has no quantiles. Repeat its "
                "tuner tune command, which adds them to a new version without training, and take that "
                "with --latest."
            )
        return levels


def predictor_of(saved: SavedModel) -> Predictor:
    return ScheduledForecasts(saved) if saved.card.schedule else FixedHorizons(saved)


def request_for(data: Exports, known: Exports, outages: Exports, note: Notice, warn: Notice) -> Request:
    return Request(as_sources(data), as_sources(known), note, warn, as_sources(outages))


def refuse_future_values(card: Card) -> None:
    for member in card.members.values():
        if smoothing := member.recipe.smoothing:
            raise InputError(
                f"Study {member.name or member.study} uses future values ({smoothing.label}), so its "
                "model cannot forecast. Tune one without smoothing."
            )


def as_sources(exports: Exports) -> list[Source]:
    several = [exports] if isinstance(exports, str | PathLike | pd.DataFrame) else exports
    if not isinstance(several, Sequence) or not all(
        isinstance(each, str | PathLike | pd.DataFrame) for each in several
    ):
        raise InputError(f"Give data as a DataFrame, a path or a list of them; got {type(exports).__name__}.")
    return [each if isinstance(each, pd.DataFrame) else Path(each) for each in several]


def clock_named(name: str) -> tzinfo:
    if clock := zone(name):
        return clock
    raise InputError(f"--timezone {name}: name a time zone such as UTC, Europe/Paris or UTC+1.")


def on_clock(forecasts: pd.DataFrame, clock: tzinfo | None) -> pd.DataFrame:
    stamps = forecasts.select_dtypes("datetimetz") if clock else ()
    return forecasts.assign(**{name: forecasts[name].dt.tz_convert(clock) for name in stamps})


def _moment(at: str | datetime | None, clock: tzinfo) -> pd.Timestamp | Literal["latest"] | None:
    if at is None:
        return None
    if at == "latest":
        return "latest"
    if at == "now":
        return pd.Timestamp.now("UTC")
    try:
        moment = pd.Timestamp(at if isinstance(at, datetime) else datetime.fromisoformat(at))
    except (TypeError, ValueError):
        raise InputError(f"--at {at}: write a time such as 2024-03-30T10:00, or now, or latest.") from None
    if moment.tz is None:
        moment = moment.tz_localize(clock, ambiguous="NaT", nonexistent="NaT")
    if pd.isna(moment):
        raise InputError(
            f"--at {at}: a clock change skips or repeats that time. Add its offset, such as +01:00."
        )
    return moment.tz_convert("UTC")


def checked_levels(quantiles: Iterable[float | str]) -> list[float]:
    """In rising order."""
    refusal = InputError("quantiles: list different numbers above 0 and below 1, such as 0.05,0.5,0.95.")
    try:
        levels = sorted(map(float, quantiles))
    except (TypeError, ValueError):
        raise refusal from None
    if not all(0 < level < 1 for level in levels) or len(set(map(quantile_name, levels))) < len(levels):
        raise refusal
    return levels
