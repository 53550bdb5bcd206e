"""All that a report rests on: the searches, their models, and the rows that they are scored on."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from tuner.core.fits import CURVE, Curve
from tuner.core.formulations import FORMULATION
from tuner.core.metrics import Metric, Vector
from tuner.core.references import REFERENCES, strongest
from tuner.report.trials import parameter_names
from tuner.store.blends import Mixture
from tuner.store.ledger import StoredTable
from tuner.store.records import Design, Reported, Step, Study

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
    steps: list[Step]
    models: dict[str, Model]  # by role
    facts: dict[str, dict[str, Any]]
    description: dict[str, Any]  # of its table
    read_table: Callable[[list[str]], StoredTable]  # with these columns, while the ledger is open
    curve: Curve  # all of the best fit, and not only its listed counts

    @property
    def design(self) -> Design:
        return self.study.design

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
        scores = np.frombuffer(b"".join(step.scores.tobytes() for step, _ in pairs), CURVE)
        frame = {
            name: pd.Categorical(scores["trees"]).rename_categories(str)
            if name == design.count_parameter
            else pd.Categorical([str(point[name]) for _, point in pairs])[owner]
            for name in parameter_names(design, self.steps)
        }
        return pd.DataFrame(frame).assign(
            error=_percent(scores[design.metric], design),
            seconds=scores["seconds"].astype(float),
            host=pd.Categorical([step.host for step, _ in pairs])[owner],
            fit=np.array([step.number for step, _ in pairs])[owner],
            found=np.array([step.search_seconds for step, _ in pairs])[owner],
        )

    @property
    def formulation(self) -> Any:
        """The name of the winner's, if the study has any."""
        return self.models["tuned"].row.params.get(FORMULATION)

    @cached_property
    def like_trials(self) -> pd.DataFrame:
        """Those that differ from the winner in the model's own parameters alone."""
        trials = self.trials
        return trials[trials[FORMULATION] == self.formulation] if self.formulation else trials


@dataclass(frozen=True)
class Evidence:
    searches: list[Search]
    references: dict[str, Model]  # by role
    table: StoredTable  # without the inputs, in which alone the searches' tables differ
    blend: Model | None = None
    mixture: Mixture | None = None  # what the blend is made of

    @property
    def step_seconds(self) -> float:
        return self.table.description["step_seconds"]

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
        return round((about["horizon_seconds"] + about["delay_seconds"]) / self.step_seconds)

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
        return self.table.frame.loc[self.is_test]

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """The `start`, `end` and `rows` of each."""
        return self.table.frame.groupby("split", sort=False)["time"].agg(start="min", end="max", rows="size")

    @property
    def is_shuffled(self) -> bool:
        """Whether the test rows are scattered among the others in time."""
        return self.table.recipe["split"].get("shuffle", False)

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
        return _percent(values, self.design)

    def test_forecasts(self, model: Model) -> Vector:
        return model.forecasts[self.is_test]

    def test_errors(self, model: Model) -> Vector:
        """Actual minus forecast, in percent of the normaliser."""
        return self.percent(self.test["target"].to_numpy(np.float64) - self.test_forecasts(model))


def _percent(values: Any, design: Design) -> Any:
    """Of whole arrays and series."""
    return 100 * values / design.normaliser
