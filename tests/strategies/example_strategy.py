"""Hill climbing: try settings near the best one so far."""

import math

from tuner.strategies import Strategy


class HillClimber(Strategy):
    best, lowest = None, math.inf

    def suggest(self):
        while self.best:
            moved = {
                name: axis.at(axis.position(self.best[name]) + self.generator.normal(0, 0.15))
                for name, axis in self.space.axes.items()
            }
            yield self.space.nearest(moved)

    def tell(self, proposal, curve):
        if (error := proposal.error(curve)) < self.lowest:
            self.best, self.lowest = proposal.candidate.points[0], error


PLUGIN = HillClimber
