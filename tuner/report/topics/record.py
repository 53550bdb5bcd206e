"""How, when and where each search ran."""

import pandas as pd

from tuner.report.evidence import Evidence
from tuner.report.sections import ReportTable, Section


def section(evidence: Evidence) -> Section:
    records = [
        {"search": search.name, "study": search.study.name or search.study.id}
        | {"strategy": search.design.strategy, "seed": search.design.seed}
        | {"repeatable": "yes" if search.study.repeatable else "no", "version": search.design.model_version}
        | {"started": f"{pd.Timestamp(search.study.created, unit='s'):%Y-%m-%d %H:%M} UTC"}
        | {"driver": "{host}: {processor}, {cores} cores".format(**search.study.provenance["hardware"])}
        for search in evidence.searches
    ]
    caveats = {search.study.provenance["caveat"] or "" for search in evidence.searches}
    note = " ".join(["To refit a study and compare, run: tuner reproduce STUDY.", *sorted(caveats)])
    return Section("Record", tables=[ReportTable("record", "The searches", note, records)])
