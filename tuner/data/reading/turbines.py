"""Which site and turbine each row is of, and which turbines make the farm."""

import re
import unicodedata

import pandas as pd
import pyarrow as pa

from tuner.data.log import Log, lines, listed
from tuner.data.reading.cells import as_text
from tuner.data.reading.garbled import stored_names
from tuner.data.reading.headers import find_header, tidy
from tuner.data.reading.layout import Sheet
from tuner.errors import InputError

TOTAL_SITE = "total"
_TOTAL = re.compile(
    r"(?i)\D*\b(total[es]?|sum(me)?|gesamt\w*)\b\D*"
    r"|all( turbines)?|(wind ?)?(farm|park)|plant|site|average|mean"
)


def site_names(sheet: Sheet, header: str | None) -> pd.Series:
    """A number names the same site whether a file holds it as 1 or as 1.0."""
    if not header:
        return _no_names(sheet)
    column = sheet.cells[find_header(header, sheet.headers, sheet.name, "--site")]
    codes, names = pd.factorize(column, use_na_sentinel=False)
    names = as_text(pd.Series(names)).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return names.iloc[codes].set_axis(column.index)


def choose_sites(names: pd.Series, header: str, log: Log) -> list[str]:
    """In order, with 2 before 10."""
    if (names == "").any():
        raise InputError(f"'{header}' names no site ({lines(names == '')}). Fill it in.")
    sites = sorted(names.unique(), key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name))
    if totals := [name for name in sites if name.casefold() == TOTAL_SITE]:
        log.say(f"The rows of {listed(totals)} are left out, as that is the name of the sites' sum.")
    return [name for name in sites if name not in totals]


def turbine_names(sheet: Sheet, columns: dict[str, str], wanted: tuple[str, ...]) -> pd.Series:
    """Names that look alike are one turbine's, spelt as it is `wanted` or else as most rows spell it."""
    if "turbine" not in columns:
        return _no_names(sheet)
    names = as_text(sheet.cells[columns["turbine"]])
    present = list(names.value_counts().index)
    usual = {_looks(name): name for name in [*reversed(present), *wanted]}
    respelt = {name: usual[_looks(name)] for name in present} | stored_names(present, wanted, sheet.encoding)
    return names if present == list(respelt.values()) else names.map(respelt)


def _looks(name: str) -> str:
    return tidy(unicodedata.normalize("NFKC", name))


def _no_names(sheet: Sheet) -> pd.Series:
    return pa.repeat("", len(sheet.cells)).to_pandas().set_axis(sheet.cells.index)


def choose_turbines(
    rows: pd.DataFrame, columns: dict[str, str], wanted: tuple[str, ...], log: Log, *, later: bool
) -> tuple[str, ...]:
    if "turbine" not in columns:
        if wanted:
            raise InputError(
                "--turbine needs a row per turbine, and no column names the turbines. Name it with "
                "--turbine-column or, if each turbine has its own columns, "
                "choose them with --target and --speed."
            )
        return ()
    present = sorted(rows["turbine"].unique())
    if "" in present:
        raise InputError(
            f"'{columns['turbine']}' names no turbine ({lines(rows['turbine'] == '')}). Fill it in."
        )
    spelt = {name.casefold(): name for name in present} | {name: name for name in present}
    turbines = sorted({spelt.get(name, spelt.get(name.casefold(), name)) for name in wanted})
    if not turbines:
        turbines = [name for name in present if not _TOTAL.fullmatch(name)] or present
        if totals := [name for name in present if name not in turbines]:
            log.say(f"The rows of {listed(totals)} are left out, as that is no turbine.")
    others = [name for name in present if name not in turbines and not _TOTAL.fullmatch(name)]
    if later and others:
        # A model of one turbine is usually given the whole farm's export.
        tell = log.warn if len(turbines) > 1 else log.say
        tell(f"The rows of {listed(others)} are left out, as the model does not know those turbines.")
    if absent := [name for name in turbines if name not in present]:
        # A few absent turbines leave the farm's total missing, which the steps after this one report.
        message = f"there is no turbine {listed(absent)} in the data. It has: {listed(present)}."
        if absent == turbines:
            raise InputError(f"--turbine: {message}")
        log.warn(f"The farm's total is missing, as {message}")
    log.say(f"{'Turbines, combined' if len(turbines) > 1 else 'Turbine'}: {listed(turbines)}.")
    return tuple(turbines)
