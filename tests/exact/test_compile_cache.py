"""An installed copy of the engine compiles once, wherever it is allowed to write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tuner.exact

# The smallest kernel stands for both, which are cached alike.
PREDICT = """
import numpy as np
from tuner.exact.tree import NODE, Tree, add_output

predictions = np.zeros(1)
Tree(np.array([(0, 0, np.inf, 7.0, 0.0)], NODE), 0, 1).add_to(predictions, np.zeros((1, 1), np.float32))
assert predictions[0] == 7
print("loaded" if add_output.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "site" / "tuner" / "exact"
    shutil.copytree(Path(tuner.exact.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    (copy / "__init__.py").write_text("")  # spares each run the import of scikit-learn
    return copy


# Files may be created but not filled, as on a full disk.
FULL_DISK = """
import resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
sys.stderr = sys.stdout
"""


def predict(package, home, prelude=""):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    command, environment["HOME"] = [sys.executable, "-c", prelude + PREDICT], str(home)
    return subprocess.check_output(command, cwd=package.parents[1], env=environment, text=True).strip()


def test_the_cache_is_used_until_any_source_file_changes(package, tmp_path):
    assert [predict(package, tmp_path) for _ in range(2)] == ["compiled", "loaded"]
    with (package / "splitting.py").open("a") as file:
        file.write("# changed\n")
    assert predict(package, tmp_path) == "compiled"


def test_a_full_disk_under_the_cache_is_named_and_stops_nothing(package, tmp_path):
    output = predict(package, tmp_path, FULL_DISK)
    assert f"could not be saved in {package / '__pycache__'}" in output
    assert output.endswith("compiled")


def test_a_read_only_package_caches_in_the_users_home_or_does_without(package, tmp_path):
    # A file where the folder should be stops even root, which permissions would not.
    blocked = package / "__pycache__"
    blocked.touch()
    assert [predict(package, tmp_path) for _ in range(2)] == ["compiled", "loaded"]
    assert predict(package, home=blocked) == "compiled"
