"""Tables whose numbers are in the target's unit, or whose columns depend on the data."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd

from tuner.report.sections.table import Table, shown


def amount(value: float) -> str:
    """Four digits, since a target may be in MW or in W."""
    return f"{value:,.0f}" if abs(value) >= 999.9 else f"{value:z#.4g}"


COUNT, PERCENT, RATIO = "{:,.0f}".format, "{:z,.2f}".format, "{:z.4f}".format
P_VALUE = partial(shown, "p_alone")


class Column(NamedTuple):
    heading: str
    show: Callable[[float], str] = amount


@dataclass(frozen=True)
class Numbers(Table):
    formats: Mapping[str, Column]  # the other columns hold text

    @property
    def headings(self) -> list[str]:
        plain = zip(self.columns, super().headings, strict=True)
        return [self.formats[name].heading if name in self.formats else text for name, text in plain]

    @property
    def numeric(self) -> list[bool]:
        return [name in self.formats for name in self.columns]

    @property
    def cells(self) -> list[list[str]]:
        shows = {name: self.formats[name].show if name in self.formats else str for name in self.columns}
        return [
            ["" if pd.isna(record.get(name)) else show(record[name]) for name, show in shows.items()]
            for record in self.records
        ]


def grid(name: str, title: str, note: str, values: pd.DataFrame) -> Table:
    """Numbers of one kind, all with the decimals that give the largest four digits.

    The index, which must have a name, becomes the first column.
    """
    values = values.rename(columns=str)
    decimals = max(0, 3 - math.floor(math.log10(values.abs().max(axis=None) or 1)))
    formats = {column: Column(column, f"{{:z,.{decimals}f}}".format) for column in values.columns}
    return Numbers(name, title, note, values.reset_index().to_dict("records"), formats)
