"""For methods that need the embeddings of all nodes, whatever the head needs."""

from torch import Tensor

from hgss_tune.backbones.base import Backbone, Stem
from hgss_tune.backbones.parts.layers import take
from hgss_tune.graph import Graph
from hgss_tune.methods.base import Method, Pass


def classify(backbone: Backbone, embeddings: Tensor, graph: Graph, rows: Tensor | None) -> Tensor:
    """The logits of `rows`, from the embeddings of all nodes."""
    return backbone.head(take(embeddings, backbone.head_rows(rows)), graph, rows)


def full_pass(method: Method, stem: Stem, graph: Graph) -> Pass:
    """`Method.training_pass`, but its embeddings are those of all nodes."""
    embeddings, extra_loss = method.backbone.encode(stem, graph, None)
    logits = classify(method.backbone, embeddings, graph, method.data.nodes)
    return Pass(embeddings, logits, method.data.losses(logits), extra_loss)
