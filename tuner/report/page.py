"""Put the topics in reading order, and write the page with its files."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
import pyarrow as pa
from markupsafe import Markup
from pyarrow.csv import write_csv

from tuner.report import diagnostics
from tuner.report.canvas import NARROW, WIDE, Panel
from tuner.report.evidence import SCORED_COLUMNS, Evidence
from tuner.report.gathering import gather
from tuner.report.sections import Finding, Section, spreadsheet_text, titled
from tuner.report.statistics import Differences, compare
from tuner.report.text import period
from tuner.report.topics import (
    accuracy,
    answer,
    cost,
    data,
    forecasts,
    formulations,
    horizons,
    intervals,
    parameters,
    record,
    significance,
)
from tuner.report.topics.horizons import HorizonSkill
from tuner.report.topics.tradeoff import CostAgainstAccuracy
from tuner.report.trials import write_trials
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import Study

PAGE = "report.html"
_SUBFOLDERS = ("tables", "figures", "trials")
_ASSETS = Path(__file__).with_name("assets")


def write_report(ledger: Ledger, pages: list[list[Study]], blend: Blend | None, folder: Path) -> Path:
    """A page for each horizon's studies. The first sums up the others, so it is written last."""
    labels = [period(studies[0].design.horizon_seconds) for studies in pages]
    places = ["", *(f"horizon-{label.replace(' ', '-').replace(',', '')}/" for label in labels[1:])]
    seen: list[HorizonSkill] = []
    for studies, place in reversed(list(zip(pages, places, strict=True))):
        evidence = gather(ledger, studies, blend)
        differences = compare(evidence)
        seen.insert(0, HorizonSkill.of(evidence, differences))
        up = "../" if place else ""
        links = {
            label: None if other == place else f"{up}{other}{PAGE}"
            for label, other in zip(labels, places, strict=True)
        }
        summed_up = seen if len(pages) > 1 and not place else []
        _write_page(evidence, differences, summed_up, links, folder / place)
    return folder / PAGE


def _write_page(
    evidence: Evidence,
    differences: Differences,
    summed_up: Sequence[HorizonSkill],
    links: dict[str, str | None],
    folder: Path,
) -> None:
    for part in _SUBFOLDERS:
        (folder / part).mkdir(parents=True, exist_ok=True)
    caveat, headline = evidence.caveat, CostAgainstAccuracy(evidence)
    sections = outline(evidence, differences, headline.panel, summed_up)
    recommendations = answer.recommendations(evidence)
    everything = [each for section in sections for each in (section, *section.folded)]

    for table in (recommendations, *(table for section in everything for table in section.tables)):
        (folder / "tables" / f"{table.name}.csv").write_text(table.csv(caveat), "utf-8")
        (folder / "tables" / f"{table.name}.md").write_text(table.markdown(caveat), "utf-8")

    drawings = {}
    for panel in (panel for section in everything for panel in section.panels):
        files = [panel.render(caveat, width) for width in ([NARROW, WIDE] if panel.wide else [NARROW])]
        (folder / "figures" / f"{panel.name}.svg").write_bytes(files[-1])
        drawings[panel.name] = [Markup(file[file.index(b"<svg") :].decode()) for file in files]
    (folder / "figures" / f"{headline.panel.name}.png").write_bytes(
        headline.panel.render(caveat, WIDE, "png")
    )

    _write_forecasts(evidence, folder / f"{evidence.noun}s.csv")
    for search in evidence.searches:
        with (folder / "trials" / f"{search.file_name}.csv").open("w", encoding="utf-8", newline="") as file:
            write_trials(search.design, search.steps, file)

    script = (_ASSETS / "hover.js").read_text("utf-8")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template(PAGE, globals={"titled": titled}).render(
        evidence=evidence,
        findings=opening(evidence, differences, summed_up),
        links=links,
        recommendations=recommendations,
        sections=sections,
        drawings=drawings,
        hover={"figure": headline.panel.name, "searches": headline.hover},
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    (folder / PAGE).write_text(page, "utf-8")


def _write_forecasts(evidence: Evidence, path: Path) -> None:
    """Of the validation and test rows: on the training rows a model recalls rather than forecasts."""
    frame = evidence.table.frame
    later = frame["split"].ne("train").to_numpy()
    models = {role: model for role, model in evidence.references.items() if role not in SCORED_COLUMNS}
    models |= {
        spreadsheet_text(f"{search.name} {role}"): model
        for search in evidence.searches
        for role, model in search.models.items()
    }
    models |= {"blend": evidence.blend} if evidence.blend else {}
    forecasts = {name: model.forecasts[later].astype(np.float32) for name, model in models.items()}
    rows = frame.loc[later]
    known = {**rows, "time": _iso_times(rows["time"]), "split": rows["split"].astype(str)}
    caveat = {"caveat": [evidence.caveat] * len(rows)} if evidence.caveat else {}
    write_csv(pa.table(known | forecasts | caveat), path)


def _iso_times(times: pd.Series) -> pd.Series:
    """As `isoformat` gives each in UTC, several times as fast."""
    texts = pd.Series(np.datetime_as_string(times.to_numpy("datetime64[us]")))
    return texts.str.removesuffix(".000000") + "+00:00"


def opening(evidence: Evidence, differences: Differences, summed_up: Sequence[HorizonSkill]) -> list[Finding]:
    return [
        *answer.findings(evidence, differences),
        *formulations.findings(evidence),
        *intervals.findings(evidence),
        *([horizons.finding(summed_up)] if summed_up else []),
        *answer.cautions(evidence),
    ]


def outline(
    evidence: Evidence, differences: Differences, headline: Panel, summed_up: Sequence[HorizonSkill]
) -> list[Section]:
    asked_for = diagnostics.sections(evidence)
    return [
        *([horizons.section(summed_up, evidence.measure)] if summed_up else []),
        cost.section(evidence, headline),
        accuracy.section(evidence),
        significance.section(evidence, differences),
        *formulations.sections(evidence),
        Section(f"{evidence.noun.capitalize()}s", panels=[*forecasts.panels(evidence)]),
        *intervals.sections(evidence),
        *([Section("Diagnostics", folded=asked_for)] if asked_for else []),
        parameters.section(evidence),
        data.section(evidence),
        record.section(evidence),
    ]
