"""Servers on loopback, which tests start and stop."""

import json
import os
import shutil
import signal
import socket
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import psutil
from playwright.sync_api import sync_playwright

from tests.farms import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def request(port, path, body=None, method="POST", **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as server:
        headers["Content-Type"] = "application/json"
        server.request(method if body else "GET", path, body and json.dumps(body), headers)
        response = server.getresponse()
        return response.status, response.read().decode()


def answers(port):
    with suppress(OSError):
        return request(port, "/health")[0] == 200


def survivors(process):
    """Whatever still runs of all that a command started."""
    found = []
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(each.pid) == process.pid and each.status() != psutil.STATUS_ZOMBIE:
                found.append(each)
    return found


def listening(process):
    connections = (connection for each in survivors(process) for connection in each.net_connections())
    return {tuple(each.laddr) for each in connections if each.status == psutil.CONN_LISTEN}


@contextmanager
def ending(process):
    """Leave nothing of a command behind, even if the test fails."""
    try:
        yield process
    finally:
        for each in survivors(process):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
        wait_for(lambda: not survivors(process))


@contextmanager
def serving(project, *command):
    """`tuner ui` or `tuner dashboard`. Gives its port and its link, and checks how it behaves."""
    port = free_port()
    with ending(project.start(*command, "--store", project.store, "--port", port)) as process:
        line = next((line for line in process.stderr if not line.startswith("Starting ")), "")
        assert f"http://127.0.0.1:{port}/" in line, line
        yield port, next(word for word in line.split() if word.startswith("http"))
        assert listening(process) == {("127.0.0.1", port)}
        os.killpg(process.pid, signal.SIGINT)
        output, notices = process.communicate(timeout=120)
        assert (process.returncode, output, notices.strip()) == (130, "", ""), notices
        wait_for(lambda: not survivors(process))


@contextmanager
def browsing(port):
    """A page of a browser that may load nothing from elsewhere."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), timeout=300_000)
        page = browser.new_page(viewport={"width": 1400, "height": 800}, base_url=f"http://127.0.0.1:{port}")
        page.set_default_timeout(300_000)
        page.route(lambda url: f"http://127.0.0.1:{port}/" not in url, lambda route: route.abort())
        yield page
