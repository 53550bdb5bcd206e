"""Workers on a Ray cluster whose nodes come and go.

Each worker is an actor with one CPU, fed by a coroutine. It takes a task from the common queue only once it
runs, so an actor that still waits for a CPU holds up nothing. Such an actor is also our request to an
autoscaler, and unlike `request_resources` it ends with us, however we end, and overrides nobody else's.
"""

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, redirect_stdout, suppress
from typing import Any, Self

from tuner.core.fits import Fit, Refit
from tuner.errors import InputError, TunerError
from tuner.workers import Job, WorkerLost
from tuner.workers.on_ray.node import NodeWorker, check_versions, versions

SURVEY_SECONDS = 1
INSPECT_SECONDS = 60
IDLE_SECONDS = 10  # without a task, after which the cluster gets its CPUs back
MAX_FAILED_STARTS = 3
# An actor keeps its worker's time limit. One that is so much later still is stuck itself.
GRACE_SECONDS = 30
NODE_ID = "ray.io/node-id"
SAME_VERSIONS = "Install the same requirements.txt and the same tuner on every node."


def _last_line(error: BaseException) -> str:
    """Ray wraps a remote error in its traceback."""
    return (str(getattr(error, "cause", None) or error).strip() or repr(error)).splitlines()[-1]


class RayWorkers:
    """Connects when first needed: a study that is already finished never starts Ray."""

    def __init__(
        self,
        job: Job,
        connection: AbstractContextManager[Any],
        most: int | None,
        limit: float,
        notice: Callable[[str], None],
    ) -> None:
        self._job, self._connection, self._most = job, connection, most
        self._limit, self._notice = limit, notice
        self._stack = ExitStack()
        self._ray: Any = None
        self._queue: asyncio.Queue[tuple[Fit | Refit, Future[Any]]] = asyncio.Queue()
        self._unfinished: set[Future[Any]] = set()
        self._last_busy = time.monotonic()
        self._feeders: list[asyncio.Task[None]] = []
        self._surveying = asyncio.Lock()
        self._admitted: set[str] = set()
        self._refused: dict[str, str] = {}
        self._cpus: int | None = None
        # Why nodes that are still in the cluster are not used.
        self.refusals: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def size(self) -> int:
        self._connect()
        cpus = self._cpus or 1
        return min(cpus, self._most or cpus)

    @property
    def backlog(self) -> int:
        return max(2 * self.size, self._most or 0)

    @property
    def most(self) -> int:
        """How many workers to ask for. Without a limit, a cluster that grows is asked to double each time."""
        return self._most or 2 * self.size

    def submit(self, task: Fit | Refit) -> Future[Any]:
        self._connect()
        future: Future[Any] = Future()
        self._unfinished.add(future)
        future.add_done_callback(self._finished)
        self._loop.call_soon_threadsafe(self._queue.put_nowait, (task, future))
        return future

    def _finished(self, future: Future[Any]) -> None:
        self._last_busy = time.monotonic()
        self._unfinished.discard(future)

    def worker_arguments(self) -> tuple[Any, ...]:
        """For a NodeWorker. The job is a reference into the object store."""
        self._connect()
        return self._stored_job, self._limit, self._versions

    def survey(self) -> None:
        """Bring `size` and `refusals` up to date now."""
        self._connect()
        asyncio.run_coroutine_threadsafe(self._survey(), self._loop).result()

    def vacate(self) -> None:
        """Give the idle workers' CPUs back to the cluster. The next task starts a worker again."""
        self._connect()
        asyncio.run_coroutine_threadsafe(self._end_feeders(), self._loop).result()

    async def _end_feeders(self) -> None:
        ending, self._feeders = self._feeders, []
        for feeder in ending:
            feeder.cancel()
        await asyncio.gather(*ending, return_exceptions=True)

    def _connect(self) -> None:
        if self._ray:
            return
        self._stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its news of dead nodes
        self._ray = ray = self._stack.enter_context(self._connection)
        self._stored_job, self._versions = ray.put(self._job), versions(self._job.family)
        self._actor_class = ray.remote(num_cpus=1)(NodeWorker)
        self._check = ray.remote(num_cpus=0, max_retries=0)(check_versions)

        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = runner.get_loop()
        managing = self._loop.create_task(self._manage())

        def run() -> None:
            with runner:  # closing runs the loop too, which a notebook's own thread cannot
                self._loop.run_until_complete(managing)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(lambda: self._loop.call_soon_threadsafe(managing.cancel))
        self.survey()

    async def _manage(self) -> None:
        """Ask for a worker per task. When there can be none, every task gets the reason."""
        with suppress(asyncio.CancelledError):
            try:
                async with asyncio.TaskGroup() as feeders:
                    while True:
                        await self._survey()
                        while len(self._feeders) < min(self.most, len(self._unfinished)):
                            self._feeders.append(feeders.create_task(self._feed()))
                        if not self._unfinished and time.monotonic() > self._last_busy + IDLE_SECONDS:
                            await self._end_feeders()
                        await asyncio.sleep(SURVEY_SECONDS)
            except ExceptionGroup as failed:
                while True:
                    _, future = await self._queue.get()
                    if future.set_running_or_notify_cancel():
                        future.set_exception(failed.exceptions[0])

    async def _survey(self) -> None:
        async with self._surveying:
            nodes = {
                node["NodeID"]: node
                for node in self._ray.nodes()
                if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
            }
            new = nodes.keys() - self._admitted - self._refused.keys()
            await asyncio.gather(*(self._inspect(nodes[each]) for each in new))
            self.refusals = [reason for each, reason in self._refused.items() if each in nodes]
            if nodes and len(self.refusals) == len(nodes):
                raise InputError(f"{self.refusals[0]} No other node can train. {SAME_VERSIONS}")
            for each in new & self._refused.keys():
                self._notice(f"{self._refused[each]} {SAME_VERSIONS}")
            if not nodes and self._cpus != 0:
                self._notice("The Ray cluster has no node with a CPU. Waiting for one to join.")
            self._cpus = sum(int(nodes[each]["Resources"]["CPU"]) for each in nodes.keys() & self._admitted)

    async def _inspect(self, node: dict[str, Any]) -> None:
        check = self._check.options(label_selector={NODE_ID: node["NodeID"]})
        try:
            async with asyncio.timeout(INSPECT_SECONDS):
                await check.remote(self._job.family, self._versions)
        except self._ray.exceptions.RayTaskError as error:
            name = f"{node['NodeManagerHostname']} ({node['NodeName']})"
            self._refused[node["NodeID"]] = f"The Ray node {name} is refused: {_last_line(error)}."
        except (self._ray.exceptions.RayError, TimeoutError):
            pass  # It has left, or the next survey asks again.
        else:
            self._admitted.add(node["NodeID"])

    async def _feed(self) -> None:
        failed_starts = 0
        while True:
            refused = list(self._refused)
            elsewhere = {NODE_ID: f"!in({','.join(refused)})"} if refused else None
            actor = self._actor_class.options(label_selector=elsewhere).remote(*self.worker_arguments())
            try:
                host = await actor.ready.remote()
            except self._ray.exceptions.RayError as error:
                await self._survey()
                # A start on a node that has since been refused says nothing about the others.
                failed_starts += len(refused) == len(self._refused)
                if failed_starts == MAX_FAILED_STARTS:
                    raise TunerError(
                        f"A worker on Ray keeps failing to start: {_last_line(error)}"
                    ) from error
            else:
                failed_starts = 0
                await self._serve(actor, host)
            finally:
                self._ray.kill(actor)

    async def _serve(self, actor: Any, host: str) -> None:
        """Until the actor dies."""
        errors = self._ray.exceptions
        while True:
            task, future = await self._queue.get()
            try:
                async with asyncio.timeout(self._limit + GRACE_SECONDS):
                    # The idle workers of a dead node would otherwise use up a fit's attempts one by one.
                    await actor.ready.remote()
                    if future.set_running_or_notify_cancel():
                        future.set_result(await actor.run.remote(task))
            except (errors.RayError, TimeoutError) as error:
                if not (future.running() and isinstance(error, errors.RayTaskError)):
                    return
                future.set_exception(error.cause)
            finally:
                if future.running():
                    future.set_exception(WorkerLost(f"the worker or its Ray node died on {host}"))
                elif not future.done():
                    self._queue.put_nowait((task, future))
