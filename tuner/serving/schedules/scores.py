"""Rate a schedule's forecasts on all that was measured, beside forecasts that need no model."""

from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from tuner.core.metrics import Vector, errors, percent, skill
from tuner.data.reading.turbines import TOTAL_SITE
from tuner.serving.blocks import map_blocks
from tuner.serving.intervals.quantiles import DEFAULT_QUANTILES, is_covered, pinball_losses
from tuner.serving.schedules.spread import LEARNED, at_levels

PERCENTILES = tuple(each / 100 for each in range(1, 100))
# By column. Skill is stated against the first.
REFERENCES = {"naive": "power_curve", "climatology": "climatology", "persistence": "persistence"}
THIRDS = (1 / 3, 2 / 3)


def rated(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Rows with a forecast and a measurement, with their pinball loss and whether P10 to P90 covers them.

    Both ends count as inside. So a calm is covered only if P10 is exactly zero, and an idle farm's own
    consumption counts as zero.
    """
    rows = forecasts.dropna(subset=["forecast", "measured"])
    measured, learned = rows["measured"].to_numpy(), rows[LEARNED].to_numpy()

    def pinball(block: slice) -> Vector:
        percentiles = at_levels(learned[block], PERCENTILES)
        return pinball_losses(measured[block], percentiles, PERCENTILES).mean(axis=1)

    quantiles = at_levels(learned, DEFAULT_QUANTILES)
    return rows.drop(columns=LEARNED).assign(
        pinball=np.concatenate([np.empty(0), *map_blocks(pinball, len(rows))]),
        coverage=is_covered(measured.clip(0, 1), quantiles),
        width=quantiles[:, -1] - quantiles[:, 0],
    )


def measures(rows: pd.DataFrame) -> dict[str, float]:
    """Of `rated` rows, in percent."""
    of_quantiles = {name: percent(rows[name].mean(), 1) for name in ("pinball", "coverage", "width")}
    return errors_of(rows, "forecast") | of_quantiles


def scores_of(forecasts: pd.DataFrame, clock: tzinfo | None) -> dict[str, Any]:
    """For JSON: of all sites' rows together, of the total, of each site, and of each month's issue times."""
    rows = rated(forecasts)
    is_total = rows["site"] == TOTAL_SITE
    sites, total = rows[~is_total], rows[is_total]
    months = sites["issue_time"].dt.tz_convert(clock).dt.tz_localize(None).dt.to_period("M")
    return {
        "sites": _beside_references(sites) if len(sites) else None,
        "total": _beside_references(total) if len(total) else None,
        "by_site": {site: measures(own) for site, own in sites.groupby("site") if site},
        "by_month": {str(month): measures(own) for month, own in sites.groupby(months)},
    }


def _beside_references(rows: pd.DataFrame) -> dict[str, Any]:
    """Each skill is in nRMSE, on the rows that the reference has too."""
    references = {}
    for column, name in REFERENCES.items():
        if len(both := rows.dropna(subset=column)):
            ours, theirs = errors_of(both, "forecast"), errors_of(both, column)
            references[name] = theirs | {"skill": skill(ours["nrmse"], theirs["nrmse"])}
    thirds = rows["coverage"].groupby(np.digitize(rows["forecast"], THIRDS)).mean()
    return {
        "rows": len(rows),
        **measures(rows),
        "skill": references[REFERENCES["naive"]]["skill"],
        "coverage_by_third": [percent(thirds[each], 1) if each in thirds else None for each in range(3)],
        "references": references,
    }


def errors_of(rows: pd.DataFrame, column: str) -> dict[str, float]:
    """Of the forecasts in this column, in percent of the capacity."""
    return errors(rows["measured"].to_numpy(), rows[column].to_numpy()).normalised(1)
