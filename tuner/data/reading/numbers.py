"""From cells to numbers, with either decimal mark."""

import contextlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from tuner.data.log import Log, lines, too_many
from tuner.data.reading.cells import as_text
from tuner.data.reading.layout import NO_VALUE
from tuner.errors import InputError

LARGEST = 1e30  # leaves room for weighted sums in float32
_SPACES = " '\u2019\u00a0\u202f"
_FULL_WIDTH = {0xFEE0 + ord(character): character for character in "0123456789.,+-"}
_GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}


def parse_numbers(
    cells: pd.DataFrame, decimal: str | None, log: Log, separator: str | None = None
) -> tuple[pd.DataFrame, str | None]:
    """One file's columns as floats, and its decimal mark if it shows one. Broken cells are blanked."""
    plain = {header: _plain_numbers(column) for header, column in cells.items()}
    texts = {
        header: _written(column) if plain[header] is None else column
        for header, column in cells.items()
        if not pd.api.types.is_numeric_dtype(column)
    }
    columns = list(texts.values())
    decimal = _unless_contradicted(decimal, columns) if decimal else _decimal_mark(columns, separator)
    numbers = {}
    for header, values in plain.items():
        if values is None or (header in texts and decimal == ","):
            values = _convert(texts[header], decimal or ".")
        if cells[header].dtype == object:  # a workbook may mix numbers with text
            values = np.fmax(values, cells[header].where(_are_stored(cells[header])).to_numpy(float))
        usable = np.abs(values) < LARGEST
        numbers[header] = np.where(usable, values, np.nan)
        if not usable.all() and (broken := cells[header].notna() & ~usable).any():
            garbled = as_text(cells[header][broken]).loc[lambda text: ~text.str.fullmatch(NO_VALUE)]
            if len(garbled) > usable.sum():
                raise InputError(
                    f"'{header}' does not hold numbers: {garbled.iloc[0][:40]!r} ({lines(garbled.notna())}). "
                    "Name another column, leave only the number in each cell, or check --decimal."
                )
            log.record("broken_cells", broken, f"'{header}'")
    return pd.DataFrame(numbers, cells.index, copy=False), decimal


def shared_mark(marks: Iterable[str | None]) -> str | None:
    """The decimal mark of several files, if all that show one agree."""
    shown = set(marks) - {None}
    return shown.pop() if len(shown) == 1 else None


def holds_numbers(column: pd.Series) -> bool:
    text = as_text(column.dropna().iloc[:1000]).loc[lambda text: ~text.str.fullmatch(NO_VALUE)]
    text = _usual_spelling(text)
    return bool((_is_number(text, ".") | _is_number(text, ",")).mean() > 0.5)


def _plain_numbers(column: pd.Series) -> np.ndarray | None:
    """A column that the file holds as numbers, or whose every cell is spelt as programs spell them."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    return _try_cast(column) if column.dtype == "str" else None


def _are_stored(column: pd.Series) -> pd.Series:
    return column.map(pd.api.types.is_number).astype(bool)


def _written(column: pd.Series) -> pd.Series:
    """The cells that are text."""
    return as_text(column.mask(_are_stored(column)) if column.dtype == object else column)


def _is_number(text: pd.Series, decimal: str) -> pd.Series:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({_GROUPING[decimal]}[0-9]{{3}})+)"
    body = rf"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return text.str.fullmatch(f"[-+\u2212]?{body}([eE][-+]?[0-9]{{1,3}})?")


def _convert(text: pd.Series, decimal: str) -> np.ndarray:
    if decimal == "." or not text.str.contains(".", regex=False).any():
        values = _try_cast(text.where(text != "").str.replace(decimal, "."))
        if values is not None:  # no pattern is needed
            return values
    if (odd := ~_is_number(text, decimal) & (text != "")).any():
        text = text.copy()
        text[odd] = _usual_spelling(text[odd])
    plain = text.where(_is_number(text, decimal)).str.replace(_GROUPING[decimal], "", regex=True)
    return _cast(plain.str.replace(",", ".").str.replace("\u2212", "-"))


def _usual_spelling(text: pd.Series) -> pd.Series:
    """Full-width digits, and negatives as accountants write them: (12.5) and 12.5-."""
    text = text.str.translate(_FULL_WIDTH)
    return text.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"^(.+)-$", r"-\1", regex=True)


def _cast(text: pd.Series) -> np.ndarray:
    return pa.array(text.array).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _try_cast(text: pd.Series) -> np.ndarray | None:
    with contextlib.suppress(pa.ArrowInvalid):
        _cast(text.iloc[:100])  # failing on every cell of a long column is slow
        return _cast(text)
    return None


def _unless_contradicted(decimal: str, columns: list[pd.Series]) -> str:
    """A file may have been saved in another country than the one that the mark was given for."""
    if not columns:
        return decimal
    other = "," if decimal == "." else "."
    text = pd.concat([column.iloc[:2000] for column in columns])
    as_given, as_other = _is_number(text, decimal), _is_number(text, other)
    is_contradicted = too_many((as_other & ~as_given).sum(), len(text)) and not (as_given & ~as_other).any()
    return other if is_contradicted else decimal


def _decimal_mark(columns: list[pd.Series], separator: str | None) -> str | None:
    """The mark under which more cells are numbers."""
    if not any(text.str.contains(",", regex=False).any() for text in columns):
        dotted = [text for text in columns if text.str.contains(".", regex=False).any()]
        return _mark_without_commas(dotted, separator)
    if _unless_contradicted(".", columns) == ",":
        return ","
    text = pd.concat(columns)
    as_point, as_comma = _is_number(text, "."), _is_number(text, ",")
    if as_point.sum() == as_comma.sum() and (unclear := text.str.contains(",", regex=False) & as_point).any():
        raise _unclear("comma", text, unclear)
    return "," if as_comma.sum() > as_point.sum() else "."


def _mark_without_commas(dotted: list[pd.Series], separator: str | None) -> str | None:
    """Beside 998 or between semicolons or tabs, 1.214 may be 1,214, unless other points rule it out."""
    if not dotted:
        return None
    for rows in (slice(1000), slice(None)):  # the first rows nearly always settle it
        texts = (text.iloc[rows] for text in dotted)
        if any((text.str.contains(".", regex=False) & ~_is_number(text, ",")).any() for text in texts):
            return "."
    for text in dotted:
        if text.str.contains(r"\..*\.").any():
            return ","
        is_hundreds = text.str.fullmatch(r"[1-9]\d\d") & (text != "999")  # 999 is a missing-value code
        if separator in (";", "\t") or is_hundreds.any():
            raise _unclear("point", text, text.str.contains(".", regex=False))
    return "."


def _unclear(mark: str, text: pd.Series, cells: pd.Series) -> InputError:
    return InputError(
        f"The {mark} in {text[cells].iloc[0]!r} may mark decimals or thousands ({lines(cells)}). "
        "Give the decimal mark: --decimal ',' or --decimal '.'."
    )
