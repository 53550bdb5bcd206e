"""From files of any supported format, or frames, to their cells."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from tuner.data.log import Log, listed, places
from tuner.data.reading.delimited import read_delimited
from tuner.data.reading.headers import spellings, tidy
from tuner.data.reading.layout import NoRows, Sheet
from tuner.data.reading.limits import check_size
from tuner.data.reading.workbooks import is_workbook, read_workbook
from tuner.errors import InputError

Source: TypeAlias = Path | pd.DataFrame
_DAMAGE = (OSError, EOFError, zlib.error, csv.Error, zipfile.BadZipFile, pa.ArrowException)
_NOT_AN_EXPORT = r"/$|(^|/)\."  # folders, and the hidden files that macOS adds to an archive


def read_sheets(
    sources: Sequence[Source], sheet: str | None, log: Log, encoding: str | None = None
) -> list[Sheet]:
    sheets: list[Sheet] = []
    names: set[str] = set()
    for position, source in enumerate(sources, start=1):
        name = source.name if isinstance(source, Path) else "the data"
        if name in names:
            name = f"{name} (number {position})"
        names.add(name)
        try:
            sheets += _read(source, name, sheet, encoding, log)
        except MemoryError:  # Arrow's would pass for damage
            raise
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or str(error).strip().rstrip(".")[:200]
            where = source if isinstance(source, Path) else name
            raise InputError(
                f"{where}: cannot be read: {cause}. Check the file, or export it again."
            ) from error
    filled = [each for each in sheets if not each.cells.empty]
    if not filled:
        raise NoRows(f"{sheets[0].name}: has a header but no rows of data.")
    log.notices += [f"{each.name} has no rows of data." for each in sheets if each.cells.empty]
    return filled


def _read(source: Source, name: str, sheet: str | None, encoding: str | None, log: Log) -> list[Sheet]:
    """A file's format is told by its content, since portals give text the ending .xls."""
    if not isinstance(source, Path):
        return [_from_frame(source, name)]
    content = _unpacked(source, name)
    if is_workbook(content):
        return read_workbook(content, name, sheet, log)
    if not content.startswith(b"PAR1"):
        return [read_delimited(content, name, encoding, log)]
    about = pyarrow.parquet.read_metadata(pa.BufferReader(content))
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    check_size(name, size, about.num_rows * about.num_columns)
    table = pyarrow.parquet.read_table(pa.BufferReader(content))
    try:
        frame = table.to_pandas()
    except TypeError:  # pandas cannot read back its own note of an Arrow type such as a dictionary
        frame = table.to_pandas(ignore_metadata=True)
    return [_from_frame(frame, name)]


def _unpacked(path: Path, name: str) -> bytes:
    check_size(name, size=path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        unpacked = io.BytesIO()
        with gzip.open(io.BytesIO(content)) as file:
            while unpacked.write(file.read(2**20)):
                check_size(name, size=unpacked.tell())
        return unpacked.getvalue()
    if not content.startswith(b"PK\x03\x04") or is_workbook(content):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = [each for each in archive.namelist() if not re.search(_NOT_AN_EXPORT, each)]
        if len(files) != 1:
            raise InputError(
                f"{name}: holds {len(files):,} files, not one export: {listed(files)}. "
                "Unpack it, and name the exports."
            )
        check_size(name, size=archive.getinfo(files[0]).file_size)
        try:
            return archive.read(files[0])
        except RuntimeError as error:  # a password, or a rare kind of compression
            raise InputError(
                f"{name}: cannot be unpacked: {error}. Unpack it, and name the export."
            ) from error


def _from_frame(frame: pd.DataFrame, name: str) -> Sheet:
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([tidy(" ".join(map(str, levels))) for levels in frame.columns], axis="columns")
    is_data = frame.index.dtype.kind == "M" or any(frame.index.names)
    cells = frame.reset_index(drop=not is_data or frame.index.name in frame.columns)
    for position in range(cells.shape[1]):
        cells.isetitem(position, _plain(cells.iloc[:, position]))
    cells = cells.set_axis(places(name, cells.index + 1)).dropna(how="all")
    return Sheet(name, cells.rename(columns=tidy), spellings=spellings(cells.columns))


def _plain(column: pd.Series) -> pd.Series:
    """With the type that pandas gives by default, in place of an Arrow, nullable or categorical one."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(column.to_numpy())
    if isinstance(column.dtype, np.dtype | pd.PeriodDtype | pd.IntervalDtype):
        return column
    values = pa.array(column)
    return _plain(values.to_pandas()) if pa.types.is_dictionary(values.type) else values.to_pandas()


def as_text(column: pd.Series) -> pd.Series:
    """Cells as trimmed text. Quotes are left on a cell that has a space between it and the separator."""
    return column.astype(str).fillna("").str.strip(' \t\r\n"\u00a0')
