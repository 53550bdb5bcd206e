"""`auto` against the peers for real: shipped spaces, two workers each, an empty store, the wall clock."""

import logging
import math
import multiprocessing
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks._peers import Peer, Trial, UnprunedOptuna
from benchmarks._racing import Trace, error_at, time_to
from benchmarks._searching import search
from benchmarks._setting import CORES, farm, print_header, print_row
from tuner.core.fits import Curve, Outcome
from tuner.core.metrics import percent
from tuner.core.options import SearchOptions
from tuner.data.folds import problem_of
from tuner.data.table import Table
from tuner.space import Space, load_space
from tuner.workers import Job
from tuner.workers.training import Trainer

# Each takes six minutes, so only the strongest runs live. `replay` races them all.
LIVE_PEERS = [UnprunedOptuna]


def main(quick: bool) -> None:
    if quick:
        compare(["xgboost"], range(1), 24)
    else:
        compare(["xgboost", "catboost"], range(3), 60)


def compare(models: list[str], seeds: range, seconds: float) -> None:
    logging.disable(logging.WARNING)
    table = farm()
    print(f"Validation nRMSE in %, the median of {len(seeds)} seeds.\n")
    print_header("Model", "Peer", f"Peer at {seconds:g} s", f"Ours at {seconds / 3:g} s", "We reach it after")
    for model in models:
        space = load_space(model)
        ours = [run_ours(table, space, seed, seconds / 3) for seed in seeds]
        for peer in LIVE_PEERS:
            error = error_at([run_peer(peer, table, space, seed, seconds) for seed in seeds], seconds)
            reached = time_to(ours, error)
            after = f"{reached:.1f} s" if math.isfinite(reached) else "not in our time"
            print_row(model, peer.name, f"{error:.4f}", f"{error_at(ours, seconds / 3):.4f}", after)


def run_ours(table: Table, space: Space, seed: int, seconds: float) -> Trace:
    with TemporaryDirectory() as store:
        steps = search(table, space, SearchOptions(budget=f"{seconds}s", seed=seed, store=Path(store))).steps
    return [
        (step.search_seconds, percent(step.best_error, table.normaliser))
        for step in steps
        if len(step.scores)
    ]


def run_peer(kind: type[Peer], table: Table, space: Space, seed: int, seconds: float) -> Trace:
    peer, job = kind(space, seed), Job(space.family, problem_of(table), seed)
    began, context = time.perf_counter(), multiprocessing.get_context("spawn")
    pipes = [context.Pipe() for _ in range(CORES)]
    workers = [context.Process(target=_work, args=(theirs,)) for _, theirs in pipes]
    for worker in workers:
        worker.start()
    idle = [ours for ours, _ in pipes]
    for pipe in idle:
        pipe.send(job)
    running: dict[Connection, Trial] = {}
    trace: Trace = []
    while time.perf_counter() - began < seconds:
        while idle and (trial := peer.ask()):
            idle[-1].send(trial.fit)
            running[idle.pop()] = trial
        for pipe in wait(running, 0.1):
            trial, message = running[pipe], pipe.recv()
            if isinstance(message, Outcome):
                trial.seconds = float(message.curve["seconds"][-1])
                peer.tell(running.pop(pipe))
                idle.append(pipe)
                trace.append((time.perf_counter() - began, percent(trial.score, table.normaliser)))
            else:
                trees, trial.errors[trees] = message
                pipe.send(peer.stops(trial, trees))
    for worker in workers:
        worker.kill()
        worker.join()
    return trace


def _work(pipe: Connection) -> None:
    def stops(trees: int, curve: Callable[[], Curve]) -> bool:
        pipe.send((trees, curve()["rmse"][-1]))
        return pipe.recv()

    warnings.simplefilter("ignore")
    trainer = Trainer(pipe.recv())
    while True:
        pipe.send(trainer.fit(pipe.recv(), stops))
