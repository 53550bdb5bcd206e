"""Forecasts as CSV. Arrow spells them as pandas would, many times faster."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tuner.serving.blocks import map_blocks

# Beyond these sizes, Arrow and Python differ on when and how to write an exponent.
_PLAIN_FROM, _PLAIN_BELOW = 1e-4, 1e10


def csv_text(forecasts: pd.DataFrame) -> list[str]:
    """In pieces, the header first."""

    def lines(block: slice) -> str:
        cells = [_spelled(column) for _, column in forecasts.iloc[block].items()]
        rows = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        return "\n".join(rows.to_pylist()) + "\n"

    return [",".join(forecasts) + "\n", *map_blocks(lines, len(forecasts))]


def _spelled(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return _stamps(column)
    if column.dtype.kind == "f":
        return _numbers(column.to_numpy())
    codes, texts = pd.factorize(column)
    return pa.array([_quoted(str(text)) for text in texts], pa.string()).take(pa.array(codes, mask=codes < 0))


def _stamps(column: pd.Series) -> pa.Array:
    """On the column's clock, each with its offset."""
    local = column.dt.tz_localize(None)
    text = pa.array(local).cast(pa.timestamp("s"), safe=False).cast(pa.string())
    codes, offsets = pd.factorize((local - column.dt.tz_convert(None)).dt.total_seconds().fillna(0))
    suffixes = pa.array([_offset(int(seconds)) for seconds in offsets]).take(codes)
    return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), suffixes, "")


def _offset(seconds: int) -> str:
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def _numbers(values: np.ndarray) -> pa.Array:
    text = pa.array(values, from_pandas=True).cast(pa.string())
    # Without its ".0", a column of whole numbers would be read back as integers.
    text = pc.if_else(values == np.trunc(values), pc.binary_join_element_wise(text, ".0", ""), text)
    extreme = (values != 0) & ((abs(values) < _PLAIN_FROM) | (abs(values) >= _PLAIN_BELOW))
    return pc.replace_with_mask(text, extreme, pa.array(map(repr, values[extreme].tolist()), pa.string()))


def no_formula(text: str) -> str:
    """A site's name is the user's text, which a spreadsheet must not take for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _quoted(text: str) -> str:
    text = no_formula(text)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text
