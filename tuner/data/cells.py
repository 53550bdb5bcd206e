"""From a file to its cells, under their headers and beside their line numbers."""

import csv
import gzip
import io
import re
import zlib
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow

from tuner.data.log import Log
from tuner.errors import InputError

MAX_BYTES = 1_000_000_000
SAMPLE_LINES = 200
SEPARATORS = "\t;|,"  # the comma comes last, as it may be a decimal mark
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[-+\d\s.,:/TZ]*")


def read_cells(path: Path, log: Log) -> pd.DataFrame:
    """The rows that are not blank, indexed by file and line. Delimited text stays text."""
    try:
        cells = _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_delimited(path, log)
    except (OSError, EOFError, zlib.error, csv.Error, pd.errors.ParserError, pyarrow.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).split("C error: ")[-1].strip().rstrip(".")
        raise InputError(f"{path}: cannot be read: {cause}. Check the file, or export it again.") from error
    cells = cells.dropna(how="all")
    if cells.empty:
        raise InputError(f"{path}: has a header but no rows of data.")
    return _in_file(cells, path)


def _in_file(by_line: pd.DataFrame | pd.Series, path: Path) -> pd.DataFrame | pd.Series:
    return pd.concat({path.name: by_line}, names=["file", "line"])


def _read_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        cells = pd.read_parquet(file)
    cells = cells.reset_index(drop=isinstance(cells.index, pd.RangeIndex)).rename(columns=str)
    return cells.set_axis(cells.index + 1)


def _read_delimited(path: Path, log: Log) -> pd.DataFrame:
    content = _content(path)
    # Only headers have letters outside ASCII, so a byte of another encoding cannot change a value.
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace")
    sample = list(islice(text, SAMPLE_LINES))
    separator = _separator(sample, path)
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in sample]
    header_at = _header_position(rows, path)
    header = [name.strip() for name in rows[header_at]]
    text.seek(0)
    for _ in range(header_at + 1):
        text.readline()
    # Blank lines stand in for those above the data, so that the parser's messages give true line numbers.
    body = io.StringIO("\n" * (header_at + 1) + text.read())
    cells = pd.read_csv(
        body,
        sep=separator,
        names=range(max(map(len, rows[header_at:]))),
        dtype=str,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    cells = cells.set_axis(cells.index + 1)
    body.seek(0)
    widths = pd.Series(list(map(len, csv.reader(body, delimiter=separator, skipinitialspace=True))))
    short = _short_rows(cells, widths.set_axis(widths.index + 1), len(header))
    log.record("short_rows", _in_file(short, path))
    cells = cells[~short]
    surplus = cells.iloc[:, len(header) :].dropna(how="all")
    if len(surplus):
        raise InputError(
            f"{path}, line {surplus.index[0]}: more cells than the {len(header)} headers. "
            f"Quote any cell that holds {separator!r}, or export with another separator."
        )
    names = [name or f"column {position}" for position, name in enumerate(header, start=1)]
    return cells.iloc[:, : len(header)].set_axis(names, axis="columns")


def _short_rows(cells: pd.DataFrame, widths: pd.Series, headers: int) -> pd.Series:
    """Rows that lost a cell: the parser pads them, so their later values may be under the wrong header."""
    filled = cells.count(axis="columns") > 1
    usual = min(headers, widths[filled].median()) if filled.any() else 0
    return filled & (widths < usual)


def _content(path: Path) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: more than {MAX_BYTES:,} bytes of text, the limit. Export fewer columns.")
    if not content.strip():
        raise InputError(f"{path}: the file is empty.")
    if b"\0" in content:
        raise InputError(f"{path}: not UTF-8 text (a workbook, UTF-16 or damaged?). Save it as CSV in UTF-8.")
    return content


def _separator(sample: list[str], path: Path) -> str:
    filled = [line for line in sample if line.strip()]
    for separator in SEPARATORS:
        divided = sum(len(next(csv.reader([line], delimiter=separator))) > 1 for line in filled)
        if divided > len(filled) / 2:
            return separator
    raise InputError(f"{path}: found no columns. Separate them with commas, semicolons, tabs or bars.")


def _header_position(rows: list[list[str]], path: Path) -> int:
    """The first of the fullest rows of words: titles above it are shorter, and units come after it."""

    def words(row: list[str]) -> int:
        filled = [cell.strip() for cell in row if cell.strip()]
        count = sum(not _NUMBER_OR_DATE.fullmatch(cell) for cell in filled)
        return count if count > len(filled) / 2 else 0

    position = max(range(len(rows)), key=lambda at: words(rows[at]))
    if words(rows[position]) < 2:
        raise InputError(f"{path}: found no header. Add a first line that names the columns.")
    return position
