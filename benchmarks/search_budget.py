"""What the search finds with a quarter of the epochs of 100 unpruned random trials.

It tunes LINKX with ERM, on validation scores alone. With --warm-from, it searches once more,
opened with the best settings of that other graph's random search.
"""

import argparse
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean

import torch
from tabulate import tabulate

from benchmarks.random_curves import random_search
from benchmarks.searches import Curve, new_optimizer, search, study_on, trained
from hgss_tune.storage.runs.record import WarmStart


def best_within(curves: list[Curve], epochs: float) -> float:
    starts = accumulate((curve.epochs for curve in curves), initial=0)
    return max(
        max(curve.scores[: max(int(epochs) - start, 0)], default=0.0)
        for start, curve in zip(starts, curves, strict=False)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--warm-from", metavar="DATASET")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--curves", type=Path, default=Path("runs/curves"))
    flags = parser.parse_args()
    torch.set_num_threads(1)

    study, shares = study_on(flags.dataset, "erm"), (1 / 16, 1 / 8, 1 / 4, 1)
    found: dict[str, list[list[float]]] = {}
    for seed in range(flags.seeds):
        random = [curve for _, curve in random_search(flags.curves, flags.dataset, "erm", seed)]
        whole = sum(curve.epochs for curve in random)
        studies = {"hgss-tune": study}
        if flags.warm_from:
            other = random_search(flags.curves, flags.warm_from, "erm", seed)
            best = WarmStart(dataset=flags.warm_from, values=max(other, key=lambda r: r[1].best)[0])
            studies["with a warm start"] = study.model_copy(update={"warm_starts": (best,)})
        found.setdefault("random", []).append([best_within(random, s * whole) for s in shares])
        for name, own in studies.items():
            curves = search(new_optimizer(own, seed), whole / 4, partial(trained, own))
            found.setdefault(name, []).append([best_within(curves, s * whole) for s in shares[:-1]])
    rows = [[name, *map(fmean, zip(*seeds, strict=True))] for name, seeds in found.items()]
    print(tabulate(rows, [flags.dataset, "1/16", "1/8", "1/4", "all epochs"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
