"""The label-free graph: its sparse operators, features and neighbour patterns."""

from importlib import import_module
from typing import TYPE_CHECKING

from hgss_tune.graph.arrays import GraphArrays, Stage, adjacency_from_edges

__all__ = ["Graph", "GraphArrays", "Stage", "adjacency_from_edges"]

if TYPE_CHECKING:
    from hgss_tune.graph.graph import Graph
else:

    def __getattr__(name: str) -> type:
        """`Graph` brings torch with it, which takes seconds, so it is imported on first use."""
        if name != "Graph":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module("hgss_tune.graph.graph").Graph
