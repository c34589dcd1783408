"""GraphSAGE (Hamilton et al., NeurIPS 2017) in the tuned recipe, without sampling.

Conv(H) = D̃⁻¹(A + I)·H·W₁ + H·W₂ + b: that recipe counts a node among its own neighbours.
"""

from torch import Tensor, nn

from hgss_tune.backbones.parts.convolution import graph_linear, mean_with_self_loops
from hgss_tune.backbones.parts.layers import InputLinear
from hgss_tune.backbones.parts.stack import Stack, StackSettings
from hgss_tune.graph import Graph
from hgss_tune.graph.features import Features
from hgss_tune.settings import Fidelity


class SageLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, residual: bool) -> None:
        super().__init__()
        self.neighbours = InputLinear(inputs, outputs)
        self.own_weight = InputLinear(inputs, outputs).weight
        self.residual = InputLinear(inputs, outputs) if residual else None

    def forward(self, hidden: Features | Tensor, graph: Graph, rows: Tensor | None) -> Tensor:
        own: Tensor = self.own_weight
        bias: Tensor = self.neighbours.bias
        if self.residual is not None:
            own, bias = own + self.residual.weight, bias + self.residual.bias
        terms = [(mean_with_self_loops(graph), self.neighbours.weight), (None, own)]
        return graph_linear(hidden, terms, bias, rows)


class Sage(Stack):
    """Maps a node and the mean of its neighbourhood separately, in the same recipe as GCN."""

    Settings = StackSettings
    fidelity = Fidelity.FAITHFUL

    def new_layer(self, inputs: int) -> nn.Module:
        return SageLayer(inputs, self.width, self.settings.residual)
