"""How, when and where each search ran."""

import pandas as pd

from tuner.report.evidence import Evidence
from tuner.report.sections import Finding, ReportTable, Section
from tuner.report.text import listed


def section(evidence: Evidence) -> Section:
    records = [
        {"search": search.name, "study": search.called}
        | {"strategy": search.design.strategy, "seed": search.design.seed}
        | {"repeatable": "yes" if search.study.repeatable else "no", "version": search.design.model_version}
        | {"started": f"{pd.Timestamp(search.study.created, unit='s'):%Y-%m-%d %H:%M} UTC"}
        | {"driver": "{host}: {processor}, {cores} cores".format(**search.study.provenance["hardware"])}
        for search in evidence.searches
    ]
    caveats = {search.study.provenance["caveat"] or "" for search in evidence.searches}
    note = " ".join(["To refit a study and compare, run: tuner reproduce STUDY.", *sorted(caveats)])
    table = ReportTable("record", "The searches", note, records)
    return Section("Record", tables=[table], findings=_unfinished(evidence))


def _unfinished(evidence: Evidence) -> list[Finding]:
    names = [each.name for each in evidence.searches if each.study.status != "finished"]
    if not names:
        return []
    detail = f"For {listed(names)}, the winner is that of the last budget that did."
    return [Finding("A larger budget has not finished.", detail, is_reservation=True)]
