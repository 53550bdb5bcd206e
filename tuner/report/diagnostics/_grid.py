"""A table whose columns depend on the data."""

import math

import pandas as pd

from tuner.report.sections.columns import Column
from tuner.report.sections.table import Table


def grid(name: str, title: str, note: str, values: pd.DataFrame) -> Table:
    """Numbers of one kind, all with the decimals that give the largest four digits.

    The index, which must have a name, becomes the first column.
    """
    values = values.rename(columns=str)
    decimals = max(0, 3 - math.floor(math.log10(values.abs().max(axis=None) or 1)))
    formats = {column: Column(column, f"{{:z,.{decimals}f}}".format) for column in values.columns}
    return Table(name, title, note, values.reset_index().to_dict("records"), formats)
