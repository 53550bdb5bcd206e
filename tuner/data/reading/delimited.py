"""From delimited text to cells, beside their line numbers."""

import contextlib
import csv
import io
import re
from dataclasses import replace
from itertools import islice
from statistics import median_low

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from tuner.data.log import Log, lines, places, too_many
from tuner.data.reading.layout import SAMPLE_ROWS, NoRows, Sheet, find_layout
from tuner.data.reading.limits import check_size
from tuner.errors import InputError

MAX_COLUMNS = 10_000
MAX_RAGGED = 200_000
SAMPLE_CHARACTERS = 2_000_000
TAIL = 50  # the sample's last lines are data, however long the preamble
SEPARATORS = "\t;|, "  # commas and spaces come last, as they also stand inside numbers and stamps
# An export has too few letters to tell more encodings apart.
ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "cp866", "koi8_r", "gb18030"]


def read_delimited(content: bytes, name: str, encoding: str | None, log: Log) -> Sheet:
    text, encoding = _decoded(content, name, encoding)
    if not encoding.startswith("utf"):
        log.say(f"{name} is read as {encoding}; if its letters look wrong, --encoding changes that.")
    if not text or text.isspace():
        raise NoRows(f"{name}: the file is empty.")
    separator = _separator(_first_lines(text), name)
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?= |\r?$)", "", text)
    sample = _first_lines(text)
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    if max(map(len, rows)) > MAX_COLUMNS:
        raise InputError(f"{name}: more than {MAX_COLUMNS:,} columns, the limit. Export fewer.")
    width = median_low([len(row) for row in rows if len(row) > 1][-TAIL:] or [1])
    layout = find_layout(rows, width, name)
    above = ends[layout.data_from - 1]
    content = text.encode()
    del text
    cells, ragged = _parse(content, sample[:above], separator, width, name)
    if _ends_in_cut_number(content, cells.iloc[-TAIL:, -1]):
        log.warn(
            f"{name}, line {cells.index[-1]}: left out, as the file seems cut off inside a number "
            f"({cells.iloc[-1, -1]} after {cells.iloc[-2, -1]}). If it is whole, end it with a line break."
        )
        cells = cells.iloc[:-1]
    cells = _with_ragged(cells, ragged, len(layout.headers), separator, name, log)
    written = next(csv.reader(sample[(0, *ends)[layout.header_at] :], delimiter=separator))
    sheet = layout.sheet(name, cells.set_axis(places(name, cells.index)), written)
    return replace(sheet, separator=separator, encoding=encoding)


def _decoded(content: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding, which is judged by the start of the file, where the words are."""
    # Valid UTF-8 is not left to a guess, which takes a lone Greek letter for Chinese. UTF-16 has zeros.
    if b"\0" not in content[:4]:
        with contextlib.suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig"), "utf_8"
    if encoding:
        return content.decode(encoding, errors="replace").removeprefix("\ufeff"), encoding
    found = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=256, threshold=10, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None:
        raise InputError(
            f"{name}: cannot be read as text. Check the file, or name its encoding, as in "
            "--encoding shift_jis."
        )
    return str(found), found.encoding


def _ends_in_cut_number(content: bytes, column: pd.Series) -> bool:
    """Whether a file ends in a cell that lacks digits before the decimal mark, to judge by the rows above."""
    cells = column.dropna().str.strip()
    if len(cells) < 2 or pd.isna(column.iloc[-1]) or not re.fullmatch(r"-?[1-9]\d*", cells.iloc[-1]):
        return False
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").abs()
    if not (content.endswith(cells.iloc[-1].encode()) and values.iloc[-1] < values.iloc[-2] / 3):
        return False
    jumps = values.diff().abs()
    have_decimals = cells.iloc[:-1].str.contains("[.,]").mean() > 0.5
    return bool(have_decimals or jumps.iloc[-1] > jumps.iloc[:-1].max())


def _first_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:SAMPLE_CHARACTERS], newline=""), SAMPLE_ROWS))


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _separator(sample: list[str], name: str) -> str:
    tail = [line[:10_000] for line in sample if line.strip()][-TAIL:]
    widths = {each: median_low([len(_split(line, each)) for line in tail] or [1]) for each in SEPARATORS}
    if widths["|"] < widths[","]:  # a bar may be part of a name, as in ENTSO-E's BZN|FR
        del widths["|"]
    for separator, width in widths.items():
        if width > 1:
            return separator
    raise InputError(f"{name}: found no columns. Separate them with commas, semicolons, tabs or bars.")


def _parse(
    content: bytes, preamble: list[str], separator: str, width: int, name: str
) -> tuple[pd.DataFrame, pd.Series]:
    """Below the preamble's lines: the rows that have `width` cells, and the text of the others, by line."""
    above, start = len(preamble), len("".join(preamble).encode())
    line_count = content.count(b"\n", start) or content.count(b"\r", start)
    line_count += not content.endswith((b"\n", b"\r"), start)
    check_size(name, cells=line_count * width)
    odd: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number] = row.text
        return "skip" if len(odd) < MAX_RAGGED else "error"

    names = [str(position) for position in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(memoryview(content)[start:] or b"\n"),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=["", " "],
            strings_can_be_null=True,
        ),
    )
    numbers = np.arange(1, len(table) + len(odd) + 1)
    cells = table.to_pandas().set_axis(np.delete(numbers, [number - 1 for number in odd]))
    ragged = pd.Series(odd, dtype=str)
    if len(numbers) < line_count:  # quoted cells span lines
        spanning = pd.concat(
            [column[column.str.contains("\n")] for column in (ragged, *map(cells.get, names))]
        )
        breaks = spanning.str.count("\n").groupby(level=0).sum().reindex(numbers, fill_value=0)
        numbers = numbers + (breaks.cumsum() - breaks).to_numpy()
        swallowed = spanning.index[spanning.str.count(re.escape(separator)) >= width - 1]
        if len(swallowed):
            raise InputError(
                f"{name}, line {above + numbers[swallowed.min() - 1]}: a quotation mark opens a cell that "
                "runs on over the next rows. Close it or remove it."
            )
    return tuple(each.set_axis(above + numbers[each.index.to_numpy(int) - 1]) for each in (cells, ragged))


def _with_ragged(
    cells: pd.DataFrame, ragged: pd.Series, headers: int, separator: str, name: str, log: Log
) -> pd.DataFrame:
    """A row that lost or gained a cell may have its values under the wrong headers, so it is left out."""
    advice = f"Quote any cell that holds {separator!r}, or export with another separator."
    if cells.shape[1] > headers and len(surplus := cells.iloc[:, headers:].dropna(how="all")):
        raise InputError(f"{name}, line {surplus.index[0]}: more cells than the {headers} headers. {advice}")
    cells = cells.set_axis(range(cells.shape[1]), axis="columns").reindex(columns=range(headers))
    rows = {line: [cell or None for cell in _split(text, separator)] for line, text in ragged.items()}
    whole = {line: row for line, row in rows.items() if len(row) == headers}
    lost = [line for line, row in rows.items() if line not in whole and sum(map(bool, row)) > 1]
    hit = pd.Series(True, index=places(name, lost))
    if too_many(len(lost), len(cells)):
        raise InputError(
            f"{len(lost):,} rows have more or fewer cells than the {headers} headers ({lines(hit)}). {advice}"
        )
    log.record("ragged_rows", hit)
    if whole:
        cells = pd.concat([cells, pd.DataFrame.from_dict(whole, orient="index")]).astype(str).sort_index()
    return cells.dropna(how="all")
