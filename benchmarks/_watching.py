"""A command as a user sees it from outside: how long it takes, and how much memory."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

TUNER = (sys.executable, "-m", "tuner")
WORKER = "tuner.workers.process"
LOOK_SECONDS = 0.2


@dataclass
class Watched:
    began: float
    seconds: float = 0
    cpu_seconds: float = 0  # with those of its workers
    first_output: float = 0  # seconds until then
    output: str = ""
    own_bytes: int = 0
    worker_bytes: int = 0  # of the largest

    @property
    def document(self) -> dict:
        return json.loads(self.output)


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}


def watch(folder: Path, *command: object, status: int = 0, until: str | None = None) -> Watched:
    """A server is timed `until` it says so on standard error, and then stopped."""
    watched, ended = Watched(time.time()), threading.Event()
    cpu_before = _cpu_of_children()
    with tempfile.TemporaryFile("w+") as notices:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT if until else notices}
        process = psutil.Popen(list(map(str, command)), cwd=folder, env=environment(), text=True, **streams)
        threading.Thread(target=_note_memory, args=(process, watched, ended), daemon=True).start()
        watched.output = process.stdout.readline()
        watched.first_output = time.time() - watched.began
        if until:
            while until not in watched.output and (line := process.stdout.readline()):
                watched.output += line
            watched.seconds = time.time() - watched.began
            process.terminate()
        watched.output += process.stdout.read()
        process.communicate()
        watched.seconds = watched.seconds or time.time() - watched.began
        watched.cpu_seconds = _cpu_of_children() - cpu_before
        ended.set()
        notices.seek(0)
        if until not in watched.output if until else process.returncode != status:
            raise RuntimeError(f"{command} failed: {notices.read() or watched.output}")
    return watched


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _note_memory(process: psutil.Process, watched: Watched, ended: threading.Event) -> None:
    while not ended.wait(LOOK_SECONDS):
        with suppress(psutil.Error, OSError):
            watched.own_bytes = max(watched.own_bytes, _peak_bytes(process))
            for child in process.children():
                if WORKER in child.cmdline():
                    watched.worker_bytes = max(watched.worker_bytes, _peak_bytes(child))


def _peak_bytes(process: psutil.Process) -> int:
    """Linux keeps the high-water mark, so a peak between two looks counts too."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)
