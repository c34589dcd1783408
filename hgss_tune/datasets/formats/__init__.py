"""One reader per file format. Each returns a `RawGraph` or its splits.

The catalogue names these readers, and `data list` must be quick, so they import pandas late.
"""
