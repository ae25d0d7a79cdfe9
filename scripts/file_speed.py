"""Time `rbsrisea evaluate` on CSV files beside the model alone on arrays, and note its peak memory.

    python scripts/file_speed.py [--quick]

The larger file takes about 2 GB in the temporary folder. Needs Linux or macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RECIPE = "long_run"
COMMAND = [sys.executable, "-m", "rbsrisea.cli"]
MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # the unit of ru_maxrss differs


def run(*arguments: object) -> tuple[str, float, float]:
    """Return a process's output, its seconds from start to exit, and its peak memory in MB."""
    began = time.perf_counter()
    with subprocess.Popen([*map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return output, time.perf_counter() - began, usage.ru_maxrss / MEGABYTE


def time_model_alone(n_rows: int) -> float:
    """The seconds inside `test_then_train`: no start-up, no reading, no metrics."""
    from rbsrisea.ensemble import RBSRISEA
    from rbsrisea.streams import recipe

    RBSRISEA(seed=1).test_then_train(*recipe("demo").arrays())
    model, seconds = RBSRISEA(seed=1), 0.0
    for X, y in recipe(RECIPE, n_samples=n_rows).batches():
        began = time.perf_counter()
        model.test_then_train(X, y)
        seconds += time.perf_counter() - began
    return seconds


def measure(n_rows: int, folder: Path) -> str:
    # Each step has its own process: a child's peak memory starts from its parent's.
    file = folder / "stream.csv"
    run(*COMMAND, "generate", RECIPE, "--rows", n_rows, "-o", file)
    alone = float(run(sys.executable, __file__, "--alone", n_rows)[0])
    run(*COMMAND, "evaluate", file, "--limit", 2_000)  # anything left to compile
    output, seconds, peak = run(*COMMAND, "evaluate", file, "--json")
    result = json.loads(output)
    cells = [
        f"{result['n_rows']:,}",
        f"{file.stat().st_size / 2**20:,.0f}",
        f"{alone:.1f}",
        f"{seconds:.1f}",
        f"{seconds / alone:.2f}",
        f"{peak:,.0f}",
        f"{result['scores']['gmean']:.3f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small files, to see that it runs")
    parser.add_argument("--alone", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.alone:
        print(time_model_alone(arguments.alone))
        return
    print(
        "| Rows | File (MB) | Model alone (s) | Command (s) | Ratio | Peak memory (MB) | G-mean |"
    )
    print("|--:" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (10_000, 100_000) if arguments.quick else (1_000_000, 10_000_000):
            print(measure(n_rows, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
