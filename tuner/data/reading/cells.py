"""From files of any supported format, or frames, to their cells."""

import csv
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow
import pyarrow.parquet

from tuner.data.log import Log, places
from tuner.data.reading import workbooks
from tuner.data.reading.delimited import read_delimited
from tuner.data.reading.headers import spellings, tidy
from tuner.data.reading.layout import Sheet
from tuner.data.reading.limits import check_size
from tuner.errors import InputError

Source: TypeAlias = Path | pd.DataFrame
_DAMAGE = (OSError, EOFError, zlib.error, csv.Error, zipfile.BadZipFile, pyarrow.ArrowException)


def read_sheets(sources: Sequence[Source], sheet: str | None, log: Log) -> list[Sheet]:
    sheets: list[Sheet] = []
    names: set[str] = set()
    for position, source in enumerate(sources, start=1):
        name = source.name if isinstance(source, Path) else "the data"
        names.add(name := f"{name} (number {position})" if name in names else name)
        try:
            sheets += _read(source, name, sheet, log)
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or str(error).strip().rstrip(".")[:200]
            where = source if isinstance(source, Path) else name
            raise InputError(
                f"{where}: cannot be read: {cause}. Check the file, or export it again."
            ) from error
    filled = [each for each in sheets if not each.cells.empty]
    if not filled:
        raise InputError(f"{sheets[0].name}: has a header but no rows of data.")
    log.notices += [f"{each.name} has no rows of data." for each in sheets if each.cells.empty]
    return filled


def _read(source: Source, name: str, sheet: str | None, log: Log) -> list[Sheet]:
    if not isinstance(source, Path):
        return [_from_frame(source, name)]
    if source.is_file() and not source.stat().st_size:
        raise InputError(f"{name}: the file is empty.")
    if source.suffix.lower() in workbooks.SUFFIXES:
        return workbooks.read_workbook(source, name, sheet, log)
    if source.suffix.lower() not in (".parquet", ".pq"):
        return [read_delimited(source, name, log)]
    with source.open("rb") as file:
        about = pyarrow.parquet.read_metadata(file)
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        check_size(name, size, about.num_rows * about.num_columns)
        return [_from_frame(pd.read_parquet(file), name)]


def _from_frame(frame: pd.DataFrame, name: str) -> Sheet:
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([tidy(" ".join(map(str, levels))) for levels in frame.columns], axis="columns")
    is_data = isinstance(frame.index, pd.DatetimeIndex) or any(frame.index.names)
    cells = frame.reset_index(drop=not is_data or frame.index.name in frame.columns)
    cells = cells.set_axis(places(name, cells.index + 1)).dropna(how="all")
    return Sheet(name, cells.rename(columns=tidy), spellings=spellings(cells.columns))


def as_text(column: pd.Series) -> pd.Series:
    """Cells as trimmed text. Quotes are left on a cell that has a space between it and the separator."""
    return column.astype(str).fillna("").str.strip(' \t\r\n"\u00a0')
