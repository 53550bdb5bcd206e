"""Where the shipped spaces, experiments and farm are: inside a wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

EXPERIMENTS = _ROOT / "experiments"
SEARCH_SPACES = _ROOT / "search_spaces"
