"""Search spaces: read and check one, and turn its combinations into fits."""

from tuner.space.folding import Candidate, Space
from tuner.space.parsing import load_space, parse_dimension, parse_space, wide_space

__all__ = ["Candidate", "Space", "load_space", "parse_dimension", "parse_space", "wide_space"]
