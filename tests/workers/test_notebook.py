"""Ray from Python, in a thread whose event loop is running, as a notebook's is."""

import subprocess
import sys

CELL = """
import asyncio, sys
import tuner

async def cell():
    options = {"strategy": "grid", "backend": "ray", "workers": 1, "report": False, "store": sys.argv[2]}
    print(tuner.tune("lightgbm", sys.argv[1], space={"n_estimators": [10]}, **options).params)

asyncio.run(cell())
"""


def test_a_search_on_ray_returns_its_result_inside_an_event_loop(project, network):
    command = [*network.enter, sys.executable, "-c", CELL, project.data, project.store]
    done = subprocess.run(command, env=project.environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "{'n_estimators': 10}\n"
