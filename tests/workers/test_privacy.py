"""Private: every system call that names an address, in every process, names loopback."""

import ipaddress
import re
import signal
import subprocess
import sys

import pandas as pd

from tests.farms import wait_for
from tests.workers.machines import family_of, free_port

ADDRESS = re.compile(r'inet_addr\("(.+?)"\)|inet_pton\(AF_INET6, "(.+?)"')
# Libraries keep quiet under pytest and CI, and the suite itself mutes MLflow. A user has none of that.
KEPT = ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONPATH", "LD_LIBRARY_PATH")
VISIT = """
import sys, time, urllib.request
for _ in range(1000):
    try:
        for page in ("", "ajax-api/2.0/mlflow/experiments/search?max_results=9"):
            urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/{page}").read()
        sys.exit()
    except OSError:
        time.sleep(0.2)
sys.exit(1)
"""


def traced(network, trace):
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    return [*network.enter, "strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-A", "-o", trace, "-e", calls]


def beyond_loopback(trace):
    """A look-up counts too: a resolver on loopback would pass it on."""

    def is_loopback(text):
        address = ipaddress.ip_address(text)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback

    return [
        line
        for line in trace.read_text().splitlines()
        if "htons(53)" in line or not all(is_loopback(old or new) for old, new in ADDRESS.findall(line))
    ]


def test_the_trace_would_show_a_socket_open_to_the_network(network, tmp_path):
    bound = "import socket; socket.socket().bind(('', 0))"  # and never listens
    subprocess.run([*traced(network, tmp_path / "trace"), sys.executable, "-c", bound], check=True)
    assert len(beyond_loopback(tmp_path / "trace")) == 1


def test_a_default_run_a_run_on_ray_and_the_ui_stay_on_loopback(project, network, tmp_path):
    trace = tmp_path / "trace"
    project.prefix = traced(network, trace)
    project.environment = {name: value for name, value in project.environment.items() if name in KEPT}
    project.space(
        "lightgbm", n_estimators=[20, 40], learning_rate=[0.02, 0.1, 0.3], num_leaves=[4, 8, 16, 32]
    )
    search, columns = (
        ("--fits", 8, "--parallel", 2),
        ["n_estimators", "learning_rate", "num_leaves", "val_nrmse"],
    )

    project.tune(*search, "--workers", 1, "--report")
    local = project.trials()[columns]
    assert beyond_loopback(trace) == []

    project.store = tmp_path / "on ray"
    project.tune(*search, "--workers", 2, "--backend", "ray", "--no-mlflow")
    pd.testing.assert_frame_equal(project.trials()[columns], local, check_exact=True)
    assert "sockets/raylet" in trace.read_text()
    assert beyond_loopback(trace) == []

    port = free_port()
    tracer = project.start("ui", "--store", project.store, "--port", port)
    subprocess.run(
        [*network.enter, sys.executable, "-c", VISIT, str(port)], env=project.environment, check=True
    )
    family_of(tracer)[1].send_signal(signal.SIGINT)
    wait_for(lambda: tracer.poll() is not None)
    assert re.search(rf"bind\(.*htons\({port}\)", trace.read_text())
    assert beyond_loopback(trace) == []
