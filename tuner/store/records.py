"""The ledger's rows as Python sees them."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from tuner.core.budget import Budget
from tuner.core.fits import VIEW, Curve, Params, digest
from tuner.core.metrics import Metric

Status = Literal["running", "finished", "interrupted", "failed"]
GIVEN = "given"  # the input set of a study whose inputs the user made, so that it has no horizon


@dataclass(frozen=True)
class Design:
    """All that decides what a study proposes and what its scores mean. The budget is no part of it."""

    model: str
    model_version: str
    space: dict[str, Any]
    count_parameter: str | None
    combinations: int | None
    fits: int | None
    strategy: str
    seed: int
    parallel: int | None
    rows: str  # the problem's digest
    metric: Metric
    # What the rows are. A search on plain arrays has no table in the ledger.
    table: str = ""
    source: str = "arrays"
    target: str = "target"
    horizon_seconds: float = 0
    input_set: str = GIVEN
    normaliser: float = 100  # so that errors in percent of it are in the target's own unit
    uses_future_values: bool = False

    @property
    def task(self) -> str:
        """What is forecast. Only studies of one task are ranked together, in an MLflow experiment."""
        task = f"{self.source}: {self.target}"
        if self.input_set != GIVEN:
            task += f", {_when(self.horizon_seconds)}"
        return f"{task} ({self.caveat})" if self.caveat else task

    @property
    def caveat(self) -> str:
        """What must stand beside the results wherever they appear."""
        return "uses future values" if self.uses_future_values else ""

    def combination(self, point: Params, count: int) -> Params:
        """In the order of the space's file, after the formulation if there is one."""
        params = ({self.count_parameter: count} if self.count_parameter else {}) | point
        return {name: params[name] for name in (VIEW, *self.space["parameters"]) if name in params}

    def study_id(self, name: str | None) -> str:
        """A named study is one of its own, so that no unnamed run can change it."""
        return digest(asdict(self), name)[:10]

    def fit_key(self, params: Params) -> str:
        return digest(self.rows, self.model, self.model_version, self.seed, params)

    def refit_key(self, params: Params, seed: int) -> str:
        return digest(self.table, self.rows, self.model, self.model_version, seed, params)


@dataclass(frozen=True)
class Study:
    id: str
    name: str | None
    design: Design
    provenance: dict[str, Any]
    created: float
    touched: float
    finished: float | None
    status: Status
    budget: Budget
    repeatable: bool
    search_seconds: float
    refit_seconds: float

    @property
    def seconds(self) -> float:
        return self.search_seconds + self.refit_seconds

    @property
    def name_or_id(self) -> str:
        return self.name or self.id

    @property
    def is_pooled(self) -> bool:
        """Whether all the sites of its schedule share their models."""
        return self.provenance.get("pooling") == "pooled"

    @property
    def title(self) -> str:
        return (
            self.name or f"{self.design.model} set {self.design.input_set} {self.design.strategy} {self.id}"
        )


@dataclass(frozen=True)
class Step:
    """A study's use of one fit. It scores each of `points` at each row of `scores`."""

    position: int
    key: str
    number: int
    points: tuple[Params, ...]
    counts: tuple[int, ...]
    scores: Curve
    metric: Metric
    trees: int
    error: str | None
    reused: bool
    engine: str | None
    host: str | None
    search_seconds: float
    recorded: float

    @property
    def combinations(self) -> int:
        return len(self.points) * len(self.scores)

    @property
    def seconds(self) -> float:
        """Of training, up to the last count that was scored."""
        return float(self.scores["seconds"].max(initial=0))

    @property
    def shared_seconds(self) -> float:
        """Of the whole training run: a stopped fit ran on past its last scored count."""
        return self.seconds * self.trees / self.counts[len(self.scores) - 1]

    @property
    def best(self) -> Any:
        """The row of `scores` with the lowest error; of equals, the one with the fewest trees."""
        return self.scores[self.scores[self.metric].argmin()]

    @property
    def best_error(self) -> float:
        return float(self.best[self.metric])

    def best_params(self, design: Design) -> Params:
        return design.combination(self.points[0], int(self.best["trees"]))


@dataclass(frozen=True)
class Tally:
    """Of a study's steps."""

    fits: int
    fits_stopped: int  # before their last count
    combinations: int
    failures: tuple[str, ...]


@dataclass(frozen=True)
class Reported:
    """A row of a study's final table. `scores` has keys such as `val_nrmse`; a reference has no training.

    A finished study has the references, default and tuned. `tuner study` adds default_count (the default
    with only its tree count tuned), default_seed_N and tuned_seed_N, and the experiment's named settings.
    """

    role: str
    params: Params
    scores: dict[str, float]
    refit: str | None = None
    engine: str | None = None
    host: str | None = None
    train_seconds: float | None = None
    cpu_seconds: float | None = None


def _when(horizon_seconds: float) -> str:
    if not horizon_seconds:
        return "estimated from the same moment, not forecast"
    minutes = horizon_seconds / 60
    hours = minutes / 60
    if hours > 72:
        return f"{minutes / 1440:.4g} days ahead"
    return f"{hours:.4g} h ahead" if hours >= 1 else f"{minutes:.4g} min ahead"


def ranked(steps: list[Step]) -> list[Step]:
    """Those with a score, the best first.

    Ties go to the earlier proposal, not to the earlier result, which would depend on the workers.
    """
    return sorted(
        (step for step in steps if len(step.scores)), key=lambda step: (step.best_error, step.number)
    )


def best_step(steps: list[Step]) -> Step | None:
    return next(iter(ranked(steps)), None)
