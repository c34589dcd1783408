"""Boosted trees. Here are their label-free columns; `methods/boosting.py` grows them."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from torch import Tensor

from hgss_tune.backbones.base import Backbone, Encoded
from hgss_tune.graph import Graph
from hgss_tune.graph.features import FeatureMatrix
from hgss_tune.graph.summary import with_neighbourhood
from hgss_tune.settings import Fidelity, Settings

_MOST_NARROW, _DIRECTIONS, _COMMON_COLUMNS = 64, 32, 128
_POWER_STEPS = 6


class TreesSettings(Settings):
    leaves: int = Field(15, ge=2, le=4096, description="Most leaves of a tree")
    least_leaf: int = Field(10, ge=1, description="Fewest training nodes in a leaf")
    column_share: float = Field(0.5, gt=0, le=1, description="Of the columns, for each tree")
    node_share: float = Field(0.8, gt=0, le=1, description="Of the training nodes, for each tree")
    random_cuts: bool = Field(True, description="One random threshold per column, as extra trees")
    label_shares: bool = Field(True, description="Also read the training labels nearby")


class Trees(Backbone):
    """LightGBM on a node's inputs, their aggregates around it, and the training labels nearby."""

    Settings = TreesSettings
    fidelity = Fidelity.OWN
    differentiable = False
    defaults = {"train.inputs": "both", "optim.lr": 0.05}

    def __init__(self, settings: TreesSettings, graph: Graph, num_classes: int) -> None:
        super().__init__()
        self.settings, self._training_graph = settings, graph

    def stem(self, graph: Graph) -> Tensor:
        """On the CPU, wherever the graph is."""
        return graph.derived(("tree columns", graph.inputs), lambda: self._columns(graph))

    def encode(self, stem: Tensor, graph: Graph, rows: Tensor | None) -> Encoded:
        return Encoded(stem if rows is None else stem[rows.cpu()])

    @cached_property
    def projection(self) -> dict[str, np.ndarray]:
        """How wide features are narrowed, as fitted to the training graph."""
        graph = self._training_graph
        sample = graph.arrays.features
        if graph.inputs == "summary" or sample.shape[1] <= _MOST_NARROW:
            return {}
        return {
            "directions": graph.derived("singular directions", lambda: _directions(sample)),
            "common": np.argsort(-(sample != 0).sum(axis=0), kind="stable")[:_COMMON_COLUMNS],
        }

    def _columns(self, graph: Graph) -> Tensor:
        blocks = [] if graph.inputs == "features" else [graph.arrays.summary]
        if graph.inputs != "summary":
            blocks += self._feature_columns(graph)
        return torch.cat([torch.tensor(block, device="cpu") for block in blocks], dim=1)

    def _feature_columns(self, graph: Graph) -> list[np.ndarray]:
        features, adjacency = graph.arrays.features, graph.arrays.undirected_adjacency()
        if not self.projection:
            return [with_neighbourhood(adjacency, _dense(features))]
        directions, common = self.projection["directions"], self.projection["common"]
        projected = with_neighbourhood(adjacency, features @ directions, extremes=False)
        return [projected, _dense(features[:, common])]


def _directions(features: FeatureMatrix) -> np.ndarray:
    """The leading right singular vectors, by subspace iteration from a fixed start."""
    basis = np.random.RandomState(0).randn(features.shape[1], 2 * _DIRECTIONS).astype(np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(features.T @ (features @ basis)).Q
    projected = features @ basis
    return basis @ np.linalg.eigh(projected.T @ projected).eigenvectors[:, ::-1][:, :_DIRECTIONS]


def _dense(features: FeatureMatrix) -> np.ndarray:
    return features.toarray() if isinstance(features, sp.csr_array) else features
