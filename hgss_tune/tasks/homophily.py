"""How often neighbours share a label. Unlabelled nodes count on neither side."""

import numpy as np
import scipy.sparse as sp

from hgss_tune.tasks.splits import UNLABELLED


def node_homophily(adjacency: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """The share of a node's labelled neighbours that have its label; NaN if there is none."""
    agreeing, labelled = _neighbour_counts(adjacency, labels)
    return np.divide(agreeing, labelled, out=np.full(len(labels), np.nan), where=labelled > 0)


def edge_homophily(adjacency: sp.csr_array, labels: np.ndarray) -> float | None:
    """The share of edges between labelled nodes that join equal labels."""
    agreeing, labelled = _neighbour_counts(adjacency, labels)
    return float(agreeing.sum() / labelled.sum()) if labelled.any() else None


def _neighbour_counts(adjacency: sp.csr_array, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    def per_node(flags: np.ndarray) -> np.ndarray:
        flagged = sp.csr_array((flags, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
        return flagged @ np.ones(len(labels), np.int32)

    labels = labels.astype(np.int16)
    own, other = np.repeat(labels, np.diff(adjacency.indptr)), labels[adjacency.indices]
    labelled = (own != UNLABELLED) & (other != UNLABELLED)
    return per_node(labelled & (own == other)), per_node(labelled)
