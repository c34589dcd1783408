"""A graph's summary columns in the cache, made when first used."""

from dataclasses import replace

from hgss_tune.data import cache
from hgss_tune.errors import say
from hgss_tune.graph import GraphArrays, Stage
from hgss_tune.graph.summary import summary_columns


def with_stored_summary(graph: GraphArrays, fingerprint: str, name: str = "whole") -> GraphArrays:
    """The training and validation graphs get their own, from their own nodes and edges."""
    path = cache.cache_dir() / "summaries" / fingerprint / f"{name}.npy"
    if not path.is_file():
        with cache.locked(path):
            if not path.is_file():
                say(f"Computing the summary columns of {graph.num_nodes:,} nodes")
                cache.write_arrays(
                    path.parent,
                    {path.name: summary_columns(graph.undirected_adjacency(), graph.features)},
                )
    stages = tuple(
        Stage(nodes, with_stored_summary(arrays, fingerprint, f"stage{number}"))
        for number, (nodes, arrays) in enumerate(graph.stages)
    )
    return replace(graph, stages=stages, stored_summary=cache.map_array(path))
