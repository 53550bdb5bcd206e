"""Fits drawn evenly from the space, without repeats."""

from tuner.strategies._base import Proposal, Strategy


class Random(Strategy):
    def ask(self) -> Proposal | None:
        candidate = self._draw()
        return Proposal(candidate) if candidate else None


PLUGIN = Random
