"""The built wheel, away from the checkout."""

import ast
import io
import json
import re
import signal
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pandas as pd

from tests.tracking.servers import free_port

CHECKOUT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check"]


def test_the_wheel_tunes_forecasts_and_serves_its_results_in_an_empty_folder(project, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", site, CHECKOUT], check=True)
    (wheel,) = site.glob("tuner-*.whl")
    subprocess.run([*PIP, "install", "--no-deps", "--no-compile", "--target", site, wheel], check=True)
    project.data.unlink()
    project.environment["PYTHONPATH"] = str(site)
    where = [sys.executable, "-c", "import tuner.core.bundled as found; print(found.SEARCH_SPACES)"]
    spaces = subprocess.check_output(where, cwd=project.folder, env=project.environment, text=True).strip()
    assert Path(spaces).is_relative_to(site)
    for folder in ("search_spaces", "experiments"):
        own, shipped = CHECKOUT / folder, Path(spaces).with_name(folder)
        assert {path.relative_to(shipped) for path in shipped.rglob("*.yaml")} == {
            path.relative_to(own) for path in own.rglob("*.yaml")
        }
    assert "Etalab" in (shipped / "README.md").read_text()

    result = json.loads(project.run("study", "--model", "linear", "--set", 2, "--fits", 1, "--json")[0])
    assert "la-haute-borne" in Path(result["report"]).read_text()
    pd.read_parquet(shipped / "la-haute-borne.parquet").tail(144).to_csv(project.data, index=False)
    forecasts = pd.read_csv(io.StringIO(project.run("predict", "--data", project.data)[0]))
    assert forecasts["status"].iloc[-1] == "model"
    with project.start("ui", "--port", free_port()) as server:
        announced = next((line for line in server.stderr if "MLflow is at" in line), None)
        server.send_signal(signal.SIGINT)
    assert announced


def test_every_library_that_the_product_imports_is_declared():
    """The tests' own environment has more, so nothing else would miss one."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["dashboard"], *extras["deep"]]
    declared = {re.match(r"[\w-]+", each)[0] for each in wanted}
    imported = set()
    for path in (CHECKOUT / "tuner").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                imported |= {name.partition(".")[0] for name in names}
    providers = packages_distributions()
    undeclared = {
        name
        for name in imported - {"tuner", *sys.stdlib_module_names}
        if not declared & {each.lower().replace("_", "-") for each in providers[name]}
    }
    assert "numpy" in imported
    assert not undeclared
