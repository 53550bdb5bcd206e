"""One site's quantiles from OpenSTEF or AutoGluon. It runs in their environment, and imports nothing of ours.

    python _contest_peers.py PEER ROWS.parquet CPU_SECONDS QUANTILES.parquet

The rows are indexed by time. They have `target`, `is_test` and `fold`, and every other column is an input.
"""

import logging
import os
import sys
import tempfile
import time
import warnings
from datetime import timedelta

# Both train a model for each level, so more levels would leave them less time for each.
LEVELS = [0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98]


def autogluon(train, test, seconds):
    """Its best preset, on folds of whole weeks, since its folds of single rows flatter deep trees."""
    from autogluon.tabular import TabularPredictor

    # It watches the wall clock, and would get less than its share on a busy machine.
    started = time.time()
    time.time = lambda: started + time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            "target", "quantile", quantile_levels=LEVELS, groups="fold", path=folder, verbosity=0
        )
        predictor.fit(
            train.reset_index(drop=True),
            presets="best_quality",
            included_model_types=["GBM", "CAT"],  # its forests overrun the time, and are then discarded
            time_limit=seconds,
            num_cpus=1,
            num_stack_levels=0,
            dynamic_stacking=False,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        return predictor.predict(test.drop(columns=["target", "fold"])).to_numpy()


def openstef(train, test, seconds):
    """Settings are tried on one fold until the time is up, and the best is refitted."""
    import numpy as np

    fitted, held_out = train[train["fold"] != 0], train[train["fold"] == 0]
    tried, began = [], time.process_time()
    for model, settings in _openstef_settings(np.random.default_rng(0)):
        before = time.process_time()
        missed = held_out[["target"]].to_numpy() - _openstef_once(fitted, held_out, model, settings)
        loss = np.maximum(missed * LEVELS, missed * (np.array(LEVELS) - 1)).mean()
        tried.append((loss, time.process_time() - before, model, settings))
        _, cost, model, settings = min(tried, key=lambda each: each[0])
        if time.process_time() - began + 1.5 * cost > seconds:
            break
    return _openstef_once(train, test, model, settings)


def _openstef_settings(generator):
    """First a setting like those that suit our own LightGBM, then its defaults."""
    sampled = {"colsample_bytree": 0.3, "max_bin": 32}
    yield "lgbm", {"n_estimators": 200, "learning_rate": 0.05, "max_depth": 5, **sampled}
    yield "lgbm", {}
    while True:
        yield (
            "lgbm",
            {
                "n_estimators": int(generator.choice([150, 200, 300])),
                "learning_rate": float(generator.choice([0.03, 0.05, 0.08])),
                "max_depth": int(generator.choice([3, 4, 5, 7])),
                "min_data_in_leaf": int(generator.choice([10, 40, 100])),
                "colsample_bytree": float(generator.choice([0.2, 0.3, 0.6])),
                "max_bin": 32,
            },
        )


def _openstef_once(train, test, model, settings):
    from openstef_core.datasets import TimeSeriesDataset
    from openstef_core.types import LeadTime, Quantile
    from openstef_models.presets import ForecastingWorkflowConfig, create_forecasting_workflow
    from openstef_models.utils.data_split import DataSplitter

    hour = timedelta(hours=1)
    config = ForecastingWorkflowConfig(
        model_id="site",
        model=model,
        quantiles=[Quantile(level) for level in LEVELS],
        sample_interval=hour,
        horizons=[LeadTime(24 * hour)],
        target_column="target",
        predict_history=timedelta(0),  # the contest gives no recent output
        completeness_threshold=0,
        flatliner_threshold=timedelta(days=30),  # a calm is no broken meter
        data_splitter=DataSplitter(val_fraction=0, test_fraction=0),
        mlflow_storage=None,
        **{f"{model}_hyperparams": settings},
    )
    workflow = create_forecasting_workflow(config)
    workflow.fit(TimeSeriesDataset(train.drop(columns="fold"), hour))
    unmeasured = TimeSeriesDataset(test.drop(columns="fold").assign(target=float("nan")), hour)
    forecast = workflow.predict(unmeasured, forecast_start=test.index[0].to_pydatetime())
    return forecast.quantiles_data.reindex(test.index).to_numpy()


if __name__ == "__main__":
    os.environ |= {
        "OMP_THREAD_LIMIT": "1",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    import pandas as pd

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    peer, source, allowed, destination = sys.argv[1:]
    rows = pd.read_parquet(source)
    is_test = rows.pop("is_test")
    forecast_with = {"AutoGluon": autogluon, "OpenSTEF": openstef}[peer]
    quantiles = forecast_with(rows[~is_test].dropna(subset="target"), rows[is_test], float(allowed))
    pd.DataFrame(quantiles, rows.index[is_test], list(map(str, LEVELS))).to_parquet(destination)
    print(time.process_time())
