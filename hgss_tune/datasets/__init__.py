"""The catalogue, its downloads, prepared graphs with their shifts, and the test labels."""
