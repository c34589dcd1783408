"""The work of an epoch, counted from its operations. Unlike a time, it is the same in every run.

The weights were fitted to epochs on one CPU core, where a unit takes about a nanosecond.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from hgss_tune.training.tracing import Tracer

_PER_CALL, _PER_ELEMENT, _PER_DENSE_TERM, _PER_SPARSE_TERM = 7000, 0.2, 0.022, 0.08
_DENSE = ("mm", "bmm", "addmm", "addmm_", "baddbmm")
_SPARSE = ("_embedding_bag", "_embedding_bag_forward_only")


class WorkCounter(Tracer):
    def __init__(self) -> None:
        super().__init__()
        self.calls = self.elements = self.dense_terms = self.sparse_terms = 0

    @property
    def work(self) -> float:
        products = _PER_DENSE_TERM * self.dense_terms + _PER_SPARSE_TERM * self.sparse_terms
        return _PER_CALL * self.calls + _PER_ELEMENT * self.elements + products

    def saw(self, operation: Any, inputs: Any, result: Any) -> None:
        self.calls += 1
        if operation.is_view:
            return
        name, (args, _) = operation.overloadpacket.__name__, inputs
        if name in _SPARSE:
            self.sparse_terms += args[1].numel() * args[0].shape[1]
            result = result[0]
        elif name in _DENSE and args[-2].layout != torch.strided:
            self.sparse_terms += args[-2]._nnz() * result.shape[-1]
        elif name in _DENSE:
            self.dense_terms += args[-2].numel() * result.shape[-1]
        else:
            result = result, args
        self.elements += sum(t.numel() for t in tree_leaves(result) if isinstance(t, Tensor))
