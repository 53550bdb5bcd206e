"""The status column, which marks outages and curtailment."""

import difflib

import pandas as pd

from tuner.data.log import Log, listed
from tuner.data.reading.cells import as_text
from tuner.data.reading.headers import matching, tidy
from tuner.data.settings import Status
from tuner.errors import InputError

# YAML turns these words into true and false, so both sides of a comparison are brought to one spelling.
_SWITCHES = dict.fromkeys(("true", "yes", "on"), "1") | dict.fromkeys(("false", "no", "off"), "0")


def are_abnormal(cells: pd.Series, status: Status) -> pd.Series:
    """An empty status says nothing against its row."""
    found, declared = _plain(cells), list(_plain(pd.Series(status.normal or status.abnormal)).map(tidy))
    is_listed = found.isin([value for value in found.unique() if matching(value, declared)])
    return ~is_listed & (found != "") if status.normal else is_listed


def check_status(cells: pd.Series, status: Status, log: Log) -> None:
    """A value may never have occurred. It is taken for a slip if none did, or if the file has one like it."""
    present = sorted(set(as_text(cells.drop_duplicates())) - {""})
    values, declared = list(_plain(pd.Series(present)).map(tidy)), status.normal or status.abnormal
    plain = dict(zip(declared, _plain(pd.Series(declared)), strict=True))
    if not (absent := [name for name in declared if not matching(plain[name], values)]):
        return
    message = f"status: '{status.column}' never holds {listed(absent)}. It holds: {listed(present)}."
    others = [value for value in values if not matching(value, list(plain.values()))]
    words = [plain[name] for name in absent if not any(map(str.isdigit, name))]
    none_occurs = len(absent) == len(declared) and (status.normal or len(present) > 1)
    if none_occurs or any(difflib.get_close_matches(word, others, cutoff=0.75) for word in words):
        raise InputError(f"{message} Spell the values as the file does, or leave out those that it lacks.")
    log.say(message)


def _plain(values: pd.Series) -> pd.Series:
    return as_text(values).str.lower().str.replace(r"[.,]0+$", "", regex=True).replace(_SWITCHES)
