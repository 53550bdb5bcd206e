"""The mirror's own side of `background`. Each line that it prints is JSON: DONE, or a notice for the user."""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from tuner.store.ledger import Ledger
from tuner.tracking import connection
from tuner.tracking.background import DONE
from tuner.tracking.client import Client, dedicate_process
from tuner.tracking.copying import Mirror, catch_up, mirror_lock

POLL_SECONDS = 0.25
LONGEST_PAUSE = 30

_SETTINGS = connection.FRESH_CONNECTIONS | {
    # MLflow would repeat a request whose answer was lost, and make its run twice. We look first.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # which costs a request per run
}


class _Driver:
    """The searches' process, heard through standard input: a request and then DONE for each search."""

    def __init__(self) -> None:
        self.done, self._gone = threading.Event(), threading.Event()
        self.requests: SimpleQueue[str | None] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in sys.stdin:
            if line.strip() == DONE:
                self.done.set()
            else:
                self.done.clear()
                self.requests.put(line)
        self._gone.set()
        self.done.set()
        self.requests.put(None)

    def is_waiting(self) -> bool:
        return not self._gone.is_set()


def _follow(ledger: Ledger, client: Client, study: str, driver: _Driver) -> None:
    with mirror_lock(ledger, study):
        mirror = Mirror(ledger, client, ledger.study(study), driver.is_waiting)
        while not driver.done.is_set():
            mirror.update()
            driver.done.wait(POLL_SECONDS)
        mirror.update()


def _persist(store: Path, study: str | None, driver: _Driver) -> None:
    """Try again for as long as the search runs, and after that for as long as trying gets somewhere."""
    failures = 0
    while True:
        client, was_searching = None, not driver.done.is_set()
        try:
            with Ledger(store) as ledger:
                client = Client(ledger, _say)
                if study:
                    _follow(ledger, client, study, driver)
                return catch_up(ledger, client, driver.is_waiting)
        except Exception as error:
            cause = connection.explain(error, store)
        got_somewhere = client and client.runs_created
        if not driver.is_waiting() or not (was_searching or got_somewhere):
            return _say(
                f"MLflow is behind the ledger: {cause}. Nothing is lost: once that is put right, the same "
                "command catches it up."
            )
        if failures == 0 and not driver.done.is_set():
            _say(f"MLflow has to wait: {cause}. The search goes on.")
        failures = 1 if got_somewhere else failures + 1
        driver.done.wait(min(failures, LONGEST_PAUSE))


def _say(notice: str) -> None:
    with suppress(BrokenPipeError):
        print(json.dumps(notice), file=sys.__stdout__, flush=True)


def main() -> None:
    sys.stdout = sys.stderr  # MLflow's own chatter
    os.environ.update(_SETTINGS)
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    dedicate_process()
    driver = _Driver()
    while request := driver.requests.get():
        store, study = json.loads(request)
        _persist(Path(store), study, driver)
        _say(DONE)
    os._exit(0)  # unloading MLflow is slow


if __name__ == "__main__":
    main()
