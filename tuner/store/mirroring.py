"""Run the MLflow mirror in a process of its own, so that it never holds up training."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Self

ABANDON_SECONDS = 10


class Mirroring:
    """The mirror follows the ledger until its standard input closes, which also happens if we are killed."""

    def __init__(self, store: Path, study: str, notice: Callable[[str], None]) -> None:
        self._command = [sys.executable, "-P", "-m", "tuner.store.mirror", str(store), study]
        self._notice = notice

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            process_group=0,  # out of Ctrl-C's reach: it still has runs to close
        )
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        interrupted = isinstance(error, KeyboardInterrupt)
        try:
            if interrupted:
                self._process.communicate(timeout=ABANDON_SECONDS)
                return
            reason, _ = self._process.communicate("catch up\n")
        except subprocess.TimeoutExpired:
            return
        finally:
            self._process.kill()
        if self._process.returncode:
            cause = reason.strip() or "its process ended early"
            self._notice(
                f"MLflow is behind the ledger: {cause}. Nothing is lost: the next run catches it up."
            )
