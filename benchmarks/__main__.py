"""`python -m benchmarks [NAME ...] [--quick]`. Run it with nothing else on the machine."""

import argparse
import importlib
import subprocess
import sys

from tuner.core.plugins import plugin_names

names = plugin_names("benchmarks")
parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(names)}; by default all")
parser.add_argument("--quick", action="store_true", help="small sizes: a check, not figures to quote")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(names):
    parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(names)}")

if len(arguments.names) == 1:
    importlib.import_module(f"benchmarks.{arguments.names[0]}").main(arguments.quick)
else:
    # A process each, so that none inherits another's imports or memory.
    for name in arguments.names or names:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", "benchmarks", name] + ["--quick"] * arguments.quick, check=True)
