"""Every combination exactly once, in random order, so that an unfinished grid is an even sample of it."""

from tuner.core.metrics import Metric
from tuner.errors import InputError
from tuner.space import Space
from tuner.space.dimensions import Interval
from tuner.strategies.random import Random

MAX_FITS = 1_000_000


class WholeGrid(Random):
    exhaustive = True

    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        if ranges := [name for name, axis in space.axes.items() if isinstance(axis, Interval)]:
            raise InputError(
                f"grid needs a list of values, but parameters.{ranges[0]} is a range. "
                "List its values, or use --strategy auto."
            )
        if space.fits is None or space.fits > MAX_FITS:
            raise InputError(
                f"This space is too large for grid, whose limit is {MAX_FITS:,} fits. "
                "List fewer values, or use --strategy auto."
            )
        super().__init__(space, seed, metric)


PLUGIN = WholeGrid
