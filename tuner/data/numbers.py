"""From cells to numbers, with either decimal mark."""

import numpy as np
import pandas as pd

from tuner.data.log import Log, lines
from tuner.errors import InputError

LARGEST = 1e30  # leaves room for weighted sums in float32
_NO_VALUE = r"(?i)#?n/?a|nan|null|none|-+|"
_SPACES = " '\u00a0\u202f"
_GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}


def parse_numbers(cells: pd.DataFrame, decimal: str | None, log: Log) -> pd.DataFrame:
    """One file's columns as floats. A cell that is not a number is blanked and counted."""
    texts = {
        header: column.astype(str).str.strip().str.replace("\u2212", "-")
        for header, column in cells.items()
        if not pd.api.types.is_any_real_numeric_dtype(column)
    }
    decimal = decimal or (_decimal_mark(pd.concat(texts.values())) if texts else ".")
    numbers = {}
    for header, column in cells.items():
        values = _convert(texts[header], decimal) if header in texts else column.astype(float)
        numbers[header] = values.where(values.abs() < LARGEST)
        broken = column.notna() & numbers[header].isna()
        garbled = column[broken].astype(str).str.strip().loc[lambda text: ~text.str.fullmatch(_NO_VALUE)]
        if len(garbled) > numbers[header].count():
            raise InputError(
                f"'{header}' does not hold numbers: {garbled.iloc[0][:40]!r} ({lines(garbled.notna())}). "
                "Name another column, or leave only the number in each cell."
            )
        log.record("broken_cells", broken, f"'{header}'")
    return pd.DataFrame(numbers)


def _is_number(text: pd.Series, decimal: str) -> pd.Series:
    whole = rf"(\d+|[1-9]\d{{0,2}}({_GROUPING[decimal]}\d{{3}})+)"
    return text.str.fullmatch(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d{{1,3}})?")


def _convert(text: pd.Series, decimal: str) -> pd.Series:
    plain = text.where(_is_number(text, decimal)).str.replace(_GROUPING[decimal], "", regex=True)
    values = plain.str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    return pd.Series(values, index=text.index)


def _decimal_mark(text: pd.Series) -> str:
    """The mark under which more cells are numbers."""
    has_comma = text.str.contains(",", regex=False)
    if not has_comma.any():
        return "."
    as_point, as_comma = _is_number(text, "."), _is_number(text, ",")
    if as_point.sum() == as_comma.sum() and (unclear := has_comma & as_point).any():
        raise InputError(
            f"The comma in {text[unclear].iloc[0]!r} may mark decimals or thousands ({lines(unclear)}). "
            "Declare the decimal mark in an experiment file: decimal: ',' or decimal: '.'."
        )
    return "," if as_comma.sum() > as_point.sum() else "."
