"""Which backbones can score a graph that they were not trained on."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import cast

import torch

from hgss_tune.backbones import backbone_named
from hgss_tune.backbones.base import Backbone
from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.process_state import borrowed
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.settings import Settings
from hgss_tune.tasks.toy import toy_task


@cache
def has_weights_per_node(backbone: type[Backbone]) -> bool:
    """Found by building it for two graphs, so that no backbone has to say, a plugin included."""
    with borrowed("cpu", threads=1), suppress(Exception):  # the search reports a broken one
        graphs = (toy_task(nodes=nodes).graph for nodes in (16, 17))
        small, large = (_shapes(_built(backbone, backbone.Settings(), own)) for own in graphs)
        return small != large
    return False


def is_tied(config: RunConfig, trained_on: GraphArrays) -> bool:
    """The same of a trained model, whose code may also know its graph from a global variable."""
    backbone, (nodes, columns) = backbone_named(config.backbone_name), trained_on.features.shape
    shapes = []
    with borrowed("cpu", threads=1):
        for size in (16, 17):
            arrays = toy_task(nodes=size, columns=columns).graph.arrays
            graph = Graph.from_arrays(arrays, inputs=config.train.inputs)
            try:
                model = _built(backbone, config.backbone, graph).eval()
                model.encode(model.stem(graph), graph, None)
            except Exception:  # it works on its own graph
                return True
            shapes.append(_shapes(model))
    tables = (own for own in model.modules() if isinstance(own, torch.nn.Embedding))
    return shapes[0] != shapes[1] or any(own.num_embeddings == nodes for own in tables)


def _built(backbone: type[Backbone], settings: Settings, graph: Graph) -> Backbone:
    return cast(Callable[..., Backbone], backbone)(settings, graph, 2)


def _shapes(model: Backbone) -> list[torch.Size]:
    return [weights.shape for weights in (*model.parameters(), *model.buffers())]
