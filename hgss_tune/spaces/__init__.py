"""What may be searched: ranges, the user's overrides, and the plugins that add to them."""
