"""Run the MLflow mirror in a process of its own, so that it never holds up training.

Importing MLflow takes seconds, so the process is kept for the next search, unless its surroundings change.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from tuner.tracking import connection

ABANDON_SECONDS = 10
DONE = "done"  # said by the search when it ends, and by the mirror when it has caught up

Process = subprocess.Popen[bytes]

# Each with the surroundings that it last worked in, if it has worked.
_waiting: list[tuple[Process, object]] = []


def start_early() -> None:
    """Let the next mirror import MLflow now, on a core that is idle while the data are read."""
    _end_waiting()
    _waiting.append((_start(), None))


def _start() -> Process:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "tuner.tracking.process"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # its idle threads would spin
        # Out of Ctrl-C's reach, since it still has runs to close. Windows has its own way to say so.
        process_group=0,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _end(process: Process) -> None:
    with process:
        process.kill()


@atexit.register
def _end_waiting() -> None:
    while _waiting:
        _end(_waiting.pop()[0])


def _process_for(store: Path) -> Process:
    with suppress(IndexError):
        process, before = _waiting.pop()
        if process.poll() is None and before in (None, _surroundings(store)):
            return process
        _end(process)
    return _start()


def _surroundings(store: Path) -> object:
    """All that a process holds on to. It keeps the database open, and would go on writing a deleted one."""
    files = [(found.st_ino, found.st_mtime_ns) for found in map(Path.stat, store.glob(connection.DATABASE))]
    return dict(os.environ), Path.cwd(), store, files


def _note_destination(store: Path, study: str) -> None:
    from tuner.store.ledger import Ledger

    fact, experiment = connection.server_fact(store), connection.named_experiment(store)
    with Ledger(store) as ledger:
        if experiment or fact not in ledger.facts(study):  # a study keeps the experiment that it was given
            ledger.set_fact(study, fact, experiment)


@contextmanager
def mirroring_versions(store: Path, notice: Callable[[str], None]) -> Iterator[None]:
    """If the block adds a version or serves another, MLflow's registry follows, where the store has one."""
    before = _versions(store)
    yield
    has_copy = connection.named_server(store) or (store / connection.DATABASE).exists()
    if has_copy and _versions(store) != before:
        with Mirroring(store.resolve(), None, notice):
            pass


def _versions(store: Path) -> object:
    from tuner.store.database import FILE
    from tuner.store.ledger import Ledger
    from tuner.store.versions import Versions

    if not (store / FILE).is_file():  # an exported folder needs no store
        return None
    with Ledger(store) as ledger:
        versions = Versions(ledger)
        return {name: versions.of(name) for name in versions.names()}


class Mirroring:
    """The mirror follows a study until we are done or its standard input closes, as when we are killed.

    Then it catches up with the rest of the ledger.
    """

    def __init__(self, store: Path, study: str | None, notice: Callable[[str], None]) -> None:
        self._store, self._study, self._notice = store, study, notice
        self._has_answered = False

    def __enter__(self) -> Self:
        if self._study:
            _note_destination(self._store, self._study)
        self._process = _process_for(self._store)
        self._tell(json.dumps([str(self._store), self._study]))
        self._relay = threading.Thread(target=self._relay_notices, daemon=True)
        self._relay.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        assert self._process.stdin
        try:
            if isinstance(error, KeyboardInterrupt):
                self._process.stdin.close()
                self._relay.join(ABANDON_SECONDS)
            else:
                self._tell(DONE)
                self._relay.join()
                if not self._has_answered:
                    self._notice(
                        "MLflow is behind the ledger: its process ended early. "
                        "Nothing is lost: the same command catches it up."
                    )
        finally:
            if self._has_answered and error is None:
                _waiting.append((self._process, _surroundings(self._store)))
            else:
                self._process.kill()
                self._relay.join()
                _end(self._process)

    def _tell(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{line}\n".encode())

    def _relay_notices(self) -> None:
        for line in self._process.stdout or ():
            if (said := json.loads(line)) == DONE:
                self._has_answered = True
                return
            self._notice(said)
