"""A graph without labels, on a device to train on."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from hgss_tune.graph.arrays import GraphArrays
from hgss_tune.graph.features import Features, load_features
from hgss_tune.graph.matrices import Scaling
from hgss_tune.graph.sparse import SparseOperator, recurring_rows
from hgss_tune.settings import FeatureNorm, Inputs

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Graph:
    """Features and sparse operators on one device. Each operator is built once, on first use."""

    arrays: GraphArrays
    """What the graph was made from, without the edits of `with_edge_weights` and the like."""
    adjacency: SparseOperator
    """A. Row v lists the nodes that v reads from."""
    features: Features
    device: torch.device
    inputs: Inputs = "features"
    """What `features` was made from."""
    _derived: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_arrays(
        cls,
        arrays: GraphArrays,
        device: torch.device | str = "cpu",
        feature_norm: FeatureNorm = "none",
        scalings: Mapping[str, Scaling] | None = None,
        inputs: Inputs = "features",
    ) -> Self:
        """Without `scalings`, the inputs are standardised by their own."""
        device = torch.device(device)
        adjacency = SparseOperator.from_scipy(arrays.adjacency, device, not arrays.directed)
        scalings = scalings or arrays.scalings(inputs, feature_norm)
        features = load_inputs(arrays, scalings, inputs, feature_norm, device)
        return cls(arrays, adjacency, features, device, inputs)

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @cached_property
    def degree(self) -> Tensor:
        return self.adjacency.row_sums()

    @cached_property
    def mean_adjacency(self) -> SparseOperator:
        """P = D⁻¹A, the mean over neighbours. A node without any gets zero."""
        return self.adjacency.row_normalised()

    @cached_property
    def gcn_adjacency(self) -> SparseOperator:
        """Â = D̃^(-1/2) (A + I) D̃^(-1/2)."""
        scale = (self.degree + 1).rsqrt()
        return self.adjacency.with_self_loops().scaled(scale, scale)

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """Something that depends on the edges alone, built once and kept across trials."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]

    def rows(self, role: str, nodes: np.ndarray) -> Tensor:
        """`nodes` as `recurring_rows`. They are kept across trials until the role has others."""
        known, rows = self._derived.get(("rows", role), (None, None))
        if rows is None or not np.array_equal(known, nodes):
            rows = recurring_rows(nodes, self.device)
            self._derived["rows", role] = nodes, rows
        return rows

    def with_edge_weights(self, weights: Tensor) -> Self:
        """The same edges with weights, in the order of `adjacency.entries`; 0 drops an edge."""
        return replace(self, adjacency=self.adjacency.with_values(weights), _derived={})

    def with_features(self, features: Features) -> Self:
        return replace(self, features=features)


def load_inputs(
    arrays: GraphArrays,
    scalings: Mapping[str, Scaling],
    inputs: Inputs,
    norm: FeatureNorm,
    device: torch.device,
) -> Features:
    if inputs == "summary":
        return load_features(arrays.summary, "standard", device, scalings["summary"])
    beside = scalings["summary"].applied(arrays.summary) if inputs == "both" else None
    return load_features(arrays.features, norm, device, scalings.get("features"), beside)
