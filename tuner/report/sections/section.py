"""What the page is made of: findings at the top, then sections."""

from dataclasses import dataclass, field

from tuner.report.figures.canvas import Panel
from tuner.report.sections.table import Table


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str


@dataclass
class Section:
    title: str
    text: str = ""
    panels: list[Panel] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    folded: list["Section"] = field(default_factory=list)  # each opens and closes on a click
    is_open: bool = True

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.records]
