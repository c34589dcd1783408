"""What the message-passing backbones share: normalised operators, linear layers, skip merges."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import torch
from torch import Tensor, nn

from hgss_tune.backbones.parts.layers import take
from hgss_tune.graph import Graph
from hgss_tune.graph.features import Features
from hgss_tune.graph.sparse import SparseOperator

Jump = Literal["max", "cat"]


def mean_with_self_loops(graph: Graph) -> SparseOperator:
    """D̃⁻¹(A + I)."""
    return graph.derived("mean with self-loops", graph.adjacency.with_self_loops().row_normalised)


def degree_normalised(operator: SparseOperator) -> SparseOperator:
    """D_out^(-1/2) · M · D_in^(-1/2), without self-loops. An empty row stays zero."""
    degrees = operator.row_sums(), operator.T.row_sums()
    return operator.scaled(*(torch.where(degree > 0, degree.rsqrt(), 0) for degree in degrees))


def normalised_adjacency(graph: Graph) -> SparseOperator:
    return graph.derived("degree-normalised", lambda: degree_normalised(graph.adjacency))


def glorot(inputs: int, outputs: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))


def graph_linear(
    hidden: Features | Tensor,
    terms: Sequence[tuple[SparseOperator | None, Tensor]],
    bias: Tensor,
    rows: Tensor | None,
) -> Tensor:
    """`rows` of Σ M · H · W + b over the terms (M, W). None stands for M = I."""
    if isinstance(hidden, Features):
        # Features are wide and often sparse, so they are projected before they are propagated.
        parts = (_propagated(operator, hidden @ weight, rows) for operator, weight in terms)
        return reduce(Tensor.add_, parts).add_(bias)
    # Between hidden layers the widths are equal, and this order projects only `rows`.
    (first, weight), *others = [(_propagated(m, hidden, rows), w) for m, w in terms]
    total = torch.addmm(bias, first, weight)
    for part, weight in others:
        total.addmm_(part, weight)
    return total


def _propagated(operator: SparseOperator | None, hidden: Tensor, rows: Tensor | None) -> Tensor:
    """`rows` of M · H. None stands for M = I."""
    return take(hidden, rows) if operator is None else operator.rows_product(rows, hidden)


def merge_layers(outputs: list[Tensor], jump: Jump) -> Tensor:
    """Jumping knowledge (Xu et al., ICML 2018)."""
    return torch.cat(outputs, dim=1) if jump == "cat" else reduce(torch.maximum, outputs)
