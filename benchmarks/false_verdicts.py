"""How often a verdict is false, in simulations with every mix of seed, split and graph noise.

Better and worse are false where the true difference is 0. Equivalent is false from the margin
outwards, and is likeliest on the margin itself, so that is where it is counted.
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from analysis.options import DEFAULT_MARGIN
from analysis.statistics import ALPHA, Estimate, PairedTest, random_effects

TESTED = 0.2
"""The share of the nodes in a test set, and so the correlation of two splits' luck."""


class Mix(NamedTuple):
    """The noises are standard deviations, in points."""

    graphs: int
    splits: int
    seeds: int
    """On each split."""
    seed_noise: float
    split_noise: float
    graph_noise: float = 0.0


def mixes() -> Iterator[Mix]:
    for splits, seeds, seed, split in product((5, 10), (1, 2, 3, 10), (0.3, 1.7), (0, 0.3, 1, 2)):
        yield Mix(1, splits, seeds, seed, split)
    for graphs, seeds, seed, split, graph in product(
        (2, 3, 7), (1, 3), (0.3, 1.7), (0, 1), (0, 0.5, 2)
    ):
        yield Mix(graphs, 10 if seeds > 1 else 5, seeds, seed, split, graph)


def simulated(mix: Mix, random: np.random.Generator) -> Estimate:
    """Of a true difference of 0. Pooled graphs differ up to ninefold in their noise."""
    estimates = []
    for scale in np.geomspace(1 / 3, 3, mix.graphs) if mix.graphs > 1 else [1]:
        shared, own = random.normal(), random.normal(size=(mix.splits, 1))
        runs = mix.split_noise * (math.sqrt(TESTED) * shared + math.sqrt(1 - TESTED) * own)
        runs = runs + random.normal(0, mix.seed_noise, (mix.splits, mix.seeds))
        runs = scale * runs + random.normal(0, mix.graph_noise)
        estimates.append(PairedTest(runs.tolist(), TESTED / (1 - TESTED)).estimate)
    return random_effects(estimates)[0] if mix.graphs > 1 else estimates[0]


def false_shares(mix: Mix, repeats: int) -> dict[str, float]:
    random = np.random.default_rng([round(10 * number) for number in mix])
    found = [simulated(mix, random) for _ in range(repeats)]
    on_margin = [replace(estimate, mean=estimate.mean + DEFAULT_MARGIN) for estimate in found]
    return {
        "better or worse": sum(e.p_value <= ALPHA for e in found) / repeats,
        "equivalent": sum(e.p_equivalent(DEFAULT_MARGIN) <= ALPHA for e in on_margin) / repeats,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4000)
    repeats = parser.parse_args().repeats
    table = pd.DataFrame(mix._asdict() | false_shares(mix, repeats) for mix in mixes())
    print(tabulate(table, "keys", showindex=False, floatfmt=".3g"), "\n")
    kinds = table.groupby(table.graphs.gt(1).map({False: "one graph", True: "pooled"}))
    print(100 * kinds[["better or worse", "equivalent"]].agg(["mean", "max"]), "\n")
    error = math.sqrt(ALPHA * (1 - ALPHA) / repeats)
    print(f"In %. The standard error of one mix is {100 * error:.2f}.")


if __name__ == "__main__":
    main()
