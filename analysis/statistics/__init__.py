"""From stored predictions to scores, intervals and verdicts, on each graph and pooled."""
