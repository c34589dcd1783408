"""Finalists, final runs and controls: the only part of the analysis that trains."""
