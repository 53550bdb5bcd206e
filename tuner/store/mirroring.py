"""Run the MLflow mirror in a process of its own, so that it never holds up training."""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from tuner.store import tracking

ABANDON_SECONDS = 10

_started_early: list[subprocess.Popen[bytes]] = []


def start_early() -> None:
    """Let the next mirror import MLflow now, on a core that is idle while the data are read."""
    _started_early.append(process := _start())
    atexit.register(process.kill)


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "tuner.store.mirror_process"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # its idle threads would spin
        process_group=0,  # out of Ctrl-C's reach: it still has runs to close
    )


class Mirroring:
    """The mirror follows the ledger until its standard input closes, which also happens if we are killed."""

    def __init__(self, store: Path, study: str, notice: Callable[[str], None]) -> None:
        self._store, self._study, self._notice = store, study, notice

    def __enter__(self) -> Self:
        from tuner.store.ledger import Ledger

        if server := tracking.server_fact():
            with Ledger(self._store) as ledger:
                ledger.set_fact(self._study, server, {})
        self._process = _started_early.pop() if _started_early else _start()
        self._tell(json.dumps([str(self._store), self._study]))
        self._relay = threading.Thread(target=self._relay_notices, daemon=True)
        self._relay.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        assert self._process.stdin
        with self._process:
            try:
                if isinstance(error, KeyboardInterrupt):
                    self._process.stdin.close()
                    self._relay.join(ABANDON_SECONDS)
                else:
                    self._tell("done")
                    if self._process.wait():
                        self._notice(
                            "MLflow is behind the ledger: its process ended early. "
                            "Nothing is lost: the same command catches it up."
                        )
            finally:
                self._process.kill()
                self._relay.join()

    def _tell(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{line}\n".encode())

    def _relay_notices(self) -> None:
        for line in self._process.stdout or ():
            self._notice(line.decode().strip())
