"""A fitted model: it predicts, saves and loads without its run and without the cache."""
