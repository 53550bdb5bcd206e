"""What runs on a Ray node."""

import hashlib
import socket
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from tuner.errors import TunerError
from tuner.families import Family
from tuner.workers import Job
from tuner.workers.local import WorkerProcess

Versions = dict[str, str]


def versions(family: Family) -> Versions:
    """All that a fit's result depends on, as installed here. Ray itself compares Python and Ray."""
    found = {
        "tuner": f"{metadata.version('tuner')} (code {_code_digest()})",
        f"revision of {family.name}": str(family.revision),
    }
    for name in ("numpy", *family.distributions):
        with suppress(metadata.PackageNotFoundError):  # a library may come under one of several names
            found[name] = metadata.version(name)
    return found


@cache
def _code_digest() -> str:
    """Two checkouts may share a version number."""
    sources = sorted(path.read_text("utf-8") for path in Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:8]


def check_versions(family: Family, expected: Versions) -> None:
    found = versions(family)
    if differences := [
        f"its {name} is {found.get(name, 'missing')} and ours is {version}"
        for name, version in expected.items()
        if found.get(name) != version
    ]:
        raise TunerError("; ".join(differences))


class NodeWorker(WorkerProcess):
    """A Ray actor keeps a local worker, so fits train, crash and time out as they do without Ray."""

    def __init__(self, job: Job, limit: float, expected: Versions) -> None:
        check_versions(job.family, expected)
        super().__init__(job, limit)

    def ready(self) -> str:
        """Returns the host's name."""
        self.start()
        return socket.gethostname()
