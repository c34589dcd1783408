"""What a job fits, and what fitting it costs."""
