"""Which code and which machine made a study."""

import platform
import socket
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

DEEP_LIBRARIES = ("keras", "jax", "jaxlib")
_LIBRARIES = (
    *("tuner", "numpy", "pandas", "numba", "optuna", "mlflow", "ray"),
    *("scikit-learn", "xgboost", "xgboost-cpu", "lightgbm", "catboost"),
    *DEEP_LIBRARIES,
)


def provenance() -> dict[str, Any]:
    versions = {name: each.version for name in _LIBRARIES for each in metadata.distributions(name=name)}
    return {
        "versions": {"python": platform.python_version(), **versions},
        "git_commit": _git_commit(),
        "hardware": {
            "host": socket.gethostname(),
            "system": platform.platform(),
            "processor": _processor(),
            "cores": psutil.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 2**30, 1),
        },
    }


def _git_commit() -> str | None:
    """Of tuner's own checkout, with "-dirty" after uncommitted changes. An installed wheel has none."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip() or None
    except OSError:
        return None


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
