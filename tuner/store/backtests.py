"""Backtests in the ledger: the forecasts of each period between two trainings, and the scores."""

import json
from dataclasses import asdict, dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Any

from tuner.core.fits import digest
from tuner.store.ledger import Ledger

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class BacktestRecord:
    model: str  # the id of its blend or study
    name: str | None
    studies: list[str]  # the members'
    retrain: str | None
    periods: list[str]  # their keys
    scores: dict[str, Any]
    finished: float

    @property
    def id(self) -> str:
        return digest(self.model, self.retrain, self.periods)[:10]


class Backtests:
    def __init__(self, ledger: Ledger) -> None:
        self._db = ledger.connection

    def add_period(self, key: str, forecasts: "pd.DataFrame") -> None:
        with self._db:
            self._db.execute("REPLACE INTO backtest_periods VALUES (?, ?)", [key, forecasts.to_parquet()])

    def period(self, key: str) -> "pd.DataFrame | None":
        import pandas as pd

        row = self._db.execute("SELECT forecasts FROM backtest_periods WHERE key = ?", [key]).fetchone()
        return row and pd.read_parquet(BytesIO(row["forecasts"]))

    def add(self, record: BacktestRecord) -> None:
        """One that was recorded before keeps its record, and becomes the latest."""
        with self._db:
            self._db.execute(
                "INSERT INTO backtests VALUES (?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET touched = excluded.touched",
                [record.id, json.dumps(asdict(record)), record.finished],
            )

    def all(self) -> list[BacktestRecord]:
        """The latest comes last."""
        rows = self._db.execute("SELECT record FROM backtests ORDER BY touched")
        return [BacktestRecord(**json.loads(record)) for (record,) in rows]
