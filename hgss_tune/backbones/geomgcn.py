"""Geom-GCN (Pei et al., ICLR 2020), in the two-layer form of the official code.

A node reads from its neighbours in the graph and from those in a latent space (Eq. 1). Either kind
falls in one of four quadrants around it (Table 1), and with the node itself that makes nine
relations r. M_r marks a relation's pairs, and D is the degree over all nine.

    Â_r    = D^(-1/2) · M_r · D^(-1/2)
    H      = ReLU( ‖_r Â_r · Drop(X) · W_r )
    logits = mean_r( Â_r · Drop(H) · V_r )

The embedding is Drop(H), and the head is the second layer.

Nodes lie close if they are few hops apart (`isomap`), in the same branch of the graph's hierarchy
(`poincare`), or amid similar degrees (`struc2vec`). The official code reads these spaces from its
authors' files. Here they are computed once and cached. That compares every two nodes, so a graph
with more than 25,000 nodes or a million edges is refused. These choices are this project's:

- The latent neighbours are the closest pairs of nodes, as many as the graph has edges. A pair can
  be neighbours in both senses.
- Isomap puts separate components one hop farther apart than the farthest connected pair.
- In the Poincaré disc, the quadrants compare the angle and the distance from the centre.
- struc2vec has six layers, rounds degrees to steps of a quarter, and uses negative sampling.

With `poincare` it scores well below its paper, whose files give most nodes no latent neighbour to
read from. So quote the published Geom-GCN-P as a baseline.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from hgss_tune.backbones.base import Backbone, Encoded
from hgss_tune.backbones.parts.convolution import glorot
from hgss_tune.backbones.parts.heads import Head
from hgss_tune.backbones.parts.layers import dropout, dropped_features, take
from hgss_tune.errors import InputError
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.graph.derived import Embedding
from hgss_tune.graph.features import Features
from hgss_tune.graph.sparse import SparseOperator
from hgss_tune.settings import Fidelity, Settings

RELATIONS = 9
# Isomap holds the distance of every two nodes: 2.5 GB and some minutes at these sizes.
MOST_NODES, MOST_EDGES = 25_000, 1_000_000


class GeomGcnSettings(Settings):
    embedding: Embedding = Field("isomap", description="The latent space: Geom-GCN-I, -P or -S")
    hidden: int = Field(32, ge=1, le=1024, description="Hidden width of each of nine relations")
    dropout: float = Field(0.5, ge=0, lt=1, description="On the input of both layers")


class Relations(nn.Module):
    """The latent space is part of the model, so a saved one does not depend on making it again."""

    positions: Tensor
    latent_pairs: Tensor

    def __init__(self, embedding: Embedding, graph: GraphArrays) -> None:
        super().__init__()
        self.embedding = embedding
        x, y = torch.tensor(graph.derived(f"{embedding} coordinates"), dtype=torch.float32).T
        # In the Poincaré disc, "right" is a larger angle and "upper" a larger radius.
        axes = (y.atan2(x), y.hypot(x)) if embedding == "poincare" else (x, y)
        self.register_buffer("positions", torch.stack(axes))
        self.register_buffer("latent_pairs", torch.tensor(graph.derived(f"{embedding} neighbours")))

    def forward(self, parts: Tensor, graph: Graph) -> Tensor:
        """Â_r · parts[:, r] for each r, from and to (nodes, relations, width)."""
        operator = graph.derived(("relations", self.embedding), lambda: self._operator(graph))
        return (operator @ parts.flatten(0, 1)).view_as(parts)

    def _operator(self, graph: Graph) -> SparseOperator:
        """All nine in one matrix, where node v in relation r has the index 9v + r."""
        edges = torch.stack(graph.adjacency.entries)
        loops = torch.arange(graph.num_nodes, device=graph.device)
        latent = torch.cat([self.latent_pairs, self.latent_pairs.flip(0)], dim=1)
        v, u = torch.cat([edges, latent, loops.expand(2, -1)], dim=1)
        relation = torch.cat([self._quadrant(edges), 4 + self._quadrant(latent), 0 * loops + 8])
        weights = self.positions.new_ones(len(v))
        if graph.adjacency.values is not None:
            weights[: edges.shape[1]] = graph.adjacency.values
        scale = weights.new_zeros(graph.num_nodes).index_add_(0, v, weights).rsqrt()
        entries = RELATIONS * v + relation, RELATIONS * u + relation, scale[v] * weights * scale[u]
        return SparseOperator.from_entries(*entries, RELATIONS * graph.num_nodes)

    def _quadrant(self, pairs: Tensor) -> Tensor:
        """τ. The sine wraps angles around, and keeps the sign of other gaps, which are small."""
        across, up = self.positions[:, pairs[1]] - self.positions[:, pairs[0]]
        return (across.sin() > 0) + 2 * (up > 0)


class GeomHead(Head):
    def __init__(self, relations: Relations, width: int, num_classes: int) -> None:
        super().__init__()
        self.relations, self.weight = relations, _relation_maps(width, num_classes)

    def forward(self, embeddings: Tensor, graph: Graph, rows: Tensor | None) -> Tensor:
        *copies, width, _, classes = self.weight.shape
        side_by_side = self.weight.view(-1, width, RELATIONS, classes).permute(1, 2, 0, 3)
        parts = (embeddings @ side_by_side.flatten(1)).unflatten(1, (RELATIONS, -1))
        logits = take(self.relations(parts, graph), rows).mean(dim=1)
        return logits.unflatten(1, (*copies, classes)).movedim(0, -2)


class GeomGcn(Backbone):
    """Sums neighbours separately by where they lie in a map of the graph, which adds new ones."""

    Settings = GeomGcnSettings
    fidelity = Fidelity.ADAPTED
    needs_whole_graph = "keeps neighbours in a latent space of the whole graph"
    couples_nodes = True
    # The paper's rate. The mean over nine relations makes the logits too slow for the usual one.
    defaults = {"optim.lr": 0.05}
    head: GeomHead

    def __init__(self, settings: GeomGcnSettings, graph: Graph, num_classes: int) -> None:
        super().__init__()
        self.settings, self.width = settings, RELATIONS * settings.hidden
        self.weight = _relation_maps(graph.num_features, settings.hidden)
        self.head = GeomHead(Relations(settings.embedding, graph.arrays), self.width, num_classes)

    @classmethod
    def check(cls, graph: GraphArrays) -> None:
        edges = graph.adjacency.nnz // (1 if graph.directed else 2)
        if graph.num_nodes > MOST_NODES or edges > MOST_EDGES:
            raise InputError(
                f"geom-gcn compares every two nodes to embed them. This graph has "
                f"{graph.num_nodes:,} nodes and {edges:,} edges, and the limits are "
                f"{MOST_NODES:,} and {MOST_EDGES:,}."
            )

    def stem(self, graph: Graph) -> Features:
        """Nothing precedes the first dropout."""
        return graph.features

    def encode(self, stem: Features, graph: Graph, rows: Tensor | None) -> Encoded:
        rate = self.settings.dropout
        parts = dropped_features(stem, rate, self.training) @ self.weight.flatten(1)
        hidden = self.head.relations(parts.unflatten(1, (RELATIONS, -1)), graph).flatten(1).relu()
        return Encoded(dropout(take(hidden, rows), rate, self.training))


def _relation_maps(inputs: int, outputs: int) -> nn.Parameter:
    """As (inputs, relations, outputs)."""
    return nn.Parameter(torch.stack([glorot(inputs, outputs).data for _ in range(RELATIONS)], 1))
