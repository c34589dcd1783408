"""The summary columns at pokec's size: python -m benchmarks.summary_columns

The edges are random, with log-normal degrees, as hubs make triangles costly. The peak is that of a
process which holds the graph and computes the columns.
"""

import argparse
import multiprocessing
import resource
import sys

import numpy as np
from tabulate import tabulate

from benchmarks.timing import cpu_seconds
from benchmarks.workloads import POKEC
from hgss_tune.graph import GraphArrays, adjacency_from_edges


def skewed_graph(scale: float) -> GraphArrays:
    shape, random = POKEC.scaled(scale), np.random.default_rng(0)
    weights = random.lognormal(sigma=1.2, size=shape.nodes)
    counts = random.multinomial(shape.entries, weights / weights.sum())
    ends = random.permutation(np.repeat(np.arange(shape.nodes, dtype=np.int32), counts))
    adjacency = adjacency_from_edges(ends[:-1:2], ends[1::2], shape.nodes)
    return GraphArrays(adjacency, random.standard_normal((shape.nodes, shape.features), np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of pokec's size")
    with multiprocessing.get_context("fork").Pool(1) as pool:  # keeps this out of the peak
        graph = pool.apply(skewed_graph, [parser.parse_args().scale])
    seconds = cpu_seconds(lambda: graph.summary)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    most = np.diff(graph.adjacency.indptr).max()
    print(f"{graph.num_nodes:,} nodes, {graph.adjacency.nnz:,} entries, degrees up to {most:,}")
    print(
        tabulate(
            [("CPU time, s", seconds), ("peak resident memory, GB", peak / 1e9)], floatfmt=".2f"
        )
    )


if __name__ == "__main__":
    main()
