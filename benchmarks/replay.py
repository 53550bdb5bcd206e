"""`auto` against the peers on recorded curves. The first run records whole grids; it resumes."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks._peers import PEERS
from benchmarks._racing import WORKERS, Auto, Curves, Trace, best_error, error_at, race, time_to
from benchmarks._setting import STORE, farm, print_header, print_row, small_space, users_space
from tuner.core.fits import identity
from tuner.core.options import SearchOptions
from tuner.data.table import Table
from tuner.search.progress import Observer
from tuner.space import Space
from tuner.store.ledger import Ledger
from tuner.tuning.plan import Plan
from tuner.tuning.study import tune

SEEDS = range(5)
BUDGETS = (60, 180)
NEAR_BEST = 1.001


@dataclass(frozen=True)
class Task:
    name: str
    space: Space
    table: Table


@dataclass(frozen=True)
class Race:
    """Errors are nRMSE in %. `grid_seconds` is on the same simulated clock as the traces."""

    task: str
    ours: list[Trace]
    peers: dict[str, list[Trace]]
    best: float
    grid_seconds: float


def main(quick: bool) -> None:
    compare(users_tasks(quick), (1.5, 4.5) if quick else BUDGETS, STORE / "time-to-quality.png")


def compare(tasks: list[Task], budgets: tuple[float, ...], picture: Path) -> None:
    logging.disable(logging.WARNING)
    races = [run(task, budgets[-1]) for task in tasks]
    print_races(races, budgets)
    plot(races, budgets[-1], picture)


def users_tasks(quick: bool) -> list[Task]:
    noisy = farm()
    if quick:
        space = small_space("gbdt", [25, 50, 100], learning_rate=[0.05, 0.1, 0.2, 0.4], max_depth=[2, 3, 4],
                            min_samples_leaf=[1, 30, 300])  # fmt: skip
        return [Task("gbdt, tiny space", space, noisy)]
    smooth = farm(smooth=True)
    return [
        Task("gbdt", users_space("gbdt"), noisy),
        Task("xgboost", users_space("xgboost"), noisy),
        Task("catboost", users_space("catboost"), noisy),
        Task("lightgbm, smoothed series", users_space("lightgbm"), smooth),
    ]


def record(task: Task) -> Curves:
    options = SearchOptions(strategy="grid", store=STORE, report=False)
    study = tune(Plan(task.table, task.space, options), Observer()).study
    curves = {}
    with Ledger(STORE) as ledger:
        for step in ledger.steps(study.id):
            curve = max((outcome.curve for _, outcome in ledger.fits(step.key)), key=len).copy()
            curve["rmse"] *= 100 / task.table.normaliser
            curves[identity(task.space.family.effective(step.points[0]))] = curve
    return curves


def run(task: Task, seconds: float) -> Race:
    curves, space = record(task), task.space
    best = best_error(curves, space)
    with threadpool_limits(1):
        ours = [race(Auto(space, seed, curves), curves, seconds, best) for seed in SEEDS]
        peers = {peer.name: [race(peer(space, s), curves, seconds, best) for s in SEEDS] for peer in PEERS}
    grid_seconds = sum(float(curve["cpu"][-1]) for curve in curves.values()) / WORKERS
    return Race(task.name, ours, peers, best, grid_seconds)


def print_races(races: list[Race], budgets: tuple[float, ...]) -> None:
    print(f"Validation nRMSE in %, the median of {len(SEEDS)} seeds.\n")
    print_header("Task", "Peers' time", "Best peer", "Its nRMSE", "Ours at a third", "We reach it after")
    for each in races:
        for seconds in budgets:
            error, name = min((error_at(traces, seconds), name) for name, traces in each.peers.items())
            ours, reached = error_at(each.ours, seconds / 3), time_to(each.ours, error)
            print_row(each.task, f"{seconds:g} s", name, f"{error:.4f}", f"{ours:.4f}", _seconds(reached))
    print()
    print_header("Task", "Grid's best", "Grid's training", f"`auto` within {NEAR_BEST}", "Share")
    for each in races:
        near = time_to(each.ours, NEAR_BEST * each.best)
        share = f"1/{each.grid_seconds / near:.0f}" if math.isfinite(near) else ""
        print_row(each.task, f"{each.best:.4f}", _seconds(each.grid_seconds), _seconds(near), share)


def _seconds(seconds: float) -> str:
    return f"{seconds:,.1f} s" if math.isfinite(seconds) else "never"


def plot(races: list[Race], seconds: float, path: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(len(races), 2)
    rows = math.ceil(len(races) / columns)
    figure = Figure((4.5 * columns + 1, 3.2 * rows + 0.6), layout="constrained")
    moments = np.geomspace(seconds / 180, seconds, 120)
    for place, each in enumerate(races, 1):
        axes = figure.add_subplot(rows, columns, place, xscale="log", title=each.task, xlabel="Seconds")
        for name, traces in {**each.peers, Auto.name: each.ours}.items():
            style = {"color": "black", "linewidth": 2.2} if name == Auto.name else {"linewidth": 1.1}
            axes.step(moments, [error_at(traces, at) for at in moments], where="post", label=name, **style)
        axes.axhline(each.best, color="grey", linestyle=":", label="Best of the grid")
        margin = max(error_at(traces, seconds / 30) for traces in [each.ours, *each.peers.values()])
        if math.isfinite(margin) and margin > each.best:
            axes.set_ylim(each.best - (margin - each.best) / 20, margin)
        axes.set_ylabel("Validation nRMSE so far (%)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2 * columns)
    figure.savefig(path, dpi=110)
    print(f"\nThe plot is {path}.")
