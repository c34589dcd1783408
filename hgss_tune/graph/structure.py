"""Label-free scores of a node's place in an undirected graph (Bazhenov et al., NeurIPS 2023)."""

import numpy as np
import scipy.sparse as sp

DAMPING = 0.85
_STEPS = 150  # DAMPING to this power is below 1e-10
_BLOCK_PRODUCTS = 2**24


def pagerank(
    adjacency: sp.csr_array, restart: np.ndarray | None = None, steps: int = _STEPS
) -> np.ndarray:
    """By default a walk restarts anywhere. At a node without edges it restarts too."""
    degree = np.diff(adjacency.indptr)
    restart = np.full(len(degree), 1 / len(degree)) if restart is None else restart
    links, rank = adjacency.astype(np.float64), restart
    for _ in range(steps):
        walked = DAMPING * (links @ (rank / np.maximum(degree, 1)))
        rank = walked + (1 - walked.sum()) * restart
    return rank


def locality(adjacency: sp.csr_array) -> np.ndarray:
    """Personalised PageRank from the node with the highest PageRank."""
    restart = np.zeros(adjacency.shape[0])
    restart[pagerank(adjacency).argmax()] = 1
    return pagerank(adjacency, restart)


def clustering(adjacency: sp.csr_array, counted: np.ndarray | None = None) -> np.ndarray:
    """The share of the pairs of a node's neighbours that are linked; 0 without a pair."""
    degree = np.diff(adjacency.indptr).astype(np.int64)
    closed = triangles(adjacency) if counted is None else counted
    return 2 * closed / np.maximum(degree * (degree - 1), 1)


def triangles(adjacency: sp.csr_array) -> np.ndarray:
    """Each edge points to its end of higher degree, so that no hub's pairs are ever listed."""
    degree = np.diff(adjacency.indptr)
    order = np.argsort(degree, kind="stable")
    upward = sp.triu(adjacency[order][:, order], format="csr").astype(np.int64)
    counts = np.zeros(len(degree), np.int64)
    # Of a triangle u < v < w, the first product finds the edge (u, w), and the second (v, w).
    for first, counts_top in ((upward, True), (upward.T.tocsr(), False)):
        work = np.cumsum(first @ np.diff(upward.indptr)) // _BLOCK_PRODUCTS
        for rows in np.split(np.arange(len(degree)), np.flatnonzero(np.diff(work)) + 1):
            closed = (first[rows] @ upward).multiply(upward[rows])
            counts[rows] += closed.sum(axis=1)
            if counts_top:
                counts += closed.sum(axis=0)
    return counts[np.argsort(order)]
