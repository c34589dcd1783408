"""A dry run's forecast against the real search: python -m benchmarks.forecast

Each search runs inline on one core. The forecast is made in an empty cache, from the catalogue.
"""

import argparse
import re
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.commands import TUNE, finished_trials, timed

_SECONDS = {"s": 1, "min": 60, "h": 3600}


def compared(graph: str, flags: list[str]) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        command = [*TUNE, "--dataset", graph, *flags, "--executor", "inline", "--out", str(run)]
        command += ["--data-dir", str(Path(scratch) / "cache")]
        line = re.findall(r"Search: .*wall time (.*)", timed([*command, "--dry-run"])[1])[0]
        times = re.findall(r"([\d.]+) (s|min|h)", line)
        low, high, likely = (float(number) * _SECONDS[unit] for number, unit in times)
        real = timed(command)[0]
        trials = finished_trials(run).values()
    epochs = sum(trial.epochs for trial in trials) / len(trials)
    return graph, low, high, likely, real, likely / real, epochs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", default="cornell,chameleon-filtered,reed98")
    parser.add_argument("--trials", default="20")
    arguments = parser.parse_args()
    flags = ["--method", "erm,hei", "--trials", arguments.trials]
    rows = [compared(graph, flags) for graph in arguments.graphs.split(",")]
    headers = "graph", "low, s", "high, s", "likely, s", "real, s", "likely ÷ real", "mean epochs"
    print(tabulate(rows, headers, floatfmt=".2f"))


if __name__ == "__main__":
    main()
