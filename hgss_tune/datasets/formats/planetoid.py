"""Planetoid's citation graphs: Python 2 pickles, with the test rows in a file apart."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from hgss_tune.datasets.formats.pickles import load_pickle
from hgss_tune.ingest.arrays import reading
from hgss_tune.ingest.raw_graph import RawGraph
from hgss_tune.tasks.splits import UNLABELLED

SUFFIXES = ("allx", "ally", "tx", "ty", "graph", "test.index")


def read_planetoid(*paths: Path) -> RawGraph:
    """`paths` follow `SUFFIXES`. Citeseer has gaps in its ids: those nodes are unlabelled."""
    allx, ally, tx, ty, neighbours = map(_unpickled, paths[:-1])
    listed = np.concatenate([np.arange(len(ally)), np.loadtxt(paths[-1], np.int64)])
    nodes = listed.max() + 1
    labels = np.full(nodes, UNLABELLED)
    labels[listed] = np.vstack([ally, ty]).argmax(axis=1)
    rows = sp.vstack([allx, tx]).tocoo()
    features = sp.csr_array((rows.data, (listed[rows.row], rows.col)), (nodes, rows.shape[1]))
    edges = [(node, other) for node, others in neighbours.items() for other in others]
    return RawGraph(np.array(edges).T, features, labels)


def _unpickled(path: Path) -> Any:
    with reading(path, "a Planetoid file"), path.open("rb") as file:
        return load_pickle(file)
