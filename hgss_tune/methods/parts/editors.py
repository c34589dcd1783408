"""EERM's graph editors, which `eerm` and `iene` share.

The official editor holds an N×N table of logits. Here each node has a few random candidates.
"""

import torch
from torch import Tensor, nn

from hgss_tune.backbones.base import Backbone
from hgss_tune.backbones.h2gcn import H2gcn
from hgss_tune.errors import InputError
from hgss_tune.graph import Graph
from hgss_tune.methods.base import Method, descend
from hgss_tune.methods.parts.adam import Adam
from hgss_tune.methods.parts.edits import CandidateEdges
from hgss_tune.methods.parts.requirements import require_edge_weights

CANDIDATES = 32
OFFICIAL_EDITS = 5
OFFICIAL_RATE = 0.005
OFFICIAL_DECAY = 0.01


class GraphEditors(nn.Module):
    """Each editor flips `edits` entries in every row of A, and learns which by REINFORCE."""

    def __init__(self, graph: Graph, count: int, edits: int, rate: float) -> None:
        super().__init__()
        size = graph.num_nodes
        width = min(CANDIDATES, size - 1)
        self.edits = min(edits, width)
        rows = torch.arange(size)[:, None].expand(size, width)
        self.candidates = [
            CandidateEdges(graph, rows, other_nodes(size, width), size) for _ in range(count)
        ]
        self.logits = nn.Parameter(torch.rand(count, size, width))
        self.optimizer = Adam([self.logits], rate, OFFICIAL_DECAY, decoupled=True)

    @staticmethod
    def check(method: str, backbone: type[Backbone]) -> None:
        require_edge_weights(method, backbone)
        if issubclass(backbone, H2gcn):
            raise InputError(
                f"{method} gives each node {CANDIDATES} candidate edges, so h2gcn would store over "
                f"{CANDIDATES**2:,} two-hop pairs for each node and editor. Try mixhop."
            )

    def sample(self) -> tuple[Tensor, Tensor]:
        """Which candidates each editor flips, and the sum of their log-probabilities."""
        # The largest logits under Gumbel noise are a sample without replacement.
        noisy = self.logits.detach() - torch.rand_like(self.logits).log_().neg_().log_()
        chosen = noisy.topk(self.edits, sorted=False).indices
        flips = torch.zeros_like(noisy, dtype=torch.bool).scatter_(2, chosen, True)
        return flips, self.logits.log_softmax(dim=2).gather(2, chosen).sum()

    def explore(self, method: Method) -> tuple[Tensor, Tensor | float]:
        """The risk on each editor's next graph, and the backbone's mean extra loss.

        The editors then take one step up the variance of these risks.
        """
        with torch.enable_grad(), method.own_random:
            flips, log_probability = self.sample()
        graphs = (edges.flipped(own) for edges, own in zip(self.candidates, flips, strict=True))
        passes = [method.training_pass(method.backbone.stem(graph), graph) for graph in graphs]
        risks = torch.stack([forward.losses.mean() for forward in passes])
        with torch.enable_grad():
            descend(self.optimizer, -risks.detach().var() * log_probability)
        return risks, sum(forward.extra_loss for forward in passes) / len(passes)


def other_nodes(size: int, count: int) -> Tensor:
    """For each of `size` nodes, `count` distinct others. All are equally likely."""
    # Sorted draws become distinct when the i-th is moved up by i; a random turn evens them out.
    steps = torch.randint(size - count, (size, count)).sort().values + torch.arange(count)
    steps = (steps + torch.randint(size - 1, (size, 1))) % (size - 1)
    return (torch.arange(size)[:, None] + 1 + steps) % size
