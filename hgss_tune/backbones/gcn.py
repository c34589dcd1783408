"""GCN (Kipf and Welling, ICLR 2017) in the tuned recipe: Conv(H) = Â·H·W + b."""

import torch
from torch import Tensor, nn

from hgss_tune.backbones.parts.convolution import glorot, graph_linear
from hgss_tune.backbones.parts.layers import InputLinear
from hgss_tune.backbones.parts.stack import Stack, StackSettings
from hgss_tune.graph import Graph
from hgss_tune.graph.features import Features
from hgss_tune.settings import Fidelity


class GcnLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, residual: bool = False) -> None:
        super().__init__()
        self.weight = glorot(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.residual = InputLinear(inputs, outputs) if residual else None

    def forward(self, hidden: Features | Tensor, graph: Graph, rows: Tensor | None) -> Tensor:
        convolution = graph.gcn_adjacency, self.weight
        if self.residual is None:
            return graph_linear(hidden, [convolution], self.bias, rows)
        terms = [convolution, (None, self.residual.weight)]
        return graph_linear(hidden, terms, self.bias + self.residual.bias, rows)


class Gcn(Stack):
    """Graph convolutions, with a choice of depth, residual connection and normalisation."""

    Settings = StackSettings
    fidelity = Fidelity.FAITHFUL

    def new_layer(self, inputs: int) -> nn.Module:
        return GcnLayer(inputs, self.width, self.settings.residual)
