"""Small PyG graphs."""

import numpy as np
import torch
from torch_geometric.data import Data


def made_data(seed=0, nodes=90, columns=6):
    """Three classes, which the features show."""
    rng = np.random.default_rng(seed)
    labels = np.arange(nodes) % 3
    x = 3 + rng.normal(size=(nodes, columns)) + 2.5 * np.eye(columns)[labels]
    edges = rng.integers(0, nodes, (2, 3 * nodes))
    return Data(torch.tensor(x).float(), torch.tensor(edges), y=torch.tensor(labels))
