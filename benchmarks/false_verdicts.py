"""How often a verdict is false, in simulations of the luck of seeds, splits, nodes and graphs.

Better and worse are false where the true difference is 0. Equivalent is false from the margin
outwards, and is likeliest on the margin itself, so that is where it is counted.
"""

import argparse
import math
from collections.abc import Iterator
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from analysis.statistics.estimates import ALPHA, Estimate, PairedTest, judged, random_effects
from hgss_tune.datasets.holdout import LOTS
from hgss_tune.options import DEFAULT_MARGIN

TESTED = 0.2
"""The share of the nodes in a test set, and so the correlation of two splits' luck."""
_MANY_NODES = 100_000


class Mix(NamedTuple):
    """Splits with their own large test sets. The noises are standard deviations, in points."""

    graphs: int
    splits: int
    seeds: int
    """On each split."""
    seed_noise: float
    split_noise: float
    graph_noise: float = 0.0

    @property
    def kind(self) -> str:
        return "pooled" if self.graphs > 1 else "own test nodes"

    def simulated(self, truth: float, random: np.random.Generator) -> Estimate:
        """Pooled graphs differ up to ninefold in their noise."""
        estimates = []
        for scale in np.geomspace(1 / 3, 3, self.graphs) if self.graphs > 1 else [1]:
            shared, own = random.normal(), random.normal(size=(self.splits, 1))
            runs = self.split_noise * (math.sqrt(TESTED) * shared + math.sqrt(1 - TESTED) * own)
            runs = runs + random.normal(0, self.seed_noise, (self.splits, self.seeds))
            runs = scale * runs + random.normal(truth, self.graph_noise)
            steady = np.zeros((self.splits, LOTS))
            test = PairedTest(runs.tolist(), steady, _MANY_NODES, TESTED / (1 - TESTED))
            estimates.append(test.estimate)
        return random_effects(estimates)[0] if self.graphs > 1 else estimates[0]


class NodeMix(NamedTuple):
    """Test nodes that are drawn afresh in each simulation, and that its runs share."""

    kind: Literal["one split", "untouched nodes"]
    """Of the untouched nodes, the first split tests on all, and each other one on a fifth."""
    nodes: int
    runs: int
    seed_noise: float
    lasting: float
    """The share of the nodes that one of the two models always gets right, and the other wrong."""
    passing: float
    """The share on which they differ by chance, in each run on others."""

    def simulated(self, truth: float, random: np.random.Generator) -> Estimate:
        """A true difference lies in a few more nodes, which a small sample may miss altogether."""

        def signs(favourable: float, other: float, *shape: int) -> np.ndarray:
            draws = random.random(shape, np.float32)
            return 100.0 * (draws < favourable) - 100.0 * (draws > 1 - other)

        lasting = signs(self.lasting / 2 + truth / 100, self.lasting / 2, self.nodes)
        passing = signs(self.passing / 2, self.passing / 2, self.runs, self.nodes)
        tested = np.ones((self.runs, self.nodes))
        if self.kind == "untouched nodes":
            tested[1:] = random.random(tested[1:].shape) < TESTED
        sums, sizes = (
            own.reshape(self.runs, -1, LOTS).sum(axis=1)
            for own in (tested * (lasting + passing), tested)
        )
        total, size = sums.sum(axis=1, keepdims=True), sizes.sum(axis=1, keepdims=True)
        runs = total / size + random.normal(0, self.seed_noise, (self.runs, 1))
        return PairedTest(runs.tolist(), (total - sums) / (size - sizes), self.nodes).estimate


def mixes() -> Iterator[Mix | NodeMix]:
    for splits, seeds, seed, split in product((5, 10), (1, 2, 3, 10), (0.3, 1.7), (0, 0.3, 1, 2)):
        yield Mix(1, splits, seeds, seed, split)
    for graphs, seeds, seed, split, graph in product(
        (3, 7), (1, 3), (0.3, 1.7), (0, 1), (0, 0.5, 2)
    ):
        yield Mix(graphs, 10 if seeds > 1 else 5, seeds, seed, split, graph)
    for nodes, runs, seed, (lasting, passing) in product(
        (200, 2000), (3, 5, 10), (0, 1), ((0, 0), (0.01, 0), (0.1, 0), (0, 0.1), (0.05, 0.2))
    ):
        yield NodeMix("one split", nodes, runs, seed, lasting, passing)
        yield NodeMix("untouched nodes", nodes, runs, seed, lasting, passing)


def false_shares(mix: Mix | NodeMix, repeats: int, again: bool = False) -> dict[str, float]:
    random = np.random.default_rng([*repr(mix).encode(), *[1] * again])

    def share(truth: float, *false: str) -> float:
        found = (judged([mix.simulated(truth, random)], DEFAULT_MARGIN) for _ in range(repeats))
        return sum(judgement.verdict in false for (judgement,) in found) / repeats

    return {
        "better or worse": share(0, "better", "worse"),
        "equivalent": share(DEFAULT_MARGIN, "equivalent"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4000)
    repeats = parser.parse_args().repeats
    rows = ({"kind": mix.kind} | false_shares(mix, repeats) | mix._asdict() for mix in mixes())
    table = pd.DataFrame(rows)
    print(tabulate(table, "keys", showindex=False, floatfmt=".3g"), "\n")
    print(100 * table.groupby("kind")[["better or worse", "equivalent"]].agg(["mean", "max"]), "\n")
    error = math.sqrt(ALPHA * (1 - ALPHA) / repeats)
    print(f"In %, of {len(table)} mixes. The standard error of one is {100 * error:.2f}.")
    print("The worst of many are unlucky, so they are drawn afresh, ten times as often:")
    for mix, share in zip(mixes(), table["better or worse"], strict=True):
        if share > ALPHA + error:
            print(mix, share, false_shares(mix, 10 * repeats, again=True), flush=True)


if __name__ == "__main__":
    main()
