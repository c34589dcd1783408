"""How soon `--help`, `status` and `data list` answer, beside a process that only imports torch."""

import argparse
import subprocess
import sys
import time
from statistics import median

from tabulate import tabulate


def seconds(arguments: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="A run folder for `status`")
    commands = {
        "import torch": ["-c", "import torch"],
        "hgss-tune --help": ["-m", "hgss_tune", "--help"],
        "hgss-tune status": ["-m", "hgss_tune", "status", parser.parse_args().run],
        "hgss-tune data list": ["-m", "hgss_tune", "data", "list"],
    }
    rounds = [[seconds(command) for command in commands.values()] for _ in range(5)]
    medians = [median(times) for times in zip(*rounds, strict=True)]
    rows = [[name, own, own / medians[0]] for name, own in zip(commands, medians, strict=True)]
    print(tabulate(rows, ["", "seconds", "of torch's import"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
