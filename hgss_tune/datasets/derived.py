"""A graph's derived arrays in the cache, made when first used."""

from collections.abc import Sequence
from dataclasses import replace

from hgss_tune.datasets import cache
from hgss_tune.errors import say
from hgss_tune.graph import GraphArrays, Stage


def with_derived(
    graph: GraphArrays, names: Sequence[str], fingerprint: str, part: str = "whole"
) -> GraphArrays:
    """The training and validation graphs get their own, from their own nodes and edges."""
    stages = tuple(
        Stage(nodes, with_derived(arrays, names, fingerprint, f"stage{number}"))
        for number, (nodes, arrays) in enumerate(graph.stages)
    )
    graph = replace(graph, stages=stages)
    for name in names:
        path = cache.cache_dir() / "derived" / fingerprint / f"{part}.{name.replace(' ', '-')}.npy"
        with cache.missing(path, path.is_file) as missing:
            if missing:
                say(f"Computing the {name} of {graph.num_nodes:,} nodes")
                cache.write_arrays(path.parent, {path.name: graph.derived(name)})
        graph.stored[name] = cache.map_array(path)
    return graph
