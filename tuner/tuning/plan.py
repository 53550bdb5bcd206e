"""All that is settled about a study before it starts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from tuner.core.budget import Budget, default_work, parse_seconds
from tuner.core.fits import Params, digest
from tuner.core.options import SearchOptions
from tuner.data.formulations import AUTO, groups_of
from tuner.data.given import AnyTable, GivenTable
from tuner.data.options import DataOptions
from tuner.report import diagnostics
from tuner.search.engine import design_of
from tuner.space import Space
from tuner.store.ledger import StoredTable
from tuner.store.provenance import provenance
from tuner.store.records import Design
from tuner.strategies import Strategy, get_strategy
from tuner.tuning.settings import default_setting
from tuner.tuning.validation import validation_of

# A schedule's spaces are narrow, and each of its fits trains a model for every site and fold.
SCHEDULE_FITS = 10


@dataclass
class Plan:
    """Making one checks it, so that a mistake shows before any training. It is run once."""

    table: AnyTable
    space: Space
    options: SearchOptions
    data: DataOptions | None = None  # how the table was asked for, if it was read from the user's files
    # In a comparison: the settings to report beside the winner, and the horizon if there are several.
    named_settings: dict[str, Params] | None = None
    horizon: str | None = None
    is_for_blend: bool = False  # the linear model that was added to those asked for

    def __post_init__(self) -> None:
        table, options, validation = self.table, self.options, validation_of(self.table)
        problem = validation.problem
        if isinstance(table, GivenTable) and not self.space.family.takes_missing_values:
            table.refuse_empty_inputs(self.space.family.name)
        diagnostics.check(table.experiment.evaluation)
        self.defaults = default_setting(self.space.family, table.experiment)
        name = options.strategy or self.space.strategy or "auto"
        self.strategy: Strategy = get_strategy(name)(self.space, options.seed, problem.objective.metric)
        self.budget = self._budget()
        self.design: Design = design_of(
            problem,
            self.strategy,
            options.parallel,
            table=table_digest(table),
            source=table.source,
            target=table.description["columns"]["target"],
            horizon_seconds=table.description["horizon_seconds"],
            input_set=table.input_set,
            normaliser=validation.normaliser,
            uses_future_values=table.uses_future_values,
        )

    @property
    def study_id(self) -> str:
        return self.design.study_id(self.options.name or None)

    @property
    def is_in_comparison(self) -> bool:
        return self.named_settings is not None or self.is_for_blend

    @property
    def title(self) -> str:
        pooled = "pooled" if self.table.experiment.pooling == "pooled" else None
        return ", ".join(
            filter(None, [self.design.model, f"set {self.design.input_set}", self.horizon, pooled])
        )

    def stored_table(self) -> StoredTable:
        table = self.table
        series = pd.DataFrame() if isinstance(table, GivenTable) else table.series
        return StoredTable(table.description, table.stored_recipe, table.frame, series)

    def provenance(self) -> dict[str, Any]:
        """What `tuner reproduce` needs, beside the design."""
        return provenance() | {
            "caveat": self.space.family.caveat,
            "defaults": self.space.family.defaults,
            "folds": self.table.folds,
            "pooling": self.table.experiment.pooling,
            "folder": str(Path.cwd()),
            "space_file": self.options.space and str(self.options.space),
            "data_options": self.data and TypeAdapter(DataOptions).dump_python(self.data, mode="json"),
        }

    def _budget(self) -> Budget:
        """The options', or else the experiment's, or else the strategy's default."""
        options, experiment = self.options, self.table.experiment
        if options.budget or options.fits:
            return Budget(options.fits, parse_seconds(options.budget) if options.budget else None)
        if experiment.fits or experiment.budget:
            return Budget(experiment.fits, experiment.budget.total_seconds() if experiment.budget else None)
        return Budget() if self.strategy.exhaustive else default_budget(self.table)


def default_budget(table: AnyTable) -> Budget:
    if not table.experiment.is_schedule:
        return Budget(work=default_work(bool(table.candidates)))
    # Trying formulations takes a fit for each group of inputs.
    groups = groups_of(table.candidates or {}) if table.input_set == AUTO else ()
    return Budget(SCHEDULE_FITS + len(groups))


def table_digest(table: AnyTable) -> str:
    content = pd.util.hash_pandas_object(table.frame, index=False).to_numpy()
    return digest(content, table.inputs, table.stored_recipe)
