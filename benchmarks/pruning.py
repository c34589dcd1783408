"""Recorded, unpruned curves replayed through pruners: what each saves, and what it throws away.

A top trial is among the best tenth of its recording. A slow starter has a learning rate below
1e-3 or a warm-up of 50 epochs or more. A top trial is kept if it reaches its best epoch.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import torch
from tabulate import tabulate

from benchmarks.random_curves import Recording, random_search
from benchmarks.searches import EPOCHS, Curve, Run, new_optimizer, search
from hgss_tune.settings import WARMUP
from hgss_tune.spaces.ranges import Interval
from hgss_tune.storage.runs.record import Study, StudyKey, WarmStart
from hgss_tune.tuning.pruner import Hyperband

ORDERS = 4


class Halving(Hyperband):
    """Every trial is in the bracket that prunes soonest."""

    def _bracket(self, number: int) -> int:
        return self.rungs[0]


def pruners(seed: int) -> Iterator[tuple[str, Hyperband]]:
    yield "none", Hyperband(EPOCHS, seed, first=EPOCHS)
    for first, factor in [(5, 3), (10, 4), (10, 3), (10, 2), (20, 3), (20, 2)]:
        yield (
            f"Hyperband, first rung {first}, factor {factor}",
            Hyperband(EPOCHS, seed, first, factor),
        )
    yield "halving, first rung 10, factor 3", Halving(EPOCHS, seed, 10, 3)


def replay(curves: list[Curve], pruner: Hyperband) -> list[Curve]:
    key = StudyKey(dataset="recorded", shift="none", backbone="", method="")
    # Queued as warm starts, so that the sampler has no say.
    queue = tuple(WarmStart(dataset="", values={"n": n}) for n in range(1, len(curves)))
    ranges = {"n": Interval(low=0, high=len(curves))}
    study = Study(
        key=key, trials=1, epochs=EPOCHS, ranges=ranges, start={"n": 0}, warm_starts=queue
    )
    optimizer = new_optimizer(study, 0, pruner)
    recorded = (Run(curve.scores) for curve in curves)
    return search(optimizer, float("inf"), lambda trial: next(recorded), len(curves))


def measure(recording: Recording, order: int, figures: dict[str, dict[str, list[float]]]) -> None:
    recording = random.Random(order).sample(recording, len(recording))
    whole = [curve for _, curve in recording]
    top = sorted(curve.best for curve in whole)[-len(whole) // 10]
    for name, pruner in pruners(order):
        cut, own = replay(whole, pruner), figures[name]
        own["epochs, %"].append(100 * sum(c.epochs for c in cut) / sum(c.epochs for c in whole))
        own["best score lost"].append(max(c.best for c in whole) - max(c.best for c in cut))
        for (values, curve), ran in zip(recording, cut, strict=True):
            slow = float(values["optim.lr"]) < 1e-3 or int(values.get(WARMUP, 0)) >= 50
            if curve.best >= top:
                column = "top slow starters kept, %" if slow else "other top trials kept, %"
                own[column].append(100 * (ran.best == curve.best))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", metavar="DATASET:METHOD:SEEDS")
    parser.add_argument("--curves", type=Path, default=Path("runs/curves"))
    flags = parser.parse_args()
    torch.set_num_threads(1)
    for wanted in flags.recordings:
        dataset, method, seeds = wanted.split(":")
        figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for seed in range(int(seeds)):
            for order in range(ORDERS):
                measure(random_search(flags.curves, dataset, method, seed), order, figures)
        rows = [
            {wanted: name} | {column: fmean(own[column]) for column in sorted(own)}
            for name, own in figures.items()
        ]
        slow = len(figures["none"]["top slow starters kept, %"]) // ORDERS
        print(tabulate(rows, "keys", floatfmt=".2f"), f"{slow} top slow starters\n", sep="\n")


if __name__ == "__main__":
    main()
