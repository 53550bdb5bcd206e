"""What holds for any Ray, ours or the user's. Ray reads some variables on import, so set them first."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

# Without the second, a call after the shutdown would start a Ray on its defaults.
SILENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_AUTO_CONNECT": "0"}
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
    from unittest.mock import patch

    # Under `uv run`, Ray would upload the working folder, data and all, and start each worker with a `uv run`
    # that may download packages. Unlike the variable of this name, a patch holds after an earlier import.
    with patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
        import ray

        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
