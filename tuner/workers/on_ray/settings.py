"""What holds for any Ray, ours or the user's. Ray reads some variables on import, so set them first."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tuner.errors import TunerError

SILENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a call after the shutdown would start a Ray on its defaults
    # Or under `uv run`, Ray would upload the working folder, data and all, and start each worker with a
    # `uv run` that may download packages.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def init_ray(address: str, **options: Any) -> None:
    import ray
    from ray._private.ray_constants import RAY_ENABLE_UV_RUN_RUNTIME_ENV

    if RAY_ENABLE_UV_RUN_RUNTIME_ENV and "UV_RUN_RECURSION_DEPTH" in os.environ:
        raise TunerError(
            "This program imported Ray under `uv run`, so Ray would upload the working folder. Set "
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV=0, or call ray.init() yourself before the search."
        )
    ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
