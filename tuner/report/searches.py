"""The searches of one page and their models, ranked by validation error."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from tuner.core.fits import Curve
from tuner.core.metrics import Metric, Vector
from tuner.data.formulations import FORMULATION
from tuner.data.references import REFERENCES
from tuner.report.text import period
from tuner.report.trials import parameter_names
from tuner.store.blends import Mixture
from tuner.store.ledger import StoredTable
from tuner.store.records import GIVEN, Design, Reported, Step, Study

GOOD_WITHIN = 1  # a model is good if its validation error is within this percentage of the best
_RESEEDED = re.compile(r"(default|tuned)_seed_\d+")


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """A reported row with its forecasts. `family` names its search; references and blends have none."""

    family: str
    row: Reported
    error: float  # on the validation range, by the metric that was minimised
    forecasts: Vector
    search_seconds: float = 0  # spent on finding its settings
    reused_seconds: float = 0  # what the fits that it reused would have added to that
    intervals: dict[str, Any] | None = None  # as the ledger gives them
    served: dict[str, Any] | None = None  # its `served_scores`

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
class FinishedSearch:
    study: Study
    name: str
    steps: list[Step]
    models: dict[str, ScoredModel]  # by role
    facts: dict[str, dict[str, Any]]
    description: dict[str, Any]  # of its table
    read_table: Callable[[list[str]], StoredTable]  # with these columns, while the ledger is open
    curve: Curve  # all of the best fit, and not only its listed counts

    @property
    def design(self) -> Design:
        return self.study.design

    @property
    def parameter_names(self) -> list[str]:
        return parameter_names(self.design, self.steps)

    def settings_of(self, model: ScoredModel) -> dict[str, Any]:
        """Its parameters, and the library's defaults for the others that were searched."""
        library = self.study.provenance.get("defaults", {})
        defaults = {name: library.get(name, "library's own") for name in self.design.space["parameters"]}
        return defaults | model.row.params

    @property
    def file_name(self) -> str:
        return f"{self.design.model}-{quote(self.design.input_set, safe='')}-{self.study.id}"

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row per scored combination, with its parameters as text.

        Beside them are `error` in percent, `seconds`, `host`, `fit`, and the search time when it was `found`.
        """
        design = self.design
        pairs = [(step, point) for step in self.steps if len(step.scores) for point in step.points]
        owner = np.repeat(np.arange(len(pairs)), [len(step.scores) for step, _ in pairs])
        scores = np.frombuffer(b"".join(step.scores.tobytes() for step, _ in pairs), pairs[0][0].scores.dtype)
        counts = pd.Categorical(scores["trees"]).rename_categories(str)
        # A point names its tree count only in a list of grids of which some have none.
        named = np.array([point.get(design.count_parameter or "") for _, point in pairs], object)[owner]
        if pd.notna(named).any():
            counts = pd.Categorical(np.where(pd.notna(named), named, counts).astype(str))
        frame = {
            name: counts
            if name == design.count_parameter
            else pd.Categorical([str(point.get(name)) for _, point in pairs])[owner]
            for name in self.parameter_names
        }
        trials = pd.DataFrame(frame).assign(
            error=100 * scores[design.metric] / design.normaliser,
            seconds=scores["seconds"].astype(float),
            host=pd.Categorical([step.host for step, _ in pairs])[owner],
            fit=np.array([step.number for step, _ in pairs])[owner],
            found=np.array([step.search_seconds for step, _ in pairs])[owner],
        )
        return trials[np.isfinite(trials["error"])].reset_index(drop=True)  # a scorer may have failed

    @property
    def formulation(self) -> Any:
        """The name of the winner's, if the study has any."""
        return self.models["tuned"].row.params.get(FORMULATION)

    @cached_property
    def like_trials(self) -> pd.DataFrame:
        """Those that differ from the winner in the model's own parameters alone."""
        trials = self.trials
        return trials[trials[FORMULATION] == self.formulation] if self.formulation else trials


@dataclass(frozen=True, kw_only=True)
class SearchEvidence:
    """What any kind of study has, whatever its rows were."""

    searches: list[FinishedSearch]
    references: dict[str, ScoredModel] = field(default_factory=dict)  # by role
    blend: ScoredModel | None = None
    mixture: Mixture | None = None  # what the blend is made of
    blend_name: str = ""  # in commands
    store_option: str = ""  # what a command needs as its --store, unless that is the default

    @property
    def title(self) -> str:
        if self.design.input_set == GIVEN:
            return self.design.target
        seconds = self.design.horizon_seconds
        when = f"{period(seconds)} ahead" if seconds else "estimated from the same moment, not forecast"
        return f"{self.design.target}, {when}"

    @property
    def measure(self) -> str:
        """Errors are in percent of the normaliser, unless the search had no table and so has none."""
        if self.metric not in ("rmse", "mae"):
            return self.metric
        return f"n{self.metric.upper()}" if self.design.table else self.metric.upper()

    @property
    def error_label(self) -> str:
        return f"{self.measure}, %" if self.design.table else self.measure

    def error_text(self, error: float) -> str:
        return f"{error:.4f} %" if self.design.table else f"{error:.5g}"

    @property
    def reference(self) -> ScoredModel | None:
        """The strongest on validation."""
        return min(self.references.values(), key=lambda each: each.error, default=None)

    @property
    def design(self) -> Design:
        """For what all the searches have in common."""
        return self.searches[0].design

    @property
    def metric(self) -> Metric:
        return self.design.metric

    @property
    def score_names(self) -> tuple[str, str]:
        """Of the validation and the test error."""
        name = f"n{self.metric}" if self.design.table else self.metric
        return f"val_{name}", f"test_{name}"

    @property
    def noun(self) -> str:
        """What the models make."""
        if self.design.input_set == GIVEN:
            return "prediction"
        return "forecast" if self.design.horizon_seconds else "estimate"

    @property
    def caveat(self) -> str:
        return self.design.caveat

    @property
    def warnings(self) -> list[str]:
        """Of the notices about the data, those that must be seen."""
        return list(
            dict.fromkeys(each for search in self.searches for each in search.description.get("warnings", ()))
        )

    @cached_property
    def ranking(self) -> list[ScoredModel]:
        """The trained models by validation error, without the repeats on other seeds."""
        models = (model for search in self.searches for model in search.models.values())
        return sorted((each for each in models if not each.is_reseeded), key=lambda each: each.error)

    @cached_property
    def contenders(self) -> list[ScoredModel]:
        """The ranking with the blend in it. A blend of one model is no more than that, and follows it."""
        if self.blend is None:
            return self.ranking
        ahead = sum(each.error <= self.blend.error for each in self.ranking)
        if len(self.weights) == 1:
            ahead = max(ahead, 1)
        return [*self.ranking[:ahead], self.blend, *self.ranking[ahead:]]

    @property
    def best(self) -> ScoredModel:
        return self.contenders[0]

    @property
    def best_served(self) -> ScoredModel:
        """Defaults and named settings cannot be served."""
        return next(each for each in self.contenders if each.row.role in ("tuned", "blend"))

    @cached_property
    def weights(self) -> dict[str, float]:
        """Of the blend's members, by the names of their searches, the heaviest first."""
        names = {each.study.id: each.name for each in self.searches}
        members = sorted(self.mixture.members if self.mixture else (), key=lambda each: -each.weight)
        return {names[each.study]: each.weight for each in members}

    @cached_property
    def by_winner(self) -> list[FinishedSearch]:
        """The searches by the validation errors of their winners."""
        return sorted(self.searches, key=lambda each: each.models["tuned"].error)

    @cached_property
    def hosts(self) -> list[str]:
        """Where times were taken, the commonest first."""
        hosts = Counter(step.host for search in self.searches for step in search.steps)
        hosts.update(model.row.host for model in self.ranking)
        return [host for host, _ in hosts.most_common() if host]

    def phrase(self, model: ScoredModel) -> str:
        """Its name within a sentence."""
        if model.family:
            return model.name
        return REFERENCES.get(model.row.role, f"the {model.name}").replace("forecast", self.noun)

    def called(self, model: ScoredModel) -> str:
        """In commands."""
        return self.blend_name if model is self.blend else self.search_of(model).study.name_or_id

    def search_of(self, model: ScoredModel) -> FinishedSearch:
        return next(search for search in self.searches if search.name == model.family)

    def percent(self, values: Any) -> Any:
        return 100 * values / self.design.normaliser


def worse_by(error: float, percent: float) -> float:
    """A scorer's errors may be below zero."""
    return error + abs(error) * percent / 100
