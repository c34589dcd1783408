"""The user's own graph, from a table of nodes and a table of edges."""
