"""The time and memory of `data import`: python -m benchmarks.large_tables

The tables have 20 columns and ten edges for each node. Each figure is that of the whole command.
"""

import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.commands import HGSS_TUNE, measured
from benchmarks.tables import write_tables

CASES = {
    "100,000 nodes": (100_000, 10),
    "1 million nodes": (1_000_000, 10),
    "100,000 nodes, one column of 19,000 words": (100_000, 19_000),
}


def cost(nodes: int, words: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as name:
        tables = write_tables(Path(name), nodes, words=words)
        flags = "--id", "id", "--label", "label", "--data-dir", Path(name) / "cache"
        return measured([*HGSS_TUNE, "data", "import", "large", *tables, *flags])


def main() -> None:
    costs = {name: cost(*case) for name, case in CASES.items()}
    least = costs["100,000 nodes"][0]
    rows = [(name, seconds, seconds / least, peak / 1e9) for name, (seconds, peak) in costs.items()]
    print(tabulate(rows, ("tables", "seconds", "÷ the first", "peak, GB"), floatfmt=".2f"))


if __name__ == "__main__":
    main()
