"""The run folder: its record, journal, final runs and TensorBoard files."""
