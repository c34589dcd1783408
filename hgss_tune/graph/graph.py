"""A graph without labels: as plain arrays to store and ship, and on a device to train on."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hgss_tune.graph.derived import RECIPES
from hgss_tune.graph.features import FeatureMatrix, Features, Scaling, load_features
from hgss_tune.graph.sparse import SparseOperator, recurring_rows
from hgss_tune.settings import FeatureNorm, Inputs

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class GraphArrays:
    """Read-only arrays, which may be memory-mapped or shared between processes."""

    adjacency: sp.csr_array
    """Boolean, with sorted columns and no self-loops. Row i lists the nodes that i points to."""
    features: FeatureMatrix
    directed: bool = False
    patterns: Mapping[str, np.ndarray] = field(default_factory=dict)
    """HEI's neighbour pattern z of every node, by similarity."""
    stages: tuple["Stage", ...] = ()
    """Of an inductive task: its training graph and, if that is another, its validation graph."""
    stored: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    """What `derived` has made, or the cache has lent so that no worker has to make it."""

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def training(self) -> "GraphArrays":
        """All that training may see."""
        return self.stages[0].arrays if self.stages else self

    @property
    def summary(self) -> np.ndarray:
        return self.derived("summary columns")

    def derived(self, name: str) -> np.ndarray:
        if name not in self.stored:
            self.stored[name] = RECIPES[name](self)
        return self.stored[name]

    def scalings(self, inputs: Inputs, norm: FeatureNorm) -> dict[str, Scaling]:
        """All that `load_inputs` fits, to these nodes. Summary columns are always standardised."""
        samples = {} if inputs == "features" else {"summary": self.summary}
        if inputs != "summary" and norm == "standard":
            samples["features"] = self.features
        return {part: Scaling.fitted(sample) for part, sample in samples.items()}

    def undirected_adjacency(self) -> sp.csr_array:
        return self.adjacency + self.adjacency.T if self.directed else self.adjacency


class Stage(NamedTuple):
    """The part of a graph that is known at some point, as a graph of its own."""

    nodes: np.ndarray
    """Their numbers in the whole graph, in order."""
    arrays: GraphArrays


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


def adjacency_from_edges(
    sources: np.ndarray, targets: np.ndarray, num_nodes: int, directed: bool = False
) -> sp.csr_array:
    """Drop self-loops and repeats and, unless `directed`, add each edge's reverse."""
    kept = sources != targets
    ends = sources[kept].astype(np.int32), targets[kept].astype(np.int32)
    arcs = sp.csr_array((np.ones(len(ends[0]), bool), ends), shape=(num_nodes, num_nodes))
    adjacency = arcs if directed else arcs + arcs.T
    adjacency.sum_duplicates()
    return adjacency
