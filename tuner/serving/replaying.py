"""The error of what `tuner predict` would have served in a study's test range.

A study scores its models' own output, on the rows that cleaning kept. A served forecast is also kept within
what the target can be, gives way to naive where the model does not apply, and meets every row.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tuner.core.metrics import errors, skill
from tuner.data.log import Log
from tuner.data.recipe import Prepared, inputs_of
from tuner.data.table import Table
from tuner.serving.card import HorizonCard
from tuner.serving.horizons import Horizon
from tuner.serving.members import LoadedMember
from tuner.serving.saved import SavedModel

LEAD_IN = 200  # steps before the test range, for the checks that look back on recent errors


def can_replay(table: Table) -> bool:
    """Only a forecast at a fixed horizon from a time series is served in this way."""
    return "target_measured" in table.series and not (table.uses_future_values or table.recipe.schedule)


def served_scores(saved: SavedModel, card: HorizonCard, tables: Mapping[str, Table]) -> dict[str, Any]:
    """On the `normal` rows, which the study scored, and on all that were `measured`. `tables` are by member.

    Where readings were blanked as stuck, nothing is served. Those rows are forecast from the readings.
    """
    horizon = Horizon(card, saved.card.members)
    members = {name: LoadedMember(saved.card.members[name], saved.estimators[name]) for name in card.weights}
    table = tables[horizon.first.study]
    normal = table.frame.loc[table.frame["split"] == "test", "time"]
    measured = table.series.loc[table.series["split"] == "test", "target_measured"].dropna()
    reach = max(each.card.recipe.history + each.card.recipe.steps_back for each in members.values())
    first = max(0, table.series.index.get_loc(measured.index[0]) - reach - LEAD_IN)

    def served(target: str) -> pd.DataFrame:
        outputs = {}
        for name, member in members.items():
            series = tables[name].series.iloc[first:]
            series = series.assign(target=series[target])
            inputs, _ = inputs_of(series, member.card.recipe, table.weather)
            outputs[name] = member.apply(Prepared(series, inputs, Log(), table.weather, series["target"]))
        return horizon.forecast(outputs, ()).set_index("time")[["forecast", "naive"]]

    rows = served("target").reindex(measured.index)
    if table.series["target"].reindex(measured.index).isna().any():
        rows = rows.fillna(served("target_measured"))
    rows = rows.assign(measured=measured).dropna()
    parts = {"normal": rows[rows.index.isin(normal)], "measured": rows}
    return {name: _scores(own, table.normaliser) for name, own in parts.items()}


def _scores(rows: pd.DataFrame, normaliser: float) -> dict[str, float | None]:
    ours, naive = (
        errors(rows["measured"].to_numpy(), rows[name].to_numpy()).normalised(normaliser)
        for name in ("forecast", "naive")
    )
    beside = {"naive_nrmse": naive["nrmse"], "skill": skill(ours["nrmse"], naive["nrmse"])}
    return {"rows": len(rows), **ours, **beside}
