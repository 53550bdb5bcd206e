"""The built wheel, away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def test_the_wheel_holds_all_that_a_search_and_its_report_need(project, tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "--no-compile", "--target", site]
    subprocess.run([*install, CHECKOUT], check=True)
    project.environment["PYTHONPATH"] = str(site)
    where = [sys.executable, "-c", "import tuner.core.bundled as found; print(found.SEARCH_SPACES)"]
    spaces = subprocess.check_output(where, cwd=project.folder, env=project.environment, text=True).strip()
    assert Path(spaces).is_relative_to(site)

    result = json.loads(project.run("tune", "--model", "linear", "--fits", 1, "--json")[0])
    assert "la-haute-borne" in Path(result["report"]).read_text()
    for folder in ("search_spaces", "experiments"):
        own, shipped = CHECKOUT / folder, Path(spaces).with_name(folder)
        assert {path.relative_to(shipped) for path in shipped.rglob("*.yaml")} == {
            path.relative_to(own) for path in own.rglob("*.yaml")
        }
