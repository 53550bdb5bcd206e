"""The real search and ledger in one process, for tests that need many searches and no mirror process."""

from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

from tuner.core.options import SearchOptions
from tuner.data.options import DataOptions
from tuner.data.table import load_table
from tuner.space.parsing import parse_space
from tuner.tuning import running as comparing
from tuner.tuning import study as tuning
from tuner.tuning.parts import plan_parts
from tuner.workers.training import Trainer


class InlineWorkers:
    size = 1

    def __init__(self, job):
        self._trainer = Trainer(job)

    def submit(self, task):
        future = Future()
        future.set_result(self._trainer.run(task))
        return future


def table_of(data):
    return load_table(DataOptions(data=(data,)))


@contextmanager
def _inline(store, options):
    with (
        patch.object(tuning, "open_workers", lambda job, *_, **__: nullcontext(InlineWorkers(job))),
        patch.object(tuning, "Mirroring", lambda *_: nullcontext()),
        patch.object(comparing, "Mirroring", lambda *_: nullcontext()),
    ):
        yield SearchOptions(store=store, report=False, **{"strategy": "grid"} | options)


def tune_inline(table, store, parameters, model="lightgbm", **options):
    space = parse_space({"model": model, "parameters": parameters})
    with _inline(store, options) as search:
        return tuning.tune(table, space, search, tuning.Observer())


def study_inline(experiment, store, **options):
    with _inline(store, options) as search:
        parts = plan_parts(DataOptions(experiment=experiment), search, None)
        return comparing.run_parts(parts, search, tuning.Observer())
