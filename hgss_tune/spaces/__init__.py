"""What may be searched: the built-in ranges, and the user's overrides."""
