"""Which studies may be ranked together."""

from collections.abc import Iterator, Sequence
from functools import cache

import pandas as pd

from tuner.core.fits import digest
from tuner.errors import InputError
from tuner.report.evidence.records import SCORED_COLUMNS
from tuner.store.ledger import Ledger
from tuner.store.records import Study


def mismatches(ledger: Ledger, one: Study, others: Sequence[Study]) -> Iterator[str | None]:
    """For each of the others, the words that complete "They differ in ...", or None."""
    is_one_table = all(other.design.table == one.design.table for other in others)

    @cache
    def delay_and_rows(key: str) -> tuple[object, object]:
        if is_one_table:  # it equals itself, and may take seconds to read
            return None, None
        table = ledger.table(key, SCORED_COLUMNS)
        rows = pd.util.hash_pandas_object(table.frame, index=False)
        return table.description["delay_seconds"], digest(rows.to_numpy())

    def basis(study: Study) -> dict[str, object]:
        delay, rows = delay_and_rows(study.design.table)
        return {
            "whether they use future values": study.design.uses_future_values,
            "their horizon": (study.design.horizon_seconds, delay),
            "the rows that they score": rows,
            "their folds": study.provenance["folds"],
            "their normaliser": study.design.normaliser,
            "the metric that they minimise": study.design.metric,
        }

    common = basis(one)
    for other in others:
        yield next((what for what, value in basis(other).items() if value != common[what]), None)


def incomparable(one: Study, other: Study, what: str) -> InputError:
    return InputError(
        f"Studies {one.name or one.id} and {other.name or other.id} cannot be ranked together: they differ "
        f"in {what}. Report them one at a time."
    )
