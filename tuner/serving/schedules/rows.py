"""A schedule's rows as its models see them: in shares of each site's capacity, with rows for the total."""

import numpy as np
import pandas as pd

from tuner.data.reading.turbines import TOTAL_SITE

ISSUED = ["issue_time", "time"]
KEYS = ["site", *ISSUED]
OUTPUTS = ["target", "measured", "naive", "persistence"]  # a table has these in the target's unit


def in_shares(frame: pd.DataFrame) -> pd.DataFrame:
    """From a table's frame. The one site of a study without --site has an empty name."""
    shares = {name: frame[name] / frame["capacity"] for name in OUTPUTS}
    return frame.assign(site=frame.get("site", ""), **shares).reset_index(drop=True)


def total_of(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """For each issue time and time, the shares in `columns` as shares of the capacity of the sites present.

    A column is blank where one of those sites has no value. `concentration` is 1 for a single site, and falls
    as more share the capacity, so that their errors cancel.
    """
    capacity = rows["capacity"]
    parts = rows[columns].mul(capacity, axis="index").assign(capacity=capacity, squares=capacity**2, sites=1)
    sums = parts.groupby([rows[name] for name in ISSUED]).sum(skipna=False)
    total = sums[columns].div(sums["capacity"], axis="index")
    concentration = np.sqrt(sums["squares"]) / sums["capacity"]
    about = {"capacity": sums["capacity"], "sites": sums["sites"], "concentration": concentration}
    return total.assign(site=TOTAL_SITE, **about).reset_index()
