"""Which graphs share their nodes, whatever they are called. It looks at no label."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from hgss_tune.data.dataset import Dataset

# Of the smaller graph's nodes. Unrelated graphs with few features have some equal rows by chance.
_SHARED_ROWS = 0.5


def families(datasets: Sequence[Dataset]) -> list[int]:
    """A number for each, which is the same for graphs that share nodes."""
    distinct = {dataset.fingerprint: dataset for dataset in datasets}
    marks = [(np.sort(dataset.degree), _rows(dataset)) for dataset in distinct.values()]
    akin = np.eye(len(marks), dtype=bool)
    for (one, (degrees, rows)), (other, theirs) in combinations(enumerate(marks), 2):
        # The same edges under other features or labels, or the same nodes under other edges.
        shared = len(np.intersect1d(rows, theirs[1], assume_unique=True))
        nodes = min(len(degrees), len(theirs[0]))
        akin[one, other] = np.array_equal(degrees, theirs[0]) or shared >= _SHARED_ROWS * nodes
    family = dict(zip(distinct, connected_components(akin, directed=False)[1], strict=True))
    return [int(family[dataset.fingerprint]) for dataset in datasets]


def _rows(dataset: Dataset) -> np.ndarray:
    """A number for each distinct row of features."""
    features = dataset.graph.features
    columns = features.shape[1]
    return np.unique(np.round(features @ np.random.default_rng(columns).normal(size=columns), 9))
