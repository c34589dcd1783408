"""The time that `summarize` adds to a search: python -m benchmarks.summary_time"""

import argparse
import sys
import tempfile

from tabulate import tabulate

from benchmarks.commands import TUNE, timed
from hgss_tune.storage.graphs.library import open_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="chameleon-filtered")
    parser.add_argument("--method", default="erm,hei")
    parser.add_argument("--trials", default="100")
    flags = parser.parse_args()

    open_dataset(flags.dataset)
    request = ["--dataset", flags.dataset, "--method", flags.method, "--trials", flags.trials]
    with tempfile.TemporaryDirectory() as run:
        search, _ = timed([*TUNE, *request, "--out", run])
        summary, _ = timed([sys.executable, "-m", "analysis.summarize", run])
    rows = [["search", search, 1], ["summarize", summary, summary / search]]
    print(tabulate(rows, [flags.dataset, "seconds", "÷ search"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
