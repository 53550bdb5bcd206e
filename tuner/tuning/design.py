"""What is written down about a study before it starts."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from tuner.core.budget import Budget, default_work, parse_seconds
from tuner.core.fits import digest
from tuner.core.options import SearchOptions
from tuner.core.problem import Problem
from tuner.data.options import DataOptions
from tuner.data.recipe import Recipe
from tuner.data.table import Table
from tuner.search.engine import design_of
from tuner.space import Space
from tuner.store.provenance import provenance
from tuner.store.records import Design
from tuner.strategies import Strategy


def record_of(table: Table, space: Space, options: SearchOptions, data: DataOptions | None) -> dict[str, Any]:
    """What `tuner reproduce` needs, beside the design."""
    return provenance() | {
        "caveat": space.family.caveat,
        "defaults": space.family.defaults,
        "folds": table.folds,
        "folder": str(Path.cwd()),
        "space_file": options.space and str(options.space),
        "data_options": data and TypeAdapter(DataOptions).dump_python(data, mode="json"),
    }


def budget_of(options: SearchOptions, table: Table, strategy: Strategy) -> Budget:
    """The options', or else the experiment's, or else the strategy's default."""
    if options.budget or options.fits:
        return Budget(options.fits, parse_seconds(options.budget) if options.budget else None)
    fits, time = table.experiment.fits, table.experiment.budget
    if fits or time:
        return Budget(fits, time.total_seconds() if time else None)
    return Budget() if strategy.exhaustive else Budget(work=default_work(bool(table.candidates)))


def table_digest(table: Table) -> str:
    content = pd.util.hash_pandas_object(table.frame, index=False).to_numpy()
    return digest(content, table.inputs, Recipe.model_validate(table.recipe).model_dump(mode="json"))


def table_design(table: Table, problem: Problem, strategy: Strategy, parallel: int) -> Design:
    return design_of(
        problem,
        strategy,
        parallel,
        table=table_digest(table),
        source=table.source,
        target=table.description["columns"]["target"],
        horizon_seconds=table.description["horizon_seconds"],
        input_set=table.input_set,
        normaliser=table.normaliser,
        uses_future_values=table.uses_future_values,
    )
