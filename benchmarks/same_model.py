"""The A/A test: ERM against HEI with a penalty too small to matter. They should come out alike.

Runs are kept, so the benchmark resumes.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from hgss_tune.api import search
from hgss_tune.estimators.allocator import keep_freed_memory

BUDGET: dict[str, Any] = {
    "trials": 40,
    "epochs": 200,
    "space": {"backbone.hidden": [16, 32, 64, 128], "train.patience": 50},
}


def measure(dataset: str, seed: int, folder: Path) -> dict[str, Any]:
    keep_freed_memory()
    out, nil = folder / f"{dataset}-{seed}", {"hei:method.penalty_weight": 0.001}
    run = search(dataset, method="erm,hei", seed=seed, set=nil, out=out, **BUDGET)
    results = run.summarize(seeds=10)
    total, control = results.comparisons.iloc[0], results.controls.iloc[0]
    full = results.scores.query("group == 'full'").set_index("method")
    return {
        "graph": dataset,
        "seed": seed,
        "difference": total.difference,
        "verdict": total.verdict,
        "from the penalty": control.difference,
        "from the settings": total.difference - control.difference,
        "on all test nodes": full["mean"].hei - full["mean"].erm,
        "best in warm-up": full.best_in_warmup.hei,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", default="squirrel-filtered,actor")
    parser.add_argument("--seeds", default="0,1,2", help="Of the searches")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("runs/same-model"))
    flags = parser.parse_args()
    jobs = product(flags.datasets.split(","), map(int, flags.seeds.split(",")), [flags.out])
    with ProcessPoolExecutor(flags.processes) as pool:
        table = pd.DataFrame(pool.map(measure, *zip(*jobs, strict=True)))
    print(tabulate(table, "keys", showindex=False, floatfmt=".2f"), "\n")
    sizes = table.drop(columns="seed").set_index("graph").select_dtypes("number").abs()
    print(
        "Mean absolute values",
        tabulate(sizes.groupby("graph").mean(), "keys", floatfmt=".2f"),
        sep="\n",
    )


if __name__ == "__main__":
    main()
