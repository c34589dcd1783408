"""What users keep on disk: their runs and their graphs."""
