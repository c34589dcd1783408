"""HEI on LINKX at pokec's size, on random edges: python -m benchmarks.large_epoch

Compares an epoch with the work that no implementation can avoid: its sparse products, matrix
products and optimiser steps, each call timed alone. The peak is that of a process which holds
the graph and trains.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys

import torch
from tabulate import tabulate

from benchmarks.operations import ESSENTIAL, operator_seconds
from benchmarks.timing import cpu_seconds
from benchmarks.workloads import POKEC, endless, our_epochs, random_problem


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=1.0, help="share of pokec's size")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:  # keeps this out of the peak
        arrays, known = pool.apply(random_problem, [POKEC.scaled(arguments.scale)])

    config = endless("linkx", "hei", {"backbone.hidden": 32, "method.num_envs": 6})
    epochs = our_epochs(arrays, known, config)
    first = cpu_seconds(epochs.__next__)
    next(epochs)
    whole, parts = [], []
    for _ in range(arguments.rounds):
        whole.append(cpu_seconds(epochs.__next__))
        parts.append(operator_seconds(epochs, 1))
    seconds = {name: statistics.median(part[name] for part in parts) for name in parts[0]}
    epoch, essential = statistics.median(whole), sum(seconds[kind] for kind in ESSENTIAL)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rows = [
        ("first epoch, s", first),
        ("epoch, s", epoch),
        *((f"{name}, s", time) for name, time in seconds.items() if time > 0.01 * epoch),
        ("epoch ÷ products and optimiser steps", epoch / essential),
        ("peak resident memory, GB", peak * (1 if sys.platform == "darwin" else 1024) / 1e9),
    ]
    print(f"{arrays.num_nodes:,} nodes, {arrays.adjacency.nnz:,} entries")
    print(tabulate(rows, floatfmt=".2f"))


if __name__ == "__main__":
    main()
