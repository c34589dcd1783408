"""One reader per file format. Each returns a `RawGraph` or its splits."""
