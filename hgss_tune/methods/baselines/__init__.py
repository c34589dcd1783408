"""The other methods of the papers' tables, one to a file."""
