"""The same models as a user would write them with PyG's layers or torch's sparse tensors.

Each gets a CSR adjacency, which is normalised once, dense features, torch's default AdamW, and a
loop of one training step and one validation pass.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import LINKX, GCNConv

from hgss_tune.estimators.config import RunConfig
from hgss_tune.graph import GraphArrays
from hgss_tune.tasks.task import Supervision


class PygGcn(nn.Module):
    """With batch norm and a linear residual in each layer."""

    def __init__(self, settings: Any, features: int, classes: int) -> None:
        super().__init__()
        self.dropout, width = settings.dropout, settings.hidden
        inputs = [features] + [width] * (settings.layers - 1)
        self.convs = nn.ModuleList(GCNConv(size, width, normalize=False) for size in inputs)
        self.residuals = nn.ModuleList(nn.Linear(size, width) for size in inputs)
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in inputs)
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        for conv, residual, norm in zip(self.convs, self.residuals, self.norms, strict=True):
            x = F.dropout(
                norm(conv(x, adjacency) + residual(x)).relu(), self.dropout, self.training
            )
        return self.head(x)


class PlainGlognnPlusPlus(nn.Module):
    """The small form, in float32."""

    def __init__(self, settings: Any, nodes: int, features: int, classes: int) -> None:
        super().__init__()
        self.settings = settings
        self.edge_weight = nn.Parameter(torch.randn(nodes, settings.hidden) / nodes**0.5)
        self.edge_bias = nn.Parameter(torch.zeros(settings.hidden))
        self.feature_input = nn.Linear(features, settings.hidden)
        self.initial = nn.Linear(settings.hidden, classes)
        self.hop_weights = nn.Parameter(torch.full([settings.hops], 1 / settings.hops))
        self.class_weights = nn.Parameter(torch.full([classes], 1 / classes))

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        s, w = self.settings, self.class_weights.diag()
        h_m = adjacency @ self.edge_weight + self.edge_bias
        z = (s.delta * self.feature_input(x) + (1 - s.delta) * h_m).relu()
        h = h_0 = self.initial(F.dropout(z, s.dropout, self.training))
        ridge, kept = (s.alpha + s.beta) * torch.eye(len(w), device=x.device), 1 - s.gamma
        for _ in range(s.layers):
            q = h @ (kept * torch.linalg.inv(ridge + kept**2 * (h.T @ h)) @ w)
            h = kept * (h - s.gamma * h_0) @ (w @ (h.T @ q)) + s.gamma * h_0
            for weight in self.hop_weights:
                q = adjacency @ q
                h = h + s.beta * weight * q
        return h


def baseline_model(
    arrays: GraphArrays, classes: int, config: RunConfig
) -> tuple[nn.Module, Tensor, Tensor]:
    """The counterpart of `linkx`, `gcn` or `glognn++`, and its two inputs."""
    settings: Any = config.backbone
    nodes, features = arrays.features.shape
    adjacency = arrays.adjacency.astype(np.float32)
    if config.backbone_name == "linkx":
        depths = settings.layers, settings.edge_layers, settings.feature_layers
        model = LINKX(nodes, features, settings.hidden, classes, *depths, settings.dropout)
    else:
        looped = adjacency + sp.eye_array(nodes)
        inverse = sp.diags_array(1 / looped.sum(axis=1))
        if config.backbone_name == "gcn":
            model = PygGcn(settings, features, classes)
            adjacency = inverse.sqrt() @ looped @ inverse.sqrt()
        else:
            model = PlainGlognnPlusPlus(settings, nodes, features, classes)
            adjacency = inverse @ looped
    x = arrays.features if isinstance(arrays.features, np.ndarray) else arrays.features.toarray()
    return model, torch.tensor(x), _csr_tensor(adjacency.tocsr().sorted_indices())


def baseline_epochs(
    arrays: GraphArrays, known: Supervision, config: RunConfig, device: str = "cpu"
) -> Iterator[float]:
    """Trains with ERM, and yields each epoch's validation accuracy."""
    torch.manual_seed(0)
    model, *inputs = baseline_model(arrays, known.target.num_outputs, config)
    model, inputs = model.to(device), [tensor.to(device) for tensor in inputs]
    train, train_labels, val, val_labels = (
        torch.tensor(array, device=device)
        for array in (known.train_nodes, known.train_labels, known.val_nodes, known.val_labels)
    )
    optim = config.optim
    optimizer = torch.optim.AdamW(model.parameters(), optim.lr, weight_decay=optim.weight_decay)
    while True:
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(model(*inputs)[train], train_labels).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            right = model(*inputs)[val].argmax(dim=1) == val_labels
        yield 100 * right.float().mean().item()


def _csr_tensor(matrix: sp.csr_array) -> Tensor:
    offsets, columns = (torch.tensor(array).long() for array in (matrix.indptr, matrix.indices))
    values = torch.tensor(matrix.data, dtype=torch.float32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(
            offsets, columns, values, matrix.shape, check_invariants=False
        )
