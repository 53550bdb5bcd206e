"""A Ray of our own that stays on loopback.

Left to itself, Ray listens on every interface and probes cloud metadata addresses at each start, even with
usage statistics off. It reads some of these settings on import, so import it only inside `private_ray`.
"""

import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tuner.errors import TunerError
from tuner.workers.on_ray.settings import LOOPBACK, SILENT, environment, init_ray

PRIVATE = {
    **SILENT,
    **LOOPBACK,
    # Loopback is open to the machine's other users. Ray keeps the first token that a process gives it.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    # A head from `ray start` reports that statistics are off. Without an address, that is never sent.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    # At Ray's own 15, fits crawl on a busy machine, and their times do not compare with local ones.
    "RAY_worker_niceness": "0",
}
# It holds one table, and Ray spills to disk whatever does not fit.
OBJECT_STORE_BYTES = 200 * 2**20


def private_home(folder: Path) -> dict[str, str]:
    """Variables for Ray's processes. A head that finds this file does not probe for its cloud."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    return {"HOME": str(folder), "USERPROFILE": str(folder), "PYTHONUSERBASE": site.getuserbase()}


def ray_folder() -> tempfile.TemporaryDirectory[str]:
    """Not under TMPDIR, which may be too long for the paths of Ray's sockets. Windows has no such sockets."""
    parent = os.environ.get("RAY_TMPDIR", None if os.name == "nt" else "/tmp")
    return tempfile.TemporaryDirectory(prefix="tuner-", dir=parent, ignore_cleanup_errors=True)


@contextmanager
def private_ray(cpus: int) -> Iterator[Any]:
    """Gives the `ray` module, connected. Ray ends with the thread that enters this."""
    with ray_folder() as folder, environment(PRIVATE | {"RAY_TMPDIR": folder}):
        import ray
        from ray._private.ray_constants import ENABLE_RAY_CLUSTER

        if ENABLE_RAY_CLUSTER:
            raise TunerError(
                "This process has already imported Ray, which would now listen on the network. Search before "
                "you import Ray, or start a Ray of your own with ray.init(), which the search then uses."
            )
        try:
            with environment(private_home(Path(folder))):
                init_ray(
                    "local",
                    num_cpus=cpus,
                    num_gpus=0,
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                )
            yield ray
        finally:
            ray.shutdown()
