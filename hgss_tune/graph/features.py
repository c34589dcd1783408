"""Node features, dense or sparse, behind the one thing that models do with them: X·W."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hgss_tune.graph.matrices import FeatureMatrix, Scaling
from hgss_tune.graph.sparse import SparseOperator, shared_tensor
from hgss_tune.settings import FeatureNorm


@dataclass(frozen=True, eq=False)
class Features:
    """X = (matrix − centre) · diag(column_scale), never formed, so that it stays sparse."""

    matrix: Tensor | SparseOperator
    centre: Tensor | None = None
    column_scale: Tensor | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.shape[1]

    def __matmul__(self, weight: Tensor) -> Tensor:
        return self.rows_product(None, weight)

    def rows_product(self, rows: Tensor | None, weight: Tensor) -> Tensor:
        """(X·W)[rows]."""
        if self.column_scale is not None:
            weight = weight * self.column_scale[:, None]
        if isinstance(self.matrix, Tensor):
            product = (self.matrix if rows is None else self.matrix.index_select(0, rows)) @ weight
        else:
            product = self.matrix.rows_product(rows, weight)
        return product if self.centre is None else product - self.centre @ weight

    @cached_property
    def dense(self) -> Tensor:
        """X after all, for layers that are not ours. A copy, as `matrix` may be read-only."""
        x = self.matrix.clone() if isinstance(self.matrix, Tensor) else self.matrix.to_dense()
        x = x if self.centre is None else x.sub_(self.centre)
        return x if self.column_scale is None else x.mul_(self.column_scale)

    def scaled_columns(self, scale: Tensor) -> Self:
        combined = scale if self.column_scale is None else scale * self.column_scale
        return replace(self, column_scale=combined)


def load_features(
    matrix: FeatureMatrix,
    norm: FeatureNorm,
    device: torch.device,
    scaling: Scaling | None = None,
    beside: np.ndarray | None = None,
) -> Features:
    """Normalise without touching `matrix`. `standard` uses `scaling`, or else fits its own.

    Zero rows stay zero under `row`. The columns `beside` follow the matrix's, as they are.
    """
    scaling = (scaling or Scaling.fitted(matrix)) if norm == "standard" else None
    if norm == "row":
        sums = np.asarray(abs(matrix).sum(axis=1), np.float32)
        matrix = sp.diags_array(1 / np.where(sums > 0, sums, 1)) @ matrix
        matrix = matrix if isinstance(matrix, np.ndarray) else matrix.sorted_indices()
    if isinstance(matrix, np.ndarray):
        matrix = scaling.applied(matrix) if scaling else matrix
        return Features(
            shared_tensor(matrix if beside is None else np.hstack([matrix, beside]), device)
        )
    centre_and_scale = list(scaling or ())
    if beside is not None:
        matrix = sp.hstack([matrix, sp.csr_array(beside)], format="csr")
        centre_and_scale = [
            np.pad(vector, (0, beside.shape[1]), constant_values=neutral)
            for neutral, vector in enumerate(centre_and_scale)
        ]
    operator = SparseOperator.from_scipy(matrix, device)
    return Features(operator, *(shared_tensor(vector, device) for vector in centre_and_scale))
