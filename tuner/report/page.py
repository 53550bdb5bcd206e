"""Put the topics in reading order, and write the page with its files."""

import base64
import hashlib
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
import pyarrow as pa
from markupsafe import Markup
from pyarrow.csv import write_csv

from tuner.report import diagnostics
from tuner.report.canvas import NARROW
from tuner.report.evidence import SCORED_COLUMNS, Evidence, ScheduleEvidence
from tuner.report.gathering import gather, gather_schedule, gather_searches
from tuner.report.searches import SearchEvidence
from tuner.report.sections import Section, spreadsheet_text, titled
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
    quantiles,
    record,
    schedule,
    significance,
    tradeoff,
)
from tuner.report.topics.horizons import HorizonSkill
from tuner.report.trials import write_trials
from tuner.store.blends import Blend
from tuner.store.ledger import Ledger
from tuner.store.records import Study

PAGE = "report.html"
_SUBFOLDERS = ("tables", "figures", "trials")
_ASSETS = Path(__file__).with_name("assets")


def write_report(ledger: Ledger, pages: list[list[Study]], blend: Blend | None, folder: Path) -> list[Path]:
    """A page for each horizon's studies. Returns their files."""
    studies = pages[0]
    if not studies[0].design.table:
        searches = gather_searches(ledger, studies)
        sections = [cost.section(searches), parameters.section(searches), record.section(searches)]
        _write_page(searches, answer.of_arrays(searches), sections, {}, folder)
    elif "schedule" in ledger.preparation(studies[0].design.table)[0]:
        _write_schedule(gather_schedule(ledger, studies, blend), folder)
    else:
        return _write_horizons(ledger, pages, blend, folder)
    return [folder / PAGE]


def _write_schedule(evidence: ScheduleEvidence, folder: Path) -> None:
    against = schedule.differences(evidence)
    sections = [
        schedule.skill_section(evidence, against),
        quantiles.section(evidence),
        schedule.errors_section(evidence),
        schedule.ramps_section(evidence),
        accuracy.of_members(evidence),
        cost.section(evidence),
        *formulations.sections(evidence),
        parameters.section(evidence),
        Section("Data", tables=[*data.tables(evidence)]),
        record.section(evidence),
    ]
    _write_page(evidence, answer.of_schedule(evidence, against), sections, {}, folder)


def _write_horizons(
    ledger: Ledger, pages: list[list[Study]], blend: Blend | None, folder: Path
) -> list[Path]:
    """The first page sums up the others, so it is written last."""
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
        sections = outline(evidence, differences)
        if len(pages) > 1 and not place:
            sections.insert(0, horizons.section(seen, evidence.measure))
        _write_page(evidence, answer.of_table(evidence, differences), sections, links, folder / place)
        _write_forecasts(evidence, folder / place / f"{evidence.noun}s.csv")
    return [folder / place / PAGE for place in places]


def outline(evidence: Evidence, differences: Differences) -> list[Section]:
    """The topics of a fixed horizon, in reading order."""
    return [
        accuracy.section(evidence),
        significance.section(evidence, differences),
        cost.section(evidence),
        *formulations.sections(evidence),
        Section(f"{evidence.noun.capitalize()}s", panels=[*forecasts.panels(evidence)]),
        *intervals.sections(evidence),
        Section("Diagnostics", folded=diagnostics.sections(evidence)),
        parameters.section(evidence),
        data.section(evidence),
        record.section(evidence),
    ]


def _write_page(
    evidence: SearchEvidence,
    opening: answer.Answer,
    sections: list[Section],
    links: dict[str, str | None],
    folder: Path,
) -> None:
    sections = [each for each in sections if each.panels or each.tables or each.folded]
    for part in _SUBFOLDERS:
        (folder / part).mkdir(parents=True, exist_ok=True)
    caveat, plot = evidence.caveat, tradeoff.CostAgainstAccuracy(evidence)
    headline = plot.panel
    recommendations = answer.recommendations(evidence)
    everything = [each for section in sections for each in (section, *section.folded)]

    for table in (recommendations, *(table for section in everything for table in section.tables)):
        (folder / "tables" / f"{table.name}.csv").write_text(table.csv(caveat), "utf-8")
        (folder / "tables" / f"{table.name}.md").write_text(table.markdown(caveat), "utf-8")

    drawings = {}
    for panel in (headline, *(panel for section in everything for panel in section.panels)):
        files = [panel.render(caveat, width) for width in (NARROW, panel.wide_width) if width]
        (folder / "figures" / f"{panel.name}.svg").write_bytes(files[-1])
        drawings[panel.name] = [Markup(file[file.index(b"<svg") :].decode()) for file in files]
    for kind in ("png", "pdf"):
        file = headline.render(caveat, tradeoff.WIDTH, kind, f"{headline.title}: {evidence.title}")
        (folder / "figures" / f"{headline.name}.{kind}").write_bytes(file)

    for search in evidence.searches:
        with (folder / "trials" / f"{search.file_name}.csv").open("w", encoding="utf-8", newline="") as text:
            write_trials(search.design, search.steps, text)

    script = (_ASSETS / "page.js").read_text("utf-8")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template(PAGE, globals={"titled": titled}).render(
        evidence=evidence,
        answer=opening,
        headline=headline,
        cards=answer.cards(evidence),
        reservations=[each for section in sections for each in section.findings if each.is_reservation],
        links=links,
        recommendations=recommendations,
        sections=sections,
        drawings=drawings,
        tips={"figure": headline.name, **plot.tips()},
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
    if evidence.blend:
        models["blend"] = evidence.blend
    forecasts = {name: model.forecasts[later].astype(np.float32) for name, model in models.items()}
    rows = frame.loc[later]
    known = {**rows, "split": rows["split"].astype(str)}
    if "time" in rows:
        known["time"] = _iso_times(rows["time"])
    caveat = {"caveat": [evidence.caveat] * len(rows)} if evidence.caveat else {}
    write_csv(pa.table(known | forecasts | caveat), path)


def _iso_times(times: pd.Series) -> pd.Series:
    """As `isoformat` gives each in UTC, several times as fast."""
    texts = pd.Series(np.datetime_as_string(times.to_numpy("datetime64[us]")))
    return texts.str.removesuffix(".000000") + "+00:00"
