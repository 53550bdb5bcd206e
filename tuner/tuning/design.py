"""What is written down about a study before it starts."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from tuner.core.budget import Budget, default_work, parse_seconds
from tuner.core.fits import Job, digest
from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions
from tuner.data.table import Table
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
    return digest(content, table.inputs, table.recipe)


def design_of(table: Table, job: Job, options: SearchOptions, strategy: Strategy) -> Design:
    """All that makes a study another one. Its hash is the study's id."""
    space = strategy.space
    return Design(
        model=space.family.name,
        model_version=space.family.version,
        space=space.document(),
        count_parameter=space.family.count_parameter,
        combinations=None if table.candidates else space.combinations,
        fits=space.fits,
        strategy=options.strategy.lower(),
        seed=options.seed,
        parallel=options.parallel if strategy.learns else None,
        table=table_digest(table),
        rows=digest(*(rows.digest for rows in job.folds)),
        source=table.source,
        target=table.description["columns"]["target"],
        horizon_seconds=table.description["horizon_seconds"],
        input_set=table.input_set,
        normaliser=table.normaliser,
        metric=strategy.metric,
        uses_future_values=table.uses_future_values,
    )
