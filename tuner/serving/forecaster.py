"""From a raw export to a forecast for every slot."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from tuner.data.reading.cells import Source
from tuner.errors import InputError
from tuner.serving.horizon import Horizon
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES, quantile_name
from tuner.serving.model import Model, Output
from tuner.serving.model_folder import BlendCard, Saved, SavedModel
from tuner.serving.preparing import prepare
from tuner.serving.scoring import Score, combined

Export: TypeAlias = str | PathLike[str] | pd.DataFrame
Exports: TypeAlias = Export | Sequence[Export]
Notice = Callable[[str], None]

logger = logging.getLogger("tuner")


class Forecaster:
    """A model or a blend, with its study's preparation. `card` describes it.

    `note` hears what was read and cleaned, and `warn` a missing turbine and why the latest forecast is not
    the model's.
    """

    def __init__(self, saved: Saved, note: Notice = logger.info, warn: Notice = logger.warning) -> None:
        refuse_future_values(saved)
        self.card, self._note, self._warn = saved.card, note, warn
        self.members = {study: member.card for study, member in saved.members.items()}
        self._models = {study: Model(member) for study, member in saved.members.items()}
        self._horizons = _horizons(saved)
        recipes = [card.recipe for card in self.members.values()]
        if any(recipe.is_estimate for recipe in recipes):
            warn("This model estimates from readings of the same moment. It does not forecast.")
        if any(recipe.split.shuffle for recipe in recipes):
            warn("Its study's split was shuffled, so its scores and intervals are too good for a new period.")

    def __repr__(self) -> str:
        return f"<Forecaster: {self.card.title}>"

    def predict(
        self, data: Exports, known: Exports = (), *, quantiles: Iterable[float | str] | None = None
    ) -> pd.DataFrame:
        """A row for every slot of `data`, and for those after it that the horizon reaches.

        A blend has those rows for each of its horizons, so its last rows are the latest forecast of each.
        """
        levels, outputs = self._levels(quantiles), self._outputs(data, known)
        parts = {}
        for horizon in self._horizons:
            forecasts = parts[horizon.name] = horizon.forecast(outputs, levels)
            if forecasts["status"].iloc[-1] != "model":
                self._warn(horizon.why_not_the_model(forecasts.iloc[-1], outputs))
        if not isinstance(self.card, BlendCard):
            return forecasts
        rows = pd.concat(part.assign(horizon=name) for name, part in parts.items())
        return rows.sort_values("issue_time", kind="stable", ignore_index=True)

    def score(self, data: Exports, known: Exports = (), *, include_seen: bool = False) -> Score:
        """Errors beside naive's. The period that trained or chose the model serves only as history."""
        outputs = self._outputs(data, known)
        scores = {horizon.name: horizon.score(outputs, include_seen) for horizon in self._horizons}
        return combined(scores) if isinstance(self.card, BlendCard) else scores.popitem()[1]

    def _levels(self, quantiles: Iterable[float | str] | None) -> Sequence[float]:
        has_intervals = self._horizons[0].intervals is not None
        if quantiles is None:
            return DEFAULT_QUANTILES if has_intervals else ()
        if (levels := _checked_levels(quantiles)) and not has_intervals:
            raise InputError(
                f"The {self.card.title} was stored without intervals, so it has no quantiles. Repeat its "
                "tuner tune command, which adds them to the newest winner without training, and export it "
                "again if you use a folder."
            )
        return levels

    def _outputs(self, data: Exports, known: Exports) -> dict[str, Output]:
        recipes = {study: card.recipe for study, card in self.members.items()}
        outputs: dict[str, Output] = {}
        told: set[str] = set()
        for studies, prepared in prepare(recipes, as_sources(data), as_sources(known)):
            for notice in (each for each in prepared.log.notices if each not in told):
                told.add(notice)
                tell = self._warn if notice in prepared.log.warnings else self._note
                tell(re.sub(r"; --.*", ".", notice))  # without advice on the options of tuning
            outputs |= {study: self._models[study].apply(prepared) for study in studies}
            del prepared  # before the next is built
        return outputs


def _horizons(saved: Saved) -> list[Horizon]:
    if isinstance(saved, SavedModel):
        return [Horizon(saved.card, {saved.card.study: 1}, saved.card.intervals)]
    return [
        Horizon(saved.members[next(iter(each.weights))].card, each.weights, each.intervals)
        for each in saved.card.mixtures
    ]


def refuse_future_values(saved: Saved) -> None:
    for card in (member.card for member in saved.members.values()):
        if smoothing := card.recipe.smoothing:
            raise InputError(
                f"Study {card.name or card.study} uses future values ({smoothing.label}), so its "
                "model cannot forecast. Tune one without smoothing."
            )


def as_sources(exports: Exports) -> list[Source]:
    several = [exports] if isinstance(exports, str | PathLike | pd.DataFrame) else exports
    if not isinstance(several, Sequence) or not all(
        isinstance(each, str | PathLike | pd.DataFrame) for each in several
    ):
        raise InputError(f"Give data as a DataFrame, a path or a list of them; got {type(exports).__name__}.")
    return [each if isinstance(each, pd.DataFrame) else Path(each) for each in several]


def _checked_levels(quantiles: Iterable[float | str]) -> list[float]:
    """In rising order."""
    refusal = InputError("quantiles: list different numbers above 0 and below 1, such as 0.05,0.5,0.95.")
    try:
        levels = sorted(map(float, quantiles))
    except (TypeError, ValueError):
        raise refusal from None
    if not all(0 < level < 1 for level in levels) or len(set(map(quantile_name, levels))) < len(levels):
        raise refusal
    return levels
