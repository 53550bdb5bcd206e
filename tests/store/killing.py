"""`python -m tests.store.killing DATA STORE UNDISTURBED`: kill a search and its mirror twenty times each.

They are forked from this process, since importing the libraries forty times would take minutes.
"""

import itertools
import os
import random
import signal
import sqlite3
import sys
from pathlib import Path

import sqlalchemy

from tests.store.inline import table_of, tune_inline
from tuner.store.ledger import Ledger
from tuner.tracking.client import Client
from tuner.tracking.copying import catch_up

KILLS, FITS = 20, 70
SPACE = {"n_estimators": [5, 10], "learning_rate": {"min": 0.01, "max": 0.5}, "num_leaves": [3, 5, 8]}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def search(table, store):
    tune_inline(table, store, SPACE, strategy="tpe", fits=FITS, parallel=3)


def doomed_search(table, store, generator):
    """Dies inside a transaction that has written its rows, or on a timer wherever it then is."""
    connect, commits = sqlite3.connect, itertools.count(-generator.randrange(1, 5))
    delay = generator.choice([None, generator.uniform(0.0001, 0.005)])

    def on_statement(statement):
        if statement == "COMMIT" and (since := next(commits)) >= 0:
            if delay is None or since == 3:
                die()
            elif since == 0:
                signal.setitimer(signal.ITIMER_REAL, delay)  # nothing handles it, so it kills

    def watched(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(on_statement)
        return database

    sqlite3.connect = watched
    search(table, store)


def mirror(store):
    with Ledger(store) as ledger:
        catch_up(ledger, Client(ledger))


def doomed_mirror(store, generator):
    """Dies at one of its writes to MLflow, or at its end if it gets there first."""
    writes = itertools.count(-generator.randrange(35))

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
    def on_statement(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE")) and next(writes) == 0:
            die()

    mirror(store)
    die()


def forked(function, *arguments):
    """Whether a signal ended it."""
    if child := os.fork():
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])
    try:
        function(*arguments)
    finally:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


def main(data, store, undisturbed):
    table = table_of(data)
    search(table, undisturbed)
    with Ledger(undisturbed) as ledger:
        Client(ledger)
    for number in range(KILLS):
        assert forked(doomed_search, table, store, random.Random(number))
        assert forked(doomed_mirror, store, random.Random(number))
    with Ledger(store) as ledger:
        print(len(ledger.steps(ledger.study().id)))
    search(table, store)
    mirror(store)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
