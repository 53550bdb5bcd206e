"""Forecasts as CSV. Arrow spells them as pandas would, many times faster."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from tuner.core.blocks import map_blocks

# Beyond these sizes, Arrow and Python differ on when and how to write an exponent.
_PLAIN_FROM, _PLAIN_BELOW = 1e-4, 1e10
_BARE_ROWS = WriteOptions(include_header=False, quoting_style="none")


def csv_text(forecasts: pd.DataFrame) -> list[str]:
    """In pieces, the header first."""
    table = pa.Table.from_pandas(forecasts, preserve_index=False)

    def lines(block: slice) -> str:
        cells = pa.table([_spelled(column) for column in table[block].columns], table.column_names)
        write_csv(cells, out := pa.BufferOutputStream(), _BARE_ROWS)
        return str(out.getvalue(), "ascii")

    return [",".join(forecasts) + "\n", *map_blocks(lines, len(forecasts))]


def _spelled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type):
        stamps = column.cast(pa.timestamp("s"), safe=False).cast(pa.string())
        return pc.binary_join_element_wise(pc.binary_replace_slice(stamps, 10, 11, "T"), "+00:00", "")
    if not pa.types.is_floating(column.type):
        return column
    values, text = column.to_numpy(), column.cast(pa.string())
    # Without its ".0", a column of whole numbers would be read back as integers.
    text = pc.if_else(values == np.trunc(values), pc.binary_join_element_wise(text, ".0", ""), text)
    extreme = (values != 0) & ((abs(values) < _PLAIN_FROM) | (abs(values) >= _PLAIN_BELOW))
    return pc.replace_with_mask(text, extreme, pa.array(map(repr, values[extreme].tolist()), pa.string()))
