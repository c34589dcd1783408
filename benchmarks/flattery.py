"""How much the group `full` flatters, when the settings were chosen on one of the same splits.

Each split is searched, and each choice is then trained on every split. On its own split a choice
meets no test node that its search has seen. On the others it does, as under the shared protocol.
Both means are over the same test sets, so the luck of the nodes cancels.
"""

import argparse
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from analysis.selection.replay import make_replay
from analysis.selection.train_once import train_once
from benchmarks.same_model import BUDGET
from hgss_tune.api import search
from hgss_tune.estimators.allocator import keep_freed_memory

SPLITS, OWN_SEEDS = 10, 4


def measure(dataset: str, folder: Path) -> dict[str, Any]:
    out = folder / dataset
    run = search(dataset, method="erm", protocol="nested", seeds=SPLITS, out=out, **BUDGET)
    choices = [make_replay(path, {}) for path in (run.summarize().path / "best").glob("*.toml")]
    scores = np.zeros((SPLITS, SPLITS))
    for choice, split in product(choices, range(SPLITS)):
        seeds = range(OWN_SEEDS if split == choice.split else 1)
        replays = (choice.model_copy(update={"split": split, "seed": 100 + n}) for n in seeds)
        scores[choice.split, split] = np.mean([train_once(r, [], "cpu")["test"] for r in replays])
    # What is left once each choice's merit and each split's ease are taken out.
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    gains = -residuals.diagonal() * SPLITS / (SPLITS - 1)
    return {
        "graph": dataset,
        "sealed": scores.diagonal().mean(),
        "full": scores.diagonal().mean() + gains.mean(),
        "flattery": gains.mean(),
        "standard error": gains.std(ddof=1) / SPLITS**0.5,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", default="texas,wisconsin,chameleon-filtered")
    parser.add_argument("--out", type=Path, default=Path("runs/flattery"))
    flags = parser.parse_args()
    keep_freed_memory()
    rows = [measure(dataset, flags.out) for dataset in flags.datasets.split(",")]
    print(tabulate(rows, "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
