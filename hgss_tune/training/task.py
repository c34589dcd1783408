"""All that a worker receives: a graph with training and validation labels, never test labels."""

from dataclasses import dataclass

import numpy as np

from hgss_tune.graph import Graph


@dataclass(frozen=True, eq=False)
class Supervision:
    """One split's known labels. Nodes are sorted; all arrays are int64."""

    train_nodes: np.ndarray
    train_labels: np.ndarray
    val_nodes: np.ndarray
    val_labels: np.ndarray
    num_classes: int
    """Of the whole dataset: a class may be missing from a split."""
    metric: str


@dataclass(frozen=True, eq=False)
class Task:
    graph: Graph
    supervision: Supervision
