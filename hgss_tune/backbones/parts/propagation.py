"""Propagation of logits, for the heads that couple nodes.

Logits are held as (classes, nodes), or (copies, classes, nodes) in a replicated head. All copies
pass through each sparse product together.
"""

import torch
from torch import Tensor

from hgss_tune.graph.sparse import SparseOperator


def hop_sum(
    operator: SparseOperator, coefficients: Tensor, logits: Tensor, nodes: Tensor | None
) -> Tensor:
    """Σ_k c_k · M^k · logits at `nodes`, by Horner's rule. `coefficients` is (…, k = 1, 2, …)."""
    columns = logits.flatten(0, -2).T.contiguous()
    by_column = coefficients.unsqueeze(-2).expand(*logits.shape[:-1], -1).flatten(0, -2)
    *nearer, farthest = by_column.T.contiguous()
    total = farthest * columns
    for coefficient in reversed(nearer):
        total = torch.addcmul(operator @ total, coefficient, columns)
    return operator.rows_product(nodes, total).T.contiguous().view(*logits.shape[:-1], -1)


def at_nodes(logits: Tensor, nodes: Tensor | None) -> Tensor:
    return logits if nodes is None else logits.index_select(-1, nodes)
