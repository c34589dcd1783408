"""Isomap (Tenenbaum et al., Science 2000): a map whose distances are the graph's hop counts."""

import numpy as np
import scipy.sparse as sp

from hgss_tune.graph.geometry.hops import hop_blocks


def isomap(adjacency: sp.csr_array) -> np.ndarray:
    """Classical scaling, shrunk to fit between −1 and 1."""
    nodes = adjacency.shape[0]
    matrix = np.empty((nodes, nodes), np.float32)
    for rows, hops in hop_blocks(adjacency):
        matrix[rows] = np.where(np.isfinite(hops), hops, -1)
    matrix[matrix < 0] = matrix.max() + 1  # separate components lie just beyond the farthest pair

    # −½·J·D²·J, where J subtracts the mean.
    matrix *= matrix
    for axis in (0, 1):
        matrix -= matrix.mean(axis, np.float64, keepdims=True).astype(np.float32)
    matrix *= -0.5
    start = np.random.default_rng(0).random(nodes, np.float32)
    values, vectors = sp.linalg.eigsh(matrix, k=2, which="LA", v0=start)
    points = (vectors * np.sqrt(values.clip(min=0)))[:, ::-1]
    return points / np.abs(points).max()
