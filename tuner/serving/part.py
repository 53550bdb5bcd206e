"""What a `Forecaster` asks of the part of a saved model that makes the forecasts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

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
    _told: set[str] = field(default_factory=set)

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
        """With `time`, `issue_time`, `forecast`, `status`, `measured` and a column for each level."""

    def score(self, request: Request, include_seen: bool) -> Score: ...
