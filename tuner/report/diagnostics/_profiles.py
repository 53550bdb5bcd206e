"""Mean measurements and forecasts in bands: of wind speed, hours or months."""

import pandas as pd
from matplotlib.axes import Axes

from tuner.report.diagnostics._case import Case
from tuner.report.figures import canvas
from tuner.report.figures.canvas import BLUE, GREY, INK

ALL, TEST = "measured, all rows", "measured, test rows"


def profiles(case: Case, bands: pd.Series) -> pd.DataFrame:
    """A column per band, which `bands` gives for each of `case.rows`. A model's means are over test rows."""
    means = {ALL: case.rows["target"].groupby(bands).mean()}
    tested = {TEST: case.actual} | {model.name: case.forecast(model) for model in case.models}
    means |= pd.DataFrame(tested, case.test.index).groupby(bands).mean().items()
    return pd.DataFrame(means).T.rename_axis("mean_of")


def draw_profiles(axes: Axes, case: Case, means: pd.DataFrame) -> None:
    for name, label, color, dashes in [
        (ALL, "all rows", GREY, ":"),
        (TEST, "test rows", INK, "-"),
        (case.best.name, f"their {case.noun}s", BLUE, "--"),
    ]:
        axes.plot(means.columns, means.loc[name], dashes, color=color, marker=".", label=label)
    axes.set(ylabel="Mean of the target")
    canvas.legend(axes)
