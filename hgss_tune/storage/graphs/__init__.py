"""Graphs by name: the user's own, and the catalogue's once prepared."""
