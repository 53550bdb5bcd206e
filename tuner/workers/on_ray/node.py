"""What runs on a Ray node."""

import socket
from importlib import metadata

from tuner.errors import TunerError
from tuner.families import Family
from tuner.workers import Job
from tuner.workers.local import WorkerProcess

Versions = dict[str, str]


def versions(family: Family) -> Versions:
    """All that a fit's result depends on. Ray itself compares Python's version and its own."""
    return {name: metadata.version(name) for name in ("tuner", "numpy")} | {family.name: family.version}


def check_versions(family: Family, expected: Versions) -> None:
    found = versions(family)
    if differences := [
        f"its {name} is {found.get(name)} and ours is {version}"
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
