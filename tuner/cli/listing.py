"""A wide table, whole where it fits or is piped, and in brief on a narrow terminal."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.padding import Padding

from tuner.cli.console import results


@dataclass(frozen=True)
class Entry:
    """`cells` are by heading. In brief, an entry stands under its `group`, with its `note` below it."""

    cells: dict[str, str]
    group: str
    brief: dict[str, str]
    note: str


def print_listing(entries: Sequence[Entry], spare: Sequence[str]) -> None:
    """In brief, each of the `spare` columns is shown if there is still room for it, the first first."""
    heading, *lines = _lines([entry.cells for entry in entries])
    if _fits(heading) or not results.is_terminal:
        results.print(heading.rstrip(), style="bold", soft_wrap=True)
        results.print("\n".join(line.rstrip() for line in lines), soft_wrap=True)
        return
    briefs, left_out = [entry.brief for entry in entries], set(spare)
    for column in spare:
        if _fits(_lines(briefs, left_out - {column})[0]):
            left_out.remove(column)
    heading, *lines = _lines(briefs, left_out)
    results.print(heading.rstrip(), style="bold")
    for group, members in groupby(zip(entries, lines, strict=True), lambda pair: pair[0].group):
        results.print(f"\n{group}", style="italic")
        for entry, line in members:
            results.print(line.rstrip())
            if entry.note:
                results.print(Padding.indent(entry.note, 2))


def _lines(rows: list[dict[str, str]], without: Container[str] = ()) -> list[str]:
    """The headings and then the rows, all of one width."""
    headings = [heading for heading in rows[0] if heading not in without]
    table = [headings, *([row[heading] for heading in headings] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)) for row in table]


def _fits(line: str) -> bool:
    return cell_len(line) <= results.width
