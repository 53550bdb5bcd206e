"""Whole studies in one process, for tests that need many of them and no copy in MLflow."""

from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.search.progress import Observer
from tuner.space.parsing import parse_space
from tuner.tuning.parts import plan_parts
from tuner.tuning.running import run_parts
from tuner.tuning.study import tune

INLINE = {"strategy": "grid", "workers": 0, "report": False, "mlflow": False}


def table_of(data):
    return load_table(DataOptions(data=(data,)))


def tune_inline(table, store, parameters, model="lightgbm", **options):
    space = parse_space({"model": model, "parameters": parameters})
    return tune(table, space, SearchOptions(store=store, **INLINE | options), Observer())


def study_inline(experiment, store, **options):
    search = SearchOptions(store=store, **INLINE | options)
    return run_parts(plan_parts(DataOptions(experiment=experiment), search, None), search, Observer())
