"""Whole studies in one process, for tests that need many of them and no copy in MLflow."""

from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.search.progress import Observer
from tuner.space.parsing import parse_space
from tuner.tuning.comparing import compare
from tuner.tuning.plan import Plan
from tuner.tuning.planning import plan_comparison
from tuner.tuning.study import tune

INLINE = {"strategy": "grid", "workers": 0, "report": False, "mlflow": False}


def table_of(data):
    return load_table(DataOptions(data=(data,)))


def tune_inline(table, store, parameters, model="lightgbm", **options):
    space = parse_space({"model": model, "parameters": parameters})
    return tune(Plan(table, space, SearchOptions(store=store, **INLINE | options)), Observer())


def study_inline(experiment, store, **options):
    search = SearchOptions(store=store, **INLINE | options)
    return compare(plan_comparison(DataOptions(experiment=experiment), search, None), search, Observer())
