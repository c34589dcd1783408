"""Neighbours in a latent space: N_s of Pei et al., Eq. 1."""

import numpy as np
import scipy

from hgss_tune.graph.geometry.hops import row_blocks


def closest_pairs(points: np.ndarray, count: int, hyperbolic: bool) -> np.ndarray:
    """As (2, count). With as many pairs as edges, the mean degree is the graph's."""
    nodes = len(points)
    # The Poincaré distance grows with |u − v|² / ((1 − |u|²)·(1 − |v|²)).
    stretch = 1 / (1 - np.square(points).sum(axis=1)) if hyperbolic else np.ones(nodes)
    # Nodes with the same neighbours can share a point, and a node's number must not decide ties.
    points = points + np.random.default_rng(0).uniform(-1e-9, 1e-9, points.shape)
    codes, gaps, radius = np.empty(0, np.int64), np.empty(0), np.inf
    for rows in row_blocks(nodes):
        block = (
            scipy.spatial.distance.cdist(points[rows], points, "sqeuclidean")
            * stretch[rows, None]
            * stretch
        )
        u, v = np.nonzero((block <= radius) & (rows[:, None] < np.arange(nodes)))
        codes, gaps = np.append(codes, rows[u] * nodes + v), np.append(gaps, block[u, v])
        if len(gaps) > count:
            kept = np.argpartition(gaps, count)[:count]
            codes, gaps, radius = codes[kept], gaps[kept], gaps[kept].max(initial=0)
    return np.stack(np.divmod(np.sort(codes), nodes))
