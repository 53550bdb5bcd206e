"""What was read, and how it was cleaned and split."""

from collections.abc import Iterator

from tuner.report.evidence.records import Evidence
from tuner.report.figures import series
from tuner.report.sections.section import Section
from tuner.report.sections.table import Record, Table


def section(evidence: Evidence) -> Section:
    return Section("Data", "", [*series.panels(evidence)], [*_tables(evidence)])


def _tables(evidence: Evidence) -> Iterator[Table]:
    about = evidence.table.description
    items = {
        "file": evidence.design.source,
        **{f"{role.replace('_', ' ')} column": name for role, name in about["columns"].items() if name},
        "normaliser": f"{evidence.design.normaliser:,.6g} ({about['normaliser_source'].replace('_', ' ')})",
        "validation folds": len(evidence.searches[0].study.provenance["folds"]),
    }
    for each in evidence.searches:
        kind = "candidates" if each.formulation else "inputs"
        items[f"{kind} of set {each.design.input_set}"] = ", ".join(each.description["inputs"])
    records: list[Record] = [{"item": item, "value": str(value)} for item, value in items.items()]
    yield Table("data", "What was read", "Errors are in % of the normaliser.", records)

    records = [
        {"range": name, "from": f"{start:%Y-%m-%d %H:%M %Z}", "to": f"{end:%Y-%m-%d %H:%M %Z}", "rows": rows}
        for name, start, end, rows in evidence.ranges.itertuples()
    ]
    yield Table("ranges", "Ranges", "Every model is scored on the same rows.", records)

    records = [{"rule": rule, "count": count} for rule, count in about["cleaning"].items() if count]
    yield Table("cleaning", "Cleaning", "The values or rows that each rule touched.", records)

    records = [{"notice": notice} for notice in about["notices"]]
    yield Table("notices", "Notices", "What tuner said as it read the data.", records)
