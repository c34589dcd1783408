"""The user's own graph, from a table of nodes and a table of edges.

`graph_reader` is the way in. `file_formats` makes a `Table` of text cells from any file, and the
other modules give its columns their meaning.
"""
