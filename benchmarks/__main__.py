"""Run the benchmarks, and print each figure beside its baseline from the same run.

python -m benchmarks [--repository PATH] [NAME ...]
"""

import argparse
import importlib
from pathlib import Path

NAMES = (
    "trials",
    "guard",
    "grading",
    "obedience",
    "logs",
    "observe",
    "history",
    "mining",
    "decisions",
    "rules",
    "trim",
)
SCALES = {1: "the usual size", 10: "ten times that"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repository", type=Path, help="a clone of a pytest project, such as click")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(NAMES)}")
arguments = parser.parse_args()
if unknown := set(arguments.names).difference(NAMES):
    parser.error(f"no benchmark is called {', '.join(unknown)}")

for name in arguments.names or NAMES:
    measure = importlib.import_module(f"benchmarks.{name}").measure
    for scale, size in SCALES.items():
        if rows := measure(arguments.repository and arguments.repository.resolve(), scale):
            print(f"{name}, at {size}")
        for row in rows:
            ratio = f"{row.value / row.baseline:.2f}x" if row.baseline else "beside"
            target = f"; target: {row.target}" if row.target else ""
            print(
                f"  {row.name}: {row.value:,.3f} {row.unit}, {ratio} "
                f"{row.baseline_name} ({row.baseline:,.3f}){target}",
                flush=True,
            )
