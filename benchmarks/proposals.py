"""What one ask and tell costs, early and late in a long search of the shipped LightGBM space."""

import time

import numpy as np

from benchmarks._setting import print_header, print_row
from tuner.core.fits import CURVE
from tuner.space import load_space
from tuner.strategies import get_strategy


def main(quick: bool) -> None:
    space, fits = load_space("lightgbm"), 400 if quick else 3000
    print_header("Strategy", "Proposals", "Mean, first quarter", "Mean, last quarter", "99th percentile")
    for name in ("tpe", "auto"):
        strategy, generator, times = get_strategy(name)(space, 0), np.random.default_rng(0), []
        for _ in range(fits):
            began = time.perf_counter()
            proposal = strategy.ask()
            error = abs(proposal.candidate.points[0]["learning_rate"] - 0.03) + generator.random() / 100
            strategy.tell(proposal, np.array([(count, error, 0, 0, 1, 1) for count in space.counts], CURVE))
            times.append(1000 * (time.perf_counter() - began))
        first, *_, last = np.mean(np.split(np.array(times), 4), axis=1)
        print_row(name, fits, *(f"{each:.1f} ms" for each in (first, last, np.quantile(times, 0.99))))
