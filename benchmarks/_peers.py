"""One tuner on one task, in a process of its own. It prints each validation RMSE as soon as it has it.

Arguments: the tuner, the task's .npz file, the space's file, the seed, and the Unix time to stop at.
The peers train with the boosters' own estimators, stop 30 trees after the best, and may keep any tree count.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

from tuner.space import Space, load_space
from tuner.space.dimensions import Choices

CORES, PATIENCE, REPORT_EVERY = 2, 30, 25
# Given the trees so far and their error, says whether to stop.
Watch = Callable[[int, float], bool]


def tell(error: float) -> None:
    sys.stdout.write(f"{time.time()} {error}\n")
    sys.stdout.flush()


def train(model: str, params: dict[str, Any], data: Any, threads: int, watch: Watch) -> None:
    x, y, x_scored, y_scored = data
    if model == "lightgbm":
        import lightgbm

        def callback(env: Any) -> None:
            if watch(env.iteration + 1, env.evaluation_result_list[0][2]):
                raise lightgbm.EarlyStopException(env.iteration, env.evaluation_result_list)

        settings = params | {"num_threads": threads, "metric": "rmse", "verbose": -1}
        rows = lightgbm.Dataset(x, y)
        lightgbm.train(
            settings, rows, valid_sets=[rows.create_valid(x_scored, y_scored)], callbacks=[callback]
        )
    elif model == "xgboost":
        import xgboost

        class Callback(xgboost.callback.TrainingCallback):
            def after_iteration(self, booster: Any, epoch: int, log: Any) -> bool:
                return watch(epoch + 1, log["validation_0"]["rmse"][-1])

        estimator = xgboost.XGBRegressor(**params, n_jobs=threads, callbacks=[Callback()])
        estimator.fit(x, y, eval_set=[(x_scored, y_scored)], verbose=False)
    elif model == "catboost":
        import catboost

        def goes_on(info: Any) -> bool:
            return not watch(info.iteration, info.metrics["validation"]["RMSE"][-1])

        estimator = catboost.CatBoostRegressor(
            **params, thread_count=threads, verbose=0, allow_writing_files=False
        )
        estimator.fit(
            x, y, eval_set=(x_scored, y_scored), callbacks=[SimpleNamespace(after_iteration=goes_on)]
        )
    else:
        from sklearn.ensemble import GradientBoostingRegressor

        forecasts = np.full(len(y_scored), y.mean())

        def monitor(tree: int, fitted: Any, _: object) -> bool:
            forecasts[:] += fitted.learning_rate * fitted.estimators_[tree, 0].predict(x_scored)
            return watch(tree + 1, float(np.sqrt(np.mean((y_scored - forecasts) ** 2))))

        GradientBoostingRegressor(**params).fit(x, y, monitor=monitor)


def trial(space: Space, drawn: dict[str, Any], data: Any, threads: int, report: Any = None) -> float:
    """The best error on its curve. As with our own fits, a running trial's best so far counts."""
    best, best_trees = math.inf, 0

    def watch(trees: int, error: float) -> bool:
        nonlocal best, best_trees
        if error < best:
            best, best_trees = error, trees
        if trees % REPORT_EVERY == 0:
            (report or (lambda _, error: tell(error)))(trees, best)
        return trees - best_trees >= PATIENCE

    point = {name: axis.at(drawn[name]) for name, axis in space.axes.items()}
    train(space.family.name, point | space.family.counted(space.counts[-1]), data, threads, watch)
    return best


def unordered(space: Space) -> dict[str, list[float]]:
    """Every other parameter is drawn as a position from 0 to 1, which keeps its scale and its order."""
    return {
        name: [axis.position(value) for value in axis.values]
        for name, axis in space.axes.items()
        if isinstance(axis, Choices) and (len(axis.values) == 1 or not axis.is_ordered)
    }


def domains(space: Space, library: Any) -> dict[str, Any]:
    """For FLAML or Ray Tune, which spell them alike."""
    choices = unordered(space)
    return {
        name: library.choice(choices[name]) if name in choices else library.uniform(0, 1)
        for name in space.axes
    }


def run_optuna(space: Space, data: Any, seed: int, seconds: float) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    choices = unordered(space)

    def objective(asked: optuna.Trial) -> float:
        drawn = {
            name: asked.suggest_categorical(name, choices[name])
            if name in choices
            else asked.suggest_float(name, 0, 1)
            for name in space.axes
        }
        tell(error := trial(space, drawn, data, 1))
        return error

    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
    optuna.create_study(sampler=sampler).optimize(objective, timeout=seconds, n_jobs=CORES)


def run_flaml(space: Space, data: Any, seed: int, seconds: float) -> None:
    from flaml import CFO, tune

    def objective(drawn: dict[str, Any]) -> dict[str, float]:
        tell(error := trial(space, drawn, data, CORES))
        return {"error": error}

    config = domains(space, tune)
    cheap = {"num_leaves": 0, "max_depth": 0, "depth": 0, "learning_rate": 0.99}
    start = {name: position for name, position in cheap.items() if name in config}
    searcher = CFO(metric="error", mode="min", space=config, low_cost_partial_config=start, seed=seed)
    tune.run(
        objective,
        metric="error",
        mode="min",
        search_alg=searcher,
        time_budget_s=seconds,
        num_samples=-1,
        verbose=0,
    )


def run_asha(space: Space, data: Any, seed: int, seconds: float) -> None:
    from tuner.workers.on_ray.private import private_ray

    with private_ray(CORES), TemporaryDirectory() as folder:
        import optuna
        from ray import tune
        from ray.tune.search.optuna import OptunaSearch

        optuna.logging.set_verbosity(optuna.logging.ERROR)

        def objective(drawn: dict[str, Any]) -> None:
            trial(space, drawn, data, 1, lambda trees, error: tune.report({"trees": trees, "error": error}))

        class Telling(tune.Callback):
            def on_trial_result(self, result: dict[str, Any], **_: Any) -> None:
                tell(result["error"])

        config = tune.TuneConfig(
            metric="error",
            mode="min",
            search_alg=OptunaSearch(seed=seed),
            scheduler=tune.schedulers.ASHAScheduler("trees", max_t=space.counts[-1], grace_period=100),
            num_samples=-1,
            max_concurrent_trials=CORES,
            time_budget_s=seconds,
            reuse_actors=True,
        )
        quiet = tune.RunConfig(storage_path=folder, verbose=0, callbacks=[Telling()])
        tune.Tuner(objective, param_space=domains(space, tune), tune_config=config, run_config=quiet).fit()


def run_auto(space: Space, data: Any, seed: int, seconds: float) -> None:
    from tuner.core.budget import Budget
    from tuner.core.problem import Fold, Problem
    from tuner.search.engine import search
    from tuner.search.progress import Observer
    from tuner.store.ledger import MemoryLedger
    from tuner.strategies import get_strategy
    from tuner.workers import Job
    from tuner.workers.local import LocalWorkers

    x, y, x_scored, y_scored = data
    problem = Problem(
        np.vstack([x, x_scored]), np.append(y, y_scored), (Fold(slice(len(y)), slice(len(y), None)),)
    )

    class Telling(Observer):
        def progress(self, progress: Any, design: Any) -> None:
            tell(progress.best_error or math.inf)

    with LocalWorkers(Job(space.family, problem, seed), CORES) as workers:
        strategy = get_strategy("auto")(space, seed)
        search(problem, strategy, Budget(seconds=seconds), MemoryLedger(), workers, observer=Telling())


TUNERS = {"auto": run_auto, "optuna": run_optuna, "flaml": run_flaml, "asha": run_asha}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, task, file, seed, end = sys.argv[1:]
    arrays = list(np.load(task).values())
    # A little early, so that what is still running at the end is told in time.
    TUNERS[name](load_space(None, Path(file)), arrays, int(seed), float(end) - time.time() - 0.3)
