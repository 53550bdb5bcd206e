"""One study from start to end: search, refit the default and the winner, and report."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from filelock import Timeout

from tuner.budget import DEFAULT_WORK, Budget, parse_duration
from tuner.data.table import Table
from tuner.errors import TunerError
from tuner.fits import Matrix, Params, Refit, Rows, Trained, digest
from tuner.metrics import Vector, errors, percent
from tuner.options import SearchOptions
from tuner.report.summary import Summary, summarise
from tuner.search import MAX_ATTEMPTS, Progress, Search
from tuner.space import Space
from tuner.store.ledger import Ledger, StoredTable
from tuner.store.mirroring import Mirroring
from tuner.store.provenance import provenance
from tuner.store.records import Design, Reported, Study, best_step
from tuner.strategies import Strategy, get_strategy
from tuner.workers import WorkerLost, Workers
from tuner.workers.local import LocalWorkers, available_cores

EXACT_WITHIN = 1e-6
SCORE_PREFIXES = {"train": "train", "validation": "val", "test": "test"}


class Observer:
    """Hears how a study goes. This one shows nothing."""

    def notice(self, message: str) -> None:
        pass

    def stage(self, activity: str) -> None:
        pass

    def progress(self, progress: Progress) -> None:
        pass


@dataclass(frozen=True)
class Tuned:
    summary: Summary
    fits_run: int


def tune(table: Table, space: Space, options: SearchOptions, observer: Observer) -> Tuned:
    strategy = get_strategy(options.strategy)(space, options.seed)
    budget = _budget(options, strategy)
    rows = search_rows(table)
    design = _design(table, rows, space, options, strategy)
    size = options.workers or available_cores()
    if design.parallel and size > design.parallel:
        observer.notice(
            f"{design.parallel} of {size} workers will be busy; --parallel {2 * size} uses them all."
        )

    with Ledger(options.store, create=True) as ledger:
        ledger.add_table(
            design.table, StoredTable(table.description, table.recipe, table.frame, table.series)
        )
        study = ledger.add_study(design, options.name, provenance() | {"caveat": space.family.caveat})
        with _alone(ledger, study, observer), Mirroring(ledger.store, study.id, observer.notice):
            study, fits_run = ledger.study(study.id), 0
            if study.status != "finished" or study.budget != budget:
                with (
                    _running(ledger, study, budget),
                    LocalWorkers(design.model, rows, design.seed, size) as workers,
                ):
                    observer.stage("Searching")
                    fits_run = (
                        Search(study, strategy, budget, ledger, workers, observer.progress).run().fits_run
                    )
                    observer.stage("Refitting the default and the winner")
                    ledger.finish_study(study.id, _final_rows(ledger, study, table, workers))
            observer.stage("Writing to MLflow")
        return Tuned(summarise(ledger, ledger.study(study.id)), fits_run)


def search_rows(table: Table) -> Rows:
    x, y, split = _inputs(table), table.frame["target"].to_numpy(), table.frame["split"]
    train, validation = (split == "train").to_numpy(), (split == "validation").to_numpy()
    return Rows(x[train], y[train], x[validation], y[validation])


def _inputs(table: Table) -> Matrix:
    return np.ascontiguousarray(table.frame[list(table.inputs)], np.float32)


def _budget(options: SearchOptions, strategy: Strategy) -> Budget:
    if options.budget or options.fits:
        return Budget(options.fits, parse_duration(options.budget) if options.budget else None)
    return Budget() if strategy.exhaustive else Budget(work=DEFAULT_WORK)


def _design(table: Table, rows: Rows, space: Space, options: SearchOptions, strategy: Strategy) -> Design:
    import pandas as pd

    content = pd.util.hash_pandas_object(table.frame, index=False).to_numpy()
    return Design(
        model=space.family.name,
        model_version=space.family.version,
        space=space.document(),
        count_parameter=space.family.count_parameter,
        combinations=space.combinations,
        fits=space.fits,
        strategy=options.strategy.lower(),
        seed=options.seed,
        parallel=options.parallel if strategy.learns else None,
        table=digest(content, table.inputs, table.recipe),
        rows=rows.digest,
        source=table.source,
        input_set=table.input_set,
        normaliser=table.normaliser,
    )


@contextmanager
def _alone(ledger: Ledger, study: Study, observer: Observer) -> Iterator[None]:
    lock = ledger.lock(study.id)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        observer.notice(f"Study {study.id} is already running in another process. Waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _running(ledger: Ledger, study: Study, budget: Budget) -> Iterator[None]:
    ledger.begin_search(study, budget)
    try:
        yield
    except BaseException as error:
        ledger.set_status(study.id, "interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
        raise


def _final_rows(ledger: Ledger, study: Study, table: Table, workers: Workers) -> list[Reported]:
    design, steps = study.design, ledger.steps(study.id)
    winner = best_step(steps)
    if winner is None:
        raise TunerError(f"All {len(steps)} fits failed. The first reason: {steps[0].error}")
    settings: dict[str, Params] = {"default": {}, "tuned": winner.best_params(design)}
    trained = _refit(ledger, study, settings, _inputs(table), workers)

    rows = [Reported("naive", {}, _scores(table, table.frame["naive"].to_numpy()))]
    for role, params in settings.items():
        rows.append(Reported(role, params, _scores(table, trained[role].forecasts), design.refit_key(params)))
    recorded, refitted = percent(winner.best["rmse"], design.normaliser), rows[-1].scores["val_nrmse"]
    if not math.isclose(recorded, refitted, rel_tol=EXACT_WITHIN, abs_tol=1e-9):
        raise TunerError(
            f"The winner {settings['tuned']} scored {recorded:.7f} % in the search but {refitted:.7f} % when "
            f"fitted on its own, so study {study.id} reports no result. Its fits are kept."
        )
    return rows


def _refit(
    ledger: Ledger, study: Study, settings: dict[str, Params], x: Matrix, workers: Workers
) -> dict[str, Trained]:
    """Each of `settings` trained on its own, unless the ledger has it."""
    keys = {role: study.design.refit_key(params) for role, params in settings.items()}
    found = {role: trained for role, key in keys.items() if (trained := ledger.refit(key))}
    for _ in range(MAX_ATTEMPTS):
        running = {role: workers.submit(Refit(settings[role], x)) for role in settings if role not in found}
        for role, future in running.items():
            began = time.perf_counter()
            try:
                found[role] = future.result()
            except WorkerLost as lost:
                reason = str(lost)
            else:
                ledger.add_refit(study.id, keys[role], found[role], time.perf_counter() - began)
        if len(found) == len(settings):
            return found
    raise TunerError(f"A refit was lost {MAX_ATTEMPTS} times: {reason}. The search itself is recorded.")


def _scores(table: Table, forecasts: Vector) -> dict[str, float]:
    scores: dict[str, float] = {}
    for split, prefix in SCORE_PREFIXES.items():
        rows = (table.frame["split"] == split).to_numpy()
        found = errors(table.frame["target"].to_numpy()[rows], forecasts[rows]).normalised(table.normaliser)
        scores |= {f"{prefix}_{name}": value for name, value in found.items()}
    return scores
