"""How tables are written down. Each format keeps a user's names as text."""
