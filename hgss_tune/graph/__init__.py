"""The label-free graph: its sparse operators, features and neighbour patterns."""

from hgss_tune.graph.graph import Graph, GraphArrays, Stage, adjacency_from_edges

__all__ = ["Graph", "GraphArrays", "Stage", "adjacency_from_edges"]
