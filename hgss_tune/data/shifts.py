"""Shifts: which of a split's training and validation nodes are kept."""

import math

import numpy as np

SHIFTS: tuple[str, ...] = ("none", "hom-high", "hom-low", "degree-low", "degree-high")


def homophily_halves(nodes: np.ndarray, homophily: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of `nodes` above their own median, and the rest. Undefined ones are in neither."""
    nodes = nodes[~np.isnan(homophily[nodes])]
    if not len(nodes):
        return nodes, nodes
    values = homophily[nodes]
    median = np.median(values)
    # On a homophilic graph the median is often 1, and nothing lies above it.
    high = values == median if values.max() == median > 0.5 else values > median
    return nodes[high], nodes[~high]


def degree_quarter(nodes: np.ndarray, degree: np.ndarray, top: bool) -> np.ndarray:
    """A quarter of `nodes`. A fixed shuffle breaks ties, as node order may follow the label."""
    shuffled = np.random.RandomState(0).permutation(nodes)
    ranked = shuffled[np.argsort(degree[shuffled], kind="stable")]
    count = math.ceil(len(nodes) / 4)
    return np.sort(ranked[::-1][:count] if top else ranked[:count])
