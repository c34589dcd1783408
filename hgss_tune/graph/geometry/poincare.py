"""Poincaré embeddings (Nickel and Kiela, NeurIPS 2017, Eq. 6), with points as complex numbers.

A node u should pick its neighbour v out of a few random nodes by hyperbolic distance:

    ℓ = −log( exp(−d(u, v)) / Σ_w exp(−d(u, w)) )

Hubs end near the centre of the disc, and leaves near its rim.
"""

import numpy as np
import scipy
import scipy.sparse as sp

_STEPS, _BURN_IN, _NEGATIVES = 500, 20, 10
_RATE = 0.5
_RIM = 1 - 1e-5


def poincare(adjacency: sp.csr_array) -> np.ndarray:
    random, nodes = np.random.default_rng(0), adjacency.shape[0]
    degree = np.diff(adjacency.indptr)
    linked = np.flatnonzero(degree)
    points = random.uniform(-1e-3, 1e-3, (nodes, 2)) @ [1, 1j]
    for step in range(_STEPS):
        others = random.integers(nodes, size=(len(linked), 1 + _NEGATIVES))
        others[:, 0] = adjacency.indices[adjacency.indptr[linked] + random.integers(degree[linked])]
        rate = _RATE * (0.1 if step < _BURN_IN else 1 - step / _STEPS)
        points = _moved(points, rate * descent(points, linked, others))
    return np.column_stack([points.real, points.imag])


def descent(points: np.ndarray, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Minus the Riemannian gradient of Σℓ. Column 0 of `others` holds each anchor's neighbour."""
    u, w = points[anchors, None], points[others]
    bend = 1 - u.conj() * w
    seen = (w - u) / bend  # w, once u is moved to the centre
    length = np.abs(seen)
    pull = -scipy.special.softmax(-2 * np.arctanh(length), axis=1)
    pull[:, 0] += 1  # dℓ/dd(u, w)
    on_anchor = pull * seen / length.clip(min=1e-12)
    on_other = (-on_anchor * bend / bend.conj()).ravel()
    total = np.zeros_like(points)
    total[anchors] = on_anchor.sum(axis=1)
    np.add.at(total, others.ravel(), on_other)
    return total


def _moved(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Along geodesics. A hub is pulled by many nodes at once, so no step is longer than 1."""
    length = np.abs(steps).clip(min=1e-12)
    shift = np.tanh(length.clip(max=1) / 2) * steps / length
    points = (points + shift) / (1 + points.conj() * shift)
    return points / (np.abs(points) / _RIM).clip(min=1)
