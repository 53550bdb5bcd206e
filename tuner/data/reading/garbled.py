"""Models stored by 0.3.0, which read every file as UTF-8 and so garbled the names in other encodings."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from tuner.data.reading.headers import tidy
from tuner.data.reading.layout import Sheet


def under_stored_names(sheet: Sheet, stored: Collection[str]) -> Sheet:
    """With each header that a model stored garbled renamed to that."""
    names = stored_names(sheet.headers, stored, sheet.encoding)
    if not names:
        return sheet
    units = {names.get(header, header): unit for header, unit in sheet.units.items()}
    return replace(sheet, cells=sheet.cells.rename(columns=names), units=units)


def stored_names(names: Iterable[str], stored: Collection[str], encoding: str) -> dict[str, str]:
    """A name is garbled in the same way again. A file now in Unicode was most likely in Western letters."""
    if not any("\ufffd" in name for name in stored):
        return {}
    encoding = "cp1252" if encoding.startswith("utf") else encoding
    garbled = {name: tidy(name.encode(encoding, "replace").decode(errors="replace")) for name in names}
    return {name: old for name, old in garbled.items() if old != name and old in stored}
