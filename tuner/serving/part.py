"""What a `Forecaster` asks of the part of a saved model that makes the forecasts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import pandas as pd

from tuner.data.log import Log
from tuner.data.reading.cells import Source
from tuner.serving.scoring import Score

Notice = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    """The files of one call, and who hears what became of them."""

    data: Sequence[Source]
    known: Sequence[Source]
    note: Notice
    warn: Notice
    at: pd.Timestamp | Literal["latest"] | None = None  # only the forecast issued then is wanted
    _told: set[str] = field(default_factory=set)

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

    def tell(self, log: Log) -> None:
        """Each notice once, and without its advice on the options of tuning."""
        for notice in log.notices:
            if notice not in self._told:
                self._told.add(notice)
                tell = self.warn if notice in log.warnings else self.note
                tell(re.sub(r"; --.*", ".", notice))


class Part(Protocol):
    @property
    def has_quantiles(self) -> bool: ...

    def predict(self, request: Request, levels: Sequence[float]) -> pd.DataFrame:
        """With `time`, `issue_time`, `forecast`, `status`, `measured` and a column for each level.

        It may have more rows than the request has `asked_for`.
        """

    def score(self, request: Request, include_seen: bool) -> Score: ...
