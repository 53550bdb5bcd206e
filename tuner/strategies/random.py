"""Fits drawn evenly from the space, without repeats, as for any strategy that suggests none."""

from tuner.strategies import Strategy


class Random(Strategy):
    learns = False


PLUGIN = Random
