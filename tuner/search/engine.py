"""Search a space on a problem, and train single settings on their own."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from tuner.core.budget import Budget
from tuner.core.fits import Curve, Matrix, Params, Refit, Trained
from tuner.core.options import DEFAULT_PARALLEL
from tuner.core.problem import Problem
from tuner.errors import InputError, TunerError
from tuner.search.accounts import MAX_ATTEMPTS, Accounts
from tuner.search.keys import FitKeys
from tuner.search.loop import Loop
from tuner.search.progress import Observer, Progress
from tuner.space import Candidate, Space
from tuner.store.ledger import Ledger
from tuner.store.records import Design, Study
from tuner.strategies import Proposal, Strategy
from tuner.workers import WorkerLost, Workers

# The error of one quick setting of the model on each of the named views, or infinity where it has none.
ScoreViews = Callable[[Sequence[str]], list[float]]
ChooseView = Callable[[ScoreViews], str]
Settings = Sequence[tuple[Params, int]]  # each with its seed


def design_of(problem: Problem, strategy: Strategy, parallel: int = DEFAULT_PARALLEL, **about: Any) -> Design:
    """All that makes a study another one. `about` are the fields of `Design` that describe the data."""
    space, family = strategy.space, strategy.space.family
    space.check_inputs(problem.x.shape[1], problem.inputs)
    space.check_rows(max(problem.training_sizes))
    if problem.weights is not None and not family.takes_weights:
        raise InputError(f"{family.name} cannot weigh its rows. Choose another model, or give no weights.")
    return Design(
        model=family.name,
        model_version=family.version,
        space=space.document(),
        count_parameter=family.count_parameter,
        combinations=None if problem.views else space.combinations,
        fits=space.fits,
        strategy=strategy.name,
        seed=strategy.seed,
        parallel=parallel if strategy.learns else None,
        rows=problem.digest,
        metric=strategy.metric,
        **about,
    )


def search(
    problem: Problem,
    strategy: Strategy,
    budget: Budget,
    ledger: Ledger,
    workers: Workers,
    *,
    study: Study | None = None,
    observer: Observer | None = None,
    choose_view: ChooseView | None = None,
    refitted_with: Params | None = None,
) -> Progress:
    """Run the strategy until the budget is spent. The results are the ledger's `steps` of the study.

    Without `study`, one is added that has no name. A problem with views needs `choose_view`.
    With `refitted_with`, a time budget leaves room to refit the winner, and that setting beside it.
    """
    observer = observer or Observer()
    study = study or ledger.add_study(design_of(problem, strategy), None, {})
    window = study.design.parallel
    observer.stage("Starting the workers")
    size = workers.size  # this starts Ray
    if window and size > window:
        observer.notice(f"{window} of {size} workers will be busy; --parallel {2 * size} uses all.")
    ledger.set_fact(study.id, "workers", {"count": min(size, window or size)})
    accounts = Accounts(study, problem, strategy, budget, ledger, observer, refitted_with)
    if choose_view:
        observer.stage("Trying formulations")
        setting = accounts.first_recorded() or _quick_setting(strategy)
        accounts.settle_on(
            choose_view(lambda views: _score_views(views, setting, strategy, accounts, workers))
        )
        if accounts.is_spent():
            observer.notice("Choosing the inputs took the whole budget. Give more to tune the model too.")
    observer.stage("Searching")
    _loop_for(strategy)(strategy, window, accounts, workers).run()
    return accounts.close()


def refit(problem: Problem, params: Params, seed: int, workers: Workers) -> list[Trained]:
    """For each fold, the estimator trained on its own, and its forecasts of the rows that the fold scores."""
    folds, _ = next(refit_folds(problem, [(params, seed)], workers))
    return folds


def refit_folds(
    problem: Problem, settings: Settings, workers: Workers, x_of_last: Matrix | None = None
) -> Iterator[tuple[list[Trained], float]]:
    """For each setting, what `refit` gives and the seconds that it was waited for.

    The last fold's model forecasts `x_of_last` in place of the rows that it scores.
    """
    count = len(problem.folds)
    tasks = [
        Refit(params, seed, fold, x_of_last if fold == count - 1 else None)
        for params, seed in settings
        for fold in range(count)
    ]
    results = _refit_all(tasks, workers)
    for _ in settings:
        folds, waits = zip(*islice(results, count), strict=True)
        yield list(folds), sum(waits)


def _refit_all(tasks: Sequence[Refit], workers: Workers) -> Iterator[tuple[Trained, float]]:
    """All at once. The results come in the tasks' order, each with the seconds that it was waited for."""
    for task, future in [(task, workers.submit(task)) for task in tasks]:
        began = time.perf_counter()
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                yield future.result(), time.perf_counter() - began
                break
            except WorkerLost as lost:
                if attempt == MAX_ATTEMPTS:
                    raise TunerError(
                        f"A refit was lost {MAX_ATTEMPTS} times: {lost}. The search itself is recorded."
                    ) from lost
                future = workers.submit(task)


def up_to_date(study: Study, problem: Problem, space: Space, ledger: Ledger, observer: Observer) -> Study:
    """A study that used fits which have since been revised starts again, since they also led its strategy."""
    keys = FitKeys(study.design, problem, space)
    outdated = sum(keys.is_outdated(step) for step in ledger.steps(study.id))
    if not outdated:
        return study
    observer.notice(
        f"This version trains {outdated:,} of the study's fits differently, so its search starts again. "
        "Its other fits are reused."
    )
    return ledger.restart_search(study.id)


@contextmanager
def holding(study: Study, ledger: Ledger, observer: Observer) -> Iterator[Study]:
    """Keeps other processes off a study. Gives the study as it is now."""
    from filelock import Timeout

    lock = ledger.lock(study.id)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        observer.notice(f"Study {study.id} is already running in another process. Waiting for it.")
        lock.acquire()
    try:
        yield ledger.study(study.id)
    finally:
        lock.release()


@contextmanager
def marking_failure(study: Study, ledger: Ledger) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        ledger.end_search(study.id, "interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
        raise


class _EachView(Strategy):
    """One setting of the model, on each view in turn."""

    bar = math.inf

    def __init__(self, like: Strategy, setting: Candidate, views: Sequence[str]) -> None:
        super().__init__(like.space, like.seed, like.metric)
        self._setting, self._waiting = setting, deque(views)
        self.errors: dict[str | None, float] = dict.fromkeys(views, math.inf)

    def ask(self, recorded: Candidate | None = None) -> Proposal | None:
        return replace(self.propose(self._setting), view=self._waiting.popleft()) if self._waiting else None

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        self.errors[proposal.view] = proposal.error(curve)


def _quick_setting(strategy: Strategy) -> Candidate:
    family = strategy.space.family
    return strategy.space.nearest(family.starts[0] | family.quick_settings)


def _score_views(
    views: Sequence[str], setting: Candidate, strategy: Strategy, accounts: Accounts, workers: Workers
) -> list[float]:
    each_view = _EachView(strategy, setting, views)
    loop = Loop(each_view, len(views) + 1, accounts, workers)
    loop.run()
    loop.tell_the_rest()
    return [each_view.errors[view] for view in views]


def _loop_for(strategy: Strategy) -> Callable[..., Any]:
    """Ray Tune may be imported only once Ray runs."""
    if not strategy.owns_loop:
        return Loop
    from tuner.search.ray_tune import TuneLoop

    return TuneLoop
