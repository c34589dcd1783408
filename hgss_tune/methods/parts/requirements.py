"""What some methods need of a backbone. Each check raises InputError."""

from collections.abc import Callable
from typing import cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hgss_tune.backbones.base import Backbone
from hgss_tune.backbones.gcn import Gcn
from hgss_tune.backbones.pyg import PygBackbone
from hgss_tune.errors import InputError
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.methods.parts.edits import with_adjacency


def require_gcn(method: str, backbone: type[Backbone]) -> None:
    if backbone is not Gcn:
        raise InputError(f"{method} is a stand-alone model built on gcn. Use {method}@gcn.")


def require_edge_weights(method: str, backbone: type[Backbone]) -> None:
    """Refuse a backbone that ignores edges, or to which an edge of weight 0 is still an edge."""
    before, weighted, pruned = _logits_around_an_edit(backbone)
    if torch.equal(before, pruned):
        reason = "ignores them"
    elif (weighted - pruned).norm() > 0.01 * (before - pruned).norm():
        reason = "does not follow their weights"
        if issubclass(backbone, PygBackbone):
            reason += ": its forward must take `edge_weight`, and treat a weight of 0 as no edge"
    else:
        return
    raise InputError(f"{method} edits the edges, and this backbone {reason}. Try linkx or gcn.")


def _logits_around_an_edit(backbone: type[Backbone]) -> list[Tensor]:
    """On a tiny graph: as it is, with some edges at weight 0, and without those edges.

    Trying it spares a user's own backbone from declaring anything.
    """
    rng = np.random.default_rng(0)
    edges = (rng.random((12, 12)) < 0.3) & ~np.eye(12, dtype=bool)
    kept = edges & (rng.random(edges.shape) < 0.5)
    features = rng.normal(size=(12, 4)).astype(np.float32)
    whole = Graph.from_arrays(GraphArrays(sp.csr_array(edges), features, directed=True))
    weighted = whole.with_edge_weights(torch.from_numpy(kept[edges]).float())
    pruned = with_adjacency(whole, sp.csr_array(kept), directed=True)

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        model = cast(Callable[..., Backbone], backbone)(backbone.Settings(), whole, 3).eval()
        return [model(model.stem(graph), graph) for graph in (whole, weighted, pruned)]
