"""From a workbook to cells."""

import io
import re
import zipfile

import pandas as pd

from tuner.data.log import Log, listed, places
from tuner.data.reading.layout import SAMPLE_ROWS, Sheet, find_layout
from tuner.data.reading.limits import check_size
from tuner.errors import InputError

MAX_CELLS = 30_000_000


def is_workbook(content: bytes) -> bool:
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())
    return content.startswith(b"\xd0\xcf\x11\xe0")  # Excel before 2007


def read_workbook(content: bytes, name: str, wanted: str | None, log: Log) -> list[Sheet]:
    """The sheet that is named or else the longest, with any others that have the same header."""
    from python_calamine import CalamineError

    if zipfile.is_zipfile(file := io.BytesIO(content)):
        _check_unpacked_size(file, name)
    try:
        grids = pd.read_excel(
            io.BytesIO(content),
            None,
            header=None,
            dtype=object,
            engine="calamine",
            keep_default_na=False,
            na_values=[""],
        )
    except CalamineError as error:
        raise OSError(str(error)) from error
    if wanted and wanted not in grids:
        raise InputError(f"{name}: no sheet '{wanted}'. Choose with the key sheet: {listed(list(grids))}.")
    longest = wanted or max(grids, key=lambda title: grids[title].count(axis="columns").gt(1).sum())
    if grids[longest].empty:
        raise InputError(f"{name}: the file is empty.")
    if len(grids) == 1:
        return [_sheet(grids[longest], name)]
    headers = set(_sheet(grids[longest], name).headers)
    alike = [
        title
        for title, grid in grids.items()
        if title == longest or (not wanted and any(headers <= set(row) for row in _first_rows(grid)))
    ]
    log.say(f"{name}: read the rows of {listed(alike)}; the key sheet names another sheet.")
    return [_sheet(grids[title], f"{name}, sheet {title}") for title in alike]


def _first_rows(grid: pd.DataFrame) -> list[list[str]]:
    return grid.head(SAMPLE_ROWS).astype(str).fillna("").to_numpy().tolist()


def _sheet(grid: pd.DataFrame, name: str) -> Sheet:
    grid = grid.dropna(axis="columns", how="all")
    layout = find_layout(rows := _first_rows(grid), grid.shape[1], name)
    cells = grid.iloc[layout.data_from :].dropna(how="all")
    return layout.sheet(name, cells.set_axis(places(name, cells.index + 1)), rows[layout.header_at])


def _check_unpacked_size(workbook: io.BytesIO, name: str) -> None:
    """One stray cell far from the rest would make the reader hold every cell in between."""
    with zipfile.ZipFile(workbook) as archive:
        check_size(name, size=sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            with archive.open(member) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(corner[1][::-1]))
                check_size(name, cells=columns * int(corner[2]), cell_limit=MAX_CELLS)
