"""Which backbones can score a graph that they were not trained on."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import cast

import torch

from hgss_tune.backbones.base import Backbone
from hgss_tune.training.process_state import borrowed
from hgss_tune.training.toy import toy_task


@cache
def has_weights_per_node(backbone: type[Backbone]) -> bool:
    """Found by building it for two graphs, so that no backbone has to say, a plugin included."""
    with borrowed("cpu", threads=1), suppress(Exception):  # the search reports a broken one
        return _shapes(backbone, 16) != _shapes(backbone, 17)
    return False


def _shapes(backbone: type[Backbone], nodes: int) -> list[torch.Size]:
    graph = toy_task(nodes=nodes).graph
    model = cast(Callable[..., Backbone], backbone)(backbone.Settings(), graph, 2)
    return [weights.shape for weights in model.state_dict().values()]
