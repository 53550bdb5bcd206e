"""All that a report rests on, read from the ledger once."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from tuner.errors import InputError
from tuner.fits import digest
from tuner.metrics import Metric, Vector
from tuner.report import searches
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.records import Design, Reported, Step, Study

SCORED_COLUMNS = ["time", "split", "target", "naive"]
_RESEEDED = re.compile(r"(default|tuned)_seed_\d+")


@dataclass(frozen=True, eq=False)
class Model:
    """A reported row with its forecasts. `family` names its search; the naive forecast has none."""

    family: str
    row: Reported
    error: float  # on the validation range, by the metric that was minimised
    forecasts: Vector
    search_seconds: float = 0  # spent on finding its settings

    @property
    def settings(self) -> str:
        return {"default_count": "default + tree count"}.get(self.row.role, self.row.role)

    @property
    def name(self) -> str:
        return f"{self.family}, {self.settings}" if self.family else "naive"

    @property
    def seconds(self) -> float:
        return self.row.train_seconds or 0

    @property
    def is_reseeded(self) -> bool:
        return bool(_RESEEDED.fullmatch(self.row.role))


@dataclass(frozen=True, eq=False)
class Search:
    study: Study
    name: str
    inputs: list[str]
    steps: list[Step]
    models: dict[str, Model]  # by role
    reference_time: dict[str, Any] | None

    @property
    def design(self) -> Design:
        return self.study.design

    @property
    def file_name(self) -> str:
        return f"{self.design.model}-{quote(self.design.input_set, safe='')}-{self.study.id}"

    @cached_property
    def trials(self) -> pd.DataFrame:
        return searches.trial_frame(self.design, self.steps)

    @cached_property
    def levels(self) -> dict[str, pd.Series]:
        return searches.levels(self.design, self.trials)

    @cached_property
    def importances(self) -> pd.Series:
        return searches.importances(self.levels, self.trials)

    @cached_property
    def cost(self) -> searches.Cost:
        return searches.cost(self.design, self.steps, self.trials)


@dataclass(frozen=True)
class Evidence:
    searches: list[Search]
    naive: Model
    table: StoredTable  # the first search's: the others differ from it only in their inputs

    @property
    def design(self) -> Design:
        """For what all the searches have in common."""
        return self.searches[0].design

    @property
    def metric(self) -> Metric:
        return self.design.metric

    @property
    def measure(self) -> str:
        return f"n{self.metric.upper()}"

    @property
    def caveat(self) -> str:
        return self.design.caveat

    @property
    def steps_ahead(self) -> int:
        """From the newest measurement that a forecast may use."""
        about = self.table.description
        return max(1, round((about["horizon_seconds"] + about["delay_seconds"]) / about["step_seconds"]))

    @cached_property
    def ranking(self) -> list[Model]:
        """The trained models by validation error, without the repeats on other seeds."""
        models = (model for search in self.searches for model in search.models.values())
        return sorted((each for each in models if not each.is_reseeded), key=lambda each: each.error)

    @cached_property
    def by_winner(self) -> list[Search]:
        """The searches by the validation errors of their winners."""
        return sorted(self.searches, key=lambda each: each.models["tuned"].error)

    @cached_property
    def hosts(self) -> list[str]:
        """Where times were taken, the commonest first."""
        hosts = Counter(step.host for search in self.searches for step in search.steps)
        hosts.update(model.row.host for model in self.ranking)
        return [host for host, _ in hosts.most_common() if host]

    @cached_property
    def is_test(self) -> Any:
        return self.table.frame["split"].eq("test").to_numpy()

    @cached_property
    def test(self) -> pd.DataFrame:
        return self.table.frame.loc[self.is_test, SCORED_COLUMNS]

    def search_of(self, model: Model) -> Search:
        return next(search for search in self.searches if search.name == model.family)

    def percent(self, values: Any) -> Any:
        return 100 * values / self.design.normaliser

    def test_errors(self, model: Model) -> Vector:
        """Actual minus forecast, in percent of the normaliser."""
        return self.percent(self.test["target"].to_numpy(np.float64) - model.forecasts[self.is_test])


def basis(study: Study, table: StoredTable) -> dict[str, object]:
    """What studies must share to be ranked together. The keys complete "They differ in ..."."""
    rows = pd.util.hash_pandas_object(table.frame[SCORED_COLUMNS], index=False).to_numpy()
    return {
        "whether they use future values": study.design.uses_future_values,
        "their horizon": (study.design.horizon_seconds, table.description["delay_seconds"]),
        "the rows that they score": digest(rows),
        "their folds": study.provenance["folds"],
        "their normaliser": study.design.normaliser,
        "the metric that they minimise": study.design.metric,
    }


def gather(ledger: Ledger, studies: Sequence[Study]) -> Evidence:
    tables = {each: ledger.table(each) for each in {study.design.table for study in studies}}
    first, table = studies[0], tables[studies[0].design.table]
    common = basis(first, table)
    for study in studies[1:]:
        for what, value in basis(study, tables[study.design.table]).items():
            if value != common[what]:
                raise InputError(
                    f"Studies {first.name or first.id} and {study.name or study.id} cannot be ranked "
                    f"together: they differ in {what}. Report them one at a time."
                )
    found = [
        _search(ledger, study, name, tables[study.design.table])
        for study, name in zip(studies, _names(studies), strict=True)
    ]
    naive = ledger.reported(first.id)["naive"]
    error = naive.scores[f"val_n{first.design.metric}"]
    return Evidence(found, Model("", naive, error, table.frame["naive"].to_numpy()), table)


def _names(studies: Sequence[Study]) -> list[str]:
    """As short as tells them apart."""
    several_sets = len({study.design.input_set for study in studies}) > 1
    names = [study.design.model + f" set {study.design.input_set}" * several_sets for study in studies]
    return [
        f"{name} ({study.name or study.id})" if names.count(name) > 1 else name
        for name, study in zip(names, studies, strict=True)
    ]


def _search(ledger: Ledger, study: Study, name: str, table: StoredTable) -> Search:
    rows = ledger.reported(study.id)
    if not rows:
        raise InputError(f"Study {study.name or study.id} has not finished. Run its command again first.")
    models = {
        role: Model(
            name,
            row,
            row.scores[f"val_n{study.design.metric}"],
            trained.forecasts,
            study.search_seconds if role == "tuned" else 0,
        )
        for role, row in rows.items()
        if (trained := ledger.refit(row.refit))
    }
    reference = ledger.facts(study.id).get("reference_time")
    if reference and reference["refit"] != rows["tuned"].refit:  # a larger budget has found another winner
        del reference["tuned"]
    return Search(study, name, table.description["inputs"], ledger.steps(study.id), models, reference)
