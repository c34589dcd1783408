"""Which graphs share their nodes, whatever they are called. It looks at no label."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from hgss_tune.datasets.dataset import Dataset

# Of the smaller graph's nodes. Unrelated graphs with few features have some equal rows by chance.
_SHARED_ROWS = 0.5


def families(datasets: Sequence[Dataset]) -> list[int]:
    """A number for each, which is the same for graphs that share nodes."""
    distinct = {dataset.fingerprint: dataset for dataset in datasets}
    marks = [(_degrees(own), _rows(own), own.graph.num_nodes) for own in distinct.values()]
    akin = np.eye(len(marks), dtype=bool)
    for (one, (degrees, rows, nodes)), (other, theirs) in combinations(enumerate(marks), 2):
        # The same edges under other features or labels, or the same nodes under other edges.
        shared = len(np.intersect1d(rows, theirs[1], assume_unique=True))
        akin[one, other] = bool(degrees & theirs[0]) or shared >= _SHARED_ROWS * min(
            nodes, theirs[2]
        )
    family = dict(zip(distinct, connected_components(akin, directed=False)[1], strict=True))
    return [int(family[dataset.fingerprint]) for dataset in datasets]


def _degrees(dataset: Dataset) -> set[bytes]:
    """Of the graph and, if it was combined, of the graphs in it."""
    parts: list[np.ndarray | slice] = [slice(None)]
    if dataset.test_graphs:
        parts += [stage.nodes for stage in dataset.graph.stages]
        for names, codes in filter(None, (dataset.test_graphs, dataset.environments)):
            parts += [codes == code for code in range(len(names))]
    return {np.sort(dataset.degree[nodes]).astype(np.int64).tobytes() for nodes in parts}


def _rows(dataset: Dataset) -> np.ndarray:
    """A number for each distinct row of features."""
    features = dataset.graph.features
    columns = features.shape[1]
    return np.unique(np.round(features @ np.random.default_rng(columns).normal(size=columns), 9))
