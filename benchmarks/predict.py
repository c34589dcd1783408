"""Scoring a new graph from tables with a saved model: python -m benchmarks.predict

Each model is five final runs on 5,000 nodes. The new graph has 100,000 nodes of mean degree 20, and
20 columns. The time and the peak are those of the whole command, from its start.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tabulate import tabulate

from benchmarks.commands import HGSS_TUNE, measured
from benchmarks.tables import write_tables
from hgss_tune.api import search

PORTABLE = ["trees", "gcn", "sage", "mlp"]
MODELS = {
    "gcn": ("erm@gcn", 1),
    "gat": ("erm@gat", 1),
    "trees": ("erm@trees", 1),
    "auto, ensemble": ("erm@auto", 20),
}


def figures(folder: Path, nodes: int) -> Iterator[tuple[str, int, float, float]]:
    known = write_tables(folder / "known", 5000)
    new = write_tables(folder / "new", nodes, seed=1)
    roles = "--id", "id", "--label", "label", "--data-dir", folder / "cache"
    measured([*HGSS_TUNE, "data", "import", "known", *known, *roles])
    for place, (name, (method, trials)) in enumerate(MODELS.items()):
        out = folder / f"run{place}"
        asked = {"backbone.name": PORTABLE} if method == "erm@auto" else None
        run = search(
            "known", method=method, trials=trials, set=asked, out=out, data_dir=folder / "cache"
        )
        saved = run.model(ensemble="ensemble" in name).save(folder / f"model{place}")
        seconds, peak = measured([*HGSS_TUNE, "predict", saved, *new, "--out", folder / "p.csv"])
        yield name, len([*saved.glob("member*.safetensors")]), seconds, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder for the runs, so that they train once")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(figures(arguments.keep or Path(scratch), arguments.nodes))
    print(tabulate(rows, ("model", "members", "seconds", "peak, GB"), floatfmt=".2f"))


if __name__ == "__main__":
    main()
