"""What is to be predicted: splits, known labels and metrics."""
