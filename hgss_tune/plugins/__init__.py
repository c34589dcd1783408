"""A user's own backbones and methods, and the contract that all components keep."""
