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

from tuner.core.fits import Curve, digest
from tuner.core.formulations import FORMULATION
from tuner.core.metrics import Metric, Vector, scores
from tuner.core.references import REFERENCES, references, strongest
from tuner.errors import InputError
from tuner.report.statistics import searches
from tuner.store.blends import Blend, Mixture
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.records import Design, Reported, Step, Study, best_step

SCORED_COLUMNS = ["time", "split", "target", "naive"]
_RESEEDED = re.compile(r"(default|tuned)_seed_\d+")


@dataclass(frozen=True, eq=False)
class Model:
    """A reported row with its forecasts. `family` names its search; references and blends have none."""

    family: str
    row: Reported
    error: float  # on the validation range, by the metric that was minimised
    forecasts: Vector
    search_seconds: float = 0  # spent on finding its settings
    intervals: dict[str, Any] | None = None  # as the ledger gives them

    @property
    def settings(self) -> str:
        return {"default_count": "default + tree count"}.get(self.row.role, self.row.role)

    @property
    def name(self) -> str:
        if self.family:
            return f"{self.family}, {self.settings}"
        return {"mean": "training mean", "mix": "mix of naive and mean"}.get(self.row.role, self.row.role)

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
    facts: dict[str, dict[str, Any]]
    table: StoredTable
    curve: Curve  # all of the best fit, and not only its listed counts

    @property
    def design(self) -> Design:
        return self.study.design

    @property
    def file_name(self) -> str:
        return f"{self.design.model}-{quote(self.design.input_set, safe='')}-{self.study.id}"

    @cached_property
    def trials(self) -> pd.DataFrame:
        return searches.trial_frame(self.design, self.steps)

    @property
    def formulation(self) -> Any:
        """The name of the winner's, if the study has any."""
        return self.models["tuned"].row.params.get(FORMULATION)

    @cached_property
    def like_trials(self) -> pd.DataFrame:
        """Those that differ from the winner in the model's own parameters alone."""
        trials = self.trials
        return trials[trials[FORMULATION] == self.formulation] if self.formulation else trials

    @cached_property
    def levels(self) -> dict[str, pd.Series]:
        return searches.levels(self.design, self.like_trials)

    @cached_property
    def importances(self) -> pd.Series:
        return searches.importances(self.levels, self.like_trials)

    @cached_property
    def cost(self) -> searches.Cost:
        return searches.cost(self.design, self.steps, self.trials)


@dataclass(frozen=True)
class Evidence:
    searches: list[Search]
    references: dict[str, Model]  # by role
    table: StoredTable  # the first search's: the others differ from it only in their inputs
    blend: Model | None = None
    mixture: Mixture | None = None  # what the blend is made of

    @property
    def naive(self) -> Model:
        return self.references["naive"]

    @property
    def naive_meaning(self) -> str:
        return self.table.description.get("naive", "the last measured value")

    @cached_property
    def reference(self) -> Model:
        """The strongest on validation."""
        scores = {role: each.row.scores for role, each in self.references.items()}
        return self.references[strongest(scores, self.metric)]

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
    def score_names(self) -> tuple[str, str]:
        """Of the validation and the test error."""
        return f"val_n{self.metric}", f"test_n{self.metric}"

    @property
    def noun(self) -> str:
        """What the models make."""
        return "forecast" if self.design.horizon_seconds else "estimate"

    @property
    def caveat(self) -> str:
        return self.design.caveat

    @property
    def steps_back(self) -> int:
        """To the newest measurement that a model may use."""
        about = self.table.description
        return round((about["horizon_seconds"] + about["delay_seconds"]) / about["step_seconds"])

    @property
    def steps_ahead(self) -> int:
        """The same, but at least one."""
        return max(1, self.steps_back)

    @cached_property
    def ranking(self) -> list[Model]:
        """The trained models by validation error, without the repeats on other seeds."""
        models = (model for search in self.searches for model in search.models.values())
        return sorted((each for each in models if not each.is_reseeded), key=lambda each: each.error)

    @cached_property
    def contenders(self) -> list[Model]:
        """The ranking with the blend in it. A blend of one model is no more than that, and follows it."""
        if self.blend is None:
            return self.ranking
        ahead = sum(each.error <= self.blend.error for each in self.ranking)
        ahead = max(ahead, len(self.weights) == 1)
        return [*self.ranking[:ahead], self.blend, *self.ranking[ahead:]]

    @cached_property
    def weights(self) -> dict[str, float]:
        """Of the blend's members, by the names of their searches, the heaviest first."""
        names = {each.study.id: each.name for each in self.searches}
        members = sorted(self.mixture.members if self.mixture else (), key=lambda each: -each.weight)
        return {names[each.study]: each.weight for each in members}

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

    @cached_property
    def stretches(self) -> pd.DataFrame:
        """Each run of one range's rows in time: its `split`, `start` and `end`."""
        rows = self.table.frame[["time", "split"]].sort_values("time")
        runs = rows.groupby(rows["split"].ne(rows["split"].shift()).cumsum().to_numpy())
        return runs.agg(split=("split", "first"), start=("time", "first"), end=("time", "last"))

    @cached_property
    def is_interleaved(self) -> bool:
        """Whether the test rows are scattered among the others, as after a shuffled split."""
        return bool(self.stretches["split"].eq("test").sum() > len(self.test) / 4)

    @property
    def is_output(self) -> bool:
        return self.table.description["quantity"] in ("power", "energy")

    @property
    def unit(self) -> str:
        """Of `level`."""
        return (
            "% of the normaliser" if self.is_output else self.table.description["unit"] or "the file's unit"
        )

    def level(self, values: Any) -> Any:
        """Of the target, for showing. A share of the highest means something for output alone."""
        return self.percent(values) if self.is_output else values

    def phrase(self, model: Model) -> str:
        """Its name within a sentence."""
        if model.family:
            return model.name
        return REFERENCES.get(model.row.role, f"the {model.name}").replace("forecast", self.noun)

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


def incomparable(one: Study, other: Study, what: str) -> InputError:
    return InputError(
        f"Studies {one.name or one.id} and {other.name or other.id} cannot be ranked together: they differ "
        f"in {what}. Report them one at a time."
    )


def gather(ledger: Ledger, studies: Sequence[Study], blend: Blend | None = None) -> Evidence:
    """Of one horizon."""
    tables = {each: ledger.table(each) for each in {study.design.table for study in studies}}
    first, table = studies[0], tables[studies[0].design.table]
    common = basis(first, table)
    for study in studies[1:]:
        for what, value in basis(study, tables[study.design.table]).items():
            if value != common[what]:
                raise incomparable(first, study, what)
    found = [
        _search(ledger, study, name, tables[study.design.table])
        for study, name in zip(studies, _names(studies), strict=True)
    ]
    ids = {study.id for study in studies}
    mixture = next((each for each in (blend.mixtures if blend else ()) if ids >= set(each.studies)), None)
    blended = _blended(ledger, mixture, first.design) if mixture else None
    return Evidence(found, _references(table.frame, first.design), table, blended, mixture)


def _references(frame: pd.DataFrame, design: Design) -> dict[str, Model]:
    """From the table, since a study may have recorded naive alone."""
    found = {}
    for role, (params, forecasts) in references(frame).items():
        row = Reported(role, params, scores(frame, design.normaliser, forecasts))
        found[role] = Model("", row, row.scores[f"val_n{design.metric}"], forecasts)
    return found


def _blended(ledger: Ledger, mixture: Mixture, design: Design) -> Model:
    members = mixture.members
    parts = [each.weight * trained.forecasts for each in members if (trained := ledger.refit(each.row.refit))]
    row = Reported(
        "blend",
        {},
        {name: mixture.scores[name] for name in members[0].row.scores},
        host=", ".join(sorted({each.row.host or "" for each in members})),
        train_seconds=mixture.train_seconds,
    )
    error, intervals = (
        row.scores[f"val_n{design.metric}"],
        mixture.model_dump(include={"intervals", "scores"}),
    )
    return Model("", row, error, np.sum(parts, axis=0), mixture.search_seconds, intervals=intervals)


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
    design, facts, steps = study.design, ledger.facts(study.id), ledger.steps(study.id)
    # Every row has the winner's formulation, so even the default took the search for that.
    formulating = searches.formulating_seconds(steps) if "formulations" in facts else 0
    models = {
        role: Model(
            name,
            row,
            row.scores[f"val_n{design.metric}"],
            trained.forecasts,
            study.search_seconds if role == "tuned" else formulating,
            ledger.intervals(study.id, row) if role == "tuned" else None,
        )
        for role, row in rows.items()
        if (trained := ledger.refit(row.refit))
    }
    reference = facts.get("reference_time")
    if reference and reference["refit"] != rows["tuned"].refit:  # a larger budget has found another winner
        del reference["tuned"]
    best = best_step(steps)
    assert best
    whole = max((fit.curve for _, fit in ledger.fits(best.key)), key=len)
    curve = whole[whole["trees"] <= best.trees]
    return Search(study, name, table.description["inputs"], steps, models, reference, facts, table, curve)
