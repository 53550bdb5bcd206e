"""How, when and where each search ran."""

from collections.abc import Iterator

import pandas as pd

from tuner.report.searches import SearchEvidence
from tuner.report.sections import Finding, ReportTable, Section
from tuner.report.text import listed


def section(evidence: SearchEvidence) -> Section:
    records = [
        {"search": search.name, "study": search.study.name_or_id}
        | {"strategy": search.design.strategy, "seed": search.design.seed}
        | {"repeatable": "yes" if search.study.repeatable else "no", "version": search.design.model_version}
        | {"started": f"{pd.Timestamp(search.study.created, unit='s'):%Y-%m-%d %H:%M} UTC"}
        | {"driver": "{host}: {processor}, {cores} cores".format(**search.study.provenance["hardware"])}
        for search in evidence.searches
    ]
    caveats = {search.study.provenance.get("caveat") or "" for search in evidence.searches}
    note = " ".join(sorted(caveats))
    if evidence.design.table:
        note = f"To refit a study and compare, run: tuner reproduce STUDY. {note}"
    table = ReportTable("record", "The searches", note, records)
    return Section("Record", tables=[table], findings=[*_reservations(evidence)])


def _reservations(evidence: SearchEvidence) -> Iterator[Finding]:
    if not evidence.design.table:
        detail = "The winner was chosen by this score, which flatters it. Score it on other rows too."
        yield Finding("There is no test range.", detail, is_reservation=True)
    if names := [each.name for each in evidence.searches if each.study.status != "finished"]:
        detail = f"For {listed(names)}, the winner is that of the last budget that did."
        yield Finding("A larger budget has not finished.", detail, is_reservation=True)
    if names := [each.name for each in evidence.searches if "inexact" in each.facts]:
        detail = "The best trial scored otherwise when fitted alone, so the winner was chosen by such fits."
        yield Finding(f"The trials of {listed(names)} are not exact.", detail, is_reservation=True)
