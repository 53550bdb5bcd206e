"""What the user said about the search."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_STORE = Path("mlruns")
DEFAULT_PARALLEL = 8
MAX_WORKERS = 4096
MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class SearchOptions:
    space: Path | None = None
    strategy: str | None = None  # the one that the space's file names, or else auto
    budget: str | None = None
    fits: int | None = None
    workers: int | None = None
    parallel: int = DEFAULT_PARALLEL
    name: str | None = None
    seed: int = 0
    backend: str = "local"
    ray_address: str | None = None
    fit_limit: str | None = None
    report: bool = True
    mlflow: bool = True
    store: Path = DEFAULT_STORE
