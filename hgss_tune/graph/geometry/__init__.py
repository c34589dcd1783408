"""Geom-GCN's latent spaces: two coordinates for each node, from the undirected edges alone."""
